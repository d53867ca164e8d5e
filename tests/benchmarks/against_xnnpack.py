"""The built-in kernels beside LiteRT with XNNPACK, taking turns in one process.

Our time is all of `Model.run`, with its copies in and out. LiteRT's is `invoke` alone.
With `--zoo`, it gives the run times of all published models that take XNNPACK over 20 us.
"""

import statistics
import sys
import time

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from common import SHARED, WORK, best_interleaved, verdict

import pyloader

INT8 = ("kws", "vww", "resnet", "resnet_large", "ad", "sww", "mobilenet_v2_050", "upsampler")
MODELS = [f"{name}_int8" for name in INT8] + [f"{name}_float32" for name in ("vww", "resnet", "ad")]
# Long enough to meet a moment when neither core is shared with another machine.
SECONDS = 5
ZOO_SECONDS = 1
MUST_SCALE = ("resnet_large_int8", "mobilenet_v2_050_int8")


def started_litert(path, *arrays):
    interpreter = Interpreter(model_path=str(path), num_threads=1)
    interpreter.allocate_tensors()
    for details, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    return interpreter


def first_results(path, inputs):
    """Seconds from a file to the first result, for a bundle and for LiteRT, without closing."""
    bundle = WORK / f"{path.stem}.prt"
    WORK.mkdir(parents=True, exist_ok=True)
    pyloader.pack(path, bundle)

    def ours():
        model = pyloader.load(bundle)
        model.run(inputs)
        return model

    best = [float("inf")] * 2
    deadline = time.perf_counter() + SECONDS
    while time.perf_counter() < deadline:
        for index, start in enumerate([ours, lambda: started_litert(path, *inputs.values())]):
            began = time.perf_counter()
            started = start()
            best[index] = min(best[index], time.perf_counter() - began)
            del started
    return best


def measure(name):
    path = SHARED / "tflite" / f"{name}.tflite"
    recorded = np.load(path.with_suffix(".npz"))
    one, two = pyloader.load(path), pyloader.load(path, threads=2)
    inputs = {one.inputs[0].name: recorded["input0"][0]}
    for model in one, two:
        np.testing.assert_allclose(
            model.run(inputs)[0], recorded["output0"][0], atol=1e-4 * ("float" in name)
        )
    litert = started_litert(path, *inputs.values())
    # Apart, since the second thread would still be spinning during LiteRT's turn.
    ours, theirs = best_interleaved([lambda: one.run(inputs), litert.invoke], SECONDS)
    alone, threaded = best_interleaved(
        [lambda: one.run(inputs), lambda: two.run(inputs)], SECONDS, 20
    )
    speedup = alone / threaded
    print(
        f"{name}\n  {ours * 1e6:.1f} us, XNNPACK {theirs * 1e6:.1f}:", verdict(ours / theirs, 1.2)
    )
    print(
        "  speed-up on two threads", verdict(speedup, at_least=1.6 if name in MUST_SCALE else 0.952)
    )
    first, first_theirs = first_results(path, inputs)
    print(
        f"  first result {first * 1e6:.0f} us, LiteRT {first_theirs * 1e6:.0f}:",
        verdict(first / first_theirs, 1),
    )
    return ours / theirs


def python_overhead():
    """A whole call of a model that does next to nothing, in microseconds."""
    from pyloader import graph

    model = pyloader.load(graph.Graph(graph.relu(graph.input("x", (1, 16)))))
    inputs = {"x": np.zeros((1, 16), np.float32)}
    return best_interleaved([lambda: model.run(inputs)], 0.3)[0] * 1e6


def computes_in_integers(model):
    """Whether layers with inputs of 8 or 16 bits take most of its time."""
    times = np.array(model.profile(runs=3))
    narrow = [any(np.dtype(x.dtype).itemsize <= 2 for x in node.inputs[:1]) for node in model.nodes]
    return times[narrow].sum() > times.sum() / 2


def measure_published(path):
    """Its kind of arithmetic and its ratio, or None if it does not count."""
    recorded, model = np.load(path.with_suffix(".npz")), pyloader.load(path)
    arrays = [recorded[f"input{index}"][0] for index in range(len(model.inputs))]
    try:
        litert = started_litert(path, *arrays)
    except RuntimeError as error:
        print(f"{path.stem:44} LiteRT cannot run it: {str(error).splitlines()[0]}")
        return None
    ours, theirs = best_interleaved([lambda: model.run(arrays), litert.invoke], ZOO_SECONDS)
    if theirs <= 20e-6:
        return None
    kind = "integer" if computes_in_integers(model) else "float"
    times = f"{path.stem:44} {kind:7} {ours * 1e6:9.1f} us, XNNPACK {theirs * 1e6:9.1f}:"
    print(times, verdict(ours / theirs, 1.25))
    return kind, ours / theirs


def zoo():
    folders = SHARED / "tflite", SHARED / "zoo" / "tflite"
    paths = [path for folder in folders for path in sorted(folder.glob("*.tflite"))]
    results = list(filter(None, map(measure_published, paths)))
    for wanted, target in ("integer", 0.55), ("float", 0.9):
        ratios = [ratio for kind, ratio in results if kind == wanted]
        print(f"geometric mean, {wanted}:", verdict(statistics.geometric_mean(ratios), target))


def main(names):
    ratios = {name: measure(name) for name in names}
    for dtype, target in ("int8", 0.9), ("float32", 1.0):
        if chosen := [ratio for name, ratio in ratios.items() if dtype in name]:
            print(f"geometric mean, {dtype}:", verdict(statistics.geometric_mean(chosen), target))
    print("Python's cost of a run, in us:", verdict(python_overhead(), 5))


if __name__ == "__main__":
    if sys.argv[1:] == ["--zoo"]:
        zoo()
    else:
        main(sys.argv[1:] or MODELS)
