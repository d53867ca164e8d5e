"""Scaling each row by its own size or spread. On int8 they compute what TFLite Micro does."""

import math

import numpy as np

from pyloader.base.arrays import Shape
from pyloader.ir import curves, kernels
from pyloader.ir.checks import REAL, axis_of, broadcast_shape, require, same_dtype
from pyloader.ir.fixed_point import scale_fields
from pyloader.ir.kernels import absent, attributes, kernel
from pyloader.ir.operator import Built, lowered, operator
from pyloader.ir.ops.basic import constant
from pyloader.ir.ops.elementwise.unary import with_fixed_range
from pyloader.ir.ops.movement import broadcast_to
from pyloader.ir.ops.views import reshape
from pyloader.ir.values import Value


def _as_row(x: Value, row: Shape) -> Value:
    if math.prod(x.shape) == math.prod(row):
        return x
    return lowered(broadcast_to(x, broadcast_shape(x.shape, row)))


def _lower_layer_norm(value: Value) -> Value:
    (x, *given), axis = value.inputs, value.attrs["axis"]
    row = x.shape[axis:]
    rows = x if len(row) == 1 else reshape(x, (*x.shape[:axis], math.prod(row)))
    scale, bias, *_ = *(_as_row(each, row) for each in given), absent(x), absent(x)
    attrs = attributes("normalize", epsilon=value.attrs["epsilon"])
    return kernel("layer_norm_f32", value.type, rows, scale, bias, attrs)


@operator(types=["float32"], lower=_lower_layer_norm)
def layer_norm(
    x: Value,
    scale: Value | None = None,
    bias: Value | None = None,
    axis: int = -1,
    epsilon: float = 1e-5,
) -> Built:
    """(x - mean) / sqrt(variance + epsilon) * scale + bias, over `axis` and all axes after it.
    The scale and the bias broadcast to those axes."""
    at = axis_of(axis, len(x.shape))
    if bias is not None and scale is None:
        scale = constant(np.float32(1))
    given = [each for each in (scale, bias) if each is not None]
    same_dtype(x, *given)
    row = (1,) * at + x.shape[at:]
    for each in given:
        require(
            broadcast_shape(row, each.shape) == row,
            f"{each.type} does not fit the axes of {x.type} from {at}",
        )
    return [x, *given], x.type, {"axis": at, "epsilon": float(epsilon)}


def _lower_l2_normalize(value: Value) -> Value:
    (x,) = value.inputs
    if x.dtype == np.float32:
        attrs = attributes("normalize", epsilon=value.attrs["epsilon"])
        return kernel("l2_normalize_f32", value.type, x, attrs)
    zero_point = kernels.table(np.array([kernels.zero_point(x)], np.int8))
    return kernel("l2_normalize_s8", value.type, x, zero_point)


@operator(types=REAL, lower=_lower_l2_normalize)
def l2_normalize(x: Value, epsilon: float = 1e-6) -> Built:
    """Along the last axis. Floats are divided by at least `epsilon`. An int8 result has the scale
    1/128 and the zero point 0."""
    require(x.shape, "needs an axis")
    return with_fixed_range(x, 1 / 128, 0, epsilon=float(epsilon))


def _lower_log_softmax(value: Value) -> Value:
    (x,) = value.inputs
    if x.dtype == np.float32:
        return kernel("log_softmax_f32", value.type, x)
    step = float(np.float32(kernels.scale(x)))
    # From a step of 8 on, all but a row's largest values are at the bottom of the range anyway.
    factor = min(step * 2**26, 2**29 - 1)
    radius = min(curves.steps_that_fit(step * 2**26, 5), 255)
    attrs = attributes("log_softmax", scale=scale_fields(factor), radius=radius)
    table = kernels.table(curves.softmax_table(step, 1))
    return kernel("log_softmax_s8", value.type, x, table, attrs)


@operator(types=REAL, lower=_lower_log_softmax)
def log_softmax(x: Value) -> Built:
    """Along the last axis. An int8 result has the scale 1/16 and the zero point 127."""
    require(x.shape, "needs an axis")
    return with_fixed_range(x, 1 / 16, 127)
