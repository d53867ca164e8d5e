"""Operators that look along whole axes."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from pyloader.frontends.onnx.converter import FLOAT32, INT, INTS, converts
from pyloader.frontends.onnx.elements import NUMBERS, NUMBERS_OR_BOOL, as_type, magnitude, widened
from pyloader.frontends.onnx.node import Node, required, scalar
from pyloader.ir import ops
from pyloader.ir.checks import axes_of
from pyloader.ir.values import Value

Reduce: TypeAlias = Callable[[Value, Sequence[int], bool], Value]
"""Takes the input, the axes, and whether they stay."""
_LARGEST_FLOAT = float(np.finfo(np.float32).max)


def _reduces(name: str, types: Sequence[str]) -> Callable[[Reduce], Reduce]:
    def register(reduce: Reduce) -> Reduce:
        @converts(name, types, axes=INTS, keepdims=1, noop_with_empty_axes=0)
        def convert(node: Node) -> Value:
            """The axes must be constant."""
            x, axes = node.input(), node.attribute_or_input("axes", 1) or []
            if not axes and not node.attrs.noop_with_empty_axes:
                axes = list(range(len(x.shape)))
            result = reduce(x, axes_of(axes, len(x.shape)), bool(node.attrs.keepdims))
            return as_type(result, x.dtype)

        return reduce

    return register


def _of_no_elements(x: Value, axes: Sequence[int], keep: bool, result: float) -> Value | None:
    """`result` everywhere, if an axis to reduce is empty."""
    if all(x.shape[axis] for axis in axes):
        return None
    sizes = enumerate(x.shape)
    shape = [1 if axis in axes else size for axis, size in sizes if keep or axis not in axes]
    return ops.broadcast_to(scalar(result, x), shape)


def _limits(x: Value) -> tuple[float, float]:
    if x.dtype.kind == "f":
        return -math.inf, math.inf
    return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max


@_reduces("ReduceSum", NUMBERS)
def _sum(x: Value, axes: Sequence[int], keep: bool) -> Value:
    return ops.reduce_sum(widened(x), axes, keep) if axes else x


@_reduces("ReduceProd", NUMBERS)
def _product(x: Value, axes: Sequence[int], keep: bool) -> Value:
    if x.data is not None and x.data.size and x.dtype.kind == "i":
        return ops.constant(np.asarray(x.data.prod(tuple(axes), x.dtype, keepdims=keep)))
    return ops.reduce_prod(widened(x), axes, keep) if axes else x


@_reduces("ReduceMean", NUMBERS)
def _mean(x: Value, axes: Sequence[int], keep: bool) -> Value:
    return ops.reduce_mean(widened(x), axes, keep) if axes else x


@_reduces("ReduceMax", NUMBERS_OR_BOOL)
def _largest(x: Value, axes: Sequence[int], keep: bool) -> Value:
    if x.dtype == np.bool_:
        return ops.reduce_any(x, axes, keep)
    of_nothing = _of_no_elements(x, axes, keep, _limits(x)[0])
    return of_nothing or ops.reduce_max(widened(x), axes, keep, may_be_infinite=True)


@_reduces("ReduceMin", NUMBERS_OR_BOOL)
def _smallest(x: Value, axes: Sequence[int], keep: bool) -> Value:
    if x.dtype == np.bool_:
        return ops.reduce_all(x, axes, keep)
    of_nothing = _of_no_elements(x, axes, keep, _limits(x)[1])
    return of_nothing or ops.reduce_min(widened(x), axes, keep, may_be_infinite=True)


@_reduces("ReduceL1", NUMBERS)
def _sum_of_magnitudes(x: Value, axes: Sequence[int], keep: bool) -> Value:
    return _sum(magnitude(widened(x)), axes, keep)


@_reduces("ReduceSumSquare", NUMBERS)
def _sum_of_squares(x: Value, axes: Sequence[int], keep: bool) -> Value:
    wide = widened(x)
    return _sum(ops.multiply(wide, wide), axes, keep)


@_reduces("ReduceL2", FLOAT32)
def _length(x: Value, axes: Sequence[int], keep: bool) -> Value:
    return ops.sqrt(_sum_of_squares(x, axes, keep))


@_reduces("ReduceLogSum", FLOAT32)
def _log_of_sum(x: Value, axes: Sequence[int], keep: bool) -> Value:
    return ops.log(_sum(x, axes, keep))


@_reduces("ReduceLogSumExp", FLOAT32)
def _log_of_sum_of_exp(x: Value, axes: Sequence[int], keep: bool) -> Value:
    # Taking out the largest prevents overflow. An infinite one would give inf - inf.
    largest = ops.clip(_largest(x, axes, True), -_LARGEST_FLOAT, _LARGEST_FLOAT)
    total = ops.add(_log_of_sum(ops.exp(ops.subtract(x, largest)), axes, True), largest)
    return total if keep else ops.squeeze(total, axes)


@converts("ArgMax", NUMBERS, axis=0, keepdims=1, select_last_index=0)
@converts("ArgMin", NUMBERS, axis=0, keepdims=1, select_last_index=0)
def _index_of_extreme(node: Node) -> Value:
    if node.op_type == "ArgMax":
        find = ops.last_arg_max if node.attrs.select_last_index else ops.arg_max
    else:
        find = ops.last_arg_min if node.attrs.select_last_index else ops.arg_min
    x = node.input()
    index = find(x if x.dtype == np.int8 else widened(x), node.attrs.axis, "int64")
    return ops.expand_dims(index, node.attrs.axis) if node.attrs.keepdims else index


@converts("TopK", NUMBERS, axis=-1, k=INT, largest=1, sorted=1)
def _top_k(node: Node) -> list[Value]:
    """K must be constant. The results are always sorted."""
    x, axis, count = node.input(), node.attrs.axis, required(node.attribute_or_number("k", 1), "k")
    compared = x if x.dtype.itemsize == 1 else widened(x)
    indices = ops.top_indices(compared, count, axis, bool(node.attrs.largest), "int64")
    return [ops.gather_elements(x, indices, axis), indices]


@converts("CumSum", NUMBERS, exclusive=0, reverse=0)
def _cumsum(node: Node) -> Value:
    """The axis must be constant."""
    x = node.input()
    sums = ops.cumsum(widened(x), node.number(1), node.attrs.exclusive, node.attrs.reverse)
    return as_type(sums, x.dtype)
