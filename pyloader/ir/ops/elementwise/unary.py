"""Activations, and what functions of one element share. On 8 bits, each is a table.

On quantized values they compute what TFLite Micro does. `quantization` is the result's, and is by
default the input's.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import InputError
from pyloader.ir import curves, kernels
from pyloader.ir.checks import (
    EIGHT_BITS,
    REAL,
    REAL_OR_INT16,
    output_quantization,
    quantization_of,
    require,
)
from pyloader.ir.fixed_point import scale_fields
from pyloader.ir.kernels import attributes, bounds, kernel, scale, zero_point
from pyloader.ir.operator import Built, Fused, lowered, operator
from pyloader.ir.ops.elementwise.binary import INTEGERS, maximum, minimum
from pyloader.ir.values import Quantization, TensorType, Value
from pyloader.runtime.attributes import kind_number

Curve: TypeAlias = Callable[[Array, float, Value], Array]
"""As `curves` describes it."""
Lowering: TypeAlias = Callable[[Value], Value]


# ---- Tables


def every_stored_value(x: Value) -> Array:
    """What the entries of a table for the 8-bit `x` stand for, in order."""
    return np.arange(256, dtype=np.uint8).view(x.dtype).astype(np.int64)


def curve_results(value: Value, curve: Curve) -> Array:
    """The stored result for each of `every_stored_value`, before it is held within its type."""
    source = quantization_of(value.inputs[0])
    steps = curve(every_stored_value(value.inputs[0]) - source.zero_point, source.scale, value)
    return steps + quantization_of(value).zero_point


def lookup_kernel(value: Value, results: Array, activation: Value | None = None) -> Value:
    limits = bounds(value, activation)
    stored = np.minimum(np.maximum(results, limits["low"]), limits["high"]).astype(value.dtype)
    return kernel("lookup", value.type, value.inputs[0], kernels.table(stored.view(np.uint8)))


def _lower_lookup(value: Value) -> Value:
    return lookup_kernel(value, np.array(value.attrs["results"]))


@operator(types=EIGHT_BITS, lower=_lower_lookup)
def lookup(x: Value, results: tuple[int, ...], quantization: Quantization | None = None) -> Built:
    """Any function of stored values. `results` goes by the input's byte, read as unsigned."""
    require(len(results) == 256, f"needs 256 results, not {len(results)}")
    result = TensorType(x.shape, x.dtype, quantization)
    return [x], result, {"results": tuple(map(int, results)), "quantization": quantization}


# ---- What the functions share


def _activation_kernel(value: Value, kind: str, **parameters: Any) -> Value:
    fields = {"kind": kind_number("unary", kind), "with": parameters}
    return kernel("unary_f32", value.type, value.inputs[0], attributes("unary_f32", **fields))


def _activation(value: Value) -> Value:
    """The kind of `unary_f32` that has the operator's name."""
    return _activation_kernel(value, value.op)


def ramp_kernel(value: Value, slope: float, negates_input: bool = False) -> Value:
    """For int16: the input from zero up, and `slope` times it (or its negative) below."""
    (x,) = value.inputs
    attrs = attributes(
        "ramp",
        input_zero_point=zero_point(x),
        zero_point=zero_point(value),
        above=scale_fields(scale(x) / scale(value)),
        below=scale_fields(scale(x) * abs(slope) / scale(value)),
        negates_input=negates_input,
        negates_result=slope < 0,
    )
    return kernel("ramp_s16", value.type, x, attrs)


def by_type(plain: Lowering, curve: Curve, int16: Lowering | None = None) -> Lowering:
    """`plain` is for what has no quantization, and `curve` for 8 bits."""

    def lower(value: Value) -> Value:
        if value.dtype.itemsize == 1:
            return lookup_kernel(value, curve_results(value, curve))
        return int16(value) if int16 and value.quantization else plain(value)

    return lower


def keeping_type(x: Value, quantization: Quantization | None, **attrs: float) -> Built:
    """For a function that also takes plain integers."""
    require(all(map(math.isfinite, attrs.values())), f"{attrs} is not finite")
    result = output_quantization(quantization, x)
    return [x], TensorType(x.shape, x.dtype, result), {**attrs, "quantization": result}


def rescaling(x: Value, quantization: Quantization | None, **attrs: float) -> Built:
    """For a function of real numbers."""
    if x.dtype.kind != "f":
        quantization_of(x)
    return keeping_type(x, quantization, **attrs)


def with_fixed_range(x: Value, scale: float, zero_point: int, **attrs: float) -> Built:
    """For a function whose int8 result always has one quantization. int16 goes from -1 to 1."""
    fixed = {"int8": Quantization(scale, zero_point), "int16": Quantization(1 / 32768)}
    inputs, result, _ = rescaling(x, fixed.get(x.type.dtype_name), **attrs)
    return inputs, result, attrs


# ---- Activations


def _clip_floats(value: Value) -> Value:
    return _activation_kernel(value, "clip", bounds=bounds(value, value))


def _lower_clip(value: Value) -> Value:
    (x,) = value.inputs
    if x.dtype.itemsize == 1:
        return lookup_kernel(value, every_stored_value(x), activation=value)
    if x.dtype == np.int64:
        limits = bounds(value, value)
        low, high = (kernels.table(np.array(limits[side], np.int64)) for side in ("low", "high"))
        return lowered(minimum(lowered(maximum(x, low)), high))
    if x.dtype.kind == "i":
        return lowered(maximum(x, x), Fused(value, activation=value))
    return _clip_floats(value)


def _clipped_array(value: Value, x: Array) -> Array | None:
    limits = bounds(value, value)
    return None if x.dtype.kind == "f" else np.asarray(np.clip(x, limits["low"], limits["high"]))


def _clip_bound(x: Value, bound: float | None) -> float | None:
    if bound is None or math.isinf(bound):
        return None
    require(not math.isnan(bound), "a bound is not a number")
    return float(bound) if x.dtype.kind == "f" else round(bound)


@operator(types=("float32", *EIGHT_BITS, *INTEGERS), lower=_lower_clip, compute=_clipped_array)
def clip(x: Value, low: float | None = None, high: float | None = None) -> Built:
    """The bounds are stored values, not real ones."""
    low, high = _clip_bound(x, low), _clip_bound(x, high)
    if low is not None and high is not None and low > high:
        raise InputError(f"{low} is above {high}")
    return [x], x.type, {"low": low, "high": high}


def _relu_int16(value: Value) -> Value:
    return ramp_kernel(value, slope=0)


@operator(types=REAL_OR_INT16, lower=by_type(_clip_floats, curves.relu, _relu_int16))
def relu(x: Value, quantization: Quantization | None = None) -> Built:
    return rescaling(x, quantization)


def _leaky_floats(value: Value) -> Value:
    return _activation_kernel(value, "leaky_relu", slope=value.attrs["alpha"])


def _leaky_int16(value: Value) -> Value:
    return ramp_kernel(value, float(np.float32(value.attrs["alpha"])))


@operator(types=REAL_OR_INT16, lower=by_type(_leaky_floats, curves.leaky_relu, _leaky_int16))
def leaky_relu(x: Value, alpha: float, quantization: Quantization | None = None) -> Built:
    return rescaling(x, quantization, alpha=float(alpha))


@operator(types=REAL, lower=by_type(_activation, curves.hard_swish))
def hard_swish(x: Value, quantization: Quantization | None = None) -> Built:
    return rescaling(x, quantization)


def _s_curve_int16(value: Value) -> Value:
    (x,) = value.inputs
    require(zero_point(x) == 0, "int16 needs a zero point of 0")
    multiplier, shift = curves.s_curve_gain(scale(x), value.op)
    attrs = attributes("s_curve", multiplier=multiplier, shift=shift)
    return kernel(f"{value.op}_s16", value.type, x, kernels.table(curves.logistic_points()), attrs)


@operator(types=REAL_OR_INT16, lower=by_type(_activation, curves.logistic, _s_curve_int16))
def logistic(x: Value) -> Built:
    """An int8 result has the scale 1/256 and the zero point -128; int16 has 1/32768 and 0."""
    return with_fixed_range(x, 1 / 256, -128)


@operator(types=REAL_OR_INT16, lower=by_type(_activation, curves.tanh, _s_curve_int16))
def tanh(x: Value) -> Built:
    """An int8 result has the scale 1/128 and the zero point 0; int16 has 1/32768 and 0."""
    return with_fixed_range(x, 1 / 128, 0)
