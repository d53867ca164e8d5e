"""Sequences of tensors, as exporters write for splitting and unbinding. They exist only on import:
a sequence is a stand-in value whose inputs are its tensors, and no graph ever holds one."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from pyloader.base.arrays import DType
from pyloader.base.errors import FormatError
from pyloader.frontends.onnx.converter import INT, converts
from pyloader.frontends.onnx.file import dtype_of
from pyloader.frontends.onnx.node import Node, required, sliced
from pyloader.ir import ops
from pyloader.ir.checks import axis_of, same_dtype
from pyloader.ir.values import TensorType, Value

TAKE_A_SEQUENCE = (
    "ConcatFromSequence",
    "Identity",
    "SequenceAt",
    "SequenceInsert",
    "SequenceLength",
)
"""As their first input. No other input of any operator may be one."""
# An operator takes about as much memory as this many elements of a constant.
_ELEMENTS_AS_ONE_OPERATOR = 1024


def is_sequence(value: Value | None) -> bool:
    return value is not None and value.op == "sequence"


def _sequence(node: Node, items: Sequence[Value], dtype: DType) -> Value:
    node.constants.spend([len(items)])
    sequence = Value("sequence", tuple(items), TensorType((len(items),), dtype))
    same_dtype(sequence, *items)
    return sequence


def _items(node: Node) -> tuple[Value, ...]:
    if not is_sequence(node.input()):
        raise FormatError(f"input 0 must be a sequence, but is {node.input().type}")
    return node.input().inputs


@converts("SequenceEmpty", dtype=1)
def _empty(node: Node) -> Value:
    return _sequence(node, [], dtype_of(node.attrs.dtype))


@converts("SequenceConstruct")
def _construct(node: Node) -> Value:
    return _sequence(node, node.all_inputs(), node.input().dtype)


@converts("SplitToSequence", axis=0, keepdims=1)
def _split(node: Node) -> Value:
    """The sizes must be constant. A sequence cannot be an input or an output of the model."""
    x, split = node.input(), node.optional(1)
    axis = axis_of(node.attrs.axis, len(x.shape))
    length, sizes = x.shape[axis], node.integers(1) if split else [1]
    is_one_size = not (split and split.shape)
    if min(sizes, default=0) < (1 if is_one_size else 0) or not (
        is_one_size or sum(sizes) == length
    ):
        raise FormatError(f"{sizes[:32]} does not cut an axis of {length}")
    starts = range(0, length, sizes[0]) if is_one_size else [0, *accumulate(sizes)][:-1]
    node.constants.spend([len(starts), _ELEMENTS_AS_ONE_OPERATOR])
    spans = zip(starts, [*starts[1:], length], strict=False)
    items = [sliced(x, {axis: range(*span)}) for span in spans]
    if not split and not node.attrs.keepdims:
        items = [ops.squeeze(item, axis) for item in items]
    return _sequence(node, items, x.dtype)


@converts("SequenceInsert")
def _insert(node: Node) -> Value:
    """The position must be constant."""
    items = _items(node)
    at = node.number(2, len(items))
    if abs(at) > len(items):
        raise FormatError(f"position {at} is outside a sequence of {len(items)}")
    return _sequence(node, [*items[:at], node.input(1), *items[at:]], node.input().dtype)


@converts("SequenceAt")
def _at(node: Node) -> Value:
    """The position must be constant."""
    items, at = _items(node), node.number(1)
    if not -len(items) <= at < len(items):
        raise FormatError(f"position {at} is outside a sequence of {len(items)}")
    item: Value = items[at]
    return item


@converts("SequenceLength")
def _length(node: Node) -> Value:
    return ops.constant(np.array(len(_items(node)), np.int64))


@converts("ConcatFromSequence", axis=INT, new_axis=0)
def _concat(node: Node) -> Value:
    items, axis = _items(node), required(node.attrs.axis, "axis")
    node.constants.spend([len(items), _ELEMENTS_AS_ONE_OPERATOR])
    parts = [ops.expand_dims(item, axis) if node.attrs.new_axis else item for item in items]
    return ops.concatenate(*parts, axis=axis)
