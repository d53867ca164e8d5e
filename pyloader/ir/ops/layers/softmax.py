"""Softmax. On quantized values it computes what TFLite Micro does."""

from collections.abc import Callable
from functools import cache

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import UnsupportedError
from pyloader.ir import curves, kernels
from pyloader.ir.checks import REAL_OR_INT16, output_quantization, require
from pyloader.ir.fixed_point import scale_fields
from pyloader.ir.kernels import attributes, kernel, scale
from pyloader.ir.operator import Built, operator
from pyloader.ir.values import Quantization, TensorType, Value

_RESULTS = {"int8": Quantization(1 / 256, -128), "int16": Quantization(1 / 32768, 0)}
_INT16_STEPS = 65535
_EXPONENT_SPAN = 10
_LONGEST_INT16_ROW = 65536


def _nearest(values: Array) -> Array:
    return np.asarray(np.trunc(values + np.copysign(0.5, values.astype(np.float64))), np.float32)


def _segments(function: Callable[[Array], Array], start: float, span: float) -> Array:
    """The ends of 512 straight segments that follow a function, with 15 fractional bits. Each
    starts off the curve by half of what it would miss in its middle. In single precision."""
    width = np.float32(span) / np.float32(_INT16_STEPS) * np.float32(_INT16_STEPS) / 512
    places = np.float32(start) + np.arange(513, dtype=np.float32) * width
    unit = np.float32(65536) / (np.float32(2) / np.float32(_INT16_STEPS) * np.float32(_INT16_STEPS))
    exact, middles = function(places) * unit, _nearest(function(places[:-1] + width / 2) * unit)
    ends = _nearest(exact)
    ends[:-1] -= _nearest((_nearest((ends[:-1] + exact[1:]) / 2) - middles) / 2)
    return np.minimum(ends, 32767).astype(np.int16)


@cache
def _int16_tables() -> Array:
    def exp(x: Array) -> Array:
        return np.asarray(np.exp(x.astype(np.float64)), np.float32)

    return np.stack(
        [_segments(exp, -_EXPONENT_SPAN, _EXPONENT_SPAN), _segments(lambda x: 1 / (1 + x), 0, 1)]
    )


def _lower(value: Value) -> Value:
    (x,), beta = value.inputs, value.attrs["beta"]
    if x.dtype == np.float32:
        return kernel("softmax_f32", value.type, x, kernels.table(np.array([beta], np.float32)))
    if x.dtype == np.int16:
        factor = scale(x) * float(np.float32(beta)) / (_EXPONENT_SPAN / _INT16_STEPS)
        attrs = attributes("softmax_s16", scale=scale_fields(factor))
        return kernel("softmax_s16", value.type, x, kernels.table(_int16_tables()), attrs)
    name = "softmax_s8" if value.dtype == np.int8 else "softmax_s8_to_s16"
    return kernel(name, value.type, x, kernels.table(curves.softmax_table(scale(x), beta)))


def _softmax(x: Value, beta: float, dtype: str, quantization: Quantization | None) -> Built:
    require(x.shape and 0 < beta < np.inf, "needs an axis, and a positive beta")
    if x.dtype == np.int16 and x.shape[-1] > _LONGEST_INT16_ROW:
        raise UnsupportedError(f"a row of int16 may have at most {_LONGEST_INT16_ROW} values")
    result = TensorType(x.shape, np.dtype(dtype), output_quantization(quantization, x))
    return [x], result, {"beta": float(beta)}


@operator(types=REAL_OR_INT16, lower=_lower)
def softmax(x: Value, beta: float = 1.0) -> Built:
    """Along the last axis. An int8 result has the scale 1/256 and the zero point -128, and an int16
    one 1/32768 and 0."""
    return _softmax(x, beta, x.type.dtype_name, _RESULTS.get(x.type.dtype_name))


@operator(types=["int8"], lower=_lower)
def softmax_to_int16(x: Value, beta: float = 1.0) -> Built:
    """The result has the scale 1/65536 and the zero point -32768."""
    return _softmax(x, beta, "int16", Quantization(1 / 65536, -32768))
