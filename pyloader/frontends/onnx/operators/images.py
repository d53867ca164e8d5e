"""Pooling and resizing."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import UnsupportedError
from pyloader.frontends.onnx.converter import FLOAT32, FLOATS, INTS, converts, one_of
from pyloader.frontends.onnx.file import ANY
from pyloader.frontends.onnx.node import Node, channels_first, channels_last, scalar
from pyloader.frontends.onnx.operators.convolutions import (
    WINDOW_ATTRIBUTES,
    Slide,
    as_image,
    from_image,
    geometry,
    padded,
    rows_and_columns,
    slides_over,
)
from pyloader.ir import ops
from pyloader.ir.checks import EIGHT_BITS, axis_of, require
from pyloader.ir.values import Quantization, Value

POOL_ATTRIBUTES: dict[str, Any] = {**WINDOW_ATTRIBUTES, "ceil_mode": one_of(0, 1)}
AVERAGE_POOL_ATTRIBUTES: dict[str, Any] = {**POOL_ATTRIBUTES, "count_include_pad": one_of(0, 1)}


def _along(axis: int, x: Value, numbers: Array) -> Value:
    """A constant that broadcasts from this axis of `x` on."""
    ones = (1,) * (len(x.shape) - axis - numbers.ndim)
    return ops.constant(numbers.astype(np.float32).reshape(numbers.shape + ones))


def _gathered(x: Value, indices: Array, axis: int) -> Value:
    return ops.gather(x, ops.constant(indices.astype(np.int32)), axis)


# ---- Pooling


def _rounded_up(slide: Slide) -> Slide:
    """With the padding for a last window that overhangs, unless it would start past the input."""
    count = -(-slide.spare // slide.stride) + 1
    if (count - 1) * slide.stride >= slide.before + slide.size:
        count -= 1
    return replace(slide, after=slide.after + (count - 1) * slide.stride - slide.spare)


def _pool_slides(node: Node, x: Value) -> tuple[list[Slide], list[Slide]]:
    """Without and with what `ceil_mode` adds."""
    stated = slides_over(node, x, node.attrs.kernel_shape or ())
    slides = stated
    if node.attrs.ceil_mode:
        slides = [max(each, _rounded_up(each), key=lambda way: way.count) for each in stated]
    require(all(each.count > 0 for each in slides), f"the window does not fit the padded {x.type}")
    if any(max(each.before, each.after) >= each.span for each in slides):
        raise UnsupportedError("padding that is as large as the window")
    return stated, slides


def _has_kernel(slides: Sequence[Slide]) -> bool:
    return len(slides) <= 2 and all(each.dilation == 1 for each in slides)


def _pool_image(pool: Callable[..., Value], x: Value, slides: Sequence[Slide]) -> Value:
    rows, columns = rows_and_columns(slides)
    pooled = pool(as_image(x), (rows.taps, columns.taps), **geometry(rows, columns))
    return from_image(pooled, len(x.shape))


def _taps(node: Node, slide: Slide) -> Array:
    """For each window, the places in the padded input that it reads."""
    node.constants.spend((slide.count, slide.taps))
    return np.add.outer(
        np.arange(slide.count) * slide.stride, np.arange(slide.taps) * slide.dilation
    )


def _pool_by_axis(
    node: Node, reduce: Callable[..., Value], x: Value, slides: Sequence[Slide], filler: float
) -> Value:
    x = padded(x, [(each.before, each.after) for each in slides], filler)
    for axis, slide in enumerate(slides, 2):
        x = reduce(_gathered(x, _taps(node, slide), axis), axis + 1)
    return x


def _max_pool(node: Node, x: Value) -> Value:
    _, slides = _pool_slides(node, x)
    if _has_kernel(slides):
        return _pool_image(ops.max_pool2d, x, slides)
    return _pool_by_axis(node, ops.reduce_max, x, slides, float(np.finfo(np.float32).min))


@converts("MaxPool", (*FLOAT32, *EIGHT_BITS), **POOL_ATTRIBUTES, storage_order=one_of(0, 1))
def _convert_max_pool(node: Node) -> Value:
    """Without the output of indices."""
    x = node.input()
    if x.dtype == np.float32:
        return _max_pool(node, x)
    # By way of floats, which the quantization pass takes out where it can.
    pooled = _max_pool(node, ops.dequantize(ops.reinterpret(x, Quantization(1))))
    return ops.reinterpret(ops.quantize(pooled, Quantization(1), x.type.dtype_name), None)


def average_pool(node: Node, x: Value) -> Value:
    """The node has AVERAGE_POOL_ATTRIBUTES, or all of them but `dilations`."""
    stated, slides = _pool_slides(node, x)
    if node.attrs.count_include_pad:
        if slides != stated and any(each.dilation > 1 for each in slides):
            # ONNX's own tests count what overhangs here, and ONNX Runtime does not.
            raise UnsupportedError("dilations together with ceil_mode and count_include_pad")
        # What `ceil_mode` adds never counts.
        x = padded(x, [(each.before, each.after) for each in stated])
        slides = [
            replace(each, size=size, before=0, after=each.after - own.after)
            for each, own, size in zip(slides, stated, x.shape[2:], strict=True)
        ]
    if _has_kernel(slides):
        return _pool_image(ops.average_pool2d, x, slides)
    x = _pool_by_axis(node, ops.reduce_sum, x, slides, 0)
    for axis, slide in enumerate(slides, 2):
        places = _taps(node, slide) - slide.before
        counts = ((places >= 0) & (places < slide.size)).sum(axis=1)
        x = ops.multiply(x, _along(axis, x, 1 / np.maximum(counts, 1)))
    return x


@converts("AveragePool", FLOAT32, **AVERAGE_POOL_ATTRIBUTES)
def _convert_average_pool(node: Node) -> Value:
    return average_pool(node, node.input())


def _pool_globally(reduce: Callable[..., Value], x: Value) -> Value:
    return channels_first(reduce(channels_last(x), range(1, len(x.shape) - 1), keep_dims=True))


def global_average_pool(x: Value) -> Value:
    return _pool_globally(ops.reduce_mean, x)


@converts("GlobalAveragePool", FLOAT32)
def _convert_global_average_pool(node: Node) -> Value:
    return global_average_pool(node.input())


@converts("GlobalMaxPool", FLOAT32)
def _global_max_pool(node: Node) -> Value:
    return _pool_globally(ops.reduce_max, node.input())


def _lp_norm(x: Value, p: int, add_up: Callable[[Value], Value]) -> Value:
    require(p > 0, "p must be positive")
    if p == 2:
        return ops.sqrt(add_up(ops.multiply(x, x)))
    return ops.power(add_up(ops.power(ops.absolute(x), scalar(p, x))), scalar(1 / p, x))


@converts("LpPool", FLOAT32, **POOL_ATTRIBUTES, p=2)
def _lp_pool(node: Node) -> Value:
    _, slides = _pool_slides(node, node.input())
    return _lp_norm(
        node.input(), node.attrs.p, lambda x: _pool_by_axis(node, ops.reduce_sum, x, slides, 0)
    )


@converts("GlobalLpPool", FLOAT32, p=2)
def _global_lp_pool(node: Node) -> Value:
    return _lp_norm(node.input(), node.attrs.p, lambda x: _pool_globally(ops.reduce_sum, x))


# ---- Resizing. The host works out where each output samples the input, one axis at a time.

_HALF = np.float32(0.5)
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda places: np.ceil(places - 0.5),
    "round_prefer_ceil": lambda places: np.floor(places + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
# The options of `resize_bilinear` that sample as a coordinate mode does.
_BILINEAR_MODES = {
    "asymmetric": {},
    "half_pixel": {"half_pixel_centers": True},
    "align_corners": {"align_corners": True},
}


@dataclass(frozen=True)
class _Stretch:
    """What becomes of one axis."""

    size: int
    new_size: int
    scale: float = 1
    start: float = 0
    end: float = 1
    """The part to crop, in fractions of the axis."""

    @property
    def changes(self) -> bool:
        return self != _Stretch(self.size, self.size)

    def places(self, mode: str) -> Array:
        """Where each output lies in the input. In single precision, as ONNX Runtime has them."""
        at, scale = np.arange(self.new_size, dtype=np.float32), np.float32(self.scale)
        last, new_last = np.float32(self.size - 1), np.float32(max(self.new_size - 1, 1))
        if mode == "asymmetric":
            return at / scale
        if mode == "align_corners":
            return at * last / new_last
        if mode == "tf_half_pixel_for_nn":
            return (at + _HALF) / scale
        if mode == "tf_crop_and_resize":
            start, end = np.float32(self.start), np.float32(self.end)
            steps = at if self.new_size > 1 else at + _HALF
            return start * last + steps * (end - start) * last / new_last
        if mode == "pytorch_half_pixel" and self.new_size == 1:
            return at
        if mode == "half_pixel_symmetric":
            offset = self.size / 2 * (1 - self.new_size / (scale * self.size))
            return np.asarray(offset + (at.astype(np.float64) + 0.5) / scale - 0.5, np.float32)
        return (at + _HALF) / scale - _HALF


def _by_scale(size: int, scale: float) -> _Stretch:
    require(0 < scale < math.inf, f"cannot resize by {scale}")
    return _Stretch(size, int(np.float32(size) * np.float32(scale)), scale)


def _to_sizes(sizes: Sequence[int], new_sizes: Sequence[int], policy: str) -> list[_Stretch]:
    scales = [new / size for size, new in zip(sizes, new_sizes, strict=True)]
    if policy == "stretch":
        return list(map(_Stretch, sizes, new_sizes, scales))
    scale = min(scales) if policy == "not_larger" else max(scales)
    return [_Stretch(size, math.floor(size * scale + 0.5), scale) for size in sizes]


def _has_elements(node: Node, index: int) -> bool:
    return node.optional(index) is not None and all(node.input(index).shape)


def _stretches(node: Node, x: Value) -> list[_Stretch]:
    rank = len(x.shape)
    axes = [axis_of(axis, rank) for axis in node.attrs.axes or range(rank)]
    require(len(set(axes)) == len(axes), "an axis is there twice")
    require(_has_elements(node, 2) != _has_elements(node, 3), "needs either scales or sizes")
    sizes = [x.shape[axis] for axis in axes]
    if _has_elements(node, 3):
        given = _to_sizes(sizes, node.integers(3), node.attrs.keep_aspect_ratio_policy)
    else:
        given = [_by_scale(*each) for each in zip(sizes, node.fixed(2).tolist(), strict=True)]
    if node.attrs.coordinate_transformation_mode == "tf_crop_and_resize":
        if not _has_elements(node, 3):
            raise UnsupportedError("tf_crop_and_resize with scales in place of sizes")
        crops = zip(given, *node.fixed(1).reshape(2, -1).tolist(), strict=True)
        given = [replace(each, start=start, end=end) for each, start, end in crops]
    by_axis = dict(zip(axes, given, strict=True))
    return [by_axis.get(axis, _Stretch(size, size)) for axis, size in enumerate(x.shape)]


@dataclass(frozen=True)
class _Sampling:
    """Resize's attributes. The defaults are what it does before opset 11."""

    mode: str
    coordinates: str = "asymmetric"
    rounding: str | None = None
    antialias: bool = False
    exclude_outside: bool = False
    cubic_a: float = 0

    def nearest(self, stretch: _Stretch) -> Array:
        rounding = self.rounding or ("floor" if stretch.scale >= 1 else "ceil")
        places = stretch.places(self.coordinates).astype(np.float64)
        return _ROUNDINGS[rounding](places).clip(0, stretch.size - 1)

    def taps(self, node: Node, stretch: _Stretch) -> tuple[Array, Array]:
        """For each output, the inputs that it mixes, and their weights."""
        widening = max(1 / stretch.scale, 1) if self.antialias else 1
        reach = math.ceil((2 if self.mode == "cubic" else 1) * widening)
        node.constants.spend((stretch.new_size, 2 * reach))
        places = stretch.places(self.coordinates).astype(np.float64)[:, None]
        indices = np.floor(places) + np.arange(1 - reach, 1 + reach)
        distances = np.abs(indices - places) / widening
        weights = np.maximum(1 - distances, 0)
        if self.mode == "cubic":
            a = self.cubic_a
            near = np.polyval([a + 2, -a - 3, 0, 1], distances)
            far = np.polyval([a, -5 * a, 8 * a, -4 * a], distances)
            weights = np.select([distances <= 1, distances < 2], [near, far])
        inside = indices.clip(0, stretch.size - 1)
        if self.exclude_outside:
            weights *= inside == indices
        return inside, weights / weights.sum(axis=1, keepdims=True)

    def bilinear_options(self, stretches: Sequence[_Stretch]) -> dict[str, bool] | None:
        """Those with which `resize_bilinear` does the same to these axes, if there are any."""
        if self.mode != "linear" or (self.antialias and any(s.scale < 1 for s in stretches)):
            return None

        def samples_alike(stretch: _Stretch, mode: str) -> bool:
            (plain,) = _to_sizes([stretch.size], [stretch.new_size], "stretch")
            own, kernels = stretch.places(self.coordinates), plain.places(mode)
            last = stretch.size - 1
            return np.allclose(own.clip(0, last), kernels.clip(0, last), rtol=1e-6, atol=1e-6)

        for mode, options in _BILINEAR_MODES.items():
            if all(samples_alike(each, mode) for each in stretches if each.changes):
                return options
        return None


def _interpolated(
    node: Node, x: Value, stretches: Sequence[_Stretch], sampling: _Sampling
) -> Value:
    changed = [axis for axis, each in enumerate(stretches) if each.changes]
    options = sampling.bilinear_options(stretches)
    sizes = [each.new_size for each in stretches]
    if options is not None and len(sizes) in (3, 4) and {2, 3}.issuperset(changed):
        image = ops.resize_bilinear(as_image(x), [1, *sizes[2:]][-2:], **options)
        return from_image(image, len(sizes))
    if options is not None and len(sizes) == 4 and {1, 2}.issuperset(changed):
        return ops.resize_bilinear(x, sizes[1:3], **options)
    for axis in changed:
        indices, weights = sampling.taps(node, stretches[axis])
        taps = _gathered(x, indices, axis)
        x = ops.reduce_sum(ops.multiply(taps, _along(axis, taps, weights)), axis + 1)
    return x


def _resized(node: Node, x: Value, stretches: Sequence[_Stretch], sampling: _Sampling) -> Value:
    require(all(each.size > 0 < each.new_size for each in stretches), "an axis would be empty")
    for each in stretches:
        node.constants.spend([each.new_size if each.changes else 0])
    if sampling.mode == "nearest":
        # The last axis first, whose short runs are the slowest to copy.
        for axis, each in reversed(list(enumerate(stretches))):
            x = _gathered(x, sampling.nearest(each), axis) if each.changes else x
        return x
    if x.dtype != np.float32:
        # The standard does not say how to round, and runtimes differ.
        raise UnsupportedError(f"{sampling.mode} interpolation of {x.type.dtype_name}")
    return _interpolated(node, x, stretches, sampling)


def _extrapolated(x: Value, stretches: Sequence[_Stretch], filler: float) -> Value:
    for axis, each in enumerate(stretches):
        places = each.places("tf_crop_and_resize") if each.changes else np.zeros(1)
        outside = (places < 0) | (places > each.size - 1)
        if outside.any():
            mask = ops.constant(outside.reshape(-1, *(1 for _ in x.shape[axis + 1 :])))
            x = ops.select(mask, scalar(filler, x), x)
    return x


def _resize_by_scales(node: Node, scales: Sequence[float]) -> Value:
    stretches = [_by_scale(*each) for each in zip(node.input().shape, scales, strict=True)]
    mode = node.attrs.mode.replace("bilinear", "linear")
    require(mode != "cubic", "cubic needs opset 11")
    return _resized(node, node.input(), stretches, _Sampling(mode))


_RESIZABLE = [name for name in ANY if name != "float16"]


@converts("Upsample", _RESIZABLE, mode=one_of("nearest", "linear", "bilinear"), scales=FLOATS)
def _upsample(node: Node) -> Value:
    return _resize_by_scales(node, node.attrs.scales or node.fixed(1).tolist())


@converts(
    "Resize",
    _RESIZABLE,
    antialias=one_of(0, 1),
    axes=INTS,
    coordinate_transformation_mode=one_of(
        "half_pixel",
        "half_pixel_symmetric",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
        "tf_half_pixel_for_nn",
        "tf_crop_and_resize",
    ),
    cubic_coeff_a=-0.75,
    exclude_outside=one_of(0, 1),
    extrapolation_value=0.0,
    keep_aspect_ratio_policy=one_of("stretch", "not_larger", "not_smaller"),
    mode=one_of("nearest", "linear", "cubic"),
    nearest_mode=one_of(*_ROUNDINGS),
)
def _resize(node: Node) -> Value:
    """Only floats can be interpolated."""
    if node.opset < 11:
        return _resize_by_scales(node, node.fixed(1).tolist())
    attrs, stretches = node.attrs, _stretches(node, node.input())
    sampling = _Sampling(
        attrs.mode,
        attrs.coordinate_transformation_mode,
        attrs.nearest_mode,
        attrs.antialias,
        attrs.exclude_outside,
        attrs.cubic_coeff_a,
    )
    resized = _resized(node, node.input(), stretches, sampling)
    if sampling.coordinates == "tf_crop_and_resize":
        return _extrapolated(resized, stretches, attrs.extrapolation_value)
    return resized
