"""Where LiteRT's reference kernels for uint8 round otherwise than TFLite Micro's for int8.

The nodes here have been retyped to int8.
"""

from collections.abc import Callable

import numpy as np

from pyloader.base.arrays import Array
from pyloader.frontends.tflite.converter import Convert
from pyloader.frontends.tflite.node import Node, activated
from pyloader.frontends.tflite.operators.layers import pooled, resized
from pyloader.ir import ops
from pyloader.ir.checks import quantization_of
from pyloader.ir.values import Quantization, Value

_RELU_ACTIVATIONS = {"RELU_N1_TO_1": 2, "RELU6": 3}
# Any product but zero saturates from this factor on, and none overflows.
_SATURATING_FACTOR = 2**10
_TABLE_INPUTS = np.arange(256, dtype=np.uint8).view(np.int8).astype(np.int64)


def _of_real_values(node: Node, function: Callable[[Array], Array]) -> Value:
    """A table of a function in single precision."""
    source, result = quantization_of(node.input()), node.required_quantization()
    steps = (_TABLE_INPUTS - source.zero_point).astype(np.float32)
    with np.errstate(all="ignore"):
        scaled = function(steps * np.float32(source.scale)) * (1 / np.float32(result.scale))
    held = np.nan_to_num(scaled.astype(np.float64)).clip(-256, 256)
    stored = np.trunc(held + np.copysign(0.5, held)) + result.zero_point
    return ops.lookup(node.input(), tuple(stored.clip(-128, 127)), result)


def _in_single(function: np.ufunc, x: Array) -> Array:
    """By way of double, whose rounded result is the same on every host."""
    return np.asarray(function(x.astype(np.float64)), np.float32)


def _logistic(node: Node) -> Value:
    return _of_real_values(node, lambda x: 1 / (1 + _in_single(np.exp, -x)))


def _tanh(node: Node) -> Value:
    return _of_real_values(node, lambda x: _in_single(np.tanh, x))


def _bounded_relu(node: Node) -> Value:
    """Unlike TFLite Micro's, it rescales."""
    rescaled = ops.requantize(node.input(), node.required_quantization())
    return activated(rescaled, _RELU_ACTIVATIONS[node.operator.name])


def _multiply(node: Node) -> Value:
    """TensorFlow 1 gave a product that was always zero in training a vanishing scale."""
    a, b, result = node.input(0), node.input(1), node.required_quantization()
    finest = quantization_of(a).scale * quantization_of(b).scale / _SATURATING_FACTOR
    held = Quantization(max(result.scale, finest), result.zero_point)
    return node.activated(ops.multiply(a, b, held))


OWN_ROUNDING: dict[str, Convert] = {
    "AVERAGE_POOL_2D": lambda node: pooled(node, ops.average_pool2d_halves_up),
    "RESIZE_BILINEAR": lambda node: resized(node, ops.resize_bilinear_in_floats),
    "MUL": _multiply,
    "LOGISTIC": _logistic,
    "TANH": _tanh,
    **dict.fromkeys(_RELU_ACTIVATIONS, _bounded_relu),
}
