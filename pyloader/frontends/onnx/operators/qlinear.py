"""The operators on quantized tensors: ONNX's, and those that ONNX Runtime's quantizer writes.

Each is its float operator between quantizers, as it is defined. A later pass puts that onto the
integer kernels, so the two forms of a quantized model share one road.
"""

from collections.abc import Callable

import numpy as np

from pyloader.base.errors import UnsupportedError
from pyloader.frontends.onnx.converter import INT, INTS, MICROSOFT, converts, one_of
from pyloader.frontends.onnx.node import Node, channels_first, channels_last, scalar
from pyloader.frontends.onnx.operators.convolutions import CONV_ATTRIBUTES, convolution
from pyloader.frontends.onnx.operators.images import (
    AVERAGE_POOL_ATTRIBUTES,
    average_pool,
    global_average_pool,
)
from pyloader.frontends.onnx.operators.normalization import softmax
from pyloader.frontends.onnx.operators.products import GEMM_ATTRIBUTES, gemm, matmul
from pyloader.frontends.onnx.operators.quantized import as_float, dequantized, quantized
from pyloader.ir import ops
from pyloader.ir.checks import EIGHT_BITS, of_dtype
from pyloader.ir.values import Quantization, Value

_FLAG = one_of(0, 1)


def _result(node: Node, real: Value, scale_index: int) -> Value:
    return quantized(node, real, scale_index, node.input().type.dtype_name)


def _real_bias(node: Node, index: int) -> Value | None:
    """Its scale is that of the input times that of the weights."""
    if (bias := node.optional(index)) is None:
        return None
    scale = ops.multiply(as_float(node.input(1)), as_float(node.input(4)))
    return ops.multiply(as_float(bias), scale)


def _on_image(node: Node, compute: Callable[[Value], Value]) -> Value:
    x = dequantized(node, 0)
    return channels_last(compute(channels_first(x))) if node.attrs.channels_last else compute(x)


@converts("QLinearConv", EIGHT_BITS, **CONV_ATTRIBUTES)
def _conv(node: Node) -> Value:
    x, w = dequantized(node, 0), dequantized(node, 3, axis=0)
    return _result(node, convolution(node, x, w, _real_bias(node, 8)), 6)


@converts("QLinearMatMul", EIGHT_BITS)
def _matmul(node: Node) -> Value:
    return _result(node, matmul(node, dequantized(node, 0, -2), dequantized(node, 3, -1)), 6)


@converts(MICROSOFT + "QGemm", EIGHT_BITS, **GEMM_ATTRIBUTES)
def _gemm(node: Node) -> Value:
    a, b = dequantized(node, 0), dequantized(node, 3, axis=0 if node.attrs.transB else 1)
    if (bias := _real_bias(node, 6)) and node.attrs.alpha != 1:
        bias = ops.multiply(bias, scalar(node.attrs.alpha, bias))
    real = gemm(node, a, b, bias)
    return _result(node, real, 7) if node.optional(7) else real


@converts(MICROSOFT + "QLinearAdd", EIGHT_BITS)
def _add(node: Node) -> Value:
    return _result(node, ops.add(dequantized(node, 0), dequantized(node, 3)), 6)


@converts(MICROSOFT + "QLinearMul", EIGHT_BITS)
def _multiply(node: Node) -> Value:
    return _result(node, ops.multiply(dequantized(node, 0), dequantized(node, 3)), 6)


@converts(MICROSOFT + "QLinearSigmoid", EIGHT_BITS)
def _sigmoid(node: Node) -> Value:
    return _result(node, ops.logistic(dequantized(node, 0)), 3)


@converts(MICROSOFT + "QLinearLeakyRelu", EIGHT_BITS, alpha=0.01)
def _leaky_relu(node: Node) -> Value:
    return _result(node, ops.leaky_relu(dequantized(node, 0), node.attrs.alpha), 3)


@converts(MICROSOFT + "QLinearSoftmax", EIGHT_BITS, axis=-1, opset=13)
def _softmax(node: Node) -> Value:
    return _result(node, softmax(dequantized(node, 0), node.attrs.axis, node.attrs.opset), 3)


@converts(
    MICROSOFT + "QLinearAveragePool", EIGHT_BITS, channels_last=_FLAG, **AVERAGE_POOL_ATTRIBUTES
)
def _average_pool(node: Node) -> Value:
    return _result(node, _on_image(node, lambda x: average_pool(node, x)), 3)


@converts(MICROSOFT + "QLinearGlobalAveragePool", EIGHT_BITS, channels_last=_FLAG)
def _global_average_pool(node: Node) -> Value:
    return _result(node, _on_image(node, global_average_pool), 3)


@converts(MICROSOFT + "QLinearReduceMean", EIGHT_BITS, axes=INTS, keepdims=one_of(1, 0))
def _reduce_mean(node: Node) -> Value:
    x = dequantized(node, 0)
    axes = node.attrs.axes or range(len(x.shape))
    return _result(node, ops.reduce_mean(x, axes, node.attrs.keepdims), 3)


@converts(MICROSOFT + "QLinearConcat", ["float32"], axis=INT)
def _concat(node: Node) -> Value:
    parts = [dequantized(node, index) for index in range(2, len(node.inputs), 3)]
    return quantized(node, ops.concatenate(*parts, axis=node.attrs.axis), 0)


@converts(MICROSOFT + "QLinearWhere", ["bool"])
def _where(node: Node) -> Value:
    return quantized(node, ops.select(node.input(), dequantized(node, 1), dequantized(node, 4)), 7)


# ---- Products that give their exact sums, as dynamic quantization writes them


def _as_int8(x: Value, zero_point: int) -> Value:
    """With steps of 1. uint8 moves down by 128, along with its zero point."""
    of_dtype(x, *EIGHT_BITS)
    steps = ops.reinterpret(x, Quantization(1, zero_point))
    return steps if x.dtype == np.int8 else ops.requantize(steps, Quantization(1, zero_point - 128))


def _integer_product(node: Node, product: Callable[[Value, Value], Value]) -> Value:
    def sums(x: Value) -> Value:
        return ops.reinterpret(product(x, w), None)

    x, zero_point = node.input(0), node.optional(2)
    weight_zero_points = np.unique(node.fixed(3)) if node.optional(3) else np.zeros(1)
    if weight_zero_points.size != 1 or (zero_point and zero_point.shape not in ((), (1,))):
        raise UnsupportedError("it has a zero point for each row or channel")
    w = _as_int8(node.input(1), int(weight_zero_points[0]))
    if zero_point is None or node.known(2) is not None:
        return sums(_as_int8(x, node.number(2, 0)))
    # The run gives the zero point, so its share is taken off afterwards.
    node.constants.spend(x.shape)
    ones = ops.constant(np.ones(x.shape, np.int8), Quantization(1))
    share = ops.multiply(sums(ones), ops.reshape(ops.cast(zero_point, "int32"), ()))
    return ops.subtract(sums(_as_int8(x, 0)), share)


@converts("MatMulInteger", EIGHT_BITS)
def _matmul_integer(node: Node) -> Value:
    return _integer_product(node, lambda a, b: matmul(node, a, b))


@converts("ConvInteger", EIGHT_BITS, **CONV_ATTRIBUTES)
def _conv_integer(node: Node) -> Value:
    return _integer_product(node, lambda x, w: convolution(node, x, w, None))
