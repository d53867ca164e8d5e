"""Turning a graph's operators into calls to the built-in kernels."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from pyloader._errors import UnsupportedError, about
from pyloader.graph import lower_math, lower_nn, lower_shape
from pyloader.graph.patterns import Match, Pattern, Rule, is_op, rewrite, wildcard
from pyloader.graph.values import Graph, Value

_UNARY = ("relu", *lower_math.UNARY)
_ALONE: dict[str, Callable[[Value], Value]] = {
    **dict.fromkeys(_UNARY, lower_math.unary),
    **dict.fromkeys(lower_math.REDUCTIONS, lower_math.reduce),
    **dict.fromkeys(("transpose", "layout_transform"), lower_shape.transpose),
    "softmax": lower_math.softmax,
    "quantize": lower_math.quantize,
    "dequantize": lower_math.dequantize,
    "strided_slice": lower_shape.strided_slice,
    "pad": lower_shape.pad,
    "concatenate": lower_shape.concatenate,
    "gather": lower_shape.gather,
    "shape_of": lower_shape.shape_of,
    "resize_nearest": lower_shape.resize_nearest,
    "resize_bilinear": lower_shape.resize_bilinear,
}


def _is_float(value: Value) -> bool:
    return value.dtype == np.float32


def _activated(pattern: Pattern) -> Pattern:
    # A quantized ReLU rescales, so only a clip is free there.
    relu = pattern.then("relu", name="activation").where(_is_float)
    return relu | pattern.optional("clip", name="activation")


def _requantized(sums: Pattern) -> Pattern:
    return _activated(sums.then("requantize", name="requantize", dtype="int8"))


def _convolutions(merge: bool) -> Pattern:
    x, w = wildcard("x"), wildcard("w")
    product = is_op(tuple(lower_nn.CONVOLUTIONS), x, w, name="product")
    if not merge:
        return product
    padded = x.then("pad", name="pad").where(lower_nn.is_spatial_padding)
    product = padded.then(("conv2d", "depthwise_conv2d"), w, name="product") | product
    sums = product.optional("bias_add", wildcard("bias"))
    return _requantized(sums) | _activated(sums).where(_is_float) | sums


def _with_activation(
    ops: Sequence[str], lower: Callable[[Value, Value | None], Value], merge: bool
) -> Rule:
    operator = is_op(ops, name="operator")
    return _activated(operator) if merge else operator, lambda match: lower(
        match["operator"], match.get("activation")
    )


def _naming(lower: Callable[[Match], Value]) -> Callable[[Match], Value]:
    def named(match: Match) -> Value:
        with about(match.root):
            return lower(match).named(match.root.name)

    return named


@cache
def _rules(merge: bool) -> list[Rule]:
    matmul = is_op("batch_matmul", name="product")
    rules: list[Rule] = [
        (_convolutions(merge), lower_nn.convolution),
        (_requantized(matmul) | matmul if merge else matmul, lower_nn.batch_matmul),
        _with_activation((*lower_math.BINARY, "bias_add"), lower_math.binary, merge),
        _with_activation(("max_pool2d", "average_pool2d"), lower_nn.pool, merge),
        _with_activation(("requantize",), lower_math.requantize, merge),
        (is_op(tuple(_ALONE)), lambda match: _ALONE[match.root.op](match.root)),
    ]
    return [(pattern, _naming(lower)) for pattern, lower in rules]


def fuse(graph: Graph, *, merge: bool = True) -> Graph:
    """Leaves only inputs, constants, views and calls. The outputs stay the same to the bit.

    With `merge=False`, each operator gets a kernel of its own.
    """
    for value in graph.values:
        if (
            value.op not in ("input", "constant", "call", "result")
            and math.prod(filter(None, value.shape)) >= 2**31
        ):
            raise UnsupportedError(
                f"{value} has 2**31 elements or more, which the built-in kernels do not take"
            )
    return rewrite(graph, _rules(merge))
