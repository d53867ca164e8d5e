"""Mathematical functions of one element, and the smooth activations.

On quantized values they compute what TFLite Micro does, or LiteRT where that lacks them.
`quantization` is the result's, and is by default the input's.
"""

from functools import partial

import numpy as np

from pyloader.ir import curves, real_functions
from pyloader.ir.checks import REAL_OR_INT16, is_quantized, quantization_of, require
from pyloader.ir.fixed_point import scale_fields
from pyloader.ir.kernels import integer_limits, kernel, scale, table, zero_point
from pyloader.ir.operator import Built, lowered, operator
from pyloader.ir.ops.elementwise.binary import INTEGERS, maximum, multiply, on_integers, prelu
from pyloader.ir.ops.elementwise.casts import cast_kernels
from pyloader.ir.ops.elementwise.division import divide
from pyloader.ir.ops.elementwise.quantization import dequantize, requantize
from pyloader.ir.ops.elementwise.unary import (
    Lowering,
    by_type,
    clip,
    every_stored_value,
    keeping_type,
    lookup_kernel,
    ramp_kernel,
    rescaling,
)
from pyloader.ir.ops.views import reinterpret
from pyloader.ir.real_functions import RealFunction
from pyloader.ir.values import Quantization, Value
from pyloader.runtime.attributes import pack_rows

_SIGNED = ("float32", "int8", *INTEGERS)


def _own_kernel(value: Value) -> Value:
    """The kernel that has the operator's name."""
    return kernel(f"{value.op}_f32", value.type, value.inputs[0])


def _scalar(number: float, like: Value) -> Value:
    return table(np.array(number, like.dtype))


def _table_kernel(value: Value, function: RealFunction) -> Value:
    (x,) = value.inputs
    source, result = quantization_of(x), quantization_of(value)
    if x.dtype == np.int16:
        ends = real_functions.segment_ends(function, source, result)
        return kernel("interpolate_s16", value.type, x, table(ends))
    return lookup_kernel(
        value, real_functions.sampled(function, every_stored_value(x), source, result)
    )


def _tabulated(function: RealFunction) -> Lowering:
    return lambda value: (
        _table_kernel(value, function) if is_quantized(value) else _own_kernel(value)
    )


# ---- Signs and rounding


def _lower_negative(value: Value) -> Value:
    (x,) = value.inputs
    if not is_quantized(x):
        return lowered(multiply(x, _scalar(-1, x)))
    minus_one = reinterpret(_scalar(-1, x), Quantization(1))
    return lowered(multiply(x, minus_one, value.quantization))


@operator(types=_SIGNED, lower=_lower_negative, compute=on_integers(np.negative))
def negative(x: Value, quantization: Quantization | None = None) -> Built:
    return keeping_type(x, quantization)


def _absolute_plain(value: Value) -> Value:
    (x,) = value.inputs
    return _own_kernel(value) if x.dtype.kind == "f" else lowered(maximum(x, lowered(negative(x))))


def _absolute_int16(value: Value) -> Value:
    return ramp_kernel(value, slope=1, negates_input=True)


@operator(
    types=_SIGNED,
    lower=by_type(_absolute_plain, curves.absolute, _absolute_int16),
    compute=on_integers(np.absolute),
)
def absolute(x: Value, quantization: Quantization | None = None) -> Built:
    return keeping_type(x, quantization)


def _lower_sign(value: Value) -> Value:
    return _own_kernel(value) if value.dtype.kind == "f" else lowered(clip(value.inputs[0], -1, 1))


@operator(types=("float32", "int32", "int64"), lower=_lower_sign, compute=on_integers(np.sign))
def sign(x: Value) -> Built:
    """-1, 0 or 1. A NaN gives 0."""
    return [x], x.type, {}


@operator(types=["float32"], lower=_own_kernel)
def floor(x: Value) -> Built:
    return [x], x.type, {}


@operator(types=["float32"], lower=_own_kernel)
def ceil(x: Value) -> Built:
    return [x], x.type, {}


@operator(types=["float32"], lower=_own_kernel)
def round_to_even(x: Value) -> Built:
    """To the nearest whole number, and from a half to the even one."""
    return [x], x.type, {}


# ---- Roots


def _lower_sqrt(value: Value) -> Value:
    (x,) = value.inputs
    if not is_quantized(x):
        return _own_kernel(value)
    if x.dtype == np.int8:
        stored = every_stored_value(x)
        roots = real_functions.sqrt(real_functions.real_values(stored, quantization_of(x)))
        steps = np.minimum(roots / np.float32(scale(value)), 256).astype(np.int64)
        return lookup_kernel(value, steps + zero_point(value))
    # Too steep near zero for straight segments.
    roots_kernel = lowered(sqrt(lowered(dequantize(x))))
    real_steps = lowered(divide(roots_kernel, _scalar(scale(value), roots_kernel)))
    whole = reinterpret(cast_kernels(real_steps, "int32"), Quantization(scale(value)))
    return lowered(requantize(whole, quantization_of(value), "int16"))


@operator(types=REAL_OR_INT16, lower=_lower_sqrt)
def sqrt(x: Value, quantization: Quantization | None = None) -> Built:
    """A quantized root is rounded down, and is 0 for a negative input."""
    return rescaling(x, quantization)


def _rsqrt_int16(value: Value) -> Value:
    (x,) = value.inputs
    require(zero_point(x) == zero_point(value) == 0, "int16 needs zero points of 0")
    factor = scale_fields(curves.rsqrt_factor(scale(x), value))
    return kernel("rsqrt_s16", value.type, x, table(pack_rows("scale", [factor])))


@operator(types=REAL_OR_INT16, lower=by_type(_own_kernel, curves.rsqrt, _rsqrt_int16))
def rsqrt(x: Value, quantization: Quantization | None = None) -> Built:
    """1 / sqrt(x). A quantized input of zero or less gives the highest value."""
    return rescaling(x, quantization)


# ---- Exponentials and angles


@operator(types=REAL_OR_INT16, lower=_tabulated(real_functions.exp))
def exp(x: Value, quantization: Quantization | None = None) -> Built:
    return rescaling(x, quantization)


def _lower_log(value: Value) -> Value:
    if not is_quantized(value):
        return _own_kernel(value)
    lowest = (integer_limits(value.dtype)[0] - zero_point(value)) * scale(value)
    return _table_kernel(value, partial(real_functions.log, otherwise=lowest))


@operator(types=REAL_OR_INT16, lower=_lower_log)
def log(x: Value, quantization: Quantization | None = None) -> Built:
    """A quantized input of zero or less gives the lowest value."""
    return rescaling(x, quantization)


@operator(types=["float32"], lower=_own_kernel)
def erf(x: Value) -> Built:
    return [x], x.type, {}


@operator(types=["float32"], lower=_own_kernel)
def sin(x: Value) -> Built:
    return [x], x.type, {}


@operator(types=["float32"], lower=_own_kernel)
def cos(x: Value) -> Built:
    return [x], x.type, {}


# ---- Smooth activations


def _lower_elu(value: Value) -> Value:
    alpha = value.attrs["alpha"]
    if is_quantized(value):
        return _table_kernel(value, partial(real_functions.elu, alpha=alpha))
    plain = _own_kernel(value)
    return plain if alpha == 1 else lowered(prelu(plain, _scalar(alpha, plain)))


@operator(types=REAL_OR_INT16, lower=_lower_elu)
def elu(x: Value, alpha: float = 1.0, quantization: Quantization | None = None) -> Built:
    """alpha * (e^x - 1) below zero, and x elsewhere."""
    return rescaling(x, quantization, alpha=float(alpha))


def _lower_gelu(value: Value) -> Value:
    by_tanh = value.attrs["approximate"]
    if is_quantized(value):
        return _table_kernel(value, real_functions.gelu_tanh if by_tanh else real_functions.gelu)
    return kernel("gelu_tanh_f32" if by_tanh else "gelu_f32", value.type, value.inputs[0])


@operator(types=REAL_OR_INT16, lower=_lower_gelu)
def gelu(x: Value, approximate: bool = False, quantization: Quantization | None = None) -> Built:
    """With `approximate`, by way of tanh."""
    return rescaling(x, quantization, approximate=bool(approximate))


@operator(types=["float32"], lower=_own_kernel)
def silu(x: Value) -> Built:
    """x * logistic(x)"""
    return [x], x.type, {}


@operator(types=["float32"], lower=_own_kernel)
def softplus(x: Value) -> Built:
    """log(1 + e^x)"""
    return [x], x.type, {}
