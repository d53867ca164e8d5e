"""Weights in a file beside the model."""

import os

import numpy as np
import onnx
import pytest

import pyloader
from pyloader import FormatError, UnsupportedError
from support.onnx_text import outputs_of, parsed

WEIGHTS = np.float32([1, 2, 3])


def save(folder, location, count=1, size=3, **entries):
    """A model that adds `count` weights to its input, all from the same place."""
    names = [f"w{index}" for index in range(count)]
    model = parsed(f"g (float[{size}] x) => (float[] y) {{ y = Sum(x, {', '.join(names)}) }}")
    for name in names:
        stored = model.graph.initializer.add(
            name=name,
            dims=[size],
            data_type=onnx.TensorProto.FLOAT,
            data_location=onnx.TensorProto.EXTERNAL,
        )
        for key, value in {"location": location, **entries}.items():
            stored.external_data.add(key=key, value=str(value))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def assert_has_the_weights(path):
    (result,) = outputs_of(pyloader.from_onnx(path), np.float32([10, 20, 30]))
    assert result.tolist() == [11, 22, 33]


@pytest.fixture
def folder(tmp_path):
    """There are weights in it, and beside it."""
    inner = tmp_path / "model"
    (inner / "parts").mkdir(parents=True)
    for path in tmp_path / "outside.bin", inner / "w.bin", inner / "parts" / "w.bin":
        path.write_bytes(WEIGHTS.tobytes())
    return inner


def test_what_onnx_saves_is_read(tmp_path):
    model = parsed("g (float[3] x) => (float[] y) { y = Add(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    assert len(list(tmp_path.iterdir())) == 2
    assert_has_the_weights(tmp_path / "m.onnx")


@pytest.mark.parametrize("location", ["w.bin", "./parts/w.bin", "parts\\w.bin"])
def test_data_may_lie_anywhere_in_the_folder(folder, location):
    assert_has_the_weights(save(folder, location))


def test_data_may_start_at_an_odd_offset(folder):
    (folder / "w.bin").write_bytes(b"?" + WEIGHTS.tobytes() + b"rest")
    assert_has_the_weights(save(folder, "w.bin", offset=1, length=12))


def test_the_model_and_its_data_may_both_be_links_into_one_folder(folder, tmp_path):
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    (snapshot / "model.onnx").symlink_to(save(folder, "data"))
    (snapshot / "data").symlink_to(folder / "w.bin")
    assert_has_the_weights(snapshot / "model.onnx")


@pytest.mark.parametrize(
    "location",
    [
        "../outside.bin",
        "parts/../../outside.bin",
        "..\\outside.bin",
        "link",
        "up/outside.bin",
        None,
    ],
)
def test_data_outside_the_folder_is_refused(folder, location):
    (folder / "link").symlink_to(folder.parent / "outside.bin")
    (folder / "up").symlink_to(folder.parent)
    with pytest.raises(FormatError, match="outside the model's folder"):
        pyloader.from_onnx(save(folder, location or folder.parent / "outside.bin"))


@pytest.mark.parametrize(
    "location", ["absent.bin", "", "parts", "pipe", "loop", "n" * 5000], ids=len
)
def test_data_must_be_a_file(folder, location):
    os.mkfifo(folder / "pipe")
    (folder / "loop").symlink_to("loop")
    with pytest.raises(FormatError, match=r"initializer 'w0'.* not beside the model"):
        pyloader.from_onnx(save(folder, location))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"offset": 4, "length": 12}, "'w.bin' is truncated: it has 12 bytes"),
        ({"offset": -12}, "truncated"),
        ({"offset": 4}, r"does not fit float32\[3\]"),
        ({"length": "many"}, "does not fit"),
    ],
)
def test_data_that_is_cut_short_is_refused(folder, entries, message):
    with pytest.raises(FormatError, match=message):
        pyloader.from_onnx(save(folder, "w.bin", **entries))


def test_a_model_given_as_bytes_has_no_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    with pytest.raises(UnsupportedError, match="give the model by its path"):
        pyloader.from_onnx(save(folder, "w.bin").read_bytes())


def test_weights_cannot_multiply_by_sharing_their_data(folder):
    (folder / "w.bin").write_bytes(bytes(4 << 16))
    with pytest.raises(UnsupportedError, match="too large"):
        pyloader.from_onnx(save(folder, "w.bin", count=1000, size=1 << 16))
