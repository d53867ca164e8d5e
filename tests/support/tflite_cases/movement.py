"""Operators that only move data."""

import math

import numpy as np

from support.tflite_builder import Operator, Tensor, run_litert
from support.tflite_cases.draw import integers, reshaped


def _with_axis(draw, extra=0):
    """A tensor, one of its axes (or of `extra` more), and a spelling of that."""
    x = draw.tensor(draw.shape(1, 4 - extra))
    rank = len(x.shape) + extra
    axis = draw.between(0, rank - 1)
    return x, axis, draw.spelling(axis, rank)


def _resized(x, axis, *dims):
    return reshaped(x, [*x.shape[:axis], *dims, *x.shape[axis + 1 :]])


def reshape(draw, name):
    x = draw.tensor(draw.shape(2, 4))
    cut = draw.between(0, len(x.shape))
    shape = [math.prod(x.shape[cut:]), *x.shape[:cut]]
    y = reshaped(x, shape)
    if draw.chance():
        shape[draw.between(0, cut)] = -1
    if draw.chance():
        return Operator(name, [x, integers(shape)], [y])
    return Operator(name, [x], [y], "Reshape", {"NewShape": np.array(shape, np.int32)})


def squeeze(draw, name):
    x = draw.tensor([draw.one_of(1, dim) for dim in draw.shape(2, 4)])
    ones = [axis for axis, dim in enumerate(x.shape) if dim == 1]
    axes = [draw.spelling(axis, len(x.shape)) for axis in ones if draw.chance()]
    y = reshaped(x, np.zeros(x.shape).squeeze(tuple(axes) or None).shape)
    return Operator(name, [x], [y], "Squeeze", {"SqueezeDims": np.array(axes, np.int32)})


def expand_dims(draw, name):
    x, axis, spelled = _with_axis(draw, 1)
    y = reshaped(x, np.expand_dims(np.zeros(x.shape), axis).shape)
    return Operator(name, [x, integers(draw.one_of(spelled, [spelled]))], [y])


def transpose(draw, name):
    x = draw.tensor(draw.shape(1, 5))
    order = draw.random.permutation(len(x.shape))
    return Operator(name, [x, integers(order)], [reshaped(x, [x.shape[axis] for axis in order])])


def pad(draw, name):
    x = draw.tensor(draw.shape())
    widths = [[draw.one_of(0, 0, 1, 3), draw.one_of(0, 1, 2)] for _ in x.shape]
    y = reshaped(x, np.pad(np.zeros(x.shape), widths).shape)
    fill = [draw.constant(reshaped(x, draw.one_of([], [1])))] if name == "PADV2" else []
    return Operator(name, [x, integers(widths), *fill], [y])


def concatenation(draw, name):
    x, axis, spelled = _with_axis(draw)
    others = [draw.maybe_constant(_resized(x, axis, size)) for size in draw.shape(0, 3)]
    y = _resized(x, axis, sum(part.shape[axis] for part in [x, *others]))
    return Operator(name, [x, *others], [y], "Concatenation", {"Axis": spelled})


def split(draw, name):
    part, axis, spelled = _with_axis(draw)
    count = draw.between(1, 4)
    x = _resized(part, axis, part.shape[axis] * count)
    parts = [reshaped(x, part.shape) for _ in range(count)]
    return Operator(name, [integers(spelled), x], parts, "Split", {"NumSplits": count})


def split_v(draw, name):
    like, axis, spelled = _with_axis(draw)
    sizes = draw.shape()
    x, parts = _resized(like, axis, sum(sizes)), [_resized(like, axis, size) for size in sizes]
    if draw.chance():
        sizes[draw.between(0, len(sizes) - 1)] = -1
    operands = [x, integers(sizes), integers(spelled)]
    return Operator(name, operands, parts, "SplitV", {"NumSplits": len(sizes)})


def pack(draw, name):
    x, axis, spelled = _with_axis(draw, 1)
    parts = [x, *(draw.maybe_constant(reshaped(x, x.shape)) for _ in range(draw.between(0, 3)))]
    y = reshaped(x, [*x.shape[:axis], len(parts), *x.shape[axis:]])
    return Operator(name, parts, [y], "Pack", {"Axis": spelled, "ValuesCount": len(parts)})


def unpack(draw, name):
    x, axis, spelled = _with_axis(draw)
    parts = [_resized(x, axis) for _ in range(x.shape[axis])]
    return Operator(name, [x], parts, "Unpack", {"Axis": spelled, "Num": len(parts)})


def slice_(draw, name):
    x = draw.tensor(draw.shape(1, 5))
    begin = [draw.between(0, dim - 1) for dim in x.shape]
    rest = np.subtract(x.shape, begin)
    sizes = [draw.one_of(-1, draw.between(1, most)) for most in rest]
    y = reshaped(x, np.where(np.array(sizes) < 0, rest, sizes))
    dtype = draw.one_of("int32", "int64")
    return Operator(name, [x, integers(begin, dtype), integers(sizes, dtype)], [y])


def _range(draw, dim):
    """A slice that is not empty. Its ends may be negative, missing or out of range."""
    while True:
        ends = [None if draw.chance(0.3) else draw.between(-dim - 2, dim + 2) for _ in range(2)]
        chosen = slice(*ends, draw.one_of(1, 1, 2, 3, -1, -2))
        if range(dim)[chosen]:
            return chosen


def strided_slice(draw, name):
    x = draw.tensor(draw.shape(1, 4, 7))
    index = [
        draw.between(-dim, dim - 1) if draw.chance(0.2) else _range(draw, dim) for dim in x.shape
    ]
    if draw.chance(0.25):
        draw.reference = run_litert
        start = draw.between(0, len(index) - 1)
        index[start : draw.between(start + 1, len(index))] = [...]
    if draw.chance(0.25):
        draw.reference = run_litert
        index.insert(draw.between(0, len(index)), None)

    def mask(holds):
        return sum(1 << position for position, item in enumerate(index) if holds(item))

    options = {
        "BeginMask": mask(lambda item: isinstance(item, slice) and item.start is None),
        "EndMask": mask(lambda item: isinstance(item, slice) and item.stop is None),
        "EllipsisMask": mask(lambda item: item is ...),
        "NewAxisMask": mask(lambda item: item is None),
        "ShrinkAxisMask": mask(lambda item: isinstance(item, int)),
    }

    def bounds(item):
        if isinstance(item, slice):
            return item.start or 0, item.stop or 0, item.step
        return (item, item + 1, 1) if isinstance(item, int) else (0, 0, 1)

    y = reshaped(x, np.zeros(x.shape)[tuple(index)].shape)
    operands = map(integers, zip(*map(bounds, index), strict=True))
    return Operator(name, [x, *operands], [y], "StridedSlice", options)


def gather(draw, name):
    x, axis, spelled = _with_axis(draw)
    batch_dims, picked = draw.one_of(0, draw.between(0, axis)), draw.shape(0, 2, 3)
    dtype = draw.one_of("int32", "int32", "int64")
    if dtype == "int64":
        draw.reference = run_litert
    indices = draw.random.integers(0, x.shape[axis], [*x.shape[:batch_dims], *picked])
    indices = integers(indices, dtype)
    if draw.chance():
        indices.data, indices.fed = None, indices.data
    options = {"Axis": spelled, "BatchDims": batch_dims}
    return Operator(name, [x, indices], [_resized(x, axis, *picked)], "Gather", options)


def shape_(draw, name):
    x = draw.tensor(draw.shape())
    return Operator(name, [x], [Tensor((len(x.shape),), "int32")], "Shape", {"OutType": 2})


def space_and_batch(draw, name):
    block = draw.shape(1, 2, 3)
    tiles = [draw.between(1, 4) for _ in block]
    margins, sizes = [], []
    for whole in np.multiply(block, tiles):
        before = draw.between(0, min(whole - 1, 3))
        margins.append([before, draw.between(0, min(whole - 1 - before, 3))])
        sizes.append(whole - sum(margins[-1]))
    batch, channels = draw.between(1, 2), draw.between(1, 4)
    space = draw.tensor([batch, *sizes, channels])
    batched = reshaped(space, [batch * math.prod(block), *tiles, channels])
    if name == "SPACE_TO_BATCH_ND" and np.any(margins):
        # TFLite Micro pads with an uninitialised value.
        draw.reference = run_litert
    x, y = (space, batched) if name == "SPACE_TO_BATCH_ND" else (batched, space)
    return Operator(name, [x, integers(block), integers(margins)], [y])


GENERATORS = {
    "RESHAPE": reshape,
    "SQUEEZE": squeeze,
    "EXPAND_DIMS": expand_dims,
    "TRANSPOSE": transpose,
    "PAD": pad,
    "PADV2": pad,
    "CONCATENATION": concatenation,
    "SPLIT": split,
    "SPLIT_V": split_v,
    "PACK": pack,
    "UNPACK": unpack,
    "SLICE": slice_,
    "STRIDED_SLICE": strided_slice,
    "GATHER": gather,
    "SHAPE": shape_,
    "SPACE_TO_BATCH_ND": space_and_batch,
    "BATCH_TO_SPACE_ND": space_and_batch,
}
