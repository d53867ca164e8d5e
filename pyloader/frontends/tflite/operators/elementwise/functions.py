"""Mathematical functions of one element."""

from pyloader.frontends.tflite.converter import converts
from pyloader.frontends.tflite.node import Node
from pyloader.ir import ops
from pyloader.ir.checks import REAL_OR_INT16
from pyloader.ir.values import Value

_NUMBERS = (*REAL_OR_INT16, "int32", "int64")


@converts("ABS", types=_NUMBERS)
def _absolute(node: Node) -> Value:
    return ops.absolute(node.input(), node.result_quantization())


@converts("NEG", types=_NUMBERS)
def _negative(node: Node) -> Value:
    """Negates real values. LiteRT negates stored ones, whatever their quantization."""
    return ops.negative(node.input(), node.result_quantization())


@converts("SIGN", types=("float32", "int32"))
def _sign(node: Node) -> Value:
    return ops.sign(node.input())


@converts("FLOOR", types=["float32"])
def _floor(node: Node) -> Value:
    return ops.floor(node.input())


@converts("CEIL", types=["float32"])
def _ceil(node: Node) -> Value:
    return ops.ceil(node.input())


@converts("ROUND", types=["float32"])
def _round(node: Node) -> Value:
    return ops.round_to_even(node.input())


@converts("SQUARE", types=_NUMBERS)
def _square(node: Node) -> Value:
    return ops.multiply(node.input(), node.input(), node.result_quantization())


@converts("SQRT", types=REAL_OR_INT16)
def _sqrt(node: Node) -> Value:
    """A negative quantized input gives 0, where LiteRT stops."""
    return ops.sqrt(node.input(), node.result_quantization())


@converts("RSQRT", types=REAL_OR_INT16)
def _rsqrt(node: Node) -> Value:
    """A negative quantized input gives the highest value, where TFLite Micro stops."""
    return ops.rsqrt(node.input(), node.result_quantization())


@converts("EXP", types=REAL_OR_INT16)
def _exp(node: Node) -> Value:
    return ops.exp(node.input(), node.result_quantization())


@converts("LOG", types=REAL_OR_INT16)
def _log(node: Node) -> Value:
    return ops.log(node.input(), node.result_quantization())


@converts("SIN", types=["float32"])
def _sin(node: Node) -> Value:
    return ops.sin(node.input())


@converts("COS", types=["float32"])
def _cos(node: Node) -> Value:
    return ops.cos(node.input())
