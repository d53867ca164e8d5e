"""Operators that move elements without changing them. They take any type."""

import math
from collections.abc import Sequence

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import InputError
from pyloader.ir import kernels
from pyloader.ir.checks import axis_of, broadcast_shape, of_dtype, require, same_dtype
from pyloader.ir.kernels import absent, attributes, kernel, strides_of, walk
from pyloader.ir.operator import Built, lowered, operator
from pyloader.ir.ops.basic import constant
from pyloader.ir.ops.views import channel_axis, moved_type, reshape, resized_type
from pyloader.ir.values import TensorType, Value

# A margin that is padded with copies has a stored index for each of its places.
_WIDEST_COPIED_MARGIN = 1 << 20


def _strided_copy(value: Value, strides: Sequence[int], offset: int = 0) -> Value:
    """Fills the result in order, from an input that is read with these strides."""
    (x,), in_order = value.inputs, strides_of(value.shape)
    loops = kernels.merged_loops(value.shape, strides, in_order)
    if offset == 0 and loops == [(math.prod(x.shape), 1, 1)]:
        return Value("reshape", (x,), value.type, {"shape": value.shape}, value.name)
    return kernel(
        "copy", value.type, x, walk(value.shape, strides, in_order, (offset, 0)), absent(x)
    )


# ---- Transposing


def _permuted(x: Value, axes: Sequence[int]) -> TensorType:
    if sorted(axes) != list(range(len(x.shape))):
        raise InputError(f"{list(axes)} is not an order of the axes of {x.type}")
    shape = [x.shape[axis] for axis in axes]
    return moved_type(x, shape, list(axes).index(channel_axis(x)) if axes else None)


def _axis_order(value: Value) -> Sequence[int]:
    attrs = value.attrs
    if value.op == "transpose":
        return list(attrs["axes"])
    return [attrs["source"].index(letter) for letter in attrs["target"]]


def _lower_transpose(value: Value) -> Value:
    strides = strides_of(value.inputs[0].shape)
    return _strided_copy(value, [strides[axis] for axis in _axis_order(value)])


def _transposed_array(value: Value, x: Array) -> Array:
    return x.transpose(_axis_order(value))


@operator(lower=_lower_transpose, rearrange=_transposed_array)
def transpose(x: Value, axes: Sequence[int]) -> Built:
    order = tuple(axis_of(axis, len(x.shape)) for axis in axes)
    return [x], _permuted(x, order), {"axes": order}


@operator(lower=_lower_transpose, rearrange=_transposed_array)
def layout_transform(x: Value, source: str, target: str) -> Built:
    """A transpose by letters, as from "IOHW" to "HWIO"."""
    require(sorted(source) == sorted(target), f"{source!r} and {target!r} have different letters")
    return (
        [x],
        _permuted(x, [source.index(letter) for letter in target]),
        {"source": source, "target": target},
    )


def lowered_transpose(x: Value, axes: Sequence[int]) -> Value:
    """For a lowering whose kernel wants its argument in another order."""
    if list(axes) == sorted(axes):
        return x
    moved = transpose(x, axes)
    if x.data is None:
        return lowered(moved)
    return constant(x.data.transpose(axes), moved.quantization, x.name and f"{x.name}.transposed")


# ---- Repeating


def _lower_broadcast(value: Value) -> Value:
    return _strided_copy(value, kernels.broadcast_strides(value.inputs[0].shape, len(value.shape)))


def _broadcast_array(value: Value, x: Array) -> Array:
    return np.broadcast_to(x, value.shape).copy()


@operator(lower=_lower_broadcast, rearrange=_broadcast_array)
def broadcast_to(x: Value, shape: Sequence[int]) -> Built:
    """Folding leaves a large one of a constant to the run, so that it is not stored."""
    result = resized_type(x, shape)
    require(
        broadcast_shape(x.shape, result.shape) == result.shape,
        f"{x.type} does not broadcast to {list(result.shape)}",
    )
    return [x], result, {"shape": result.shape}


def tile(x: Value, repeats: Sequence[int]) -> Value:
    """`x` over again, so many times along each axis."""
    require(
        len(repeats) == len(x.shape) and min(repeats, default=0) >= 0,
        f"cannot tile {x.type} by {list(repeats[:32])}",
    )
    pairs = list(zip(repeats, x.shape, strict=True))
    spaced = reshape(x, [size for _, dim in pairs for size in (1, dim)])
    repeated = broadcast_to(spaced, [size for pair in pairs for size in pair])
    return reshape(repeated, [count * dim for count, dim in pairs])


# ---- Padding, joining and slicing


def _padded(
    x: Value, widths: Sequence[Sequence[int]]
) -> tuple[tuple[tuple[int, int], ...], TensorType]:
    if len(widths) != len(x.shape) or not all(len(w) == 2 and min(w) >= 0 for w in widths):
        raise InputError(f"the widths do not fit {x.type}")
    sides = tuple((int(before), int(after)) for before, after in widths)
    shape = [dim + sum(side) for dim, side in zip(x.shape, sides, strict=True)]
    return sides, resized_type(x, shape)


def _lower_pad(value: Value) -> Value:
    (x,), strides = value.inputs, strides_of(value.shape)
    sides = zip(value.attrs["widths"], strides, strict=True)
    offset = sum(before * stride for (before, _), stride in sides)
    steps = walk(x.shape, strides_of(x.shape), strides, (0, offset))
    return kernel(
        "copy", value.type, x, steps, kernels.table(np.array([value.attrs["value"]], x.dtype))
    )


def _padded_array(value: Value, x: Array) -> Array:
    padded = np.full(value.shape, value.attrs["value"], value.dtype)
    sides = zip(value.attrs["widths"], x.shape, strict=True)
    padded[tuple(slice(before, before + size) for (before, _), size in sides)] = x
    return padded


@operator(lower=_lower_pad, rearrange=_padded_array)
def pad(x: Value, widths: Sequence[Sequence[int]], value: float | None = None) -> Built:
    """`widths` has (before, after) for each axis. `value` is a stored value: by default, real
    zero."""
    sides, result = _padded(x, widths)
    if value is None:
        value = kernels.zero_point(x)
    if x.dtype.kind in "iu":
        least, most = kernels.integer_limits(x.dtype)
        require(least <= value <= most, f"{value} is outside {x.type.dtype_name}")
    filler = int(value) if x.dtype.kind in "iub" else float(value)
    return [x], result, {"widths": sides, "value": filler}


def _copied_indices(places: Array, length: int, mode: str) -> Array:
    """Which element of an axis stands at each of the places beyond its ends."""
    if mode == "edge" or length == 1:
        return places.clip(0, length - 1)
    if mode == "wrap":
        return places % length
    # Mirroring repeats after going there and back, with the ends once or twice.
    turn = 2 * length - (2 if mode == "reflect" else 1)
    phase = places % (turn if mode == "reflect" else turn + 1)
    return np.asarray(np.minimum(phase, turn - phase))


def _lower_pad_with_copies(value: Value) -> Value:
    """An axis at a time. Only the margins are gathered, so their tables of indices stay small."""
    (x,), mode = value.inputs, value.attrs["mode"]

    def margin(axis: int, start: int, stop: int) -> list[Value]:
        indices = _copied_indices(np.arange(start, stop), x.shape[axis], mode).astype(np.int32)
        return [lowered(gather(x, kernels.table(indices), axis))] if stop > start else []

    for axis, (before, after) in reversed(list(enumerate(value.attrs["widths"]))):
        if before or after:
            end = x.shape[axis]
            parts = *margin(axis, -before, 0), x, *margin(axis, end, end + after)
            x = lowered(concatenate(*parts, axis=axis))
    return reshape(x, x.shape) if x is value.inputs[0] else x


def _padded_with_copies_array(value: Value, x: Array) -> Array:
    return np.asarray(np.pad(x, value.attrs["widths"], value.attrs["mode"])) if x.shape else x


@operator(lower=_lower_pad_with_copies, rearrange=_padded_with_copies_array)
def pad_with_copies(x: Value, widths: Sequence[Sequence[int]], mode: str) -> Built:
    """As `numpy.pad` in the mode "reflect", "symmetric", "edge" or "wrap"."""
    require(mode in ("reflect", "symmetric", "edge", "wrap"), f"there is no mode {mode!r}")
    sides, result = _padded(x, widths)
    for dim, side in zip(x.shape, sides, strict=True):
        require(dim or not any(side), f"an axis to pad is empty in {x.type}")
        require(max(side) <= _WIDEST_COPIED_MARGIN, f"a margin of {max(side)} is too wide")
    return [x], result, {"widths": sides, "mode": mode}


def _lower_concatenate(value: Value) -> Value:
    rows = math.prod(value.shape[: value.attrs["axis"]]) if all(value.shape) else 1
    return kernel("concatenate", value.type, *value.inputs, attributes("concatenate", rows=rows))


def _joined_array(value: Value, *parts: Array) -> Array:
    return np.concatenate(parts, value.attrs["axis"])


@operator(lower=_lower_concatenate, rearrange=_joined_array)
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
    return parts, resized_type(first, shape), {"axis": at}


def _lower_slice(value: Value) -> Value:
    strides = strides_of(value.inputs[0].shape)
    offset = sum(at * stride for at, stride in zip(value.attrs["begin"], strides, strict=True))
    steps = [step * stride for step, stride in zip(value.attrs["strides"], strides, strict=True)]
    return _strided_copy(value, steps, offset)


def _sliced_array(value: Value, x: Array) -> Array:
    ranges = zip(value.attrs["begin"], value.attrs["size"], value.attrs["strides"], strict=True)
    return x[np.ix_(*(begin + step * np.arange(size) for begin, size, step in ranges))]


@operator(lower=_lower_slice, rearrange=_sliced_array)
def strided_slice(
    x: Value, begin: Sequence[int], size: Sequence[int], strides: Sequence[int] | None = None
) -> Built:
    """Along each axis, `size` values from index `begin`, in steps that may be negative."""
    steps = (1,) * len(x.shape) if strides is None else tuple(map(int, strides))
    starts, counts = tuple(map(int, begin)), tuple(map(int, size))
    if not len(starts) == len(counts) == len(steps) == len(x.shape):
        raise InputError(f"needs a begin, size and stride for each axis of {x.type}")
    for dim, start, count, step in zip(x.shape, starts, counts, steps, strict=True):
        if count and not (0 <= start < dim and 0 <= start + (count - 1) * step < dim):
            raise InputError(
                f"{count} values from {start} in steps of {step} leave an axis of {dim}"
            )
    return [x], resized_type(x, counts), {"begin": starts, "size": counts, "strides": steps}


# ---- Indices and shapes


def gather_kernel(
    result: TensorType, x: Value, indices: Value, axes: range, batch_dims: int = 0
) -> Value:
    """The indices count through all of `axes`, as if they were one."""
    sizes = attributes(
        "gather",
        batches=math.prod(x.shape[:batch_dims]),
        outer=math.prod(x.shape[batch_dims : axes.start]),
        length=math.prod(x.shape[axes.start : axes.stop]),
        inner=math.prod(x.shape[axes.stop :]),
        count=math.prod(indices.shape[batch_dims:]),
    )
    return kernel("gather", result, x, indices, sizes)


def _lower_gather(value: Value) -> Value:
    (x, indices), axis = value.inputs, value.attrs["axis"]
    return gather_kernel(value.type, x, indices, range(axis, axis + 1), value.attrs["batch_dims"])


@operator(lower=_lower_gather)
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
    return [x, indices], resized_type(x, shape), {"axis": at, "batch_dims": shared}


def _lower_shape_of(value: Value) -> Value:
    return constant(np.array(value.inputs[0].shape, value.dtype))


@operator(lower=_lower_shape_of)
def shape_of(x: Value, dtype: str = "int32") -> Built:
    name = np.dtype(dtype).name
    require(name in ("int32", "int64"), "the result must be int32 or int64")
    return [x], TensorType((len(x.shape),), np.dtype(name)), {"dtype": name}
