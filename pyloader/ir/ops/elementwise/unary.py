"""Functions of one element. On 8 bits, each is a table.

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
from pyloader.ir.checks import EIGHT_BITS, REAL, output_quantization, quantization_of, require
from pyloader.ir.kernels import attributes, bounds, kernel
from pyloader.ir.operator import Built, Fused, lowered, operator
from pyloader.ir.ops.elementwise.binary import maximum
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


def _own_kernel(value: Value) -> Value:
    """The kernel that has the operator's name."""
    return kernel(f"{value.op}_f32", value.type, value.inputs[0])


def _by_type(floats: Lowering, curve: Curve) -> Lowering:
    def lower(value: Value) -> Value:
        if value.dtype.itemsize == 1:
            return lookup_kernel(value, curve_results(value, curve))
        return floats(value)

    return lower


def _rescaling(x: Value, quantization: Quantization | None, **attrs: float) -> Built:
    require(all(map(math.isfinite, attrs.values())), f"{attrs} is not finite")
    result = output_quantization(quantization, x)
    return [x], TensorType(x.shape, x.dtype, result), {**attrs, "quantization": result}


def with_fixed_range(x: Value, scale: float, zero_point: int, **attrs: float) -> Built:
    """For a function whose int8 result always has one quantization."""
    fixed = Quantization(scale, zero_point) if x.dtype == np.int8 else None
    inputs, result, _ = _rescaling(x, fixed, **attrs)
    return inputs, result, attrs


# ---- Activations


def _clip_floats(value: Value) -> Value:
    return _activation_kernel(value, "clip", bounds=bounds(value, value))


def _lower_clip(value: Value) -> Value:
    (x,) = value.inputs
    if x.dtype.itemsize == 1:
        return lookup_kernel(value, every_stored_value(x), activation=value)
    if x.dtype == np.int32:
        return lowered(maximum(x, x), Fused(value, activation=value))
    return _clip_floats(value)


def _clip_bound(x: Value, bound: float | None) -> float | None:
    if bound is None or math.isinf(bound):
        return None
    require(not math.isnan(bound), "a bound is not a number")
    return float(bound) if x.dtype.kind == "f" else round(bound)


@operator(types=("float32", *EIGHT_BITS, "int32"), lower=_lower_clip)
def clip(x: Value, low: float | None = None, high: float | None = None) -> Built:
    """The bounds are stored values, not real ones."""
    low, high = _clip_bound(x, low), _clip_bound(x, high)
    if low is not None and high is not None and low > high:
        raise InputError(f"{low} is above {high}")
    return [x], x.type, {"low": low, "high": high}


@operator(types=REAL, lower=_by_type(_clip_floats, curves.relu))
def relu(x: Value, quantization: Quantization | None = None) -> Built:
    return _rescaling(x, quantization)


def _leaky_floats(value: Value) -> Value:
    return _activation_kernel(value, "leaky_relu", slope=value.attrs["alpha"])


@operator(types=REAL, lower=_by_type(_leaky_floats, curves.leaky_relu))
def leaky_relu(x: Value, alpha: float, quantization: Quantization | None = None) -> Built:
    return _rescaling(x, quantization, alpha=float(alpha))


@operator(types=REAL, lower=_by_type(_activation, curves.hard_swish))
def hard_swish(x: Value, quantization: Quantization | None = None) -> Built:
    return _rescaling(x, quantization)


@operator(types=REAL, lower=_by_type(_activation, curves.logistic))
def logistic(x: Value) -> Built:
    """An int8 result has the scale 1/256 and the zero point -128."""
    return with_fixed_range(x, 1 / 256, -128)


@operator(types=REAL, lower=_by_type(_activation, curves.tanh))
def tanh(x: Value) -> Built:
    """An int8 result has the scale 1/128 and the zero point 0."""
    return with_fixed_range(x, 1 / 128, 0)


# ---- Mathematics


@operator(types=["float32"], lower=_own_kernel)
def sqrt(x: Value) -> Built:
    return [x], x.type, {}
