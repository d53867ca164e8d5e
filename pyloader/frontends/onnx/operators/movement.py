"""Operators that reshape, reorder, join, cut, pad and index."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from pyloader.base.errors import FormatError, UnsupportedError
from pyloader.frontends.onnx.converter import FLOAT, INT, INTS, converts, one_of
from pyloader.frontends.onnx.elements import plus
from pyloader.frontends.onnx.node import Node, distinct_axes, required, scalar, sliced
from pyloader.ir import ops
from pyloader.ir.checks import axis_of, broadcast_shape, of_rank
from pyloader.ir.values import Value

# ---- The same elements in the same order


@converts("Identity")
def _identity(node: Node) -> Value:
    return node.input()


@converts("Dropout", ratio=0.5, seed=INT)
def _dropout(node: Node) -> list[Value | None]:
    """Not in training mode."""
    x = node.input()
    if node.number(2, False) and node.number(1, node.attrs.ratio) != 0:
        raise UnsupportedError("it is in training mode")
    if not node.wants(1):
        return [x]
    kept = ops.constant(np.array(1, np.bool_ if node.opset >= 10 else x.dtype))
    return [x, ops.broadcast_to(kept, x.shape)]


def _reshaped(x: Value, shape: Sequence[int]) -> Value:
    result = ops.reshape(x, shape)
    return x if result.shape == x.shape else result


@converts("Reshape", allowzero=0)
def _reshape(node: Node) -> Value:
    """The shape must be constant."""
    x, shape = node.input(), node.integers(1)
    if not node.attrs.allowzero:
        shape = [size or x.shape[axis] for axis, size in enumerate(shape)]
    return _reshaped(x, shape)


@converts("Flatten", axis=1)
def _flatten(node: Node) -> Value:
    x, axis = node.input(), node.attrs.axis
    if abs(axis) > len(x.shape):
        raise FormatError(f"axis {axis} is outside rank {len(x.shape)}")
    return _reshaped(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@converts("Squeeze", axes=INTS)
def _squeeze(node: Node) -> Value:
    """The axes must be constant."""
    return ops.squeeze(node.input(), node.attribute_or_input("axes", 1) or None)


@converts("Unsqueeze", axes=INTS)
def _unsqueeze(node: Node) -> Value:
    """The axes must be constant."""
    x, axes = node.input(), required(node.attribute_or_input("axes", 1), "axes")
    rank = len(x.shape) + len(axes)
    added, sizes = set(distinct_axes(axes, rank)), iter(x.shape)
    return ops.reshape(x, [1 if axis in added else next(sizes) for axis in range(rank)])


# ---- Reordering and repeating


@converts("Transpose", perm=INTS)
def _transpose(node: Node) -> Value:
    x = node.input()
    return ops.transpose(x, node.attrs.perm or range(len(x.shape))[::-1])


def _block_size(node: Node) -> int:
    size: int = required(node.attrs.blocksize, "blocksize")
    if size < 1:
        raise FormatError(f"the block size is {size}")
    return size


@converts("DepthToSpace", blocksize=INT, mode=one_of("DCR", "CRD"))
def _depth_to_space(node: Node) -> Value:
    x, block = node.input(), _block_size(node)
    batch, channels, height, width = of_rank(x, 4)
    depth = channels // block**2
    if node.attrs.mode == "DCR":
        parts, order = (block, block, depth), (0, 3, 4, 1, 5, 2)
    else:
        parts, order = (depth, block, block), (0, 1, 4, 2, 5, 3)
    moved = ops.transpose(ops.reshape(x, (batch, *parts, height, width)), order)
    return ops.reshape(moved, (batch, depth, height * block, width * block))


@converts("SpaceToDepth", blocksize=INT, mode=one_of("DCR", "CRD"))
def _space_to_depth(node: Node) -> Value:
    x, block = node.input(), _block_size(node)
    batch, channels, height, width = of_rank(x, 4)
    rows, columns = height // block, width // block
    order = (0, 3, 5, 1, 2, 4) if node.attrs.mode == "DCR" else (0, 1, 3, 5, 2, 4)
    moved = ops.transpose(ops.reshape(x, (batch, channels, rows, block, columns, block)), order)
    return ops.reshape(moved, (batch, channels * block**2, rows, columns))


@converts("Expand")
def _expand(node: Node) -> Value:
    """The shape must be constant."""
    x = node.input()
    shape = broadcast_shape(x.shape, tuple(node.integers(1)))
    if math.prod(shape) == math.prod(x.shape) > 0:
        return _reshaped(x, shape)
    return ops.broadcast_to(x, shape)


@converts("Tile")
def _tile(node: Node) -> Value:
    """The repeats must be constant."""
    x, repeats = node.input(), node.integers(1)
    return x if repeats == [1] * len(x.shape) else ops.tile(x, repeats)


# ---- Joining and cutting


@converts("Concat", axis=INT)
def _concat(node: Node) -> Value:
    parts, axis = node.all_inputs(), required(node.attrs.axis, "axis")
    # Exporters join empty tensors of any shape.
    parts = [part for part in parts if all(part.shape)] or parts
    joined = ops.concatenate(*parts, axis=axis)
    return joined if len(parts) > 1 else parts[0]


@converts("Split", axis=0, split=INTS, num_outputs=INT)
def _split(node: Node) -> list[Value]:
    """The sizes must be constant."""
    x, sizes, count = node.input(), node.attribute_or_input("split", 1), len(node.wanted)
    axis = axis_of(node.attrs.axis, len(x.shape))
    length = x.shape[axis]
    if node.attrs.num_outputs not in (None, count):
        raise FormatError(f"num_outputs is {node.attrs.num_outputs}, but it has {count} outputs")
    if not sizes:
        most = -(-length // count)
        sizes = [min(most, max(length - most * part, 0)) for part in range(count)]
    if len(sizes) != count or min(sizes) < 0 or sum(sizes) != length:
        raise FormatError(f"{sizes[:32]} does not cut an axis of {length} into {count}")
    spans = zip(sizes, accumulate(sizes), strict=True)
    return [sliced(x, {axis: range(end - size, end)}) for size, end in spans]


def _slice_places(length: int, start: int, end: int, step: int) -> range:
    if step == 0:
        raise FormatError("a step is 0")
    start, end = (at + length if at < 0 else at for at in (start, end))
    if step > 0:
        return range(max(start, 0), min(end, length), step)
    return range(min(max(start, 0), length - 1), max(end, -1), step)


@converts("Slice", starts=INTS, ends=INTS, axes=INTS)
def _slice(node: Node) -> Value:
    """The starts, ends, axes and steps must be constant."""
    x = node.input()
    starts = required(node.attribute_or_input("starts", 1), "starts")
    ends = required(node.attribute_or_input("ends", 2), "ends")
    axes = distinct_axes(node.attribute_or_input("axes", 3) or range(len(starts)), len(x.shape))
    steps = node.optional_integers(4) or [1] * len(starts)
    spans = zip(axes, starts, ends, steps, strict=True)
    return sliced(x, {axis: _slice_places(x.shape[axis], *span) for axis, *span in spans})


# ---- Padding


def _cropped(x: Value, widths: Sequence[tuple[int, int]]) -> Value:
    """Without what the negative widths take away."""
    kept = {}
    for axis, (before, after) in enumerate(widths):
        kept[axis] = range(max(-before, 0), x.shape[axis] + min(after, 0))
        if kept[axis].start > kept[axis].stop:
            raise FormatError(f"its pads take more than all of axis {axis}")
    return sliced(x, kept)


@converts("Pad", mode=one_of("constant", "reflect", "edge", "wrap"), pads=INTS, value=FLOAT)
def _pad(node: Node) -> Value:
    """The pads, the value and the axes must be constant."""
    x, pads = node.input(), required(node.attribute_or_input("pads", 1), "pads")
    given_axes, rank = node.optional_integers(3), len(x.shape)
    axes = distinct_axes(range(rank) if given_axes is None else given_axes, rank)
    if len(pads) != 2 * len(axes):
        raise FormatError(f"{len(pads)} pads do not fit {len(axes)} axes")
    by_axis = {axis: (pads[at], pads[at + len(axes)]) for at, axis in enumerate(axes)}
    widths = [by_axis.get(axis, (0, 0)) for axis in range(rank)]
    margins = [(max(before, 0), max(after, 0)) for before, after in widths]
    if max(pads, default=0) <= 0:
        return _cropped(x, widths)
    if node.attrs.mode != "constant":
        return ops.pad_with_copies(_cropped(x, widths), margins, node.attrs.mode)
    return _cropped(ops.pad(x, margins, node.attribute_or_number("value", 2) or 0), widths)


# ---- Reading and writing at places that a tensor gives


@converts("Gather", axis=0)
def _gather(node: Node) -> Value:
    """An index outside its axis fails the run."""
    x, indices = node.input(), node.input(1)
    taken = ops.take(x, indices, node.attrs.axis)
    if indices.data is None or indices.data.size != 1:
        return taken
    # A slice needs no table of indices, and is often a view.
    axis, index = taken.attrs["axis"], indices.data.item()
    if not -x.shape[axis] <= index < x.shape[axis]:
        raise FormatError(f"the index {index} is outside an axis of {x.shape[axis]}")
    start = index % x.shape[axis]
    return ops.reshape(sliced(x, {axis: range(start, start + 1)}), taken.shape)


@converts("GatherElements", axis=0)
def _gather_elements(node: Node) -> Value:
    return ops.gather_elements(node.input(), node.input(1), node.attrs.axis)


@converts("GatherND", batch_dims=0)
def _gather_nd(node: Node) -> Value:
    return ops.gather_nd(node.input(), node.input(1), node.attrs.batch_dims)


@converts("Compress", axis=INT)
def _compress(node: Node) -> Value:
    """The condition must be constant."""
    x, axis = node.input(), node.attrs.axis
    node.constants.spend(of_rank(node.input(1), 1, "the condition"))
    kept = ops.constant(np.flatnonzero(node.fixed(1)))
    return ops.take(ops.reshape(x, [-1]), kept) if axis is None else ops.take(x, kept, axis)


@converts("ReverseSequence", batch_axis=one_of(1, 0), time_axis=one_of(0, 1))
def _reverse_sequence(node: Node) -> Value:
    x, lengths = node.input(), node.input(1)
    batch, time = distinct_axes([node.attrs.batch_axis, node.attrs.time_axis], len(x.shape))
    steps = x.shape[time]
    if lengths.shape != (x.shape[batch],):
        raise FormatError(f"the lengths {lengths.type} do not fit {x.type}")
    if (known := node.known(1)) is not None and (known == steps).all():
        return sliced(x, {time: range(steps)[::-1]})
    node.constants.spend([steps])
    places = ops.constant(np.expand_dims(np.arange(steps), batch))
    mirrored = ops.subtract(ops.expand_dims(plus(lengths, -1), time), places)
    sources = ops.select(ops.less(mirrored, scalar(0, mirrored)), places, mirrored)
    spread = ops.broadcast_to(ops.expand_dims(sources, 2, len(x.shape) - 2), x.shape)
    return ops.gather_elements(x, spread, time)


@converts("Scatter", axis=0)
@converts("ScatterElements", axis=0, reduction=one_of("none"))
def _scatter_elements(node: Node) -> Value:
    return ops.scatter_elements(node.input(), node.input(1), node.input(2), node.attrs.axis)


@converts("ScatterND", reduction=one_of("none"))
def _scatter_nd(node: Node) -> Value:
    return ops.scatter_nd(node.input(), node.input(1), node.input(2))
