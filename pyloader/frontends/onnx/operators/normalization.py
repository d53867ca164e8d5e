"""Normalizations, and softmax with its kin."""

import math
from collections.abc import Callable

import numpy as np

from pyloader.frontends.onnx.converter import FLOAT32, INT, converts, one_of
from pyloader.frontends.onnx.node import Node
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


# ---- Normalizations


def _for_channels(values: Value, x: Value) -> Value:
    """Shaped to broadcast from axis 1 of `x` on."""
    leading = x.shape[1 : len(values.shape) + 1] or (1,)
    require(values.shape == leading, f"{values.type} does not fit the channels of {x.type}")
    return ops.reshape(values, leading + (1,) * (len(x.shape) - 1 - len(leading)))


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
    x = node.input()
    scale, bias, mean, variance = (node.fixed(index).astype(np.float64) for index in range(1, 5))
    factor = scale / np.sqrt(variance + node.attrs.epsilon)
    scaled = ops.multiply(x, _for_channels(ops.constant(factor.astype(np.float32)), x))
    return ops.add(
        scaled, _for_channels(ops.constant((bias - mean * factor).astype(np.float32)), x)
    )
