"""Operators that repeat, pad or transpose, beside NumPy."""

import numpy as np
import pytest

import pyloader
from pyloader.graph import Graph, build
from pyloader.ir import ops
from pyloader.ir.passes.folding import fold_graph
from support.operator_checks import assert_computes, random_array

TYPES = ["int8", "int16", "float32", "int64", "bool"]


@pytest.mark.parametrize("mode", ["reflect", "symmetric", "edge", "wrap"])
@pytest.mark.parametrize("seed", range(10))
def test_padding_with_copies(mode, seed):
    random = np.random.default_rng(seed)
    x = random_array(random, random.integers(1, 5, 1 + seed % 3), TYPES[seed % 5])
    widths = random.choice([0, 0, 1, 2, 11], (x.ndim, 2)).tolist()
    assert_computes(lambda x: ops.pad_with_copies(x, widths, mode), [x], np.pad(x, widths, mode))


@pytest.mark.parametrize("seed", range(15))
def test_broadcasting_and_tiling(seed):
    random = np.random.default_rng(seed)
    x = random_array(random, random.integers(1, 4, seed % 4), TYPES[seed % 5])
    repeats = random.integers(seed < 12, 4, x.ndim).tolist()
    assert_computes(lambda x: ops.tile(x, repeats), [x], np.tile(x, repeats))
    shape = [2, *(150 if dim == 1 and axis < 1 else dim for axis, dim in enumerate(x.shape))]
    assert_computes(lambda x: ops.broadcast_to(x, shape), [x], np.broadcast_to(x, shape))


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "int64"])
@pytest.mark.parametrize("shape", [(2, 37, 70), (1, 4, 4), (3, 3, 131), (2, 133, 2), (5, 300, 6)])
def test_transposing_planes_of_any_size(shape, dtype):
    x = np.random.default_rng(0).integers(-100, 100, shape).astype(dtype)
    for axes in (0, 2, 1), (2, 0, 1), (2, 1, 0), (1, 0, 2):
        assert_computes(lambda x, axes=axes: ops.transpose(x, axes), [x], x.transpose(axes))


def stored_bytes(graph):
    return sum(array.nbytes for array in build(fold_graph(graph)).params.values())


def test_a_large_broadcast_of_a_constant_is_not_stored():
    x, pattern = ops.input("x", (100, 300)), np.float32([[1, 2, 3]])
    graph = Graph(ops.add(x, ops.tile(ops.constant(pattern), (100, 100))))
    assert stored_bytes(graph) < 200
    (total,) = pyloader.load(fold_graph(graph)).run(np.ones(x.shape, "f"))
    np.testing.assert_array_equal(total, np.tile(pattern, (100, 100)) + 1)


def test_a_broadcast_is_folded_when_it_is_small_or_a_layers_weights():
    one = ops.constant(np.float32(1))
    small = ops.add(ops.input("x", (8,)), ops.broadcast_to(one, (8,)))
    layer = ops.dense(ops.input("y", (1, 100)), ops.broadcast_to(one, (100, 100)))
    assert "broadcast_to" not in {value.op for value in fold_graph(Graph([small, layer])).values}


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda x: ops.broadcast_to(x, (3,)), "does not broadcast"),
        (lambda x: ops.tile(x, (2,)), "cannot tile"),
        (lambda x: ops.pad_with_copies(x, [(1, 1)] * 2, "mean"), "no mode 'mean'"),
        (lambda x: ops.pad_with_copies(x, [(0, 0), (0, 2**30)], "edge"), "too wide"),
    ],
)
def test_mistake_is_named(make, words):
    with pytest.raises(pyloader.Error, match=words):
        make(ops.input("x", (2, 3)))
