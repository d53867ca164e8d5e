"""Pooling and resizing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import UnsupportedError
from pyloader.frontends.onnx.converter import FLOAT32, converts, one_of
from pyloader.frontends.onnx.node import Node, channels_first, channels_last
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
from pyloader.ir.checks import EIGHT_BITS, require
from pyloader.ir.values import Quantization, Value

POOL_ATTRIBUTES: dict[str, Any] = {**WINDOW_ATTRIBUTES, "ceil_mode": one_of(0, 1)}
AVERAGE_POOL_ATTRIBUTES: dict[str, Any] = {**POOL_ATTRIBUTES, "count_include_pad": one_of(0, 1)}


def _on_floats(x: Value, compute: Callable[[Value], Value]) -> Value:
    """8-bit integers go through floats, which the quantization pass takes out where it can."""
    if x.type.dtype_name not in EIGHT_BITS:
        return compute(x)
    result = compute(ops.dequantize(ops.reinterpret(x, Quantization(1))))
    return ops.reinterpret(ops.quantize(result, Quantization(1), x.type.dtype_name), None)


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
    return _on_floats(node.input(), lambda x: _max_pool(node, x))


def average_pool(node: Node, x: Value) -> Value:
    """The node has AVERAGE_POOL_ATTRIBUTES, or all of them but `dilations`."""
    stated, slides = _pool_slides(node, x)
    if node.attrs.count_include_pad:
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
