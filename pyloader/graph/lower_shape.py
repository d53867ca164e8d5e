"""Operators that move values, as built-in kernels."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyloader._arrays import Array
from pyloader.graph import ops_shape
from pyloader.graph.lower_args import absent, integers, kernel, strides_of, suffix, walk
from pyloader.graph.ops_basic import constant
from pyloader.graph.values import Value


def _strided_copy(value: Value, strides: Sequence[int], offset: int = 0) -> Value:
    (x,) = value.inputs
    steps = walk(value.shape, strides, strides_of(value.shape), (offset, 0))
    size = math.prod(x.shape)
    if np.array_equal(np.asarray(steps.data), [(0, 0, 0), (size, 1, 1)]):
        return replace(value, op="reshape", attrs={"shape": value.shape})
    return kernel("copy", value.type, x, steps, absent(x))


def transposed(x: Value, axes: Sequence[int]) -> Value:
    if list(axes) == sorted(axes):
        return x
    moved = ops_shape.transpose(x, axes)
    if x.data is not None:
        return constant(
            x.data.transpose(axes), moved.quantization, x.name and f"{x.name}.transposed"
        )
    return transpose(moved)


def transpose(value: Value) -> Value:
    attrs, strides = value.attrs, strides_of(value.inputs[0].shape)
    axes = attrs["axes"] if "axes" in attrs else map(attrs["source"].index, attrs["target"])
    return _strided_copy(value, [strides[axis] for axis in axes])


def strided_slice(value: Value) -> Value:
    strides = strides_of(value.inputs[0].shape)
    offset = sum(
        begin * stride for begin, stride in zip(value.attrs["begin"], strides, strict=True)
    )
    return _strided_copy(
        value,
        [step * stride for step, stride in zip(value.attrs["strides"], strides, strict=True)],
        offset,
    )


def pad(value: Value) -> Value:
    (x,), strides = value.inputs, strides_of(value.shape)
    offset = sum(
        before * stride for (before, _), stride in zip(value.attrs["widths"], strides, strict=True)
    )
    fill = constant(np.array([value.attrs["value"]], x.dtype))
    return kernel(
        "copy", value.type, x, walk(x.shape, strides_of(x.shape), strides, (0, offset)), fill
    )


def concatenate(value: Value) -> Value:
    rows = math.prod(value.shape[: value.attrs["axis"]]) if all(value.shape) else 1
    return kernel("concatenate", value.type, *value.inputs, integers(rows))


def gather(value: Value) -> Value:
    (x, indices), axis, shared = value.inputs, value.attrs["axis"], value.attrs["batch_dims"]
    parts = (
        x.shape[:shared],
        x.shape[shared:axis],
        x.shape[axis : axis + 1],
        x.shape[axis + 1 :],
        indices.shape[shared:],
    )
    return kernel("gather", value.type, x, indices, integers(*map(math.prod, parts)))


def shape_of(value: Value) -> Value:
    return constant(np.array(value.inputs[0].shape, value.dtype))


def _span(value: Value, axis: int) -> tuple[int, int]:
    """The two lengths whose ratio is the step through the input."""
    before, after = value.inputs[0].shape[axis], value.shape[axis]
    return (
        (before - 1, after - 1) if value.attrs["align_corners"] and after > 1 else (before, after)
    )


def _centres(value: Value, axis: int) -> Array:
    """In single precision, as TFLite has them."""
    before, after = _span(value, axis)
    positions = np.arange(value.shape[axis], dtype=np.float32) + np.float32(
        value.attrs["half_pixel_centers"] / 2
    )
    return positions * (np.float32(before) / np.float32(after))


def resize_nearest(value: Value) -> Value:
    result = value.inputs[0]
    for axis in (2, 1):
        nearest = np.floor(
            _centres(value, axis).astype(np.float64) + value.attrs["align_corners"] / 2
        )
        indices = nearest.clip(0, result.shape[axis] - 1).astype(np.int32)
        result = gather(ops_shape.gather(result, constant(indices), axis))
    return result


def _samples(value: Value, axis: int) -> Value:
    half = value.attrs["half_pixel_centers"]
    if value.dtype == np.float32:
        at = _centres(value, axis) - np.float32(half / 2)
        before, after = np.maximum(np.floor(at), 0), np.ceil(at)
        weights = (at - before).astype(np.float32).view(np.int32)
    else:
        length, count = _span(value, axis)
        step = (1024 * length + count // 2) // count
        at = np.arange(value.shape[axis]) * step + half * (step // 2 - 512)
        before, after = np.maximum(at // 1024, 0), (at + 1023) // 1024
        weights = at - 1024 * before
    last = value.inputs[0].shape[axis] - 1
    columns = [before.clip(0, last), after.clip(0, last), weights]
    return constant(np.stack([column.astype(np.int32) for column in columns], axis=1))


def resize_bilinear(value: Value) -> Value:
    return kernel(
        f"resize_bilinear_{suffix(value)}",
        value.type,
        value.inputs[0],
        _samples(value, 1),
        _samples(value, 2),
    )
