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


def drawn(seed, least_rank=1):
    """A generator, an array, and the dtype for indices into it."""
    random = np.random.default_rng(seed)
    shape = random.integers(1, 5, random.integers(least_rank, 5))
    return random, random_array(random, shape, TYPES[seed % 4]), ("int32", "int64")[seed // 4 % 2]


@pytest.mark.parametrize("seed", range(16))
def test_take_counts_from_either_end(seed):
    random, x, dtype = drawn(seed)
    axis = int(random.integers(-x.ndim, x.ndim))
    length = x.shape[axis]
    indices = np.asarray(random.integers(-length, length, random.integers(0, 4, seed % 3)), dtype)
    expected = np.take(x, indices, axis)
    assert_computes(lambda x, at: ops.take(x, at, axis), [x, indices], expected)
    assert_computes(lambda x: ops.take(x, ops.constant(indices), axis), [x], expected)


@pytest.mark.parametrize("seed", range(16))
def test_an_index_for_each_element(seed):
    random, x, dtype = drawn(seed)
    axis = int(random.integers(x.ndim))
    shape = random.integers(1, np.add(x.shape, 1))
    shape[axis] = random.integers(0, 7)
    indices = random.integers(-x.shape[axis], x.shape[axis], shape).astype(dtype)
    updates = random_array(random, shape, x.dtype)
    gathered, scattered = np.empty_like(updates), x.copy()
    for place in np.ndindex(*shape):
        source = (*place[:axis], indices[place], *place[axis + 1 :])
        gathered[place], scattered[source] = x[source], updates[place]
    assert_computes(lambda *given: ops.gather_elements(*given, axis), [x, indices], gathered)
    assert_computes(
        lambda *given: ops.scatter_elements(*given, axis), [x, indices, updates], scattered
    )


@pytest.mark.parametrize("seed", range(24))
def test_indices_along_the_first_axes(seed):
    random, x, dtype = drawn(seed)
    shared = int(random.integers(x.ndim)) * (seed % 3 == 0)
    end = int(random.integers(shared + (seed < 22), x.ndim + 1))
    places = (*x.shape[:shared], *random.integers(1, 4, random.integers(3)))
    lengths = np.array(x.shape[shared:end], np.int64)
    indices = random.integers(-lengths, lengths, (*places, len(lengths))).astype(dtype)
    updates = random_array(random, places + x.shape[end:], x.dtype)
    gathered, scattered = np.empty_like(updates), x.copy()
    for place in np.ndindex(*places):
        source = (*place[:shared], *indices[place])
        gathered[place], scattered[source] = x[source], updates[place]
    assert_computes(lambda *given: ops.gather_nd(*given, shared), [x, indices], gathered)
    if not shared:
        assert_computes(ops.scatter_nd, [x, indices, updates], scattered)


@pytest.mark.parametrize("index", [3, -4, 2**32, -(2**63)])
@pytest.mark.parametrize(
    "build",
    [
        ops.take,
        ops.gather_elements,
        ops.gather_nd,
        lambda x, at: ops.scatter_elements(x, at, ops.constant(np.zeros((1, 1), "f"))),
        lambda x, at: ops.scatter_nd(x, at, ops.constant(np.zeros((1, 2), "f"))),
    ],
)
def test_an_index_outside_its_axis_is_an_error(build, index):
    x, indices = ops.constant(np.zeros((3, 2), "f")), np.int64([[index]])
    words = f"the index {index} is outside an axis of 3"
    model = pyloader.load(Graph(build(x, ops.input("at", (1, 1), "int64"))))
    with pytest.raises(pyloader.Error, match=words):
        model.run(indices)
    with pytest.raises(pyloader.Error, match=words):
        fold_graph(Graph(build(x, ops.constant(indices))))


def test_a_negative_index_can_be_refused():
    x, at = ops.constant(np.zeros(3)), ops.input("at", (1,), "int32")
    with pytest.raises(pyloader.Error, match="the index -1 is outside"):
        pyloader.load(Graph(ops.gather_nd(x, at, counts_from_end=False))).run(np.int32([-1]))
