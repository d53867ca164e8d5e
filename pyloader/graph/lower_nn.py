"""Convolutions, matrix products and pooling, with what is fused to them, as built-in kernels."""

import numpy as np

from pyloader.graph.lower_args import (
    UNIT_SCALE,
    absent,
    bounds,
    broadcast_walk,
    integers,
    kernel,
    suffix,
    zero_point,
)
from pyloader.graph.lower_math import rescaling
from pyloader.graph.lower_shape import transposed
from pyloader.graph.patterns import Match
from pyloader.graph.values import Value

CONVOLUTIONS = {
    "conv2d": "conv2d",
    "dense": "conv2d",
    "depthwise_conv2d": "depthwise_conv2d",
    "conv2d_transpose": "transpose_conv2d",
}


def is_spatial_padding(pad: Value) -> bool:
    """Whether a convolution's own padding can do the same."""
    widths = pad.attrs["widths"]
    return (
        len(widths) == 4
        and widths[0] == widths[3] == (0, 0)
        and pad.attrs["value"] == zero_point(pad)
    )


def _output_range(match: Match) -> tuple[int, ...]:
    if match.root.dtype == np.int32:
        return 0, -128, 127
    limits = bounds(match.root, match.get("activation"))
    return limits if match.root.dtype == np.float32 else (zero_point(match.root), *limits)


def convolution(match: Match) -> Value:
    product, x, w = match["product"], match["x"], match["w"]
    attrs = product.attrs
    weights = transposed(
        w, [attrs.get("kernel_layout", "OHWI").index(axis) for axis in "OHWI"][: len(w.shape)]
    )
    top, left = attrs.get("padding", (0, 0))[:2]
    if pad := match.get("pad"):
        top, left = top + pad.attrs["widths"][1][0], left + pad.attrs["widths"][2][0]
    groups = x.shape[3] if product.op == "depthwise_conv2d" else attrs.get("groups", 1)
    numbers = [*attrs.get("strides", (1, 1)), *attrs.get("dilations", (1, 1)), top, left, groups]
    arguments = [x, weights, match.get("bias") or absent(product)]
    if x.dtype == np.int8:
        requantize = match.get("requantize")
        arguments.append(rescaling(requantize) if requantize else absent(product))
        numbers += (zero_point(x), zero_point(w))
    name = f"{CONVOLUTIONS[product.op]}_{suffix(x)}"
    return kernel(name, match.root.type, *arguments, integers(*numbers, *_output_range(match)))


def batch_matmul(match: Match) -> Value:
    a, b = match["product"].inputs
    arguments = [a, b, broadcast_walk(match.root.shape[:-2], a.shape[:-2], b.shape[:-2])]
    if a.dtype == np.int8:
        requantize = match.get("requantize")
        scale = np.asarray(rescaling(requantize).data).flat if requantize else UNIT_SCALE
        arguments.append(integers(zero_point(a), zero_point(b), *scale, *_output_range(match)))
    return kernel(f"batch_matmul_{suffix(a)}", match.root.type, *arguments)


def pool(value: Value, activation: Value | None = None) -> Value:
    attrs = value.attrs
    numbers = integers(
        value.op == "average_pool2d",
        *attrs["window"],
        *attrs["strides"],
        *attrs["padding"][:2],
        *bounds(value, activation),
    )
    return kernel(f"pool2d_{suffix(value)}", value.type, value.inputs[0], numbers)
