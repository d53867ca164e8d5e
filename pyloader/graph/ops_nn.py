"""Convolutions, matrix products and pooling. Images are NHWC.

With int8 arguments, the products give int32 sums of (x - zero point) * (w - zero point), which
`bias_add` and `requantize` take further.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from pyloader._arrays import Shape
from pyloader.graph.checks import (
    Built,
    Pair,
    of_dtype,
    of_rank,
    operator,
    pair,
    quantization_of,
    require,
    same_dtype,
)
from pyloader.graph.ops_math import broadcast_shape
from pyloader.graph.values import Quantization, TensorType, Value

Padding: TypeAlias = str | int | Sequence[int]
""""same" or "valid" as in TensorFlow, one number, (height, width), or (top, left, bottom,
right)."""
Sides: TypeAlias = tuple[int, ...]


def _sides(padding: Padding, same_totals: Sequence[int]) -> Sides:
    if isinstance(padding, str):
        require(
            padding.lower() in ("same", "valid"),
            f"padding must be 'same', 'valid' or numbers, not {padding!r}",
        )
        totals = [max(total, 0) if padding.lower() == "same" else 0 for total in same_totals]
        return (*(total // 2 for total in totals), *(total - total // 2 for total in totals))
    sides = tuple(map(int, padding)) if isinstance(padding, Sequence) else (int(padding),)
    require(
        len(sides) in (1, 2, 4) and all(0 <= side < 2**24 for side in sides),
        f"{padding} is not a valid padding",
    )
    return sides * (4 // len(sides))


def _slide(
    x: Value, window: Sequence[int], strides: Pair, padding: Padding, dilations: Pair = 1
) -> tuple[Shape, dict[str, object]]:
    """The output's batch, height and width, and the attributes."""
    batch, *size, _ = of_rank(x, 4)
    steps, gaps = pair(strides, "strides"), pair(dilations, "dilations")
    spans = [(k - 1) * gap + 1 for k, gap in zip(pair(window, "the window"), gaps, strict=True)]
    sides = _sides(
        padding, [(-(-size[i] // steps[i]) - 1) * steps[i] + spans[i] - size[i] for i in range(2)]
    )
    room = [size[i] + sides[i] + sides[i + 2] - spans[i] for i in range(2)]
    require(min(room) >= 0, f"a window of {spans} does not fit the padded {x.type}")
    shape = (batch, *(room[i] // steps[i] + 1 for i in range(2)))
    return shape, {"strides": steps, "padding": sides, "dilations": gaps}


def _product_type(shape: Shape, x: Value, w: Value, channel_axis: int | None) -> TensorType:
    of_dtype(x, "float32", "int8")
    same_dtype(x, w)
    if x.dtype == np.float32:
        return TensorType(shape, x.dtype)
    weights = quantization_of(w)
    require(
        weights.axis in (None, channel_axis),
        "the weights' scales must follow their output channels",
    )
    scales = quantization_of(x).scale * np.array(weights.scales)
    return TensorType(shape, np.dtype(np.int32), Quantization(scales, 0, len(shape) - 1))


def _kernel(w: Value, layout: str) -> dict[str, int]:
    require(
        sorted(layout) == sorted("OHWI"), f"kernel_layout must be an order of OHWI, not {layout!r}"
    )
    return dict(zip(layout, of_rank(w, 4, "the weights"), strict=True))


@operator
def conv2d(
    x: Value,
    w: Value,
    *,
    strides: Pair = 1,
    padding: Padding = 0,
    dilations: Pair = 1,
    groups: int = 1,
    kernel_layout: str = "OHWI",
) -> Built:
    kernel = _kernel(w, kernel_layout)
    shape, attrs = _slide(x, (kernel["H"], kernel["W"]), strides, padding, dilations)
    require(
        groups > 0 and kernel["I"] * groups == x.shape[3] and kernel["O"] % groups == 0,
        f"{kernel_layout} weights of {list(w.shape)} in {groups} groups do not fit "
        f"{x.shape[3]} channels",
    )
    result = _product_type((*shape, kernel["O"]), x, w, kernel_layout.index("O"))
    return [x, w], result, {**attrs, "groups": int(groups), "kernel_layout": kernel_layout}


@operator
def depthwise_conv2d(
    x: Value, w: Value, *, strides: Pair = 1, padding: Padding = 0, dilations: Pair = 1
) -> Built:
    """The weights are [1, height, width, channels * depth multiplier]."""
    one, *window, channels = of_rank(w, 4, "the weights")
    shape, attrs = _slide(x, window, strides, padding, dilations)
    require(
        one == 1 and x.shape[3] and channels % x.shape[3] == 0,
        f"weights of {list(w.shape)} do not fit {x.shape[3]} channels",
    )
    return [x, w], _product_type((*shape, channels), x, w, 3), attrs


@operator
def conv2d_transpose(
    x: Value,
    w: Value,
    *,
    strides: Pair = 1,
    padding: Padding = 0,
    output_size: Pair | None = None,
    kernel_layout: str = "OHWI",
) -> Built:
    """Input pixel i and tap k add to output i * stride + k - padding.

    `output_size` (height, width) overrides the size that the padding implies.
    """
    kernel, steps = _kernel(w, kernel_layout), pair(strides, "strides")
    batch, *size, channels = of_rank(x, 4)
    require(
        kernel["I"] == channels,
        f"{kernel_layout} weights of {list(w.shape)} do not fit {channels} channels",
    )
    window = pair((kernel["H"], kernel["W"]), "the window")
    sides = _sides(padding, [window[i] - steps[i] for i in range(2)])
    implied = [(size[i] - 1) * steps[i] + window[i] - sides[i] - sides[i + 2] for i in range(2)]
    if str(padding).lower() == "same":
        implied = [size[i] * steps[i] for i in range(2)]
    out = pair(implied if output_size is None else output_size, "the output's size")
    result = _product_type((batch, *out, kernel["O"]), x, w, kernel_layout.index("O"))
    return (
        [x, w],
        result,
        {"strides": steps, "padding": sides, "output_size": out, "kernel_layout": kernel_layout},
    )


@operator
def dense(x: Value, w: Value) -> Built:
    """[rows, depth] times the transpose of [units, depth]."""
    (rows, depth), (units, weights_depth) = of_rank(x, 2), of_rank(w, 2, "the weights")
    require(depth == weights_depth, f"weights of {list(w.shape)} do not fit {x.type}")
    return [x, w], _product_type((rows, units), x, w, 0), {}


@operator
def batch_matmul(a: Value, b: Value) -> Built:
    """[..., rows, depth] times [..., depth, columns], broadcasting the leading axes."""
    require(
        len(a.shape) >= 2 and len(b.shape) >= 2 and a.shape[-1] == b.shape[-2],
        f"cannot multiply {a.type} by {b.type}",
    )
    shape = (*broadcast_shape(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    return [a, b], _product_type(shape, a, b, None), {}


@operator
def bias_add(x: Value, bias: Value) -> Built:
    """Adds a vector along the last axis. An int32 bias is taken to have the scale of `x`."""
    of_dtype(x, "float32", "int32")
    same_dtype(x, bias)
    require(
        x.shape and bias.shape == x.shape[-1:],
        f"a bias of {list(bias.shape)} does not fit {x.type}",
    )
    return [x, bias], x.type, {}


def _pool(x: Value, window: Pair, strides: Pair | None, padding: Padding) -> Built:
    of_dtype(x, "float32", "int8")
    size = pair(window, "the window")
    shape, attrs = _slide(x, size, size if strides is None else strides, padding)
    del attrs["dilations"]
    sides = attrs["padding"]
    require(
        isinstance(sides, tuple) and all(side < size[i % 2] for i, side in enumerate(sides)),
        "the padding must be smaller than the window",
    )
    return [x], replace(x.type, shape=(*shape, x.shape[3])), {"window": size, **attrs}


@operator
def max_pool2d(
    x: Value, window: Pair, *, strides: Pair | None = None, padding: Padding = 0
) -> Built:
    """The strides default to the window."""
    return _pool(x, window, strides, padding)


@operator
def average_pool2d(
    x: Value, window: Pair, *, strides: Pair | None = None, padding: Padding = 0
) -> Built:
    """The strides default to the window. Padding does not count towards the average."""
    return _pool(x, window, strides, padding)


@operator
def resize_nearest(
    x: Value, size: Pair, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Built:
    batch, height, width, channels = of_rank(x, 4)
    require(height and width, "cannot resize an empty image")
    attrs = {
        "size": pair(size, "size"),
        "align_corners": bool(align_corners),
        "half_pixel_centers": bool(half_pixel_centers),
    }
    return [x], replace(x.type, shape=(batch, *pair(size, "size"), channels)), attrs


@operator
def resize_bilinear(
    x: Value, size: Pair, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Built:
    of_dtype(x, "float32", "int8")
    like = resize_nearest(
        x, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers
    )
    return [x], like.type, dict(like.attrs)
