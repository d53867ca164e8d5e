"""Quantizing and dequantizing."""

import numpy as np
from onnx import TensorProto

from pyloader.base.arrays import Array
from pyloader.base.errors import FormatError, UnsupportedError
from pyloader.frontends.onnx.converter import FLOAT32, MICROSOFT, converts, one_of
from pyloader.frontends.onnx.file import FOUR_BITS, dtype_of
from pyloader.frontends.onnx.node import Node, scalar
from pyloader.ir import ops
from pyloader.ir.checks import EIGHT_BITS, axis_of
from pyloader.ir.kernels import integer_limits
from pyloader.ir.values import Quantization, Value

_QUANTIZED = (*EIGHT_BITS, "int16", "uint16")


def as_float(x: Value) -> Value:
    if x.type.dtype_name in FOUR_BITS:
        return as_float(_whole_bytes(x))
    return x if x.dtype == np.float32 else ops.cast(x, "float32")


def _whole_bytes(x: Value) -> Value:
    if x.type.dtype_name not in FOUR_BITS:
        return x
    if x.data is None:
        raise UnsupportedError("4-bit integers must be stored weights")
    return ops.constant(x.data.astype(np.int8), name=x.name)


def _spread(parameter: Value, x: Value, axis: int, block_size: int = 0) -> Value:
    """A scale or a zero point as floats that broadcast against `x`."""
    parameter = as_float(parameter)
    if parameter.shape in ((), (1,)):
        return ops.reshape(parameter, ())
    at = axis_of(axis, len(x.shape))
    if block_size > 0:
        return ops.gather(parameter, ops.constant(np.arange(x.shape[at]) // block_size), at)
    if parameter.shape != x.shape[at : at + 1]:
        raise FormatError(f"{parameter.type} does not fit axis {axis} of {x.type}")
    return ops.reshape(parameter, [-1, *(1 for _ in x.shape[at + 1 :])])


def _quantization(node: Node, scale_index: int, x: Value, axis: int) -> Quantization | None:
    """From the scale and the zero point after it. None if the kernels cannot take them."""
    scales = node.known(scale_index)
    zero_points: Array | None = np.zeros(1)
    if node.optional(scale_index + 1):
        zero_points = node.known(scale_index + 1)
    if scales is None or zero_points is None or scales.ndim > 1:
        return None
    zero_points, scales = zero_points.astype(np.int64), scales.astype(np.float64)
    if np.unique(zero_points).size != 1 or not (np.isfinite(scales) & (scales > 0)).all():
        return None
    at = axis_of(axis, len(x.shape)) if scales.size > 1 else None
    return Quantization(scales, int(zero_points.flat[0]), at)


def dequantized(node: Node, index: int, axis: int = 1, block_size: int = 0) -> Value:
    """Input `index`, whose scale and zero point are the two inputs after it."""
    x = _whole_bytes(node.input(index))
    quantization = None if block_size else _quantization(node, index + 1, x, axis)
    if quantization and x.type.dtype_name in EIGHT_BITS:
        return ops.dequantize(ops.reinterpret(x, quantization))
    steps = as_float(x)
    if zero_point := node.optional(index + 2):
        steps = ops.subtract(steps, _spread(zero_point, x, axis, block_size))
    return ops.multiply(steps, _spread(node.input(index + 1), x, axis, block_size))


def _saturated(steps: Value, dtype: np.dtype[np.generic]) -> Value:
    return ops.cast(ops.clip(steps, *integer_limits(dtype)), dtype.name)


def quantized(
    node: Node,
    real: Value,
    scale_index: int,
    dtype: str = "uint8",
    axis: int = 1,
    block_size: int = 0,
) -> Value:
    """`dtype` counts only if no zero point follows the scale."""
    zero_point = node.optional(scale_index + 1)
    result = zero_point.dtype if zero_point else np.dtype(dtype)
    if result.name not in _QUANTIZED:
        raise UnsupportedError(f"it cannot give {result.name}")
    quantization = None if block_size else _quantization(node, scale_index, real, axis)
    if quantization and quantization.axis is None and result.name in EIGHT_BITS:
        # To every other operator of ONNX these are plain integers.
        return ops.reinterpret(ops.quantize_to_even(real, quantization, result.name), None)
    steps = ops.round_to_even(
        ops.divide(real, _spread(node.input(scale_index), real, axis, block_size))
    )
    if zero_point:
        steps = ops.add(steps, _spread(zero_point, real, axis, block_size))
    return _saturated(steps, result)


@converts(MICROSOFT + "QuantizeLinear", FLOAT32, axis=1, block_size=0, output_dtype=0)
@converts(
    "QuantizeLinear",
    FLOAT32,
    axis=1,
    block_size=0,
    output_dtype=0,
    precision=one_of(0, TensorProto.FLOAT),
    saturate=1,
)
def _quantize_linear(node: Node) -> Value:
    """To 8 or 16 bits. Halves round to even."""
    attrs = node.attrs
    dtype = dtype_of(attrs.output_dtype).name if attrs.output_dtype else "uint8"
    return quantized(node, node.input(), 1, dtype, attrs.axis, attrs.block_size)


@converts(
    MICROSOFT + "DequantizeLinear",
    (*_QUANTIZED, "int32"),
    axis=1,
    block_size=0,
    output_dtype=one_of(0),
)
@converts(
    "DequantizeLinear",
    (*_QUANTIZED, "int32", *FOUR_BITS),
    axis=1,
    block_size=0,
    output_dtype=one_of(0, TensorProto.FLOAT, TensorProto.FLOAT16),
)
def _dequantize_linear(node: Node) -> Value:
    real = dequantized(node, 0, node.attrs.axis, node.attrs.block_size)
    dtype = dtype_of(node.attrs.output_dtype) if node.attrs.output_dtype else node.input(1).dtype
    return real if dtype == np.float32 else ops.cast(real, dtype.name)


@converts("DynamicQuantizeLinear", ["float32"])
def _dynamic_quantize_linear(node: Node) -> list[Value]:
    x, byte = node.input(), np.dtype(np.uint8)
    zero, axes = scalar(0, x), range(len(x.shape))
    low = ops.minimum(ops.reduce_min(x, axes), zero)
    span = ops.subtract(ops.maximum(ops.reduce_max(x, axes), zero), low)
    # An input of zeros has no span, and ONNX Runtime then gives it the scale 1.
    scale = ops.select(ops.equal(span, zero), scalar(1, x), ops.divide(span, scalar(255, x)))
    zero_point = ops.round_to_even(ops.clip(ops.divide(ops.subtract(zero, low), scale), 0, 255))
    steps = ops.add(ops.round_to_even(ops.divide(x, scale)), zero_point)
    return [_saturated(steps, byte), scale, _saturated(zero_point, byte)]
