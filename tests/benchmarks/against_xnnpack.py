"""The built-in kernels beside LiteRT with XNNPACK, taking turns in one process.

Our time is all of `Model.run`, with its copies in and out. LiteRT's is `invoke` alone.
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
MUST_SCALE = ("resnet_large_int8", "mobilenet_v2_050_int8")


def started_litert(path, image):
    interpreter = Interpreter(model_path=str(path), num_threads=1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image)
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


def main(names):
    ratios = {name: measure(name) for name in names}
    for dtype, target in ("int8", 0.9), ("float32", 1.0):
        if chosen := [ratio for name, ratio in ratios.items() if dtype in name]:
            print(f"geometric mean, {dtype}:", verdict(statistics.geometric_mean(chosen), target))
    print("Python's cost of a run, in us:", verdict(python_overhead(), 5))


if __name__ == "__main__":
    main(sys.argv[1:] or MODELS)
