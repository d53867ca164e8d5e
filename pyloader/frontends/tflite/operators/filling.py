"""Operators that make a tensor from its shape and a few values."""

import math

import numpy as np

from pyloader.base.errors import UnsupportedError
from pyloader.frontends.tflite.converter import ANY, converts
from pyloader.frontends.tflite.node import Node, relabelled
from pyloader.frontends.tflite.records import INT32
from pyloader.frontends.tflite.schema import Options
from pyloader.ir import ops
from pyloader.ir.checks import axis_of, broadcast_shape, require, same_dtype
from pyloader.ir.values import Value

_INDICES = ("int32", "int64")
# A range is stored, so this bounds the memory that a small file can claim.
_LONGEST_RANGE = 1 << 20


@converts("RANK", types=ANY)
def _rank(node: Node) -> Value:
    return ops.constant(np.int32(len(node.input().shape)))


@converts("BROADCAST_ARGS", types=_INDICES, fixed=[0, 1])
def _broadcast_args(node: Node) -> Value:
    shape = broadcast_shape(tuple(node.integers(0)), tuple(node.integers(1)))
    same_dtype(node.input(0), node.input(1))
    return ops.constant(np.array(shape, node.input().dtype))


@converts("BROADCAST_TO", types=ANY, fixed=[1])
def _broadcast_to(node: Node) -> Value:
    return ops.broadcast_to(node.input(), node.integers(1))


@converts("TILE", types=ANY, fixed=[1])
def _tile(node: Node) -> Value:
    return ops.tile(node.input(), node.integers(1))


def _scalar(node: Node, index: int) -> Value:
    return relabelled(ops.reshape(node.input(index), ()), node.quantization)


@converts("FILL", types=ANY, data_input=1, fixed=[0])
def _fill(node: Node) -> Value:
    return ops.broadcast_to(_scalar(node, 1), node.integers(0))


@converts("ZEROS_LIKE", types=ANY)
def _zeros_like(node: Node) -> Value:
    """As in both references, it stores 0 whatever the zero point."""
    x = node.input()
    return ops.broadcast_to(ops.constant(np.zeros((), x.dtype)), x.shape)


def _require_short(count: float) -> None:
    if count > _LONGEST_RANGE:
        raise UnsupportedError(f"it counts to more than {_LONGEST_RANGE}")


@converts("RANGE", types=("float32", *_INDICES), fixed=[0, 1, 2])
def _range(node: Node) -> Value:
    """Of up to 2^20 values."""
    same_dtype(*node.all_inputs())
    start, limit, delta = (node.fixed(index, 1)[0] for index in range(3))
    require(
        (delta > 0 and start <= limit) or (delta < 0 and start >= limit),
        f"steps of {delta} do not lead from {start} to {limit}",
    )
    with np.errstate(all="ignore"):
        if start.dtype.kind == "f":
            count = np.nan_to_num(np.ceil((limit - start) / delta), nan=math.inf)
        else:
            count = -((int(start) - int(limit)) // int(delta))
        _require_short(count)
        # As in LiteRT, each float is rounded from the one before it.
        steps = np.full(int(count), delta)
        steps[:1] = start
        return ops.constant(np.cumsum(steps, dtype=steps.dtype))


@converts("ONE_HOT", Options("OneHotOptions", 61, axis=INT32), types=ANY, data_input=2, fixed=[1])
def _one_hot(node: Node) -> Value:
    indices, (depth,) = node.input(0), node.integers(1, 1)
    require(indices.type.dtype_name in _INDICES, "the indices must be int32 or int64")
    require(depth >= 0, f"the depth {depth} is negative")
    _require_short(depth)
    axis = axis_of(node.options.axis, len(indices.shape) + 1)
    along_axis = (depth, *(1 for _ in indices.shape[axis:]))
    classes = ops.constant(np.arange(depth, dtype=indices.dtype).reshape(along_axis))
    is_hot = ops.equal(ops.expand_dims(indices, axis), classes)
    return ops.select(is_hot, _scalar(node, 2), _scalar(node, 3))
