"""Operators that take their indices from a tensor, beside NumPy."""

import numpy as np
import pytest

import pyloader
from pyloader.graph import Graph
from pyloader.ir import ops
from pyloader.ir.passes.folding import fold_graph
from support.operator_checks import assert_computes, random_array

TYPES = ["int8", "int16", "float32", "int64"]


@pytest.mark.parametrize("seed", range(16))
def test_slices_at_computed_places(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 5, seed % 5)
    size = random.integers(0 if seed > 12 else 1, shape + 1)
    starts = random.integers(0, shape - size + 1).astype("int32" if seed % 2 else "int64")
    x, update = (random_array(random, each, TYPES[seed % 4]) for each in (shape, size))
    places = tuple(slice(at, at + count) for at, count in zip(starts, size, strict=True))
    assert_computes(lambda x, at: ops.dynamic_slice(x, at, size), [x, starts], x[places])
    updated = x.copy()
    updated[places] = update
    assert_computes(ops.update_slice, [x, update, starts], updated)


def test_an_update_is_moved_until_it_fits():
    operands = [np.zeros((2, 3), "int8"), np.int8([[1, 2]]), np.int64([-(2**63), 2**63 - 1])]
    assert_computes(ops.update_slice, operands, np.int8([[0, 1, 2], [0, 0, 0]]))


@pytest.mark.parametrize("start", [-1, 3, 2**40])
def test_a_slice_that_leaves_its_input_is_an_error(start):
    x, starts = ops.input("x", (4,)), np.int64([start])
    model = pyloader.load(Graph(ops.dynamic_slice(x, ops.input("at", (1,), "int64"), [2])))
    with pytest.raises(pyloader.Error, match=f"a slice from {start} leaves axis 0"):
        model.run({"x": np.zeros(4, "f"), "at": starts})
    with pytest.raises(pyloader.Error, match="leaves"):
        fold_graph(Graph(ops.dynamic_slice(ops.constant(np.zeros(4)), ops.constant(starts), [2])))
