"""Arithmetic, activations and quantization."""

import math
from collections.abc import Callable

import numpy as np

from pyloader.frontends.tflite.converter import converts
from pyloader.frontends.tflite.node import RELU6, Node, activated, activation_bounds
from pyloader.frontends.tflite.records import FLOAT, INT8
from pyloader.frontends.tflite.schema import Options
from pyloader.ir import ops
from pyloader.ir.checks import REAL, broadcast_shape
from pyloader.ir.values import Value

_NUMBERS = (*REAL, "int32", "int64")
_MOST_FOLDED_INTEGERS = 1 << 20


def _shape_arithmetic(node: Node, function: np.ufunc, activation: int = 0) -> Value | None:
    """Works out constant integers here, since no kernel takes int64."""
    a, b = node.input(0), node.input(1)
    if a.type.dtype_name not in ("int32", "int64") or a.dtype != b.dtype:
        return None
    if math.prod(broadcast_shape(a.shape, b.shape)) > _MOST_FOLDED_INTEGERS:
        return None
    if (left := node.known(a)) is None or (right := node.known(b)) is None:
        return None
    result = function(left, right)
    if activation:
        result = np.clip(result, *activation_bounds(activation)).astype(a.dtype)
    return ops.constant(np.asarray(result))


def _arithmetic(node: Node, build: Callable[..., Value], fold: np.ufunc) -> Value:
    if folded := _shape_arithmetic(node, fold, node.options.fused_activation_function):
        return folded
    return node.activated(build(node.input(0), node.input(1), node.result_quantization()))


@converts("ADD", Options("AddOptions", 11, fused_activation_function=INT8), types=_NUMBERS)
def _add(node: Node) -> Value:
    return _arithmetic(node, ops.add, np.add)


@converts("SUB", Options("SubOptions", 28, fused_activation_function=INT8), types=_NUMBERS)
def _subtract(node: Node) -> Value:
    return _arithmetic(node, ops.subtract, np.subtract)


@converts("MUL", Options("MulOptions", 21, fused_activation_function=INT8), types=_NUMBERS)
def _multiply(node: Node) -> Value:
    return _arithmetic(node, ops.multiply, np.multiply)


@converts("MAXIMUM", types=_NUMBERS)
def _maximum(node: Node) -> Value:
    return _shape_arithmetic(node, np.maximum) or ops.maximum(node.input(0), node.input(1))


@converts("MINIMUM", types=_NUMBERS)
def _minimum(node: Node) -> Value:
    return _shape_arithmetic(node, np.minimum) or ops.minimum(node.input(0), node.input(1))


@converts("RELU")
def _relu(node: Node) -> Value:
    return ops.relu(node.input(), node.result_quantization())


@converts("RELU6")
def _relu6(node: Node) -> Value:
    # Unlike its RELU, TFLite Micro's RELU6 does not rescale.
    return activated(node.input(), RELU6)


@converts("LEAKY_RELU", Options("LeakyReluOptions", 75, alpha=FLOAT))
def _leaky_relu(node: Node) -> Value:
    return ops.leaky_relu(node.input(), node.options.alpha, node.result_quantization())


@converts("PRELU")
def _prelu(node: Node) -> Value:
    return ops.prelu(node.input(0), node.input(1), node.result_quantization())


@converts("HARD_SWISH")
def _hard_swish(node: Node) -> Value:
    return ops.hard_swish(node.input(), node.result_quantization())


@converts("LOGISTIC")
def _logistic(node: Node) -> Value:
    return node.with_fixed_range(ops.logistic(node.input()))


@converts("TANH")
def _tanh(node: Node) -> Value:
    return node.with_fixed_range(ops.tanh(node.input()))


@converts("SQRT", types=["float32"])
def _sqrt(node: Node) -> Value:
    return ops.sqrt(node.input())


@converts("QUANTIZE", types=(*REAL, "uint8"))
def _quantize(node: Node) -> Value:
    convert = ops.quantize if node.input().dtype == np.float32 else ops.requantize
    return convert(node.input(), node.required_quantization(), node.dtype)


@converts("DEQUANTIZE", types=("int8", "uint8", "float16"))
def _dequantize(node: Node) -> Value:
    return ops.dequantize(node.input())
