"""Arithmetic, activations, quantization and reductions, as built-in kernels."""

import math

import numpy as np

from pyloader.graph import ops_math, ops_shape, tables
from pyloader.graph.checks import quantization_of
from pyloader.graph.fixed_point import scales_of
from pyloader.graph.lower_args import (
    UNIT_SCALE,
    bounds,
    broadcast_walk,
    float_bits,
    integers,
    kernel,
    scale,
    suffix,
    zero_point,
)
from pyloader.graph.lower_shape import transposed
from pyloader.graph.ops_basic import constant
from pyloader.graph.values import Quantization, Value

# In the order of the kernels' own numbers.
BINARY = ("add", "subtract", "multiply", "maximum", "minimum", "prelu")
UNARY = ("clip", "leaky_relu", "hard_swish", "logistic", "tanh")
REDUCTIONS = ("reduce_sum", "reduce_mean", "reduce_max", "arg_max")


def _binary_factors(op: str, a: float, b: float, result: float) -> list[float]:
    if op not in ("add", "subtract"):
        return [a / result if op == "prelu" else 1, 1, a * b / result]
    common = 2 * max(a, b)
    return [a / common, b / common, common / (2**20 * result)]


def binary(value: Value, activation: Value | None = None) -> Value:
    (a, b), op = value.inputs, "add" if value.op == "bias_add" else value.op
    operands = (a, b, broadcast_walk(value.shape, a.shape, b.shape))
    kind, limits = BINARY.index(op), bounds(value, activation)
    if value.dtype != np.int8:
        return kernel(f"binary_{suffix(value)}", value.type, *operands, integers(kind, *limits))
    if op in ("maximum", "minimum"):
        attrs = integers(kind, 0, 0, *UNIT_SCALE * 3, 0, *limits)
    else:
        scales = scales_of(_binary_factors(op, scale(a), scale(b), scale(value)))
        attrs = integers(
            kind, zero_point(a), zero_point(b), *scales.flat, zero_point(value), *limits
        )
    return kernel(
        "add_s8" if op in ("add", "subtract") else "binary_s8", value.type, *operands, attrs
    )


def _lookup(value: Value, activation: Value | None) -> Value:
    table = tables.unary_table(value)
    if activation:
        table = tables.unary_table(activation)[table]
    return kernel("lookup", value.type, value.inputs[0], constant(table))


def unary(value: Value) -> Value:
    (x,) = value.inputs
    if x.dtype.itemsize == 1:
        return _lookup(value, None)
    if x.dtype == np.int32:
        return binary(ops_math.maximum(x, x), value)
    if value.op in ("clip", "relu"):
        return kernel("unary_f32", value.type, x, integers(0, *bounds(value, value)))
    return kernel(
        "unary_f32",
        value.type,
        x,
        integers(UNARY.index(value.op), float_bits(value.attrs.get("alpha", 0)), 0),
    )


def softmax(value: Value) -> Value:
    (x,), beta = value.inputs, value.attrs["beta"]
    argument = (
        np.array([beta], np.float32)
        if x.dtype == np.float32
        else tables.softmax_table(scale(x), beta)
    )
    return kernel(f"softmax_{suffix(x)}", value.type, x, constant(argument))


def quantize(value: Value) -> Value:
    return kernel(
        "quantize",
        value.type,
        value.inputs[0],
        integers(float_bits(scale(value)), zero_point(value)),
    )


def dequantize(value: Value) -> Value:
    (x,) = value.inputs
    if x.quantization is None or x.quantization.axis is None:
        return kernel("dequantize", value.type, x, integers(float_bits(scale(x)), zero_point(x)))
    steps = dequantize(
        ops_math.dequantize(ops_shape.reinterpret(x, Quantization(1, zero_point(x))))
    )
    along_axis = (-1, *(1 for _ in x.shape[x.quantization.axis + 1 :]))
    return binary(
        ops_math.multiply(
            steps, constant(np.array(x.quantization.scales, np.float32).reshape(along_axis))
        )
    )


def rescaling(value: Value) -> Value:
    """The scales of a `requantize`."""
    return constant(scales_of(np.array(quantization_of(value.inputs[0]).scales) / scale(value)))


def requantize(value: Value, activation: Value | None = None) -> Value:
    (x,) = value.inputs
    if x.dtype.itemsize == 1:
        return _lookup(value, activation)
    offset = 128 * (value.dtype == np.uint8)
    limits = (number - offset for number in (zero_point(value), *bounds(value, activation)))
    return kernel("requantize", value.type, x, rescaling(value), integers(zero_point(x), *limits))


def _reduction_scale(value: Value, length: int) -> tuple[int, int]:
    if value.dtype != np.int8 or value.op not in ("reduce_sum", "reduce_mean"):
        return UNIT_SCALE
    multiplier, shift = map(int, scales_of(scale(value.inputs[0]) / scale(value))[0])
    if value.op == "reduce_sum":
        return multiplier, shift
    extra = min(length.bit_length() - 1, 31 + shift)
    return (multiplier << extra) // length, shift - extra


def reduce(value: Value) -> Value:
    (x,) = value.inputs
    axes = [value.attrs["axis"]] if value.op == "arg_max" else list(value.attrs["axes"])
    axes = [axis for axis in axes if x.shape[axis] != 1]
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    outer = [axis for axis in kept if axis < max(axes, default=0)]
    inner = kept[len(outer) :]
    sizes = [math.prod(x.shape[axis] for axis in part) for part in (outer, axes, inner)]
    attrs = integers(
        REDUCTIONS.index(value.op),
        *sizes,
        zero_point(x),
        *_reduction_scale(value, sizes[1]),
        zero_point(value),
        -128,
        127,
    )
    return kernel(f"reduce_{suffix(x)}", value.type, transposed(x, outer + axes + inner), attrs)
