"""Operators that move values without changing them. They take any type."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyloader._arrays import Shape
from pyloader.graph.checks import Built, axes_of, axis_of, of_dtype, operator, require, same_dtype
from pyloader.graph.values import Quantization, TensorType, Value

VIEWS = ("reshape", "expand_dims", "squeeze", "reinterpret")


def _moved(x: Value, shape: Sequence[int], new_axis: int | None) -> TensorType:
    """The type of `x` in another shape, with any scales for each channel along `new_axis`."""
    quantization = x.quantization
    if quantization and quantization.axis is not None:
        require(
            new_axis is not None, "this would break up the axis that has a scale for each channel"
        )
        quantization = Quantization(quantization.scales, quantization.zero_point, new_axis)
    return TensorType(tuple(shape), x.dtype, quantization)


def _channel_axis(x: Value) -> int:
    return (x.quantization.axis or 0) if x.quantization else 0


def _viewed(x: Value, shape: Shape) -> TensorType:
    axis = _channel_axis(x)
    place = (math.prod(x.shape[:axis]), x.shape[axis : axis + 1])
    same = (i for i in range(len(shape)) if (math.prod(shape[:i]), shape[i : i + 1]) == place)
    return _moved(x, shape, next(same, None))


@operator
def reshape(x: Value, shape: Sequence[int]) -> Built:
    """One dimension may be -1."""
    size, known = math.prod(x.shape), math.prod(int(dim) for dim in shape if dim != -1)
    full = tuple(int(dim) if dim != -1 else size // max(known, 1) for dim in shape)
    require(
        list(shape).count(-1) < 2 and math.prod(full) == size,
        f"cannot make {list(map(int, shape))} from {x.type}",
    )
    return [x], _viewed(x, full), {"shape": full}


@operator
def expand_dims(x: Value, axis: int, count: int = 1) -> Built:
    """Inserts `count` axes of size 1."""
    at = axis_of(axis, len(x.shape) + 1)
    require(0 <= count <= 32, f"cannot insert {count} axes")
    return [x], _viewed(x, x.shape[:at] + (1,) * count + x.shape[at:]), {"axis": at, "count": count}


@operator
def squeeze(x: Value, axes: int | Sequence[int] | None = None) -> Built:
    """Removes axes of size 1: by default, all of them."""
    dropped = axes_of(
        [i for i, dim in enumerate(x.shape) if dim == 1] if axes is None else axes, len(x.shape)
    )
    require(
        all(x.shape[axis] == 1 for axis in dropped),
        f"axes {list(dropped)} of {x.type} are not all 1",
    )
    return (
        [x],
        _viewed(x, tuple(dim for i, dim in enumerate(x.shape) if i not in dropped)),
        {"axes": dropped},
    )


@operator
def reinterpret(x: Value, quantization: Quantization | None) -> Built:
    """The same stored values under another quantization."""
    return [x], replace(x.type, quantization=quantization), {"quantization": quantization}


def _permuted(x: Value, axes: Sequence[int]) -> TensorType:
    require(
        sorted(axes) == list(range(len(x.shape))),
        f"{list(axes)} is not an order of the axes of {x.type}",
    )
    return _moved(
        x, [x.shape[axis] for axis in axes], list(axes).index(_channel_axis(x)) if axes else None
    )


@operator
def transpose(x: Value, axes: Sequence[int]) -> Built:
    order = tuple(axis_of(axis, len(x.shape)) for axis in axes)
    return [x], _permuted(x, order), {"axes": order}


@operator
def layout_transform(x: Value, source: str, target: str) -> Built:
    """A transpose by letters, as from "IOHW" to "HWIO"."""
    require(sorted(source) == sorted(target), f"{source!r} and {target!r} have different letters")
    return (
        [x],
        _permuted(x, [source.index(letter) for letter in target]),
        {"source": source, "target": target},
    )


def _resized(x: Value, shape: Sequence[int]) -> TensorType:
    require(
        not x.quantization or x.quantization.axis is None, "needs one scale for the whole tensor"
    )
    return replace(x.type, shape=tuple(shape))


@operator
def pad(x: Value, widths: Sequence[Sequence[int]], value: float | None = None) -> Built:
    """`widths` has (before, after) for each axis. `value` is a stored value: by default, real
    zero."""
    require(
        len(widths) == len(x.shape) and all(len(w) == 2 and min(w) >= 0 for w in widths),
        f"the widths do not fit {x.type}",
    )
    sides = tuple((int(before), int(after)) for before, after in widths)
    if value is None:
        value = x.quantization.zero_point if x.quantization else 0
    if x.dtype.kind in "iu":
        require(
            np.iinfo(x.dtype).min <= value <= np.iinfo(x.dtype).max,
            f"{value} is outside {x.dtype.name}",
        )
    shape = [dim + sum(side) for dim, side in zip(x.shape, sides, strict=True)]
    return (
        [x],
        _resized(x, shape),
        {"widths": sides, "value": int(value) if x.dtype.kind in "iub" else float(value)},
    )


@operator
def concatenate(*parts: Value, axis: int) -> Built:
    """Joins stored values, so all should have one quantization."""
    require(parts, "needs an input")
    same_dtype(*parts)
    first = parts[0]
    at = axis_of(axis, len(first.shape))
    others = {(len(part.shape), part.shape[:at], part.shape[at + 1 :]) for part in parts}
    require(
        len(others) == 1,
        f"the shapes {[list(part.shape) for part in parts[:8]]} differ off axis {at}",
    )
    shape = (*first.shape[:at], sum(part.shape[at] for part in parts), *first.shape[at + 1 :])
    return parts, _resized(first, shape), {"axis": at}


@operator
def strided_slice(
    x: Value, begin: Sequence[int], size: Sequence[int], strides: Sequence[int] | None = None
) -> Built:
    """Along each axis, `size` values from index `begin`, in steps that may be negative."""
    steps = (1,) * len(x.shape) if strides is None else tuple(map(int, strides))
    starts, counts = tuple(map(int, begin)), tuple(map(int, size))
    require(
        len(starts) == len(counts) == len(steps) == len(x.shape),
        f"needs a begin, size and stride for each axis of {x.type}",
    )
    for dim, start, count, step in zip(x.shape, starts, counts, steps, strict=True):
        inside = count == 0 or (0 <= start < dim and 0 <= start + (count - 1) * step < dim)
        require(inside, f"{count} values from {start} in steps of {step} leave an axis of {dim}")
    return [x], _resized(x, counts), {"begin": starts, "size": counts, "strides": steps}


@operator
def gather(x: Value, indices: Value, axis: int = 0, batch_dims: int = 0) -> Built:
    """An index outside the axis fails the run."""
    of_dtype(indices, "int32", "int64")
    at = axis_of(axis, len(x.shape))
    shared = batch_dims + len(indices.shape) if batch_dims < 0 else batch_dims
    require(
        0 <= shared <= at and x.shape[:shared] == indices.shape[:shared],
        f"{x.type} and {indices.type} do not share {batch_dims} axes",
    )
    shape = (*x.shape[:at], *indices.shape[shared:], *x.shape[at + 1 :])
    return [x, indices], _resized(x, shape), {"axis": at, "batch_dims": shared}


@operator
def shape_of(x: Value, dtype: str = "int32") -> Built:
    name = np.dtype(dtype).name
    require(name in ("int32", "int64"), "the result must be int32 or int64")
    return [x], TensorType((len(x.shape),), np.dtype(name)), {"dtype": name}
