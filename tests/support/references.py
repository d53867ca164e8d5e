"""The inputs and outputs that TVM recorded, and comparing with them."""

import platform
from pathlib import Path

import numpy as np
import pytest

from support import shared


def arrays(path):
    with np.load(path) as file:
        return dict(file)


def recorded_outputs(path):
    found = arrays(path)
    return [found[f"output{index}"] for index in range(len(found))]


def assert_outputs(actual, expected, tolerance=0):
    """Bit for bit, unless floats are given a tolerance."""
    assert [(a.dtype, a.shape) for a in actual] == [(e.dtype, e.shape) for e in expected]
    for got, wanted in zip(actual, expected, strict=True):
        if tolerance and wanted.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance)
        else:
            assert got.tobytes() == wanted.tobytes()


def x86_build(*parts):
    """A path in the reference models' `tvm`, if this CPU can run what is there."""
    if platform.machine() != "x86_64" or " avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("the recorded builds need an x86-64 CPU with AVX2")
    return shared("tvm", *parts)
