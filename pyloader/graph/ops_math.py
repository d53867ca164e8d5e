"""Arithmetic, activations, quantization and reductions.

On quantized values they compute what TFLite Micro does. `quantization` is the result's, and is by
default the first input's.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from pyloader._arrays import Shape
from pyloader.graph.checks import (
    Built,
    axes_of,
    axis_of,
    of_dtype,
    operator,
    output_quantization,
    quantization_of,
    require,
    same_dtype,
)
from pyloader.graph.values import Quantization, TensorType, Value

_8_BIT = ("int8", "uint8")


def broadcast_shape(a: Shape, b: Shape) -> Shape:
    pairs = list(zip_longest(reversed(a), reversed(b), fillvalue=1))
    require(
        all(x == y or 1 in (x, y) for x, y in pairs),
        f"the shapes {list(a)} and {list(b)} do not broadcast",
    )
    return tuple(y if x == 1 else x for x, y in reversed(pairs))


def _binary(
    a: Value,
    b: Value,
    quantization: Quantization | None,
    dtypes: Sequence[str] = ("float32", "int8", "int32"),
) -> Built:
    of_dtype(a, *dtypes)
    same_dtype(a, b)
    result = output_quantization(quantization, a, b)
    return (
        [a, b],
        TensorType(broadcast_shape(a.shape, b.shape), a.dtype, result),
        {"quantization": result},
    )


@operator
def add(a: Value, b: Value, quantization: Quantization | None = None) -> Built:
    return _binary(a, b, quantization)


@operator
def subtract(a: Value, b: Value, quantization: Quantization | None = None) -> Built:
    return _binary(a, b, quantization)


@operator
def multiply(a: Value, b: Value, quantization: Quantization | None = None) -> Built:
    return _binary(a, b, quantization)


@operator
def prelu(x: Value, alpha: Value, quantization: Quantization | None = None) -> Built:
    return _binary(x, alpha, quantization, ("float32", "int8"))


def _extreme(a: Value, b: Value) -> Built:
    of_dtype(a, "float32", "int8", "int32")
    same_dtype(a, b)
    return [a, b], TensorType(broadcast_shape(a.shape, b.shape), a.dtype, a.quantization), {}


@operator
def maximum(a: Value, b: Value) -> Built:
    """Compares stored values, so both should have one quantization."""
    return _extreme(a, b)


@operator
def minimum(a: Value, b: Value) -> Built:
    """Compares stored values, so both should have one quantization."""
    return _extreme(a, b)


@operator
def clip(x: Value, low: float | None = None, high: float | None = None) -> Built:
    """The bounds are stored values, not real ones."""
    of_dtype(x, "float32", *_8_BIT, "int32")
    bounds = [None if bound is None or math.isinf(bound) else bound for bound in (low, high)]
    require(
        not any(bound is not None and math.isnan(bound) for bound in bounds),
        "a bound is not a number",
    )
    low, high = (
        None if b is None else float(b) if x.dtype.kind == "f" else round(b) for b in bounds
    )
    require(low is None or high is None or low <= high, f"{low} is above {high}")
    return [x], x.type, {"low": low, "high": high}


def _unary(x: Value, quantization: Quantization | None, **attrs: float) -> Built:
    of_dtype(x, "float32", "int8")
    require(all(map(math.isfinite, attrs.values())), f"{attrs} is not finite")
    result = output_quantization(quantization, x)
    return [x], replace(x.type, quantization=result), {**attrs, "quantization": result}


def _fixed_range(x: Value, scale: float, zero_point: int, **attrs: float) -> Built:
    inputs, result, _ = _unary(
        x, Quantization(scale, zero_point) if x.dtype == np.int8 else None, **attrs
    )
    return inputs, result, dict(attrs)


@operator
def relu(x: Value, quantization: Quantization | None = None) -> Built:
    return _unary(x, quantization)


@operator
def leaky_relu(x: Value, alpha: float, quantization: Quantization | None = None) -> Built:
    return _unary(x, quantization, alpha=float(alpha))


@operator
def hard_swish(x: Value, quantization: Quantization | None = None) -> Built:
    return _unary(x, quantization)


@operator
def logistic(x: Value) -> Built:
    """An int8 result has the scale 1/256 and the zero point -128."""
    return _fixed_range(x, 1 / 256, -128)


@operator
def tanh(x: Value) -> Built:
    """An int8 result has the scale 1/128 and the zero point 0."""
    return _fixed_range(x, 1 / 128, 0)


@operator
def softmax(x: Value, beta: float = 1.0) -> Built:
    """Along the last axis. An int8 result has the scale 1/256 and the zero point -128."""
    require(x.shape and beta > 0, "needs an axis, and a positive beta")
    return _fixed_range(x, 1 / 256, -128, beta=float(beta))


def _to_8_bit(x: Value, quantization: Quantization, dtype: str) -> Built:
    name = np.dtype(dtype).name
    require(
        name in _8_BIT and quantization.axis is None,
        "the result must be int8 or uint8, with one scale",
    )
    return (
        [x],
        TensorType(x.shape, np.dtype(name), quantization),
        {"quantization": quantization, "dtype": name},
    )


@operator
def quantize(x: Value, quantization: Quantization, dtype: str = "int8") -> Built:
    of_dtype(x, "float32")
    return _to_8_bit(x, quantization, dtype)


@operator
def requantize(x: Value, quantization: Quantization, dtype: str = "int8") -> Built:
    """From 8 bits, or from int32 with one scale or a scale along the last axis."""
    of_dtype(x, *_8_BIT, "int32")
    allowed = (None, len(x.shape) - 1) if x.dtype == np.int32 else (None,)
    require(quantization_of(x).axis in allowed, f"cannot requantize along that axis of {x.type}")
    return _to_8_bit(x, quantization, dtype)


@operator
def dequantize(x: Value) -> Built:
    """From 8 bits, per tensor or per channel, or from float16."""
    of_dtype(x, *_8_BIT, "float16")
    if x.dtype != np.float16:
        quantization_of(x)
    return [x], TensorType(x.shape, np.dtype(np.float32)), {}


def _reduce(
    x: Value, axes: int | Sequence[int], keep_dims: bool, quantization: Quantization | None
) -> Built:
    of_dtype(x, "float32", "int8")
    reduced = axes_of(axes, len(x.shape))
    require(all(x.shape[axis] for axis in reduced), f"an axis to reduce is empty in {x.type}")
    shape = tuple(
        1 if axis in reduced else dim
        for axis, dim in enumerate(x.shape)
        if keep_dims or axis not in reduced
    )
    return (
        [x],
        TensorType(shape, x.dtype, quantization),
        {"axes": reduced, "keep_dims": bool(keep_dims)},
    )


def _rescaling_reduce(
    x: Value, axes: int | Sequence[int], keep_dims: bool, quantization: Quantization | None
) -> Built:
    inputs, result, attrs = _reduce(x, axes, keep_dims, output_quantization(quantization, x))
    return inputs, result, {**attrs, "quantization": result.quantization}


@operator
def reduce_mean(
    x: Value,
    axes: int | Sequence[int],
    keep_dims: bool = False,
    quantization: Quantization | None = None,
) -> Built:
    return _rescaling_reduce(x, axes, keep_dims, quantization)


@operator
def reduce_sum(
    x: Value,
    axes: int | Sequence[int],
    keep_dims: bool = False,
    quantization: Quantization | None = None,
) -> Built:
    return _rescaling_reduce(x, axes, keep_dims, quantization)


@operator
def reduce_max(x: Value, axes: int | Sequence[int], keep_dims: bool = False) -> Built:
    return _reduce(x, axes, keep_dims, x.quantization)


@operator
def arg_max(x: Value, axis: int, dtype: str = "int32") -> Built:
    """The index of the first largest value."""
    name = np.dtype(dtype).name
    require(name in ("int32", "int64"), "the result must be int32 or int64")
    _, result, _ = _reduce(x, axis, False, None)
    return (
        [x],
        TensorType(result.shape, np.dtype(name)),
        {"axis": axis_of(axis, len(x.shape)), "dtype": name},
    )
