"""Pooling and resizing of NHWC images."""

from dataclasses import replace

import numpy as np

from pyloader.base.arrays import Array
from pyloader.ir import kernels
from pyloader.ir.checks import REAL_OR_INT16, Pair, of_rank, pair, require
from pyloader.ir.kernels import attributes, bounds, kernel, suffix
from pyloader.ir.operator import Built, Fused, Fuses, lowered, operator
from pyloader.ir.ops.basic import constant
from pyloader.ir.ops.layers.windows import Padding, slide
from pyloader.ir.ops.movement import gather
from pyloader.ir.values import TensorType, Value
from pyloader.runtime.attributes import kind_number, pack_columns

# ---- Pooling


def _pool_attributes(value: Value, fused: Fused, kind: str) -> Value:
    geometry = {
        "kind": kind_number("pool", kind),
        "window": value.attrs["window"],
        "strides": value.attrs["strides"],
        "padding": value.attrs["padding"][:2],
    }
    limits = bounds(value, fused.activation)
    struct = "pool_f32" if value.dtype.kind == "f" else "pool_s8"
    return attributes(struct, geometry=geometry, bounds=limits)


def _lower_pool(value: Value, fused: Fused) -> Value:
    attrs = _pool_attributes(value, fused, value.op.removesuffix("_pool2d"))
    return kernel(f"pool2d_{suffix(value)}", value.type, value.inputs[0], attrs)


def _pool(x: Value, window: Pair, strides: Pair | None, padding: Padding) -> Built:
    size = pair(window, "the window")
    shape, attrs = slide(x, size, size if strides is None else strides, padding)
    del attrs["dilations"]
    top, left, bottom, right = attrs["padding"]
    require(
        max(top, bottom) < size[0] and max(left, right) < size[1],
        "the padding must be smaller than the window",
    )
    result = TensorType((*shape, x.shape[3]), x.dtype, x.quantization)
    return [x], result, {"window": size, **attrs}


@operator(types=REAL_OR_INT16, lower=_lower_pool, fuses=Fuses.ACTIVATION)
def max_pool2d(
    x: Value, window: Pair, *, strides: Pair | None = None, padding: Padding = 0
) -> Built:
    """The strides default to the window."""
    return _pool(x, window, strides, padding)


@operator(types=REAL_OR_INT16, lower=_lower_pool, fuses=Fuses.ACTIVATION)
def average_pool2d(
    x: Value, window: Pair, *, strides: Pair | None = None, padding: Padding = 0
) -> Built:
    """The strides default to the window. Padding does not count towards the average."""
    return _pool(x, window, strides, padding)


def _lower_halves_up(value: Value, fused: Fused) -> Value:
    attrs = _pool_attributes(value, fused, "average")
    return kernel("average_pool2d_s8_halves_up", value.type, value.inputs[0], attrs)


@operator(types=["int8"], lower=_lower_halves_up, fuses=Fuses.ACTIVATION)
def average_pool2d_halves_up(
    x: Value, window: Pair, *, strides: Pair | None = None, padding: Padding = 0
) -> Built:
    """Halves round up, where `average_pool2d` rounds them away from the stored value 0."""
    return _pool(x, window, strides, padding)


# ---- Resizing. The host works out where each output row and column samples the input.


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


def _lower_nearest(value: Value) -> Value:
    result = value.inputs[0]
    rounding = 0.5 if value.attrs["align_corners"] else 0
    for axis in (2, 1):
        nearest = np.floor(_centres(value, axis).astype(np.float64) + rounding)
        indices = nearest.clip(0, result.shape[axis] - 1).astype(np.int32)
        result = lowered(gather(result, constant(indices), axis))
    return result


def _bilinear_samples(value: Value, axis: int) -> Value:
    half_pixel = value.attrs["half_pixel_centers"]
    at: Array
    if value.dtype == np.float32 or value.op == "resize_bilinear_in_floats":
        at = _centres(value, axis) - np.float32(0.5 if half_pixel else 0)
        before, after = np.maximum(np.floor(at), 0), np.ceil(at)
        weights = (at - before).astype(np.float32).view(np.int32)
    else:
        # In 1/1024 of a pixel.
        length, count = _span(value, axis)
        step = (1024 * length + count // 2) // count
        at = np.arange(value.shape[axis]) * step + (step // 2 - 512 if half_pixel else 0)
        before, after = np.maximum(at // 1024, 0), (at + 1023) // 1024
        weights = at - 1024 * before
    last = value.inputs[0].shape[axis] - 1
    columns = {"before": before.clip(0, last), "after": after.clip(0, last), "weight": weights}
    return kernels.table(pack_columns("resize_sample", **columns))


def _lower_bilinear(value: Value) -> Value:
    rows, columns = _bilinear_samples(value, 1), _bilinear_samples(value, 2)
    variant = value.op.removeprefix("resize_bilinear")
    return kernel(
        f"resize_bilinear_{suffix(value)}{variant}", value.type, value.inputs[0], rows, columns
    )


def _resize(x: Value, size: Pair, align_corners: bool, half_pixel_centers: bool) -> Built:
    batch, height, width, channels = of_rank(x, 4)
    require(height and width, "cannot resize an empty image")
    new_size = pair(size, "size")
    attrs = {
        "size": new_size,
        "align_corners": bool(align_corners),
        "half_pixel_centers": bool(half_pixel_centers),
    }
    return [x], replace(x.type, shape=(batch, *new_size, channels)), attrs


@operator(lower=_lower_nearest)
def resize_nearest(
    x: Value, size: Pair, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Built:
    return _resize(x, size, align_corners, half_pixel_centers)


@operator(types=REAL_OR_INT16, lower=_lower_bilinear)
def resize_bilinear(
    x: Value, size: Pair, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Built:
    return _resize(x, size, align_corners, half_pixel_centers)


@operator(types=["int8"], lower=_lower_bilinear)
def resize_bilinear_in_floats(
    x: Value, size: Pair, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Built:
    """Blends in single precision and rounds halves up, as TFLite does for uint8."""
    return _resize(x, size, align_corners, half_pixel_centers)
