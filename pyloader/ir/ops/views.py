"""Operators whose result is their input's memory. They take any type."""

import math
from collections.abc import Sequence
from dataclasses import replace

from pyloader.base.arrays import Array, Shape
from pyloader.base.errors import InputError
from pyloader.ir.checks import axes_of, axis_of, require
from pyloader.ir.operator import Built, operator
from pyloader.ir.values import Quantization, TensorType, Value


def moved_type(x: Value, shape: Sequence[int], new_axis: int | None) -> TensorType:
    """The type of `x` in another shape, with any scales for each channel along `new_axis`."""
    quantization = x.quantization
    if quantization and quantization.axis is not None:
        require(
            new_axis is not None, "this would break up the axis that has a scale for each channel"
        )
        quantization = Quantization(quantization.scales, quantization.zero_point, new_axis)
    return TensorType(tuple(shape), x.dtype, quantization)


def resized_type(x: Value, shape: Sequence[int]) -> TensorType:
    require(
        not x.quantization or x.quantization.axis is None, "needs one scale for the whole tensor"
    )
    return TensorType(tuple(shape), x.dtype, x.quantization)


def channel_axis(x: Value) -> int:
    return (x.quantization.axis or 0) if x.quantization else 0


def _viewed(x: Value, shape: Shape) -> TensorType:
    if x.quantization is None or x.quantization.axis is None:
        return TensorType(shape, x.dtype, x.quantization)
    axis = x.quantization.axis
    place = (math.prod(x.shape[:axis]), x.shape[axis : axis + 1])
    same = (i for i in range(len(shape)) if (math.prod(shape[:i]), shape[i : i + 1]) == place)
    return moved_type(x, shape, next(same, None))


def _same_elements(value: Value, x: Array) -> Array:
    return x.reshape(value.shape)


@operator(is_view=True, rearrange=_same_elements)
def reshape(x: Value, shape: Sequence[int]) -> Built:
    """One dimension may be -1."""
    size, known = math.prod(x.shape), math.prod(int(dim) for dim in shape if dim != -1)
    full = tuple(int(dim) if dim != -1 else size // max(known, 1) for dim in shape)
    if list(shape).count(-1) > 1 or math.prod(full) != size:
        raise InputError(f"cannot make {list(map(int, shape))} from {x.type}")
    return [x], _viewed(x, full), {"shape": full}


@operator(is_view=True, rearrange=_same_elements)
def expand_dims(x: Value, axis: int, count: int = 1) -> Built:
    """Inserts `count` axes of size 1."""
    at = axis_of(axis, len(x.shape) + 1)
    require(0 <= count <= 32, f"cannot insert {count} axes")
    return [x], _viewed(x, x.shape[:at] + (1,) * count + x.shape[at:]), {"axis": at, "count": count}


@operator(is_view=True, rearrange=_same_elements)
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


@operator(is_view=True, rearrange=_same_elements)
def reinterpret(x: Value, quantization: Quantization | None) -> Built:
    """The same stored values under another quantization."""
    return [x], replace(x.type, quantization=quantization), {"quantization": quantization}
