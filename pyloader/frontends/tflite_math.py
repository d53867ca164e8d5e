"""TFLite's operators that compute. Options go by their field ids in the schema."""

import math
from collections.abc import Callable

import numpy as np

from pyloader import graph as g
from pyloader._errors import FormatError, UnsupportedError
from pyloader.frontends.tflite_node import (
    REAL,
    RELU6,
    Node,
    activated,
    activation_bounds,
    converts,
)
from pyloader.graph import Value
from pyloader.graph.checks import of_rank, pair, require
from pyloader.graph.ops_math import broadcast_shape

_NUMBERS = (*REAL, "int32", "int64")
_MOST_FOLDED_INTEGERS = 1 << 20


def _padding(node: Node) -> str:
    code = node.option(0, "b")
    if code not in (0, 1):
        raise FormatError(f"{code} is not a kind of padding")
    return "valid" if code else "same"


def _strides(node: Node) -> tuple[int, int]:
    return pair((node.option(2), node.option(1)), "strides")


def _like(x: Value, weights: Value) -> Value:
    """Compressed weights under float activations become floats."""
    compressed = x.dtype == np.float32 and weights.dtype != np.float32
    return g.dequantize(weights) if compressed else weights


def _finish_product(node: Node, sums: Value, bias: Value | None) -> Value:
    if bias is not None and 0 not in bias.shape:
        flat = bias if len(bias.shape) == 1 else g.reshape(bias, [-1])
        sums = g.bias_add(sums, _like(sums, flat))
    return g.requantize(sums, node.required_quantization()) if sums.dtype == np.int32 else sums


@converts("CONV_2D", 1)
def _conv(node: Node) -> Value:
    x, w = node.input(0), node.input(1)
    sums = g.conv2d(
        x,
        _like(x, w),
        strides=_strides(node),
        padding=_padding(node),
        dilations=(node.option(5, default=1), node.option(4, default=1)),
        groups=max(of_rank(x, 4)[3] // max(of_rank(w, 4, "the weights")[3], 1), 1),
    )
    return node.activated(_finish_product(node, sums, node.optional(2)), 3)


@converts("DEPTHWISE_CONV_2D", 2)
def _depthwise_conv(node: Node) -> Value:
    x = node.input(0)
    sums = g.depthwise_conv2d(
        x,
        _like(x, node.input(1)),
        strides=_strides(node),
        padding=_padding(node),
        dilations=(node.option(6, default=1), node.option(5, default=1)),
    )
    return node.activated(_finish_product(node, sums, node.optional(2)), 4)


@converts("TRANSPOSE_CONV", 49, data_input=2, fixed=[0])
def _transpose_conv(node: Node) -> Value:
    x, w, strides = node.input(2), node.input(1), _strides(node)
    size, window = node.integers(0, 4)[1:3], of_rank(w, 4, "the weights")[1:3]
    # The padding is that of the convolution that would lead from the output back to the input.
    sources, totals = [], []
    for out, taps, step in zip(size, window, strides, strict=True):
        sources.append(max(out + step - (1 if _padding(node) == "same" else taps), 0) // step)
        totals.append(max((sources[-1] - 1) * step + taps - out, 0))
    require(
        not node.resized or tuple(sources) == x.shape[1:3],
        f"the model fixes the output's size at {size}, which does not fit {x.type}",
    )
    sides = [total // 2 for total in totals] + [total - total // 2 for total in totals]
    sums = g.conv2d_transpose(x, _like(x, w), strides=strides, padding=sides, output_size=size)
    return node.activated(_finish_product(node, sums, node.optional(3)), 3)


@converts("FULLY_CONNECTED", 8)
def _fully_connected(node: Node) -> Value:
    if node.option(1, "b"):
        raise UnsupportedError("shuffled weights are not supported")
    x, w = node.input(0), node.input(1)
    units, depth = of_rank(w, 2, "the weights")
    rows = x if x.shape[1:] == (depth,) else g.reshape(x, [-1, depth])
    y = node.activated(_finish_product(node, g.dense(rows, _like(x, w)), node.optional(2)), 0)
    keeps_rank = node.option(2, "?") and rows is not x
    return g.reshape(y, [*x.shape[:-1], units]) if keeps_rank else y


@converts("BATCH_MATMUL", 101)
def _batch_matmul(node: Node) -> Value:
    def operand(x: Value, adjoint: bool) -> Value:
        return g.transpose(x, [*range(len(x.shape) - 2), -1, -2]) if adjoint else x

    a = operand(node.input(0), node.option(0, "?"))
    b = operand(_like(a, node.input(1)), node.option(1, "?"))
    return _finish_product(node, g.batch_matmul(a, b), None)


def _pool(name: str, pool: Callable[..., Value]) -> None:
    @converts(name, 5)
    def convert(node: Node) -> Value:
        window = (node.option(4), node.option(3))
        pooled = pool(node.input(), window, strides=_strides(node), padding=_padding(node))
        return node.activated(pooled, 5)


_pool("AVERAGE_POOL_2D", g.average_pool2d)
_pool("MAX_POOL_2D", g.max_pool2d)


def _rescaling_reduce(name: str, reduce: Callable[..., Value]) -> None:
    @converts(name, 27, fixed=[1])
    def convert(node: Node) -> Value:
        keep_dims = node.option(0, "?")
        return reduce(node.input(), node.integers(1), keep_dims, node.result_quantization())


_rescaling_reduce("MEAN", g.reduce_mean)
_rescaling_reduce("SUM", g.reduce_sum)


@converts("REDUCE_MAX", 27, fixed=[1])
def _reduce_max(node: Node) -> Value:
    return g.reduce_max(node.input(), node.integers(1), node.option(0, "?"))


@converts("ARG_MAX", fixed=[1])
def _arg_max(node: Node) -> Value:
    return g.arg_max(node.input(), node.integers(1, 1)[0], node.dtype)


def _shape_arithmetic(node: Node, function: np.ufunc, activation: int = 0) -> Value | None:
    """Works out constant integers here, since no kernel takes int64."""
    a, b = node.input(0), node.input(1)
    if a.dtype.name not in ("int32", "int64") or a.dtype != b.dtype:
        return None
    if math.prod(broadcast_shape(a.shape, b.shape)) > _MOST_FOLDED_INTEGERS:
        return None
    if (left := node.known(a)) is None or (right := node.known(b)) is None:
        return None
    result = function(left, right)
    if activation:
        result = np.clip(result, *activation_bounds(activation)).astype(a.dtype)
    return g.constant(np.asarray(result))


def _arithmetic(name: str, options_type: int, build: Callable[..., Value], fold: np.ufunc) -> None:
    @converts(name, options_type, types=_NUMBERS)
    def convert(node: Node) -> Value:
        return _shape_arithmetic(node, fold, node.option(0, "b")) or node.activated(
            build(node.input(0), node.input(1), node.result_quantization()), 0
        )


_arithmetic("ADD", 11, g.add, np.add)
_arithmetic("SUB", 28, g.subtract, np.subtract)
_arithmetic("MUL", 21, g.multiply, np.multiply)


@converts("MAXIMUM", types=_NUMBERS)
def _maximum(node: Node) -> Value:
    return _shape_arithmetic(node, np.maximum) or g.maximum(node.input(0), node.input(1))


@converts("MINIMUM", types=_NUMBERS)
def _minimum(node: Node) -> Value:
    return _shape_arithmetic(node, np.minimum) or g.minimum(node.input(0), node.input(1))


@converts("RELU")
def _relu(node: Node) -> Value:
    return g.relu(node.input(), node.result_quantization())


@converts("RELU6")
def _relu6(node: Node) -> Value:
    # Unlike its RELU, TFLite Micro's RELU6 does not rescale.
    return activated(node.input(), RELU6)


@converts("LEAKY_RELU", 75)
def _leaky_relu(node: Node) -> Value:
    return g.leaky_relu(node.input(), node.option(0, "f"), node.result_quantization())


@converts("PRELU")
def _prelu(node: Node) -> Value:
    return g.prelu(node.input(0), node.input(1), node.result_quantization())


@converts("HARD_SWISH")
def _hard_swish(node: Node) -> Value:
    return g.hard_swish(node.input(), node.result_quantization())


def _with_fixed_range(node: Node, y: Value) -> Value:
    fixed, stored = y.quantization, node.quantization
    if fixed and stored:
        close = math.isclose(fixed.scale, stored.scale, rel_tol=0.01)
        if not close or fixed.zero_point != stored.zero_point:
            raise UnsupportedError(f"the output must have {fixed}, not {stored}")
    return y


@converts("LOGISTIC")
def _logistic(node: Node) -> Value:
    return _with_fixed_range(node, g.logistic(node.input()))


@converts("TANH")
def _tanh(node: Node) -> Value:
    return _with_fixed_range(node, g.tanh(node.input()))


@converts("SOFTMAX", 9)
def _softmax(node: Node) -> Value:
    return _with_fixed_range(node, g.softmax(node.input(), node.option(0, "f")))


@converts("QUANTIZE", types=(*REAL, "uint8"))
def _quantize(node: Node) -> Value:
    convert = g.quantize if node.input().dtype == np.float32 else g.requantize
    return convert(node.input(), node.required_quantization(), node.dtype)


@converts("DEQUANTIZE", types=("int8", "uint8", "float16"))
def _dequantize(node: Node) -> Value:
    return g.dequantize(node.input())


@converts("RESIZE_BILINEAR", 15, fixed=[1])
def _resize_bilinear(node: Node) -> Value:
    return g.resize_bilinear(
        node.input(),
        node.integers(1, 2),
        align_corners=node.option(2, "?"),
        half_pixel_centers=node.option(3, "?"),
    )
