"""Freezes a new release: `python -m released.freeze NAME`, in `tests`.

It records the public surface of the `pyloader` that is imported, which must be a checkout's, and
keeps files that it writes. Every answer that is kept beside them comes from a reference.
"""

import io
import pickle
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

import pyloader
from pyloader import graph as g
from pyloader.cli import main
from pyloader.devices import Recorder, Simulator
from released import FOLDER, wire
from released.surface import surface
from support import DATA, run
from support.recorded_operators import recorded_cases
from support.references import arrays

CHECKOUT = Path(pyloader.__file__).parents[1]
DIGITS = DATA / "tflite" / "digits_int8.tflite"


def save_answers(path, inputs, expected):
    named = {f"input{number}": array for number, array in enumerate(inputs)}
    np.savez(path, **named, **{f"output{number}": array for number, array in enumerate(expected)})


def _primitives_that_tflite_lacks():
    """A graph, its inputs, and NumPy's answers."""
    data = np.arange(24, dtype=np.int8).reshape(1, 2, 3, 4)
    x = g.input("x", data.shape, "int8", g.Quantization(0.5))
    copied = g.call(x, function="both", types=[x.type, x.type])
    outputs = [
        g.layout_transform(x, "NHWC", "NCHW"),
        g.dequantize(g.reinterpret(x, g.Quantization(0.25, 1))),
        g.shape_of(x),
        copied,
        g.result(copied, 1),
    ]
    real = (np.float32(data) - 1) / 4
    return (
        g.Graph(outputs),
        [data],
        [data.transpose(0, 3, 1, 2), real, np.int32(data.shape), data, -data],
    )


def write_operators(path, scratch):
    """A folder for each case, with its primitives, and its bundles with and without fusion."""
    cases = {"others": _primitives_that_tflite_lacks()}
    for kind, recorded in recorded_cases().items():
        for number, case in enumerate(recorded[:2]):
            graph = pyloader.from_tflite(case.model)
            cases[f"{kind}-{number}"] = graph, case.inputs, case.expected
    for name, (graph, inputs, expected) in cases.items():
        folder = scratch / name
        g.to_package(graph).save(folder / "primitives")
        pyloader.pack(g.build(graph), folder / "fused.prt")
        pyloader.pack(g.build(graph, merge=False), folder / "unfused.prt")
        save_answers(folder / "answers.npz", inputs, expected)
    with tarfile.open(path, "w:xz") as archive:
        for file in sorted(filter(Path.is_file, scratch.rglob("*"))):
            # A new entry has no owner and no date.
            entry = tarfile.TarInfo(file.relative_to(scratch).as_posix())
            entry.size = file.stat().st_size
            archive.addfile(entry, io.BytesIO(file.read_bytes()))


def write_bundles(folder):
    pyloader.pack(DIGITS, folder / "host.prt")
    depthwise = recorded_cases()["DEPTHWISE_CONV_2D-int8"][0]
    networks = {"digits": DIGITS, "depthwise": g.build(pyloader.from_tflite(depthwise.model))}
    pyloader.pack(networks, folder / "cortex-m4.prt", target="cortex-m4")
    save_answers(folder / "depthwise.npz", depthwise.inputs, depthwise.expected)
    assert main(["convert", str(DIGITS), "-o", str(folder / "converted")]) == 0


def write_pickles(folder, scratch):
    package = g.build(pyloader.from_tflite(DIGITS))
    shapes = [{"image": (batch, 8, 8, 1)} for batch in (1, 4)]
    pyloader.pack(DIGITS, scratch / "stages.prt", shapes=shapes, dynamic_axes=[0])
    x = g.input("x", [2, 2])
    rule = g.DeviceRule(g.is_op("add"), "npu.add")
    doubler = g.offload(g.Graph(g.add(x, x)), [rule]).package
    npu = Simulator({"npu.add": "packrt.binary_f32"})
    objects = {
        "tflite_model": pyloader.load(DIGITS),
        "folder_model": pyloader.load(folder / "converted"),
        "bundle_model": pyloader.load(folder / "host.prt"),
        "staged_bundle_model": pyloader.load(scratch / "stages.prt"),
        "package": package,
        "primitives_package": g.to_package(pyloader.from_tflite(DIGITS)),
        "compiled_model": pyloader.load(DATA / "wiring"),
        "simulator_model": pyloader.load(doubler, devices=[npu]),
        "recorder_model": pyloader.load(doubler, devices=[Recorder()]),
        "params": pyloader.load_params((DATA / "params/tvm-0.18/shapes.params").read_bytes()),
    }
    (folder / "pickles").mkdir()
    for name, value in objects.items():
        (folder / "pickles" / f"{name}.pickle").write_bytes(pickle.dumps(value))


def write_conversation(folder, scratch):
    run("cmake", "-S", CHECKOUT, "-B", scratch, "-GNinja")
    run("cmake", "--build", scratch, "--target", "packrt")
    library = [
        f"-I{CHECKOUT}/csrc/include",
        scratch / "csrc/libpackrt.a",
        "-pthread",
        "-ldl",
        "-lm",
    ]
    sent = wire.requests(arrays(DIGITS.with_suffix(".npz"))["input0"][0].tobytes())
    (folder / "wire_requests.bin").write_bytes(sent)
    answered = wire.replies(CHECKOUT, library, folder / "cortex-m4.prt", sent, scratch)
    (folder / "wire_replies.bin").write_bytes(answered)


def freeze(name):
    if (FOLDER / name).exists():
        sys.exit(f"{name} is frozen, and its record never changes")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        folder = scratch / "release"
        folder.mkdir()
        lines = surface(CHECKOUT, through_includes=False)
        (folder / "surface.txt").write_text("\n".join(lines) + "\n")
        write_bundles(folder)
        write_pickles(folder, scratch)
        write_operators(folder / "operators.tar.xz", scratch / "operators")
        write_conversation(folder, scratch / "build")
        shutil.copytree(folder, FOLDER / name)


if __name__ == "__main__":
    (release,) = sys.argv[1:]
    freeze(release)
