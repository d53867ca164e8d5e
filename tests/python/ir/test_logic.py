"""Comparisons, truth values, selection and casts, against NumPy."""

import numpy as np
import pytest

from pyloader.ir import ops
from pyloader.ir.ops.elementwise.casts import CASTABLE
from support.elementwise import assert_both_ways, edge_values, run

COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]


@pytest.mark.parametrize("dtype", CASTABLE)
@pytest.mark.parametrize("name", COMPARISONS)
def test_comparison(name, dtype):
    values = edge_values(dtype)
    pair = values[:, None], values
    assert_both_ways(getattr(ops, name), pair, getattr(np, name)(*pair))


@pytest.mark.parametrize("name", ["logical_and", "logical_or", "logical_xor"])
def test_function_of_two_truth_values(name):
    pair = np.array([[False], [True]]), np.array([False, True])
    assert_both_ways(getattr(ops, name), pair, getattr(np, name)(*pair))


def test_logical_not_takes_any_byte_as_true():
    assert run(ops.logical_not, np.uint8([0, 1, 2]).view(bool)).tolist() == [True, False, False]


def test_is_nan():
    values = edge_values("float32")
    assert_both_ways(ops.is_nan, [values], np.isnan(values))


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32", "int64"])
@pytest.mark.parametrize(
    "shapes",
    [
        [(), (), ()],
        [(2, 3, 40)] * 3,
        [(), (3, 5), (3, 5)],
        [(4, 1, 1), (3, 1), (5,)],
        [(2, 3, 5), (2, 3, 5), ()],
        [(2, 1, 5), (3, 5), (2, 3, 1)],
        [(0, 1), (3,), ()],
    ],
)
def test_select(shapes, dtype):
    random = np.random.default_rng(0)
    condition = np.asarray(random.random(shapes[0]) < 0.5)
    a, b = (np.asarray(random.choice(edge_values(dtype), shape)) for shape in shapes[1:])
    assert_both_ways(ops.select, [condition, a, b], np.where(condition, a, b))


@pytest.mark.parametrize("target", CASTABLE)
@pytest.mark.parametrize("source", CASTABLE)
def test_cast(source, target):
    values = np.tile(edge_values(source), 9)
    with np.errstate(over="ignore"):
        if values.dtype.kind == "f" and np.dtype(target).kind in "iu":
            values = values[np.abs(values.astype(float)) < 2**31]
            expected = values.astype(np.int64).astype(target)
        else:
            expected = values.astype(target)
    assert_both_ways(lambda x: ops.cast(x, target), [values], expected)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_cast_of_a_huge_float_saturates(dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = np.float32([np.nan, np.inf, -np.inf, most, least, 1e30])
    result = run(lambda x: ops.cast(x, dtype), values)
    assert result.tolist() == [0, most, least, most, least, most]


def test_cast_to_float16_rounds_ties_to_even():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = np.append((halves[:-1] + halves[1:]) / 2, np.float32(65520))
    values = np.concatenate(
        [-ties, np.nextafter(ties, np.float32(0)), np.nextafter(ties, 2 * ties)]
    )
    with np.errstate(over="ignore"):
        assert_both_ways(lambda x: ops.cast(x, "float16"), [values], values.astype(np.float16))
