"""Convolutions, matrix products, pools and resizing."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pyloader.base.errors import FormatError, UnsupportedError
from pyloader.frontends.tflite.converter import ANY, converts
from pyloader.frontends.tflite.node import Node
from pyloader.frontends.tflite.records import BOOL, FLOAT, INT8, INT32
from pyloader.frontends.tflite.schema import TYPE_NAMES, Options
from pyloader.ir import ops
from pyloader.ir.checks import REAL_OR_INT16, Pair, of_rank, pair, require
from pyloader.ir.values import Value

_WINDOW = {"padding": INT8, "stride_w": INT32, "stride_h": INT32}
_DILATIONS = {
    "dilation_w_factor": INT32.defaulting_to(1),
    "dilation_h_factor": INT32.defaulting_to(1),
}

_CONV = Options(
    "Conv2DOptions",
    1,
    **_WINDOW,
    fused_activation_function=INT8,
    **_DILATIONS,
    quantized_bias_type=INT8,
)
_DEPTHWISE_CONV = Options(
    "DepthwiseConv2DOptions",
    2,
    **_WINDOW,
    depth_multiplier=None,
    fused_activation_function=INT8,
    **_DILATIONS,
)
_TRANSPOSE_CONV = Options("TransposeConvOptions", 49, **_WINDOW, fused_activation_function=INT8)
# A C struct: the padding (1 for same, 2 for valid), then the strides of the width and the height.
_TRANSPOSE_BIAS_OPTIONS = struct.Struct("<3i")
_FULLY_CONNECTED = Options(
    "FullyConnectedOptions",
    8,
    fused_activation_function=INT8,
    weights_format=INT8,
    keep_num_dims=BOOL,
    asymmetric_quantize_inputs=None,
    quantized_bias_type=INT8,
)
_BATCH_MATMUL = Options("BatchMatMulOptions", 101, adj_x=BOOL, adj_y=BOOL)
_POOL = Options(
    "Pool2DOptions",
    5,
    **_WINDOW,
    filter_width=INT32,
    filter_height=INT32,
    fused_activation_function=INT8,
)
_SAMPLING = {"align_corners": BOOL, "half_pixel_centers": BOOL}
_RESIZE_BILINEAR = Options(
    "ResizeBilinearOptions", 15, new_height=None, new_width=None, **_SAMPLING
)
_RESIZE_NEAREST = Options("ResizeNearestNeighborOptions", 74, **_SAMPLING)


def _padding(node: Node) -> str:
    code = node.options.padding
    if code not in (0, 1):
        raise FormatError(f"{code} is not a kind of padding")
    return "valid" if code else "same"


def _strides(node: Node) -> tuple[int, int]:
    return node.options.stride_h, node.options.stride_w


def _dilations(node: Node) -> tuple[int, int]:
    return node.options.dilation_h_factor, node.options.dilation_w_factor


def _like(x: Value, weights: Value) -> Value:
    """Compressed weights under float activations become floats."""
    compressed = x.dtype == np.float32 and weights.dtype != np.float32
    return ops.dequantize(weights) if compressed else weights


def _narrowed(node: Node, sums: Value, bias: Value | None) -> Value:
    if bias is None:
        # Some layers can still ask for the arithmetic of an int32 bias.
        stated = TYPE_NAMES.get(getattr(node.options, "quantized_bias_type", 0))
        bias = ops.constant(np.zeros(0, np.int32 if stated == "int32" else np.int64))
    elif bias.dtype == np.int16 and (values := node.known(bias)) is not None:
        bias = ops.constant(values.astype(np.int64))
    flat = bias if len(bias.shape) == 1 else ops.reshape(bias, [-1])
    return ops.narrow_sums(sums, flat, node.required_quantization())


def _finish_product(node: Node, sums: Value, bias: Value | None) -> Value:
    if sums.dtype == np.int64:
        return _narrowed(node, sums, bias)
    if bias is not None and 0 not in bias.shape:
        flat = bias if len(bias.shape) == 1 else ops.reshape(bias, [-1])
        sums = ops.bias_add(sums, _like(sums, flat))
    return ops.requantize(sums, node.required_quantization()) if sums.dtype == np.int32 else sums


@converts("CONV_2D", _CONV, types=REAL_OR_INT16)
def _conv(node: Node) -> Value:
    x, w = node.input(0), node.input(1)
    sums = ops.conv2d(
        x,
        _like(x, w),
        strides=_strides(node),
        padding=_padding(node),
        dilations=_dilations(node),
        groups=max(of_rank(x, 4)[3] // max(of_rank(w, 4, "the weights")[3], 1), 1),
    )
    return node.activated(_finish_product(node, sums, node.optional(2)))


@converts("DEPTHWISE_CONV_2D", _DEPTHWISE_CONV, types=REAL_OR_INT16)
def _depthwise_conv(node: Node) -> Value:
    x = node.input(0)
    sums = ops.depthwise_conv2d(
        x,
        _like(x, node.input(1)),
        strides=_strides(node),
        padding=_padding(node),
        dilations=_dilations(node),
    )
    return node.activated(_finish_product(node, sums, node.optional(2)))


def _transposed(node: Node, x: Value, size: Sequence[int], strides: Pair, padding: str) -> Value:
    w, steps = node.input(1), pair(strides, "strides")
    window = of_rank(w, 4, "the weights")[1:3]
    # The padding is that of the convolution that would lead from the output back to the input.
    sources, totals = [], []
    for out, taps, step in zip(size, window, steps, strict=True):
        sources.append(max(out + step - (1 if padding == "same" else taps), 0) // step)
        totals.append(max((sources[-1] - 1) * step + taps - out, 0))
    require(
        not node.resized or tuple(sources) == x.shape[1:3],
        f"the model fixes the output's size at {size}, which does not fit {x.type}",
    )
    sides = [total // 2 for total in totals] + [total - total // 2 for total in totals]
    return ops.conv2d_transpose(x, _like(x, w), strides=steps, padding=sides, output_size=size)


@converts("TRANSPOSE_CONV", _TRANSPOSE_CONV, types=REAL_OR_INT16, data_input=2)
def _transpose_conv(node: Node) -> Value:
    """If the output's shape is not constant, the stored one counts, as in TFLite Micro."""
    stored = node.operator.outputs[0].stored_shape
    is_computed = node.known(node.input(0)) is None
    size = stored[1:3] if is_computed and len(stored) == 4 else node.integers(0, 4)[1:3]
    sums = _transposed(node, node.input(2), size, _strides(node), _padding(node))
    return node.activated(_finish_product(node, sums, node.optional(3)))


@converts("Convolution2DTransposeBias", types=["float32"])
def _transpose_conv_with_bias(node: Node) -> Value:
    """MediaPipe's custom operator."""
    options = node.operator.custom_options
    if len(options) < _TRANSPOSE_BIAS_OPTIONS.size:
        raise FormatError("its options must hold a kind of padding and two strides")
    code, stride_w, stride_h = _TRANSPOSE_BIAS_OPTIONS.unpack_from(options)
    if code not in (1, 2):
        raise FormatError(f"{code} is not a kind of padding")
    x, strides, padding = node.input(0), (stride_h, stride_w), "same" if code == 1 else "valid"
    stored = node.operator.outputs[0].stored_shape
    if node.resized or len(stored) != 4:
        sums = ops.conv2d_transpose(x, _like(x, node.input(1)), strides=strides, padding=padding)
    else:
        sums = _transposed(node, x, stored[1:3], strides, padding)
    return _finish_product(node, sums, node.optional(2))


@converts("DENSIFY", types=ANY, fixed=[0])
def _densify(node: Node) -> Value:
    """Sparse weights are filled in on the host, so they take their whole size in flash."""
    return node.input()


@converts("FULLY_CONNECTED", _FULLY_CONNECTED, types=REAL_OR_INT16)
def _fully_connected(node: Node) -> Value:
    if node.options.weights_format:
        raise UnsupportedError("shuffled weights are not supported")
    x, w = node.input(0), node.input(1)
    units, depth = of_rank(w, 2, "the weights")
    rows = x if x.shape[1:] == (depth,) else ops.reshape(x, [-1, depth])
    y = node.activated(_finish_product(node, ops.dense(rows, _like(x, w)), node.optional(2)))
    keeps_rank = node.options.keep_num_dims and rows is not x
    return ops.reshape(y, [*x.shape[:-1], units]) if keeps_rank else y


@converts("BATCH_MATMUL", _BATCH_MATMUL, types=REAL_OR_INT16)
def _batch_matmul(node: Node) -> Value:
    def operand(x: Value, adjoint: bool) -> Value:
        return ops.transpose(x, [*range(len(x.shape) - 2), -1, -2]) if adjoint else x

    a = operand(node.input(0), node.options.adj_x)
    b = operand(_like(a, node.input(1)), node.options.adj_y)
    return _finish_product(node, ops.batch_matmul(a, b), None)


def pooled(node: Node, pool: Callable[..., Value]) -> Value:
    window = node.options.filter_height, node.options.filter_width
    return node.activated(
        pool(node.input(), window, strides=_strides(node), padding=_padding(node))
    )


@converts("AVERAGE_POOL_2D", _POOL, types=REAL_OR_INT16)
def _average_pool(node: Node) -> Value:
    return pooled(node, ops.average_pool2d)


@converts("MAX_POOL_2D", _POOL, types=REAL_OR_INT16)
def _max_pool(node: Node) -> Value:
    return pooled(node, ops.max_pool2d)


@converts("L2_POOL_2D", _POOL, types=["float32"])
def _l2_pool(node: Node) -> Value:
    def root_mean_square(x: Value, window: Pair, **sliding: Any) -> Value:
        return ops.sqrt(ops.average_pool2d(ops.multiply(x, x), window, **sliding))

    return pooled(node, root_mean_square)


def resized(node: Node, resize: Callable[..., Value]) -> Value:
    return resize(
        node.input(),
        node.integers(1, 2),
        align_corners=node.options.align_corners,
        half_pixel_centers=node.options.half_pixel_centers,
    )


@converts("RESIZE_BILINEAR", _RESIZE_BILINEAR, types=REAL_OR_INT16, fixed=[1])
def _resize_bilinear(node: Node) -> Value:
    return resized(node, ops.resize_bilinear)


@converts("RESIZE_NEAREST_NEIGHBOR", _RESIZE_NEAREST, types=ANY, fixed=[1])
def _resize_nearest(node: Node) -> Value:
    return resized(node, ops.resize_nearest)


@converts("SOFTMAX", Options("SoftmaxOptions", 9, beta=FLOAT), types=REAL_OR_INT16)
def _softmax(node: Node) -> Value:
    widens = node.input().dtype == np.int8 and node.dtype == "int16"
    softmax = ops.softmax_to_int16 if widens else ops.softmax
    return node.with_fixed_range(softmax(node.input(), node.options.beta))
