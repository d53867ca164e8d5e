"""Activations."""

from pyloader.frontends.tflite.converter import converts
from pyloader.frontends.tflite.node import RELU6, RELU_N1_TO_1, Node, activated
from pyloader.frontends.tflite.records import BOOL, FLOAT
from pyloader.frontends.tflite.schema import Options
from pyloader.ir import ops
from pyloader.ir.checks import REAL_OR_INT16, quantization_of
from pyloader.ir.values import Value


@converts("RELU", types=REAL_OR_INT16)
def _relu(node: Node) -> Value:
    return ops.relu(node.input(), node.result_quantization())


@converts("RELU6", types=REAL_OR_INT16)
def _relu6(node: Node) -> Value:
    # Unlike its RELU, TFLite Micro's RELU6 does not rescale.
    return activated(node.input(), RELU6)


@converts("RELU_N1_TO_1", types=REAL_OR_INT16)
def _relu_n1_to_1(node: Node) -> Value:
    x, quantization = node.input(), node.result_quantization()
    if quantization:
        x = ops.requantize(x, quantization, node.dtype)
    return activated(x, RELU_N1_TO_1)


@converts("RELU_0_TO_1", types=REAL_OR_INT16)
def _relu_0_to_1(node: Node) -> Value:
    if node.dtype == "float32":
        return ops.clip(node.input(), 0, 1)
    return activated(ops.relu(node.input(), node.result_quantization()), RELU_N1_TO_1)


@converts("LEAKY_RELU", Options("LeakyReluOptions", 75, alpha=FLOAT), types=REAL_OR_INT16)
def _leaky_relu(node: Node) -> Value:
    return ops.leaky_relu(node.input(), node.options.alpha, node.result_quantization())


@converts("PRELU", types=REAL_OR_INT16)
def _prelu(node: Node) -> Value:
    x, alpha = node.input(0), node.input(1)
    if (x.type.dtype_name, alpha.type.dtype_name) == ("int16", "int8"):
        alpha = ops.reinterpret(ops.cast(alpha, "int16"), quantization_of(alpha))
    return ops.prelu(x, alpha, node.result_quantization())


@converts("HARD_SWISH")
def _hard_swish(node: Node) -> Value:
    return ops.hard_swish(node.input(), node.result_quantization())


@converts("LOGISTIC", types=REAL_OR_INT16)
def _logistic(node: Node) -> Value:
    return node.with_fixed_range(ops.logistic(node.input()))


@converts("TANH", types=REAL_OR_INT16)
def _tanh(node: Node) -> Value:
    return node.with_fixed_range(ops.tanh(node.input()))


@converts("ELU", types=REAL_OR_INT16)
def _elu(node: Node) -> Value:
    return ops.elu(node.input(), quantization=node.result_quantization())


@converts("GELU", Options("GeluOptions", 116, approximate=BOOL), types=REAL_OR_INT16)
def _gelu(node: Node) -> Value:
    return ops.gelu(node.input(), node.options.approximate, node.result_quantization())
