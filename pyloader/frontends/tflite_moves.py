"""TFLite's operators that move values. Options go by their field ids in the schema."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from pyloader import graph as g
from pyloader._errors import FormatError
from pyloader.frontends.tflite_node import ANY, Node, converts, relabelled
from pyloader.graph import Value
from pyloader.graph.checks import axis_of, require


@converts("RESHAPE", 17, types=ANY, fixed=[1])
def _reshape(node: Node) -> Value:
    x, given = node.input(), node.optional(1)
    if given is not None and len(given.shape) == 1:
        return g.reshape(x, node.integers(1))
    # Old files hold the shape in the options, where [0] means a scalar, or only in the output.
    shape = node.list_option(0) or node.operator.outputs[0].stored_shape
    return g.reshape(x, () if shape == (0,) and 0 not in x.shape else shape)


@converts("SQUEEZE", 30, types=ANY)
def _squeeze(node: Node) -> Value:
    return g.squeeze(node.input(), node.list_option(0) or None)


@converts("EXPAND_DIMS", types=ANY, fixed=[1])
def _expand_dims(node: Node) -> Value:
    return g.expand_dims(node.input(), node.integers(1, 1)[0])


@converts("TRANSPOSE", types=ANY, fixed=[1])
def _transpose(node: Node) -> Value:
    return g.transpose(node.input(), node.integers(1))


@converts("SHAPE", types=ANY)
def _shape(node: Node) -> Value:
    require(node.dtype in ("int32", "int64"), "the result must be int32 or int64")
    shape = node.input().shape
    require(max(shape, default=0) <= np.iinfo(node.dtype).max, f"{node.dtype} cannot hold {shape}")
    return g.constant(np.array(shape, node.dtype))


@converts("PAD", types=ANY, fixed=[1, 2])
@converts("PADV2", types=ANY, fixed=[1, 2])
def _pad(node: Node) -> Value:
    x, filler = relabelled(node.input(), node.quantization), node.optional(2)
    require(filler is None or filler.dtype == x.dtype, f"the filler is not {x.dtype.name}")
    value = None if filler is None else node.fixed(2, 1).item()
    return g.pad(x, node.pairs(1, len(x.shape)), value)


@converts("CONCATENATION", 10, types=ANY)
def _concatenation(node: Node) -> Value:
    def rescaled(part: Value) -> Value:
        if node.quantization is None or part.quantization in (None, node.quantization):
            return part
        return g.requantize(part, node.quantization, node.dtype)

    return node.activated(g.concatenate(*map(rescaled, node.all_inputs()), axis=node.option(0)), 1)


@converts("PACK", 59, types=ANY)
def _pack(node: Node) -> Value:
    axis = node.option(1)
    return g.concatenate(*(g.expand_dims(part, axis) for part in node.all_inputs()), axis=axis)


def _pieces(x: Value, axis: int, sizes: Sequence[int]) -> list[Value]:
    require(
        sum(sizes) == x.shape[axis] and min(sizes) >= 0,
        f"cannot split axis {axis} of {x.type} into {len(sizes)} parts of {list(sizes[:8])}",
    )
    return [
        g.strided_slice(
            x,
            [start if at == axis else 0 for at in range(len(x.shape))],
            [size if at == axis else dim for at, dim in enumerate(x.shape)],
        )
        for start, size in zip(accumulate(sizes[:-1], initial=0), sizes, strict=True)
    ]


@converts("SPLIT", types=ANY, data_input=1, fixed=[0])
def _split(node: Node) -> list[Value]:
    x, count = node.input(1), len(node.operator.outputs)
    axis = axis_of(node.integers(0, 1)[0], len(x.shape))
    return _pieces(x, axis, [x.shape[axis] // count] * count)


@converts("SPLIT_V", types=ANY, fixed=[1, 2])
def _split_v(node: Node) -> list[Value]:
    x, sizes = node.input(), node.integers(1, len(node.operator.outputs))
    axis = axis_of(node.integers(2, 1)[0], len(x.shape))
    if -1 in sizes:
        sizes[sizes.index(-1)] = x.shape[axis] - (sum(sizes) + 1)
    return _pieces(x, axis, sizes)


@converts("UNPACK", 64, types=ANY)
def _unpack(node: Node) -> list[Value]:
    x = node.input()
    axis = axis_of(node.option(1), len(x.shape))
    return [g.squeeze(part, axis) for part in _pieces(x, axis, [1] * len(node.operator.outputs))]


@converts("SLICE", types=ANY, fixed=[1, 2])
def _slice(node: Node) -> Value:
    x = node.input()
    begin, size = node.integers(1, len(x.shape)), node.integers(2, len(x.shape))
    counts = [dim - at if n == -1 else n for dim, at, n in zip(x.shape, begin, size, strict=True)]
    return g.strided_slice(x, begin, counts)


@converts("STRIDED_SLICE", 32, types=ANY, fixed=[1, 2, 3])
def _strided_slice(node: Node) -> Value:
    x, begin = node.input(), node.integers(1)
    require(len(begin) <= 32, f"{len(begin)} indices are too many")
    end, strides = node.integers(2, len(begin)), node.integers(3, len(begin))
    from_start, to_end, ellipses, new_axes, shrunk = (
        {at for at in range(len(begin)) if node.option(field) >> at & 1} for field in range(5)
    )
    skipped = len(x.shape) - (len(begin) - len(ellipses | new_axes))
    require(skipped >= 0 and len(ellipses) < 2, f"the indices do not fit {x.type}")
    ranges: list[range] = []
    shape: list[int] = []
    # Without an ellipsis, the axes that have no index come last.
    for at in range(len(begin) + (not ellipses)):
        if at in ellipses or at == len(begin):
            whole = x.shape[len(ranges) :][:skipped]
            ranges += map(range, whole)
            shape += whole
        elif at in new_axes:
            shape.append(1)
        elif at in shrunk:
            dim, index = x.shape[len(ranges)], 0 if at in from_start else begin[at]
            require(-dim <= index < dim, f"index {index} is outside an axis of {dim}")
            ranges.append(range(index % dim, index % dim + 1))
        else:
            require(strides[at], "a stride is 0")
            indices = range(x.shape[len(ranges)])
            start = None if at in from_start else begin[at]
            stop = None if at in to_end else end[at]
            if stop is not None and node.option(5, "?"):
                # The end is an offset from where the slice starts.
                stop += indices[start :: strides[at]].start
            ranges.append(indices[start : stop : strides[at]])
            shape.append(len(ranges[-1]))
    sliced = g.strided_slice(
        x,
        [each.start if each else 0 for each in ranges],
        [len(each) for each in ranges],
        [each.step if len(each) > 1 else 1 for each in ranges],
    )
    return sliced if sliced.shape == tuple(shape) else g.reshape(sliced, shape)


@converts("GATHER", 23, types=ANY)
def _gather(node: Node) -> Value:
    return g.gather(node.input(0), node.input(1), node.option(0), node.option(1))


def _blocks(node: Node) -> tuple[Value, list[int], list[tuple[int, int]]]:
    """The input, the block's sizes, and the paddings or crops of every axis."""
    x, block = relabelled(node.input(), node.quantization), node.integers(1)
    if not 0 < len(block) < len(x.shape) or min(block) < 1:
        raise FormatError(f"a block of {block[:8]} does not fit {x.type}")
    margins = [(0, 0), *node.pairs(2, len(block))]
    return x, block, margins + [(0, 0)] * (len(x.shape) - len(margins))


@converts("SPACE_TO_BATCH_ND", types=ANY, fixed=[1, 2])
def _space_to_batch(node: Node) -> Value:
    x, block, widths = _blocks(node)
    if any(map(any, widths)):
        x = g.pad(x, widths)
    rank = len(block)
    batch, space, rest = x.shape[0], x.shape[1 : rank + 1], x.shape[rank + 1 :]
    counts = [dim // size for dim, size in zip(space, block, strict=True)]
    require(
        not any(dim % size for dim, size in zip(space, block, strict=True)),
        f"a block of {block} does not divide the padded {x.type}",
    )
    split = [dim for both in zip(counts, block, strict=True) for dim in both]
    order = [*range(2, 2 * rank + 1, 2), 0, *range(1, 2 * rank + 2, 2)]
    moved = g.transpose(g.reshape(x, [batch, *split, math.prod(rest)]), order)
    return g.reshape(moved, [batch * math.prod(block), *counts, *rest])


@converts("BATCH_TO_SPACE_ND", types=ANY, fixed=[1, 2])
def _batch_to_space(node: Node) -> Value:
    x, block, crops = _blocks(node)
    rank = len(block)
    batch, left_over = divmod(x.shape[0], math.prod(block))
    require(not left_over, f"a block of {block} does not divide the batch of {x.type}")
    counts, rest = x.shape[1 : rank + 1], x.shape[rank + 1 :]
    order = [rank, *(at for axis in range(rank) for at in (rank + 1 + axis, axis)), 2 * rank + 1]
    moved = g.transpose(g.reshape(x, [*block, batch, *counts, math.prod(rest)]), order)
    space = [count * size for count, size in zip(counts, block, strict=True)]
    whole = g.reshape(moved, [batch, *space, *rest])
    if not any(map(any, crops)):
        return whole
    kept = [dim - sum(crop) for dim, crop in zip(whole.shape, crops, strict=True)]
    return g.strided_slice(whole, [before for before, _ in crops], kept)


@converts("RESIZE_NEAREST_NEIGHBOR", 74, types=ANY, fixed=[1])
def _resize_nearest(node: Node) -> Value:
    return g.resize_nearest(
        node.input(),
        node.integers(1, 2),
        align_corners=node.option(0, "?"),
        half_pixel_centers=node.option(1, "?"),
    )
