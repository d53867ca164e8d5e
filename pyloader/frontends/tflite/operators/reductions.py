"""Operators that look along whole axes."""

from pyloader.frontends.tflite.converter import converts
from pyloader.frontends.tflite.node import Node
from pyloader.frontends.tflite.records import BOOL
from pyloader.frontends.tflite.schema import Options
from pyloader.ir import ops
from pyloader.ir.values import Value

_REDUCER = Options("ReducerOptions", 27, keep_dims=BOOL)


@converts("MEAN", _REDUCER, fixed=[1])
def _mean(node: Node) -> Value:
    axes, keep_dims = node.integers(1), node.options.keep_dims
    return ops.reduce_mean(node.input(), axes, keep_dims, node.result_quantization())


@converts("SUM", _REDUCER, fixed=[1])
def _sum(node: Node) -> Value:
    axes, keep_dims = node.integers(1), node.options.keep_dims
    return ops.reduce_sum(node.input(), axes, keep_dims, node.result_quantization())


@converts("REDUCE_MAX", _REDUCER, fixed=[1])
def _reduce_max(node: Node) -> Value:
    return ops.reduce_max(node.input(), node.integers(1), node.options.keep_dims)


@converts("ARG_MAX", fixed=[1])
def _arg_max(node: Node) -> Value:
    return ops.arg_max(node.input(), node.integers(1, 1)[0], node.dtype)
