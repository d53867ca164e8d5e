"""Normalizations, and softmax with its kin."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from pyloader.frontends.onnx.converter import FLOAT32, INT, MICROSOFT, converts, one_of
from pyloader.frontends.onnx.node import Node, channels_first, channels_last, scalar
from pyloader.ir import ops
from pyloader.ir.checks import axis_of, require
from pyloader.ir.values import Value


def _along_axis(compute: Callable[[Value], Value], x: Value, axis: int) -> Value:
    """For an operator that works along the last axis."""
    last, at = len(x.shape) - 1, axis_of(axis, len(x.shape))
    if at == last:
        return compute(x)
    moved = compute(ops.transpose(x, (*range(at), *range(at + 1, last + 1), at)))
    return ops.transpose(moved, (*range(at), last, *range(at, last)))


def _from_axis_on(compute: Callable[[Value], Value], x: Value, axis: int) -> Value:
    """The same, over this axis and all after it as one."""
    at = axis_of(axis, len(x.shape))
    if at == len(x.shape) - 1:
        return compute(x)
    return ops.reshape(compute(ops.reshape(x, (*x.shape[:at], math.prod(x.shape[at:])))), x.shape)


# ---- Softmax


def _like_softmax(
    compute: Callable[[Value], Value], x: Value, axis: int | None, opset: int
) -> Value:
    if opset < 13:
        return _from_axis_on(compute, x, 1 if axis is None else axis)
    return _along_axis(compute, x, -1 if axis is None else axis)


def softmax(x: Value, axis: int | None, opset: int) -> Value:
    return _like_softmax(ops.softmax, x, axis, opset)


@converts("Softmax", FLOAT32, axis=INT)
def _convert_softmax(node: Node) -> Value:
    return softmax(node.input(), node.attrs.axis, node.opset)


@converts("LogSoftmax", FLOAT32, axis=INT)
def _log_softmax(node: Node) -> Value:
    return _like_softmax(ops.log_softmax, node.input(), node.attrs.axis, node.opset)


@converts("Hardmax", FLOAT32, axis=INT)
def _hardmax(node: Node) -> Value:
    def one_hot(x: Value) -> Value:
        node.constants.spend(x.shape[-1:])
        places = ops.constant(np.arange(x.shape[-1], dtype=np.int32))
        return ops.cast(ops.equal(ops.expand_dims(ops.arg_max(x, -1), -1), places), "float32")

    return _like_softmax(one_hot, node.input(), node.attrs.axis, node.opset)


# ---- With a scale and a bias for each channel

# The precision of the sums, which is always float32.
_STASH_TYPE = one_of(1)


def _for_channels(values: Value, x: Value) -> Value:
    """Shaped to broadcast from axis 1 of `x` on."""
    leading = x.shape[1 : len(values.shape) + 1] or (1,)
    require(values.shape == leading, f"{values.type} does not fit the channels of {x.type}")
    return ops.reshape(values, leading + (1,) * (len(x.shape) - 1 - len(leading)))


def _scaled_by_channel(x: Value, scale: Value, bias: Value) -> Value:
    return ops.add(ops.multiply(x, _for_channels(scale, x)), _for_channels(bias, x))


def _inverse_spread(x: Value, axes: Sequence[int], epsilon: float) -> Value:
    """1 / sqrt(mean(x * x) + epsilon)"""
    mean_square = ops.reduce_mean(ops.multiply(x, x), axes, keep_dims=True)
    return ops.rsqrt(ops.add(mean_square, scalar(epsilon, x)))


# `momentum` only bears on training, and the parameters' shapes show what `spatial` says.
@converts(
    "BatchNormalization",
    FLOAT32,
    epsilon=1e-5,
    momentum=0.9,
    spatial=one_of(1, 0),
    training_mode=one_of(0),
)
def _batch_normalization(node: Node) -> Value:
    x, epsilon = node.input(), node.attrs.epsilon
    known = [each for index in range(1, 5) if (each := node.known(index)) is not None]
    if len(known) == 4:
        # NumPy is far quicker than folding, and a model may have a hundred of these.
        scales, biases, means, variances = (each.astype(np.float64) for each in known)
        factors = scales / np.sqrt(variances + epsilon)
        factor = ops.constant(factors.astype(np.float32))
        shift = ops.constant((biases - means * factors).astype(np.float32))
        return _scaled_by_channel(x, factor, shift)
    scale, bias, mean, variance = map(node.input, range(1, 5))
    factor = ops.divide(scale, ops.sqrt(ops.add(variance, scalar(epsilon, x))))
    return _scaled_by_channel(ops.subtract(x, _for_channels(mean, x)), factor, bias)


@converts("InstanceNormalization", FLOAT32, epsilon=1e-5)
def _instance_normalization(node: Node) -> Value:
    x, scale, bias = map(node.input, range(3))
    if len(x.shape) == 3:
        return _scaled_by_channel(ops.layer_norm(x, epsilon=node.attrs.epsilon), scale, bias)
    # Unlike `layer_norm`, these can work on an image whose channels are last.
    axes = range(2, len(x.shape))
    centred = ops.subtract(x, ops.reduce_mean(x, axes, keep_dims=True))
    spread = _inverse_spread(centred, axes, node.attrs.epsilon)
    factor = ops.multiply(spread, _for_channels(scale, x))
    return ops.add(ops.multiply(centred, factor), _for_channels(bias, x))


@converts("GroupNormalization", FLOAT32, epsilon=1e-5, num_groups=INT, stash_type=_STASH_TYPE)
def _group_normalization(node: Node) -> Value:
    (x, scale, bias), groups = map(node.input, range(3)), node.attrs.num_groups or 0
    require(groups > 0 and x.shape[1] % groups == 0, f"{x.type} does not make {groups} groups")
    grouped = ops.layer_norm(ops.reshape(x, (x.shape[0], groups, -1)), epsilon=node.attrs.epsilon)
    if node.opset < 21 and scale.shape == (groups,):
        return ops.reshape(_scaled_by_channel(grouped, scale, bias), x.shape)
    return _scaled_by_channel(ops.reshape(grouped, x.shape), scale, bias)


# ---- Over the last axes


def _axes_from(axis: int, x: Value) -> range:
    return range(axis_of(axis, len(x.shape)), len(x.shape))


def _layer_normalized(
    x: Value, scale: Value, bias: Value | None, axis: int, epsilon: float
) -> list[Value]:
    """The result, the mean and the inverse of the deviation."""
    axes = _axes_from(axis, x)
    if all(len(each.shape) <= len(axes) for each in (scale, bias) if each):
        result = ops.layer_norm(x, scale, bias, axis, epsilon)
    else:
        result = ops.multiply(ops.layer_norm(x, axis=axis, epsilon=epsilon), scale)
        result = ops.add(result, bias) if bias else result
    mean = ops.reduce_mean(x, axes, keep_dims=True)
    return [result, mean, _inverse_spread(ops.subtract(x, mean), axes, epsilon)]


@converts("LayerNormalization", FLOAT32, axis=-1, epsilon=1e-5, stash_type=_STASH_TYPE)
def _layer_normalization(node: Node) -> list[Value]:
    x, scale, bias = node.input(0), node.input(1), node.optional(2)
    return _layer_normalized(x, scale, bias, node.attrs.axis, node.attrs.epsilon)


def _rms_normalized(x: Value, scale: Value, axis: int, epsilon: float) -> list[Value]:
    """The result, and the inverse of the root mean square."""
    inverse = _inverse_spread(x, _axes_from(axis, x), epsilon)
    return [ops.multiply(ops.multiply(x, inverse), scale), inverse]


@converts("RMSNormalization", FLOAT32, axis=-1, epsilon=1e-5, stash_type=_STASH_TYPE)
@converts("SimplifiedLayerNormalization", FLOAT32, axis=-1, epsilon=1e-5, stash_type=_STASH_TYPE)
def _rms_normalization(node: Node) -> list[Value]:
    return _rms_normalized(node.input(0), node.input(1), node.attrs.axis, node.attrs.epsilon)


def _with_skip(node: Node, bias: Value | None) -> Value:
    total = ops.add(node.input(0), node.input(1))
    return ops.add(total, bias) if bias else total


@converts(MICROSOFT + "SkipLayerNormalization", FLOAT32, epsilon=1e-12)
def _skip_layer_normalization(node: Node) -> list[Value]:
    x = _with_skip(node, node.optional(4))
    return [*_layer_normalized(x, node.input(2), node.optional(3), -1, node.attrs.epsilon), x]


@converts(MICROSOFT + "SkipSimplifiedLayerNormalization", FLOAT32, epsilon=1e-12)
def _skip_rms_normalization(node: Node) -> list[Value | None]:
    x = _with_skip(node, node.optional(3))
    result, inverse = _rms_normalized(x, node.input(2), -1, node.attrs.epsilon)
    return [result, None, inverse, x]


# ---- Others


@converts("LpNormalization", FLOAT32, axis=-1, p=one_of(2, 1))
def _lp_normalization(node: Node) -> Value:
    x, axis = node.input(), node.attrs.axis
    if node.attrs.p == 1:
        norm = ops.reduce_sum(ops.absolute(x), axis, keep_dims=True)
    else:
        norm = ops.sqrt(ops.reduce_sum(ops.multiply(x, x), axis, keep_dims=True))
    # Zeros stay zeros.
    return ops.divide(x, ops.clip(norm, float(np.finfo(np.float32).tiny)))


@converts("LRN", FLOAT32, alpha=1e-4, beta=0.75, bias=1.0, size=INT)
def _local_response_normalization(node: Node) -> Value:
    x, attrs, size = channels_last(node.input()), node.attrs, node.attrs.size or 0
    require(size > 0, "size must be positive")
    # Each pixel's channels become a row of an image, to pool along.
    squares = ops.reshape(ops.multiply(x, x), (1, -1, x.shape[-1], 1))
    margins = [(0, 0), (0, 0), ((size - 1) // 2, size // 2), (0, 0)]
    means = ops.reshape(
        ops.average_pool2d(ops.pad(squares, margins), (1, size), strides=1), x.shape
    )
    base = ops.add(ops.multiply(means, scalar(attrs.alpha, x)), scalar(attrs.bias, x))
    return channels_first(ops.multiply(x, ops.power(base, scalar(-attrs.beta, x))))
