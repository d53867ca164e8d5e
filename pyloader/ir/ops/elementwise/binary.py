"""Functions of two elements, with broadcasting.

On quantized values they compute what TFLite Micro does. `quantization` is the result's, and is by
default the first input's.
"""

from typing import Any

from pyloader.base.errors import InputError
from pyloader.ir.checks import REAL, broadcast_shape, output_quantization, same_dtype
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
from pyloader.ir.operator import Built, Fused, Fuses, operator
from pyloader.ir.values import Quantization, TensorType, Value
from pyloader.runtime.attributes import kind_number

_NUMBERS = (*REAL, "int32")
# An int8 sum gives its inputs this many more bits before it brings them to one scale.
_SUM_HEADROOM = 2**20


def _int8_fields(kind: str, value: Value, activation: Value | None) -> dict[str, Any]:
    a, b = value.inputs
    if kind in ("maximum", "minimum"):
        # Stored values are compared as they are.
        unit = scale_fields(1)
        limits = {"zero_point": 0, **bounds(value, activation)}
        return {"a_scale": unit, "b_scale": unit, "scale": unit, "range": limits}
    if kind in ("add", "subtract"):
        common = 2 * max(scale(a), scale(b))
        a_factor, b_factor = scale(a) / common, scale(b) / common
        factor = common / (_SUM_HEADROOM * scale(value))
    else:
        a_factor, b_factor = scale(a) / scale(value) if kind == "prelu" else 1, 1
        factor = scale(a) * scale(b) / scale(value)
    return {
        "a_zero_point": zero_point(a),
        "b_zero_point": zero_point(b),
        "a_scale": scale_fields(a_factor),
        "b_scale": scale_fields(b_factor),
        "scale": scale_fields(factor),
        "range": output_range(value, activation),
    }


def _lower(value: Value, fused: Fused) -> Value:
    a, b = value.inputs
    kind = "add" if value.op == "bias_add" else value.op
    name = struct = f"binary_{suffix(value)}"
    if struct == "binary_s8":
        fields = _int8_fields(kind, value, fused.activation)
        name = "add_s8" if kind in ("add", "subtract") else name
    else:
        fields = {"bounds": bounds(value, fused.activation)}
    attrs = attributes(struct, kind=kind_number("binary", kind), **fields)
    return kernel(name, value.type, a, b, broadcast_walk(value.shape, a.shape, b.shape), attrs)


def _rescaling(a: Value, b: Value, quantization: Quantization | None) -> Built:
    same_dtype(a, b)
    result = output_quantization(quantization, a, b)
    shape = broadcast_shape(a.shape, b.shape)
    return [a, b], TensorType(shape, a.dtype, result), {"quantization": result}


def _choosing(a: Value, b: Value) -> Built:
    same_dtype(a, b)
    return [a, b], TensorType(broadcast_shape(a.shape, b.shape), a.dtype, a.quantization), {}


@operator(types=_NUMBERS, lower=_lower, fuses=Fuses.ACTIVATION, commutes=True)
def add(a: Value, b: Value, quantization: Quantization | None = None) -> Built:
    return _rescaling(a, b, quantization)


@operator(types=_NUMBERS, lower=_lower, fuses=Fuses.ACTIVATION)
def subtract(a: Value, b: Value, quantization: Quantization | None = None) -> Built:
    return _rescaling(a, b, quantization)


@operator(types=_NUMBERS, lower=_lower, fuses=Fuses.ACTIVATION, commutes=True)
def multiply(a: Value, b: Value, quantization: Quantization | None = None) -> Built:
    return _rescaling(a, b, quantization)


@operator(types=REAL, lower=_lower, fuses=Fuses.ACTIVATION)
def prelu(x: Value, alpha: Value, quantization: Quantization | None = None) -> Built:
    return _rescaling(x, alpha, quantization)


@operator(types=_NUMBERS, lower=_lower, fuses=Fuses.ACTIVATION, commutes=True)
def maximum(a: Value, b: Value) -> Built:
    """Compares stored values, so both should have one quantization."""
    return _choosing(a, b)


@operator(types=_NUMBERS, lower=_lower, fuses=Fuses.ACTIVATION, commutes=True)
def minimum(a: Value, b: Value) -> Built:
    """Compares stored values, so both should have one quantization."""
    return _choosing(a, b)


@operator(types=("float32", "int32"), lower=_lower, fuses=Fuses.ACTIVATION)
def bias_add(x: Value, bias: Value) -> Built:
    """Adds a vector along the last axis. An int32 bias is taken to have the scale of `x`."""
    same_dtype(x, bias)
    if not x.shape or bias.shape != x.shape[-1:]:
        raise InputError(f"a bias of {list(bias.shape)} does not fit {x.type}")
    return [x, bias], x.type, {}
