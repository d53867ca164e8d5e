"""Operators that read or write at places that a tensor gives. They take any type.

An index is int32 or int64. A negative one counts from the end of its axis, and one outside the axis
fails the run.
"""

import math
from collections.abc import Sequence

import numpy as np

from pyloader.base.arrays import Array, Shape
from pyloader.base.errors import InputError
from pyloader.ir import kernels
from pyloader.ir.checks import axis_of, of_dtype, require, same_dtype
from pyloader.ir.kernels import attributes, kernel, strides_of, walk
from pyloader.ir.operator import Built, lowered, operator
from pyloader.ir.ops.movement import gather, gather_kernel
from pyloader.ir.ops.views import resized_type
from pyloader.ir.values import TensorType, Value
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


# ---- Indices along several axes, as one index into the elements


def _checked(indices: Array, lengths: int | Shape, counts_from_end: bool = True) -> Array:
    """Counted from the start. `lengths` broadcasts to the indices."""
    limits = np.broadcast_to(np.array(lengths, np.int64), indices.shape)
    outside = (indices < (-limits if counts_from_end else 0)) | (indices >= limits)
    if outside.any():
        raise InputError(
            f"the index {indices[outside][0]} is outside an axis of {limits[outside][0]}"
        )
    return np.asarray(np.where(indices < 0, indices + limits, indices))


def _flat_indices(
    indices: Value,
    lengths: Shape,
    strides: Sequence[int],
    shape: Shape,
    place_strides: Sequence[int],
    counts_from_end: bool = True,
) -> Value:
    """For each place in `shape` there is an index along each of the axes that have `lengths`. The
    result there is the sum of those times `strides`, and of the place times `place_strides`."""
    axes = pack_columns(
        "index_axis",
        length=np.array(lengths),
        stride=np.array(strides),
        counts_from_end=np.array(counts_from_end),
    )
    steps = walk(shape, strides_of(shape), place_strides)
    result = TensorType(shape, np.dtype(np.int32))
    return kernel("flat_indices", result, indices, kernels.table(axes), steps)


def _lower_take(value: Value) -> Value:
    (x, indices), axis = value.inputs, value.attrs["axis"]
    if indices.data is not None:
        flat = kernels.table(_checked(indices.data, x.shape[axis]).astype(np.int32))
    else:
        flat = _flat_indices(
            indices, (x.shape[axis],), [1], indices.shape, [0] * len(indices.shape)
        )
    return lowered(gather(x, flat, axis))


def _taken_array(value: Value, x: Array, indices: Array) -> Array:
    axis = value.attrs["axis"]
    return np.asarray(x[(slice(None),) * axis + (_checked(indices, x.shape[axis]),)])


@operator(lower=_lower_take, rearrange=_taken_array)
def take(x: Value, indices: Value, axis: int = 0) -> Built:
    """As `numpy.take`: a `gather` whose indices may be negative."""
    gathered = gather(x, indices, axis)
    return [x, indices], gathered.type, {"axis": gathered.attrs["axis"]}


def _scatter_kernel(x: Value, rows: Value, updates: Value, axes: int) -> Value:
    """`rows` counts through the first `axes` of `x`."""
    sizes = {"rows": math.prod(x.shape[:axes]), "row_length": math.prod(x.shape[axes:])}
    return kernel("scatter", x.type, x, updates, rows, attributes("scatter", **sizes))


def _scattered(x: Array, rows: Array, updates: Array, axes: int) -> Array:
    result = x.reshape(math.prod(x.shape[:axes]), math.prod(x.shape[axes:])).copy()
    # NumPy does not promise that the last of two writes to one place stays.
    unique, from_end = np.unique(rows.ravel()[::-1], return_index=True)
    result[unique] = updates.reshape(rows.size, result.shape[1])[::-1][from_end]
    return result.reshape(x.shape)


# ---- An index for each element


def _check_elements(x: Value, indices: Value, axis: int) -> int:
    of_dtype(indices, "int32", "int64")
    at = axis_of(axis, len(x.shape))
    fits = len(indices.shape) == len(x.shape) and all(
        indices.shape[other] <= dim for other, dim in enumerate(x.shape) if other != at
    )
    require(fits, f"the indices {indices.type} do not fit {x.type} off axis {at}")
    return at


def _element_places(value: Value) -> Value:
    (x, indices, *_), axis = value.inputs, value.attrs["axis"]
    strides = strides_of(x.shape)
    others = [0 if at == axis else stride for at, stride in enumerate(strides)]
    return _flat_indices(indices, (x.shape[axis],), [strides[axis]], indices.shape, others)


def _element_places_array(shape: Shape, indices: Array, axis: int) -> Array:
    places: list[Array] = list(np.indices(indices.shape, sparse=True))
    places[axis] = _checked(indices, shape[axis])
    return np.asarray(sum(at * step for at, step in zip(places, strides_of(shape), strict=True)))


def _lower_gather_elements(value: Value) -> Value:
    x, places = value.inputs[0], _element_places(value)
    return gather_kernel(value.type, x, places, range(len(x.shape)))


def _gathered_elements_array(value: Value, x: Array, indices: Array) -> Array:
    return np.asarray(x.ravel()[_element_places_array(x.shape, indices, value.attrs["axis"])])


@operator(lower=_lower_gather_elements, rearrange=_gathered_elements_array)
def gather_elements(x: Value, indices: Value, axis: int = 0) -> Built:
    """Each element comes from the same place in `x`, but for its index along `axis`."""
    at = _check_elements(x, indices, axis)
    return [x, indices], resized_type(x, indices.shape), {"axis": at}


def _lower_scatter_elements(value: Value) -> Value:
    x, _, updates = value.inputs
    return _scatter_kernel(x, _element_places(value), updates, len(x.shape))


def _scattered_elements_array(value: Value, x: Array, indices: Array, updates: Array) -> Array:
    places = _element_places_array(x.shape, indices, value.attrs["axis"])
    return _scattered(x, places, updates, x.ndim)


@operator(lower=_lower_scatter_elements, rearrange=_scattered_elements_array)
def scatter_elements(x: Value, indices: Value, updates: Value, axis: int = 0) -> Built:
    """`x` with `updates` written where `gather_elements` reads. The last write to a place stays."""
    at = _check_elements(x, indices, axis)
    same_dtype(x, updates)
    require(updates.shape == indices.shape, f"{updates.type} does not fit {indices.type}")
    return [x, indices, updates], x.type, {"axis": at}


# ---- Indices along the first axes, which pick whole rows


def _picked_shape(x: Value, indices: Value, batch_dims: int) -> Shape:
    of_dtype(indices, "int32", "int64")
    require(
        0 <= batch_dims < len(indices.shape)
        and batch_dims + indices.shape[-1] <= len(x.shape)
        and x.shape[:batch_dims] == indices.shape[:batch_dims],
        f"the indices {indices.type} do not fit {x.type}",
    )
    return indices.shape[:-1] + x.shape[batch_dims + indices.shape[-1] :]


def _indexed_axes(value: Value) -> range:
    first = value.attrs.get("batch_dims", 0)
    return range(first, first + value.inputs[1].shape[-1])


def _picked_rows(value: Value) -> Value:
    (x, indices, *_), axes = value.inputs, _indexed_axes(value)
    lengths, places = x.shape[axes.start : axes.stop], indices.shape[:-1]
    from_end = value.attrs.get("counts_from_end", True)
    return _flat_indices(indices, lengths, strides_of(lengths), places, [0] * len(places), from_end)


def _picked_rows_array(value: Value, indices: Array) -> Array:
    """Unlike the kernel's, these also count through the batches."""
    axes = _indexed_axes(value)
    shape = value.inputs[0].shape[: axes.stop]
    given = _checked(indices, shape[axes.start :], value.attrs.get("counts_from_end", True))
    batches = np.indices(indices.shape[:-1], sparse=True)[: axes.start]
    rows = np.zeros(indices.shape[:-1], np.int64)
    for at, stride in zip([*batches, *np.moveaxis(given, -1, 0)], strides_of(shape), strict=True):
        rows += at * stride
    return rows


def _lower_gather_nd(value: Value) -> Value:
    axes = _indexed_axes(value)
    return gather_kernel(value.type, value.inputs[0], _picked_rows(value), axes, axes.start)


def _gathered_rows_array(value: Value, x: Array, indices: Array) -> Array:
    end = _indexed_axes(value).stop
    rows = x.reshape(math.prod(x.shape[:end]), *x.shape[end:])
    return np.asarray(rows[_picked_rows_array(value, indices)])


@operator(lower=_lower_gather_nd, rearrange=_gathered_rows_array)
def gather_nd(x: Value, indices: Value, batch_dims: int = 0, counts_from_end: bool = True) -> Built:
    """The last axis of `indices` holds an index along each of the first axes of `x`, after the
    `batch_dims` that both share. Without `counts_from_end`, a negative index fails the run."""
    result = resized_type(x, _picked_shape(x, indices, batch_dims))
    attrs = {"batch_dims": int(batch_dims), "counts_from_end": bool(counts_from_end)}
    return [x, indices], result, attrs


def _lower_scatter_nd(value: Value) -> Value:
    x, indices, updates = value.inputs
    return _scatter_kernel(x, _picked_rows(value), updates, indices.shape[-1])


def _scattered_rows_array(value: Value, x: Array, indices: Array, updates: Array) -> Array:
    return _scattered(x, _picked_rows_array(value, indices), updates, indices.shape[-1])


@operator(lower=_lower_scatter_nd, rearrange=_scattered_rows_array)
def scatter_nd(x: Value, indices: Value, updates: Value) -> Built:
    """`x` with `updates` written where `gather_nd` reads. The last write to a place stays."""
    same_dtype(x, updates)
    shape = _picked_shape(x, indices, 0)
    require(updates.shape == shape, f"the updates must be {list(shape)}, not {updates.type}")
    return [x, indices, updates], x.type, {}
