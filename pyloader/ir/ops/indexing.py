"""Operators that read or write at places that a tensor gives. They take any type."""

from collections.abc import Sequence

import numpy as np

from pyloader.base.arrays import Array, Shape
from pyloader.base.errors import InputError
from pyloader.ir import kernels
from pyloader.ir.checks import of_dtype, require, same_dtype
from pyloader.ir.kernels import kernel, strides_of, walk
from pyloader.ir.operator import Built, operator
from pyloader.ir.ops.views import resized_type
from pyloader.ir.values import Value
from pyloader.runtime.attributes import pack_columns

# ---- Slices whose place is computed


def _check_slice(x: Value, starts: Value, size: Shape) -> None:
    of_dtype(starts, "int32", "int64")
    require(starts.shape == (len(x.shape),), f"needs a start for each axis of {x.type}")
    require(
        len(size) == len(x.shape) and all(0 <= n <= d for n, d in zip(size, x.shape, strict=True)),
        f"a slice of {list(size)} does not fit {x.type}",
    )


def _slice_axes(x: Value, size: Shape) -> Value:
    last_starts = np.subtract(x.shape, size) if all(size) else np.zeros(len(size))
    return kernels.table(
        pack_columns("slice_axis", last_start=last_starts, stride=np.array(strides_of(x.shape)))
    )


def _lower_dynamic_slice(value: Value) -> Value:
    x, starts = value.inputs
    steps = walk(value.shape, strides_of(x.shape), strides_of(value.shape))
    return kernel("dynamic_slice", value.type, x, starts, _slice_axes(x, value.shape), steps)


def _sliced_array(value: Value, x: Array, starts: Array) -> Array:
    places = tuple(slice(at, at + n) for at, n in zip(starts.tolist(), value.shape, strict=True))
    if starts.min(initial=0) < 0 or x[places].shape != value.shape:
        raise InputError(f"a slice from {starts.tolist()} leaves {value.inputs[0].type}")
    return np.asarray(x[places])


@operator(lower=_lower_dynamic_slice, rearrange=_sliced_array)
def dynamic_slice(x: Value, starts: Value, size: Sequence[int]) -> Built:
    """Along each axis, `size` values from `starts`. A slice that leaves `x` fails the run."""
    counts = tuple(map(int, size))
    _check_slice(x, starts, counts)
    return [x, starts], resized_type(x, counts), {"size": counts}


def _lower_update_slice(value: Value) -> Value:
    x, update, starts = value.inputs
    steps = walk(update.shape, strides_of(update.shape), strides_of(x.shape))
    axes = _slice_axes(x, update.shape)
    return kernel("update_slice", value.type, x, update, starts, axes, steps)


def _updated_array(value: Value, x: Array, update: Array, starts: Array) -> Array:
    clamped = starts.clip(0, np.subtract(value.shape, update.shape)).tolist()
    updated = x.copy()
    updated[tuple(slice(at, at + n) for at, n in zip(clamped, update.shape, strict=True))] = update
    return updated


@operator(lower=_lower_update_slice, rearrange=_updated_array)
def update_slice(x: Value, update: Value, starts: Value) -> Built:
    """`x` with `update` written at `starts`, which are clamped so that it fits."""
    same_dtype(x, update)
    _check_slice(x, starts, update.shape)
    return [x, update, starts], x.type, {}
