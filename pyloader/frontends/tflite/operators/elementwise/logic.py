"""Comparisons, functions of truth values, selection and casts."""

from collections.abc import Callable, Sequence

from pyloader.frontends.tflite.converter import ANY, converts
from pyloader.frontends.tflite.node import Node
from pyloader.ir import ops
from pyloader.ir.ops.elementwise.casts import CASTABLE
from pyloader.ir.values import Value


def _converts_pair(name: str, build: Callable[[Value, Value], Value], types: Sequence[str]) -> None:
    converts(name, types=types)(lambda node: build(node.input(0), node.input(1)))


def _converts_order(name: str, build: Callable[[Value, Value], Value]) -> None:
    @converts(name, types=CASTABLE)
    def convert(node: Node) -> Value:
        """int16 goes by real values. LiteRT ignores the scales, and TFLite Micro is wrong."""
        return build(node.input(0), node.input(1))


_converts_order("LESS", ops.less)
_converts_order("LESS_EQUAL", ops.less_equal)
_converts_order("GREATER", ops.greater)
_converts_order("GREATER_EQUAL", ops.greater_equal)
_converts_pair("EQUAL", ops.equal, CASTABLE)
_converts_pair("NOT_EQUAL", ops.not_equal, CASTABLE)
_converts_pair("LOGICAL_AND", ops.logical_and, ["bool"])
_converts_pair("LOGICAL_OR", ops.logical_or, ["bool"])


@converts("LOGICAL_NOT", types=["bool"])
def _logical_not(node: Node) -> Value:
    return ops.logical_not(node.input())


@converts("SELECT", types=ANY, data_input=1)
def _select(node: Node) -> Value:
    condition, a = node.input(0), node.input(1)
    # A vector of conditions goes along the first axis, where broadcasting would take the last.
    if len(condition.shape) == 1 and len(a.shape) > 1:
        condition = ops.reshape(condition, condition.shape + (1,) * (len(a.shape) - 1))
    return ops.select(condition, a, node.input(2))


@converts("SELECT_V2", types=ANY, data_input=1)
def _select_v2(node: Node) -> Value:
    return ops.select(node.input(0), node.input(1), node.input(2))


@converts("CAST", types=CASTABLE)
def _cast(node: Node) -> Value:
    """A float beyond int32 saturates and a NaN gives 0, where the references depend on the CPU."""
    x = node.input()
    return x if x.type.dtype_name == node.dtype else ops.cast(x, node.dtype)
