"""Operators that move elements."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from pyloader.base.errors import FormatError
from pyloader.frontends.tflite.converter import ANY, converts
from pyloader.frontends.tflite.node import Node, relabelled
from pyloader.frontends.tflite.records import BOOL, INT8, INT32, numbers
from pyloader.frontends.tflite.schema import Options
from pyloader.ir import ops
from pyloader.ir.checks import axes_of, axis_of, of_rank, require
from pyloader.ir.values import Quantization, Value

_CONCATENATION = Options("ConcatenationOptions", 10, axis=INT32, fused_activation_function=INT8)
_STRIDED_SLICE = Options(
    "StridedSliceOptions",
    32,
    begin_mask=INT32,
    end_mask=INT32,
    ellipsis_mask=INT32,
    new_axis_mask=INT32,
    shrink_axis_mask=INT32,
    offset=BOOL,
)


@converts("RESHAPE", Options("ReshapeOptions", 17, new_shape=numbers("i")), types=ANY, fixed=[1])
def _reshape(node: Node) -> Value:
    x, given = node.input(), node.optional(1)
    if given is not None and len(given.shape) == 1:
        return ops.reshape(x, node.integers(1))
    # Old files hold the shape in the options, where [0] means a scalar, or only in the output.
    shape = node.options.new_shape or node.operator.outputs[0].stored_shape
    return ops.reshape(x, () if shape == (0,) and 0 not in x.shape else shape)


@converts("SQUEEZE", Options("SqueezeOptions", 30, squeeze_dims=numbers("i")), types=ANY)
def _squeeze(node: Node) -> Value:
    return ops.squeeze(node.input(), node.options.squeeze_dims or None)


@converts("EXPAND_DIMS", types=ANY, fixed=[1])
def _expand_dims(node: Node) -> Value:
    return ops.expand_dims(node.input(), node.integers(1, 1)[0])


@converts("TRANSPOSE", types=ANY, fixed=[1])
def _transpose(node: Node) -> Value:
    return ops.transpose(node.input(), node.integers(1))


@converts("SHAPE", types=ANY)
def _shape(node: Node) -> Value:
    require(node.dtype in ("int32", "int64"), "the result must be int32 or int64")
    shape = node.input().shape
    require(max(shape, default=0) <= np.iinfo(node.dtype).max, f"{node.dtype} cannot hold {shape}")
    return ops.constant(np.array(shape, node.dtype))


@converts("PAD", types=ANY, fixed=[1, 2])
@converts("PADV2", types=ANY, fixed=[1, 2])
def _pad(node: Node) -> Value:
    x, filler = relabelled(node.input(), node.quantization), node.optional(2)
    require(filler is None or filler.dtype == x.dtype, f"the filler is not {x.dtype.name}")
    value = None if filler is None else node.fixed(2, 1).item()
    return ops.pad(x, node.pairs(1, len(x.shape)), value)


@converts("MIRROR_PAD", Options("MirrorPadOptions", 77, mode=INT8), types=ANY, fixed=[1])
def _mirror_pad(node: Node) -> Value:
    x, mode = node.input(), node.options.mode
    require(mode in (0, 1), f"there is no mode {mode}")
    return ops.pad_with_copies(x, node.pairs(1, len(x.shape)), ("reflect", "symmetric")[mode])


def _rescaled_part(part: Value, wanted: Quantization | None) -> Value:
    given = part.quantization
    if wanted is None or given is None or given == wanted:
        return part
    if part.dtype != np.uint8:
        return ops.requantize(part, wanted, part.type.dtype_name)
    # Here alone, TFLite rescales in single precision, and rounds once.
    with np.errstate(all="ignore"):
        factor = np.float32(given.scale) * (np.float32(1) / np.float32(wanted.scale))
        steps = np.arange(256, dtype=np.float32) * factor + np.float32(-given.zero_point) * factor
    held = np.nan_to_num(steps.astype(np.float64)).clip(-256, 256)
    rounded = np.trunc(held + np.copysign(0.5, held)) + wanted.zero_point
    return ops.lookup(part, tuple(rounded.clip(0, 255)), wanted)


@converts("CONCATENATION", _CONCATENATION, types=ANY)
def _concatenation(node: Node) -> Value:
    parts = [_rescaled_part(part, node.quantization) for part in node.all_inputs()]
    return node.activated(ops.concatenate(*parts, axis=node.options.axis))


@converts("PACK", Options("PackOptions", 59, values_count=None, axis=INT32), types=ANY)
def _pack(node: Node) -> Value:
    axis = node.options.axis
    return ops.concatenate(*(ops.expand_dims(part, axis) for part in node.all_inputs()), axis=axis)


def _pieces(x: Value, axis: int, sizes: Sequence[int]) -> list[Value]:
    require(
        sum(sizes) == x.shape[axis] and min(sizes) >= 0,
        f"cannot split axis {axis} of {x.type} into {len(sizes)} parts of {list(sizes[:8])}",
    )
    return [
        ops.strided_slice(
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


@converts("UNPACK", Options("UnpackOptions", 64, num=None, axis=INT32), types=ANY)
def _unpack(node: Node) -> list[Value]:
    x = node.input()
    axis = axis_of(node.options.axis, len(x.shape))
    return [ops.squeeze(part, axis) for part in _pieces(x, axis, [1] * len(node.operator.outputs))]


@converts("SLICE", types=ANY, fixed=[2])
def _slice(node: Node) -> Value:
    """The begin may be computed, but must be 0 where the size is -1."""
    x = node.input()
    size = node.integers(2, len(x.shape))
    if node.known(node.input(1)) is None:
        counts = [dim if n == -1 else n for dim, n in zip(x.shape, size, strict=True)]
        return ops.dynamic_slice(x, node.input(1), counts)
    begin = node.integers(1, len(x.shape))
    counts = [dim - at if n == -1 else n for dim, at, n in zip(x.shape, begin, size, strict=True)]
    return ops.strided_slice(x, begin, counts)


@converts("STRIDED_SLICE", _STRIDED_SLICE, types=ANY, fixed=[1, 2, 3])
def _strided_slice(node: Node) -> Value:
    x, begin = node.input(), node.integers(1)
    require(len(begin) <= 32, f"{len(begin)} indices are too many")
    end, strides = node.integers(2, len(begin)), node.integers(3, len(begin))

    def flagged(mask: int) -> set[int]:
        return {at for at in range(len(begin)) if mask >> at & 1}

    options = node.options
    from_start, to_end = flagged(options.begin_mask), flagged(options.end_mask)
    ellipses, new_axes = flagged(options.ellipsis_mask), flagged(options.new_axis_mask)
    shrunk = flagged(options.shrink_axis_mask)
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
            if stop is not None and node.options.offset:
                # The end is an offset from where the slice starts.
                stop += indices[start :: strides[at]].start
            ranges.append(indices[start : stop : strides[at]])
            shape.append(len(ranges[-1]))
    sliced = ops.strided_slice(
        x,
        [each.start if each else 0 for each in ranges],
        [len(each) for each in ranges],
        [each.step if len(each) > 1 else 1 for each in ranges],
    )
    return sliced if sliced.shape == tuple(shape) else ops.reshape(sliced, shape)


@converts("REVERSE_V2", types=ANY, fixed=[1])
def _reverse(node: Node) -> Value:
    x = node.input()
    axes = axes_of(node.integers(1), len(x.shape))
    begin = [dim - 1 if axis in axes else 0 for axis, dim in enumerate(x.shape)]
    steps = [-1 if axis in axes else 1 for axis in range(len(x.shape))]
    return ops.strided_slice(x, begin, x.shape, steps)


def _image_and_block(node: Node) -> tuple[Value, int]:
    x, block = node.input(), node.options.block_size
    of_rank(x, 4)
    require(block > 0, f"the block size {block} is not positive")
    return x, block


@converts("SPACE_TO_DEPTH", Options("SpaceToDepthOptions", 19, block_size=INT32), types=ANY)
def _space_to_depth(node: Node) -> Value:
    x, block = _image_and_block(node)
    batch, height, width, channels = x.shape
    require(not (height % block or width % block), f"a block of {block} does not divide {x.type}")
    rows, columns = height // block, width // block
    split = ops.reshape(x, [batch, rows, block, columns, block * channels])
    moved = ops.transpose(split, [0, 1, 3, 2, 4])
    return ops.reshape(moved, [batch, rows, columns, block * block * channels])


@converts("DEPTH_TO_SPACE", Options("DepthToSpaceOptions", 94, block_size=INT32), types=ANY)
def _depth_to_space(node: Node) -> Value:
    x, block = _image_and_block(node)
    batch, rows, columns, depth = x.shape
    channels, left_over = divmod(depth, block * block)
    require(not left_over, f"a block of {block} by {block} does not divide the depth of {x.type}")
    split = ops.reshape(x, [batch, rows, columns, block, block * channels])
    moved = ops.transpose(split, [0, 1, 3, 2, 4])
    return ops.reshape(moved, [batch, rows * block, columns * block, channels])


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
        x = ops.pad(x, widths)
    rank = len(block)
    batch, space, rest = x.shape[0], x.shape[1 : rank + 1], x.shape[rank + 1 :]
    counts = [dim // size for dim, size in zip(space, block, strict=True)]
    require(
        not any(dim % size for dim, size in zip(space, block, strict=True)),
        f"a block of {block} does not divide the padded {x.type}",
    )
    split = [dim for both in zip(counts, block, strict=True) for dim in both]
    order = [*range(2, 2 * rank + 1, 2), 0, *range(1, 2 * rank + 2, 2)]
    moved = ops.transpose(ops.reshape(x, [batch, *split, math.prod(rest)]), order)
    return ops.reshape(moved, [batch * math.prod(block), *counts, *rest])


@converts("BATCH_TO_SPACE_ND", types=ANY, fixed=[1, 2])
def _batch_to_space(node: Node) -> Value:
    x, block, crops = _blocks(node)
    rank = len(block)
    batch, left_over = divmod(x.shape[0], math.prod(block))
    require(not left_over, f"a block of {block} does not divide the batch of {x.type}")
    counts, rest = x.shape[1 : rank + 1], x.shape[rank + 1 :]
    order = [rank, *(at for axis in range(rank) for at in (rank + 1 + axis, axis)), 2 * rank + 1]
    moved = ops.transpose(ops.reshape(x, [*block, batch, *counts, math.prod(rest)]), order)
    space = [count * size for count, size in zip(counts, block, strict=True)]
    whole = ops.reshape(moved, [batch, *space, *rest])
    if not any(map(any, crops)):
        return whole
    kept = [dim - sum(crop) for dim, crop in zip(whole.shape, crops, strict=True)]
    return ops.strided_slice(whole, [before for before, _ in crops], kept)
