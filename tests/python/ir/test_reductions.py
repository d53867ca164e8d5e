"""Operators that look along whole axes, beside NumPy."""

import numpy as np
import pytest

from pyloader.graph import Quantization
from pyloader.ir import ops
from support.operator_checks import assert_computes, random_array

SHAPES_AND_AXES = [((7,), 0), ((3, 200), 1), ((19, 33), -1), ((4, 5, 37), 1), ((2, 1, 3), 1)]
each_shape = pytest.mark.parametrize(("shape", "axis"), SHAPES_AND_AXES)
each_number = pytest.mark.parametrize("dtype", ["float32", "int8", "int16", "int32", "int64"])


def with_extremes(shape, dtype):
    """Integers include the least and the most of their type."""
    x = random_array(np.random.default_rng(1), shape, dtype)
    if x.dtype.kind == "i":
        x.flat[1::11], x.flat[2::13] = np.iinfo(dtype).min, np.iinfo(dtype).max
    return x


@each_shape
@each_number
def test_extremes_and_their_indices(shape, axis, dtype):
    x = with_extremes(shape, dtype)
    last, backwards = shape[axis] - 1, np.flip(x, axis)
    finders = ops.arg_max, ops.arg_min, ops.last_arg_max, ops.last_arg_min

    def build(x):
        indices = [find(x, axis, "int64") for find in finders]
        return [ops.reduce_max(x, axis), ops.reduce_min(x, axis), *indices]

    firsts = x.argmax(axis), x.argmin(axis)
    lasts = last - backwards.argmax(axis), last - backwards.argmin(axis)
    assert_computes(build, [x], (x.max(axis), x.min(axis), *firsts, *lasts))


@pytest.mark.parametrize("length", [5, 70])
def test_a_nan_is_passed_over_in_a_row(length):
    x = np.arange(3 * length, dtype="f").reshape(3, length) - 50
    x[0, 0] = x[1, -1] = x[2, 3] = np.nan
    expected = np.nanmax(x, 1), np.nanmin(x, 1)
    assert_computes(lambda x: [ops.reduce_max(x, 1), ops.reduce_min(x, 1)], [x], expected)


@each_shape
def test_floats_are_added_in_order(shape, axis):
    x = np.random.default_rng(2).normal(size=shape).astype("f")
    running = np.cumsum(x, axis)
    total = np.take(running, -1, axis)
    assert_computes(
        lambda x: [ops.cumsum(x, axis), ops.reduce_sum(x, axis), ops.reduce_mean(x, axis)],
        [x],
        (running, total, total / np.float32(shape[axis])),
    )


@each_shape
@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integers_wrap_round(shape, axis, dtype):
    x = with_extremes(shape, dtype) | 1
    assert_computes(
        lambda x: [ops.reduce_sum(x, axis), ops.reduce_prod(x, axis), ops.cumsum(x, axis)],
        [x],
        (x.sum(axis, dtype), x.prod(axis, dtype), x.cumsum(axis, dtype)),
    )


def test_a_long_running_sum_of_int8_does_not_wrap_round():
    def build(x):
        return ops.cumsum(ops.reinterpret(x, Quantization(1)), 0, quantization=Quantization(100))

    assert_computes(build, [np.full(200, 100, "int8")], np.arange(1, 201).clip(0, 127).astype("b"))


def test_no_elements_reduce_to_the_identity():
    numbers, truths = np.zeros((2, 0), "int32"), np.zeros((2, 0), "bool")
    assert_computes(
        lambda x: [ops.reduce_sum(x, 1), ops.reduce_prod(x, 1), ops.cumsum(x, 1)],
        [numbers],
        (np.int32([0, 0]), np.int32([1, 1]), numbers),
    )
    assert_computes(
        lambda x: [ops.reduce_all(x, 1), ops.reduce_any(x, 1)],
        [truths],
        (truths.all(1), truths.any(1)),
    )


@each_shape
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8", "int16", "int32", "int64"])
@pytest.mark.parametrize("largest", [True, False])
def test_top_k_is_stable(shape, axis, dtype, largest):
    x = with_extremes(shape, "int16").astype(dtype)
    order = np.argsort(x.astype("d") * (-1 if largest else 1), axis, kind="stable")
    for k in {0, (shape[axis] + 2) // 3, shape[axis]}:
        indices = np.take(order, np.arange(k), axis)
        assert_computes(
            lambda x, k=k: list(ops.top_k(x, k, axis, largest, "int64")),
            [x],
            (np.take_along_axis(x, indices, axis), indices),
        )


def test_top_k_orders_special_floats():
    x = np.float32([0.0, np.inf, -np.nan, -0.0, -np.inf, 0.0])
    assert_computes(lambda x: ops.top_indices(x, 6), [x], np.int32([2, 1, 0, 3, 5, 4]))


@pytest.mark.parametrize(
    ("shape", "axis", "scale_shape", "bias_shape"),
    [
        ((3, 70), -1, (70,), (70,)),
        ((2, 3, 5), 1, (5,), (3, 1)),
        ((2, 3, 16), 0, (2, 3, 16), None),
        ((4, 33), 1, None, (1, 33)),
        ((4, 1), 1, None, None),
        ((0, 4), 1, (4,), None),
    ],
)
def test_layer_norm(shape, axis, scale_shape, bias_shape):
    random = np.random.default_rng(3)
    x = random.normal(20, 3, shape).astype("f")
    scale, bias = (
        dims and random.normal(size=dims).astype("f") for dims in (scale_shape, bias_shape)
    )
    axes, exact = tuple(range(axis % x.ndim, x.ndim)), x.astype("d")
    centred = exact - exact.mean(axes, keepdims=True)
    expected = centred / np.sqrt(exact.var(axes, keepdims=True) + 0.01)
    expected = expected * (1 if scale is None else scale) + (0 if bias is None else bias)
    given = [None if each is None else ops.constant(each) for each in (scale, bias)]
    assert_computes(
        lambda x: ops.layer_norm(x, *given, axis, 0.01), [x], expected.astype("f"), 1e-5
    )


def test_log_softmax_of_a_very_long_row_of_int8():
    x = np.zeros((1, 20000), "int8")
    expected = np.full(x.shape, round(127 - 16 * np.log(20000)), "int8")
    assert_computes(lambda x: ops.log_softmax(ops.reinterpret(x, Quantization(0.1))), [x], expected)
