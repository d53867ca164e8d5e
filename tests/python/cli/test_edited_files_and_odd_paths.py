"""Files and inputs as people really save them."""

import json
import os
import shutil
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyloader
from support import DATA, DIGITS, need_tool, packrt

TFLITE = DATA / "tflite" / "digits_int8.tflite"
FLOATS = DATA / "tflite" / "digits_float32.tflite"
ODD_NAMES = ["my models (1)", "модели 模型 🙂", "a=b, [x]*; $y #1 'q'", "-dash", "caf\udce9"]
if sys.platform != "linux":
    # No name there has a star, or bytes that are no text.
    ODD_NAMES = [name.replace("*", "") for name in ODD_NAMES if name.isprintable()]


def recorded(model):
    with np.load(model.with_suffix(".npz")) as arrays:
        return arrays["input0"][0], arrays["output0"][0]


def reversed_keys(text):
    return json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(reversed(pairs))))


SAVED = {
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16, big-endian with no mark": lambda text: text.encode("utf-16-be"),
    "tabs and crlf": lambda text: (
        json.dumps(json.loads(text), indent="\t").replace("\n", "\r\n").encode()
    ),
    "blank lines around": lambda text: f"\r\n\r\n{text}\r\n\r\n".encode(),
    "keys reversed": lambda text: reversed_keys(text).encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_an_edited_graph_works_in_every_command(command, tmp_path, save):
    folder, (image, expected) = tmp_path / "model", recorded(TFLITE)
    command("convert", TFLITE, "-o", folder)
    summary = command("info", folder, "--json").out
    graph = folder / "graph.json"
    graph.write_bytes(save(graph.read_text()))
    assert command("info", folder, "--json").out == summary
    assert "image" in command("info", graph, "--graph").out
    command("pack", folder, "-o", tmp_path / "a.prt")
    for path in (folder, graph, tmp_path / "a.prt"):
        assert_array_equal(pyloader.load(path).run(image), [expected])


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_an_edited_tensor_cache_index(tmp_path, save):
    folder = shutil.copytree(DATA / "params/tvm-0.27/tensor_cache_multishard", tmp_path / "cache")
    index = folder / "tensor-cache.json"
    index.write_bytes(save(index.read_text()))
    with np.load(folder / "expected.npz") as expected:
        np.testing.assert_equal(dict(pyloader.load_params(folder)), dict(expected))


@pytest.mark.parametrize(
    "stored",
    [np.asfortranarray, lambda x: x.astype(">f4"), lambda x: np.repeat(x, 2, 2)[:, :, ::2]],
    ids=["fortran", "big-endian", "strided"],
)
def test_any_layout_of_an_input(command, tmp_path, stored):
    image, expected = recorded(FLOATS)
    model = pyloader.load(FLOATS)
    np.save(tmp_path / "x.npy", stored(image))
    command("run", FLOATS, "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy")
    by_name = model.run({model.inputs[0].name: stored(image)})[0]
    for found in (by_name, model.run(stored(image))[0], np.load(tmp_path / "y.npy")):
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "change", "advice"),
    [
        (FLOATS, lambda x: x.astype(np.float64), "astype('float32')"),
        (FLOATS, lambda x: x[0], "batch axis"),
        (FLOATS, lambda x: x[0].astype(np.float64), "batch axis"),
        (FLOATS, lambda x: x.transpose(0, 3, 1, 2), "another order"),
        (TFLITE, lambda x: x / 255, "quantize it first"),
    ],
)
def test_an_input_that_needs_converting(command, tmp_path, model, change, advice):
    np.save(path := tmp_path / "x.npy", change(recorded(model)[0]))
    command("run", model, "-i", path, "-o", tmp_path / "y.npy")
    loaded = pyloader.load(model)
    (port,), (result,) = loaded.inputs, loaded.outputs
    (expected,) = loaded.predict(np.load(path).reshape(port.shape)).values()
    found = np.load(tmp_path / "y.npy").astype(float) - (result.zero_point or 0)
    np.testing.assert_allclose(found * (result.scale or 1), expected, atol=1e-6)
    # Reference data is stored as it is given.
    packing = ("pack", model, "--reference", path, "-o", tmp_path / "a.prt")
    assert advice in command(*packing, status=1).err


@pytest.mark.parametrize("name", ODD_NAMES, ids=ascii)
def test_odd_paths(command, tmp_path, monkeypatch, name):
    folder, (image, expected) = tmp_path / name, recorded(TFLITE)
    shutil.copytree(DIGITS, folder / name)
    monkeypatch.setenv("PACKRT_CACHE_DIR", str(folder / "cache"))
    assert pyloader.load(folder / name).inputs[0].name == "image"
    model, x, y, bundle = (folder / f"{name}.{end}" for end in ("tflite", "npy", "y.npy", "prt"))
    shutil.copyfile(TFLITE, model)
    np.save(x, image)
    command("pack", model, "--reference", x, "-o", bundle)
    command("check", bundle)
    command("unpack", bundle, "-o", folder / "parts")
    for path in (model, bundle, folder / "parts"):
        command("info", path)
        command("run", path, "-i", x, "-o", y)
        assert_array_equal(np.load(y), expected)


def test_firmware_builds_in_an_odd_folder(tmp_path, monkeypatch):
    need_tool("arm-none-eabi-gcc")
    folder = tmp_path / " ".join(ODD_NAMES[:3])
    folder.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    made = pyloader.export(TFLITE, folder / "out", target="cortex-m4", build=True)
    assert made.firmware.elf.read_bytes()[:4] == b"\x7fELF"


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_terminal_that_lacks_a_name_s_letters(tmp_path, encoding):
    pyloader.save_params({"模型": np.ones(2)}, tmp_path / "a.params")
    settings = {**os.environ, "PYTHONIOENCODING": encoding}
    done = packrt("params", "list", tmp_path / "a.params", env=settings)
    assert done.returncode == 0 and "\\u6a21\\u578b" in done.stdout
