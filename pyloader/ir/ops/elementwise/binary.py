"""Functions of two elements, with broadcasting.

On quantized values they compute what TFLite Micro does. `quantization` is the result's, and is by
default the first input's. Plain integers wrap on overflow.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import InputError
from pyloader.ir.checks import (
    REAL,
    REAL_OR_INT16,
    broadcast_shape,
    is_quantized,
    output_quantization,
    quantization_of,
    same_dtype,
)
from pyloader.ir.fixed_point import scale_fields
from pyloader.ir.kernels import (
    attributes,
    bounds,
    broadcast_walk,
    kernel,
    output_range,
    scale,
    suffix,
    zero_point,
)
from pyloader.ir.operator import OPERATORS, Built, Fused, Fuses, lowered, operator
from pyloader.ir.ops.elementwise.casts import cast_kernels
from pyloader.ir.values import Quantization, TensorType, Value
from pyloader.runtime.attributes import kind_number

INTEGERS = ("int16", "int32", "int64")
"""The types that can hold plain integers, which have no quantization."""
_NUMBERS = (*REAL, *INTEGERS)
_CHOICES = ("maximum", "minimum")
# How many more bits the inputs get before they are brought to one scale, by the size of an element.
_SUM_HEADROOM = {1: 20, 2: 15}
_SQUARE_HEADROOM = {1: 7, 2: 0}


def on_integers(function: Callable[..., Any]) -> Callable[..., Array | None]:
    """An operator's `compute`, for plain integers."""

    def compute(value: Value, *arrays: Array) -> Array | None:
        if value.dtype.kind == "f" or any(x.quantization for x in value.inputs):
            return None
        with np.errstate(all="ignore"):
            return np.asarray(function(*arrays))

    return compute


def _walk(value: Value) -> Value:
    a, b = value.inputs
    return broadcast_walk(value.shape, a.shape, b.shape)


# ---- Quantized values


def _scaled_fields(
    value: Value, fused: Fused, factor: float, a_factor: float = 1, b_factor: float = 1
) -> dict[str, Any]:
    a, b = value.inputs
    fields: dict[str, Any] = {
        "a_scale": scale_fields(a_factor),
        "b_scale": scale_fields(b_factor),
        "scale": scale_fields(factor),
        "range": output_range(value, fused.activation),
    }
    if value.op in _CHOICES:
        # Stored values are compared as they are.
        fields["range"]["zero_point"] = 0
        return fields
    return {**fields, "a_zero_point": zero_point(a), "b_zero_point": zero_point(b)}


def scaled_kernel(value: Value, fused: Fused, **factors: float) -> Value:
    """The kernel that has the operator's name, and takes a `prt_binary_scaled_attrs`."""
    attrs = attributes("binary_scaled", **_scaled_fields(value, fused, **factors))
    return kernel(f"{value.op}_{suffix(value)}", value.type, *value.inputs, _walk(value), attrs)


def _factors(value: Value) -> dict[str, float]:
    """The real factors of the result, and of the inputs where they have any."""
    a, b, result = *map(scale, value.inputs), scale(value)
    if value.op in _CHOICES:
        return {"factor": 1}
    if value.op in ("multiply", "prelu"):
        return {"factor": a * b / result, "a_factor": a / result if value.op == "prelu" else 1}
    common = 2 * max(a, b)
    if value.op == "squared_difference":
        factor = common**2 / (4 ** _SQUARE_HEADROOM[value.dtype.itemsize] * result)
    else:
        factor = common / (2 ** _SUM_HEADROOM[value.dtype.itemsize] * result)
    return {"factor": factor, "a_factor": a / common, "b_factor": b / common}


# ---- Floats and plain integers


def _then(result: Value, activation: Value | None) -> Value:
    """For a kernel that has no bounds of its own."""
    return lowered(activation._with_inputs((result,))) if activation else result


def plain_kernel(value: Value, activation: Value | None = None) -> Value:
    """The kernel that has the operator's name and no attributes. Narrow integers go through
    int32."""
    if value.dtype.itemsize >= 4:
        name = f"{value.op}_{suffix(value)}"
        return _then(kernel(name, value.type, *value.inputs, _walk(value)), activation)
    wide = OPERATORS[value.op].build(*(cast_kernels(x, "int32") for x in value.inputs))
    return _then(kernel("cast_integers", value.type, lowered(wide)), activation)


# ---- Operators


def _lower(value: Value, fused: Fused) -> Value:
    kind = "add" if value.op == "bias_add" else value.op
    name = struct = f"binary_{suffix(value)}"
    if value.dtype == np.int8:
        fields = _scaled_fields(value, fused, **_factors(value))
        name = "add_s8" if kind in ("add", "subtract") else name
    elif value.dtype == np.int16 and (is_quantized(value) or kind in _CHOICES):
        return scaled_kernel(value, fused, **_factors(value))
    elif value.dtype.itemsize == 4:
        fields = {"bounds": bounds(value, fused.activation)}
    else:
        return plain_kernel(value, fused.activation)
    attrs = attributes(struct, kind=kind_number("binary", kind), **fields)
    return kernel(name, value.type, *value.inputs, _walk(value), attrs)


def rescaling_pair(a: Value, b: Value, quantization: Quantization | None) -> Built:
    same_dtype(a, b)
    result = output_quantization(quantization, a, b)
    if is_quantized(b):
        quantization_of(a)
    shape = broadcast_shape(a.shape, b.shape)
    return [a, b], TensorType(shape, a.dtype, result), {"quantization": result}


def stored_pair(a: Value, b: Value) -> Built:
    same_dtype(a, b)
    return [a, b], TensorType(broadcast_shape(a.shape, b.shape), a.dtype, a.quantization), {}


@operator(
    types=_NUMBERS, lower=_lower, fuses=Fuses.ACTIVATION, commutes=True, compute=on_integers(np.add)
)
def add(a: Value, b: Value, quantization: Quantization | None = None) -> Built:
    return rescaling_pair(a, b, quantization)


@operator(types=_NUMBERS, lower=_lower, fuses=Fuses.ACTIVATION, compute=on_integers(np.subtract))
def subtract(a: Value, b: Value, quantization: Quantization | None = None) -> Built:
    return rescaling_pair(a, b, quantization)


@operator(
    types=_NUMBERS,
    lower=_lower,
    fuses=Fuses.ACTIVATION,
    commutes=True,
    compute=on_integers(np.multiply),
)
def multiply(a: Value, b: Value, quantization: Quantization | None = None) -> Built:
    return rescaling_pair(a, b, quantization)


@operator(types=REAL_OR_INT16, lower=_lower, fuses=Fuses.ACTIVATION)
def prelu(x: Value, alpha: Value, quantization: Quantization | None = None) -> Built:
    if x.dtype.kind != "f":
        quantization_of(x)
    return rescaling_pair(x, alpha, quantization)


@operator(
    types=_NUMBERS,
    lower=_lower,
    fuses=Fuses.ACTIVATION,
    commutes=True,
    compute=on_integers(np.maximum),
)
def maximum(a: Value, b: Value) -> Built:
    """Compares stored values, so both should have one quantization."""
    return stored_pair(a, b)


@operator(
    types=_NUMBERS,
    lower=_lower,
    fuses=Fuses.ACTIVATION,
    commutes=True,
    compute=on_integers(np.minimum),
)
def minimum(a: Value, b: Value) -> Built:
    """Compares stored values, so both should have one quantization."""
    return stored_pair(a, b)


def _lower_squared_difference(value: Value, fused: Fused) -> Value:
    if is_quantized(value):
        return scaled_kernel(value, fused, **_factors(value))
    if value.dtype.kind == "f":
        return plain_kernel(value, fused.activation)
    a, b = value.inputs
    difference = lowered(subtract(a, b))
    return lowered(multiply(difference, difference), fused)


@operator(types=_NUMBERS, lower=_lower_squared_difference, fuses=Fuses.ACTIVATION)
def squared_difference(a: Value, b: Value, quantization: Quantization | None = None) -> Built:
    return rescaling_pair(a, b, quantization)


@operator(types=("float32", "int32"), lower=_lower, fuses=Fuses.ACTIVATION)
def bias_add(x: Value, bias: Value) -> Built:
    """Adds a vector along the last axis. An int32 bias is taken to have the scale of `x`."""
    same_dtype(x, bias)
    if not x.shape or bias.shape != x.shape[-1:]:
        raise InputError(f"a bias of {list(bias.shape)} does not fit {x.type}")
    return [x, bias], x.type, {}
