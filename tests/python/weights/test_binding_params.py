"""Params that are cut short, incomplete, read-only or very large."""

import mmap
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyloader
from pyloader import FormatError, InputError
from support import imitation, run
from support.graphs import Graph


def test_params_cut_short(adder, w):
    blob = imitation.params_blob({"w": w})
    with pytest.raises(FormatError, match=f"truncated.*{len(blob)}.*{len(blob) - 5}.*'w'"):
        pyloader.load(adder, blob[:-5])
    with pytest.raises(FormatError, match="truncated"):
        pyloader.load(adder, blob[: blob.index(0)])


def test_params_zero_tensors_or_unused_ones(adder, x, w):
    assert_array_equal(pyloader.load(adder, imitation.params_blob({})).run([x, x]), [2 * x])
    model = pyloader.load(adder, imitation.params_blob({"spare": x, "w": w}))
    assert model.unused_params == ["spare"]
    assert_array_equal(model.run(x), [x + w])


def test_params_weight_never_set_or_of_the_wrong_type(adder, x, w):
    with pytest.raises(InputError, match="no value for 'w'"):
        pyloader.load(adder, {}).run(x)
    for wrong in (w[:3], w.reshape(2, 2), w.astype(np.int32)):
        with pytest.raises(InputError, match=rf"'w' as float32\[4\].*{wrong.dtype}"):
            pyloader.load(adder, {"w": wrong})


def test_params_read_only(adder, x, w):
    path = adder / "model.params"
    before = path.read_bytes()
    path.chmod(0o444)
    with open(path, "rb") as file:
        mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    for source in (path, mapped):
        assert_array_equal(pyloader.load(adder, source).run(x), [x + w])
    pyloader.load_params(path)["w"][:] = 0
    assert path.read_bytes() == before


PEAK = """
import re, sys, numpy as np, pyloader
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
start = peak()
if sys.argv[1] == "save":
    pyloader.save_params({"x": np.ones(32 << 20, np.float32)}, sys.argv[2])
elif sys.argv[1] == "load":
    assert pyloader.load_params(sys.argv[2])["x"].min() == 1
else:
    assert pyloader.load(sys.argv[3], sys.argv[2]).weights
print((peak() - start) / (128 << 20))
"""


def test_params_peak_memory_stays_near_one_copy(tmp_path):
    graph = Graph()
    graph.argument("x", (32 << 20,))
    (tmp_path / "graph.json").write_bytes(graph.json(graph.argument("y")))
    for step in ("save", "load", "model"):
        assert float(run(sys.executable, "-c", PEAK, step, tmp_path / "big", tmp_path)) < 1.3
    (tmp_path / "big").unlink()
