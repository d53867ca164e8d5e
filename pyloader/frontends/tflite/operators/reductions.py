"""Operators that look along whole axes."""

from collections.abc import Callable, Sequence

from pyloader.frontends.tflite.converter import converts
from pyloader.frontends.tflite.node import Node
from pyloader.frontends.tflite.records import BOOL, INT8
from pyloader.frontends.tflite.schema import Options
from pyloader.ir import ops
from pyloader.ir.checks import require
from pyloader.ir.kernels import zero_point
from pyloader.ir.ops.reductions import NUMBERS, SUMMABLE
from pyloader.ir.values import Value

_REDUCER = Options("ReducerOptions", 27, keep_dims=BOOL)


def _converts_total(name: str, build: Callable[..., Value]) -> None:
    @converts(name, _REDUCER, types=NUMBERS, fixed=[1])
    def convert(node: Node) -> Value:
        axes, keep_dims = node.integers(1), node.options.keep_dims
        return build(node.input(), axes, keep_dims, node.result_quantization())


def _converts_extreme(name: str, build: Callable[..., Value], types: Sequence[str]) -> None:
    @converts(name, _REDUCER, types=types, fixed=[1])
    def convert(node: Node) -> Value:
        return build(node.input(), node.integers(1), node.options.keep_dims)


_converts_total("MEAN", ops.reduce_mean)
_converts_total("SUM", ops.reduce_sum)
_converts_total("REDUCE_PROD", ops.reduce_prod)
_converts_extreme("REDUCE_MAX", ops.reduce_max, NUMBERS)
_converts_extreme("REDUCE_MIN", ops.reduce_min, NUMBERS)
_converts_extreme("REDUCE_ANY", ops.reduce_any, ["bool"])
_converts_extreme("REDUCE_ALL", ops.reduce_all, ["bool"])


@converts("ARG_MAX", types=(*NUMBERS, "bool"), fixed=[1])
def _arg_max(node: Node) -> Value:
    return ops.arg_max(node.input(), node.integers(1, 1)[0], node.dtype)


@converts("ARG_MIN", types=(*NUMBERS, "bool"), fixed=[1])
def _arg_min(node: Node) -> Value:
    return ops.arg_min(node.input(), node.integers(1, 1)[0], node.dtype)


@converts("TOPK_V2", types=(*NUMBERS, "uint8"), fixed=[1])
def _top_k(node: Node) -> Sequence[Value]:
    return ops.top_k(node.input(), node.integers(1, 1)[0])


_CUMSUM = Options("CumsumOptions", 102, exclusive=BOOL, reverse=BOOL)


@converts("CUMSUM", _CUMSUM, types=SUMMABLE, fixed=[1])
def _cumsum(node: Node) -> Value:
    """An int8 sum starts at minus the zero point, as in TFLite Micro, but does not wrap round."""
    x, (axis,), options = node.input(), node.integers(1, 1), node.options
    scaling = node.result_quantization()
    return ops.cumsum(x, axis, options.exclusive, options.reverse, scaling, -zero_point(x))


@converts("L2_NORMALIZATION", Options("L2NormOptions", 12, fused_activation_function=INT8))
def _l2_normalization(node: Node) -> Value:
    require(not node.options.fused_activation_function, "it takes no fused activation")
    return node.with_fixed_range(ops.l2_normalize(node.input()))


@converts("LOG_SOFTMAX")
def _log_softmax(node: Node) -> Value:
    return node.with_fixed_range(ops.log_softmax(node.input()))
