"""Convolutions, and how a window slides over [N, C, ...]."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pyloader.base.errors import UnsupportedError
from pyloader.frontends.onnx.converter import (
    FLOAT32,
    FLOATS,
    INTS,
    MICROSOFT,
    STRING,
    converts,
    one_of,
)
from pyloader.frontends.onnx.node import Node, channels_first, channels_last, scalar
from pyloader.ir import ops
from pyloader.ir.checks import require
from pyloader.ir.values import Value

WINDOW_ATTRIBUTES: dict[str, Any] = {
    "auto_pad": one_of("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""),
    "dilations": INTS,
    "kernel_shape": INTS,
    "pads": INTS,
    "strides": INTS,
}
CONV_ATTRIBUTES: dict[str, Any] = {**WINDOW_ATTRIBUTES, "group": 1}
# Each tap along the depth of a 3-D convolution becomes an operator.
_DEEPEST_WINDOW = 64

# ---- Windows


@dataclass(frozen=True)
class Slide:
    """A window's way along one axis."""

    size: int
    """The input's, without padding."""
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def spare(self) -> int:
        """How far the window can move."""
        return self.before + self.size + self.after - self.span

    @property
    def count(self) -> int:
        return self.spare // self.stride + 1


def _for_each_axis(node: Node, name: str, default: Sequence[int], least: int) -> Sequence[int]:
    given: Sequence[int] = getattr(node.attrs, name, None) or default
    require(
        len(given) == len(default) and min(given) >= least,
        f"{name} must be {len(default)} numbers of at least {least}, not {list(given[:8])}",
    )
    return given


def _stated_slides(node: Node, x: Value, taps: Sequence[int]) -> list[Slide]:
    """With the padding that `pads` states."""
    rank = len(x.shape) - 2
    require(0 < rank == len(taps) and min(taps) > 0, f"the window does not fit {x.type}")
    require(
        list(node.attrs.kernel_shape or taps) == list(taps), "kernel_shape is not the weights' own"
    )
    strides = _for_each_axis(node, "strides", [1] * rank, 1)
    dilations = _for_each_axis(node, "dilations", [1] * rank, 1)
    pads = _for_each_axis(node, "pads", [0] * 2 * rank, 0)
    if any(pads) and node.attrs.auto_pad == "VALID":
        raise UnsupportedError("pads that contradict auto_pad")
    columns = x.shape[2:], taps, strides, dilations, pads[:rank], pads[rank:]
    return [Slide(*row) for row in zip(*columns, strict=True)]


def _evenly_padded(slide: Slide, total: int, auto_pad: str) -> Slide:
    total = max(total, 0)
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return replace(slide, before=before, after=total - before)


def slides_over(node: Node, x: Value, taps: Sequence[int]) -> list[Slide]:
    """One for each axis after the channels."""
    stated, auto_pad = _stated_slides(node, x, taps), node.attrs.auto_pad
    if not auto_pad.startswith("SAME"):
        return stated
    same = [
        _evenly_padded(each, each.span - 1 - (each.size - 1) % each.stride, auto_pad)
        for each in stated
    ]
    if any(node.attrs.pads or ()) and same != stated:
        raise UnsupportedError("pads that contradict auto_pad")
    return same


def geometry(rows: Slide, columns: Slide) -> dict[str, Any]:
    return {
        "strides": (rows.stride, columns.stride),
        "padding": (rows.before, columns.before, rows.after, columns.after),
    }


def as_image(x: Value) -> Value:
    """[N, C, H, W] as NHWC, and [N, C, W] as an image of one row."""
    moved = channels_last(x)
    return ops.reshape(moved, (x.shape[0], 1, *moved.shape[1:])) if len(x.shape) == 3 else moved


def from_image(image: Value, rank: int) -> Value:
    """Undoes `as_image`."""
    if rank == 3:
        image = ops.reshape(image, (image.shape[0], *image.shape[2:]))
    return channels_first(image)


def rows_and_columns(slides: Sequence[Slide]) -> tuple[Slide, Slide]:
    """For what `as_image` gives."""
    return slides[-2] if len(slides) > 1 else Slide(1), slides[-1]


def padded(x: Value, sides: Sequence[tuple[int, int]], value: float | None = None) -> Value:
    """`sides` are for the axes after the channels."""
    return ops.pad(x, [(0, 0), (0, 0), *sides], value) if any(map(any, sides)) else x


# ---- Convolutions


def _with_bias(sums: Value, bias: Value | None) -> Value:
    return ops.bias_add(sums, bias) if bias else sums


def _convolve_image(image: Value, w: Value, rows: Slide, columns: Slide, groups: int) -> Value:
    """The weights are OHWI."""
    options = {**geometry(rows, columns), "dilations": (rows.dilation, columns.dilation)}
    if 1 < groups == image.shape[3] and w.shape[3] == 1:
        return ops.depthwise_conv2d(image, ops.transpose(w, (3, 1, 2, 0)), **options)
    return ops.conv2d(image, w, groups=groups, **options)


def _convolve_volume(
    x: Value, w: Value, bias: Value | None, slides: Sequence[Slide], groups: int
) -> Value:
    """The taps along the depth become channels, and the results along it a batch."""
    depth, rows, columns = slides
    if depth.taps > _DEEPEST_WINDOW:
        raise UnsupportedError(f"a window that is more than {_DEEPEST_WINDOW} deep")
    volume = channels_last(padded(x, [(depth.before, depth.after), (0, 0), (0, 0)]))
    batch, _, *plane, channels = volume.shape
    size, steps = (batch, depth.count, *plane, channels), (1, depth.stride, 1, 1, 1)
    images = (batch * depth.count, *plane)
    taps = [
        ops.strided_slice(volume, (0, tap * depth.dilation, 0, 0, 0), size, steps)
        for tap in range(depth.taps)
    ]
    joined = ops.concatenate(*(ops.reshape(tap, (*images, groups, -1)) for tap in taps), axis=4)
    weights = ops.reshape(ops.transpose(w, (0, 3, 4, 2, 1)), (w.shape[0], *w.shape[3:], -1))
    sums = _convolve_image(ops.reshape(joined, (*images, -1)), weights, rows, columns, groups)
    shape = (batch, depth.count, *sums.shape[1:])
    return channels_first(ops.reshape(_with_bias(sums, bias), shape))


def _convolve(
    x: Value, w: Value, bias: Value | None, slides: Sequence[Slide], groups: int
) -> Value:
    if len(slides) > 3:
        raise UnsupportedError("a window of more than 3 axes")
    if len(slides) == 3:
        return _convolve_volume(x, w, bias, slides, groups)
    sums = _convolve_image(as_image(x), as_image(w), *rows_and_columns(slides), groups)
    return from_image(_with_bias(sums, bias), len(x.shape))


def convolution(node: Node, x: Value, w: Value, bias: Value | None) -> Value:
    """The node has CONV_ATTRIBUTES."""
    return _convolve(x, w, bias, slides_over(node, x, w.shape[2:]), node.attrs.group)


@converts("Conv", FLOAT32, **CONV_ATTRIBUTES)
def _conv(node: Node) -> Value:
    """1-D, 2-D and 3-D."""
    return convolution(node, node.input(0), node.input(1), node.optional(2))


def _hard_sigmoid(x: Value, alpha: float, beta: float) -> Value:
    return ops.clip(ops.add(ops.multiply(x, scalar(alpha, x)), scalar(beta, x)), 0, 1)


# Each with its number of parameters.
_ACTIVATIONS: dict[str, tuple[Callable[..., Value], int]] = {
    "Relu": (ops.relu, 0),
    "Tanh": (ops.tanh, 0),
    "Sigmoid": (ops.logistic, 0),
    "LeakyRelu": (ops.leaky_relu, 1),
    "Clip": (ops.clip, 2),
    "HardSigmoid": (_hard_sigmoid, 2),
}


def activated(x: Value, name: str | None, parameters: Sequence[float]) -> Value:
    """As the attributes of ONNX Runtime's fused operators say."""
    if not name:
        return x
    if name not in _ACTIVATIONS:
        raise UnsupportedError(f"an activation other than {', '.join(_ACTIVATIONS)}")
    activation, count = _ACTIVATIONS[name]
    require(len(parameters) == count, f"{name} takes {count} parameters, not {len(parameters)}")
    return activation(x, *parameters)


@converts(
    MICROSOFT + "FusedConv", FLOAT32, **CONV_ATTRIBUTES, activation=STRING, activation_params=FLOATS
)
def _fused_conv(node: Node) -> Value:
    sums = convolution(node, node.input(0), node.input(1), node.optional(2))
    if residual := node.optional(3):
        sums = ops.add(sums, residual)
    return activated(sums, node.attrs.activation, node.attrs.activation_params or ())


# ---- Transposed convolutions. Their padding is cut from the result, and may be negative after it.


def _uncut_size(slide: Slide) -> int:
    return (slide.size - 1) * slide.stride + slide.span


def _transposed_size(slide: Slide) -> int:
    return _uncut_size(slide) - slide.before - slide.after


def _transposed_slides(node: Node, x: Value, w: Value) -> list[Slide]:
    slides, auto_pad = _stated_slides(node, x, w.shape[2:]), node.attrs.auto_pad
    extras = _for_each_axis(node, "output_padding", [0] * len(slides), 0)
    sizes = node.attrs.output_shape
    if sizes and len(sizes) == len(x.shape):
        sizes = sizes[2:]
    if not sizes and auto_pad.startswith("SAME"):
        sizes = [each.size * each.stride for each in slides]
    if not sizes:
        return [
            replace(each, after=each.after - extra)
            for each, extra in zip(slides, extras, strict=True)
        ]
    cut = []
    for each, extra, size in zip(slides, extras, sizes, strict=True):
        before = _evenly_padded(each, _uncut_size(each) + extra - size, auto_pad).before
        cut.append(replace(each, before=before, after=_uncut_size(each) - before - size))
    return cut


def _spread_out(x: Value, slides: Sequence[Slide]) -> Value:
    """With zeros between and around its values, so that a plain convolution does the rest."""
    paired = ops.reshape(x, [*x.shape[:2], *(dim for each in slides for dim in (each.size, 1))])
    gaps = [side for each in slides for side in ((0, 0), (0, each.stride - 1))]
    spread = ops.reshape(
        padded(paired, gaps), [*x.shape[:2], *(each.size * each.stride for each in slides)]
    )
    whole = padded(spread, [(each.span - 1, each.span + max(-each.after, 0)) for each in slides])
    begin = [0, 0, *(each.before for each in slides)]
    size = [*x.shape[:2], *(_transposed_size(each) + each.span - 1 for each in slides)]
    return ops.strided_slice(whole, begin, size)


def _plain_weights(w: Value, groups: int) -> Value:
    """From [inputs, outputs / groups, ...] to [outputs, inputs / groups, ...], mirrored."""
    inputs, outputs, *window = w.shape
    swapped = ops.transpose(ops.reshape(w, (groups, inputs // groups, outputs, -1)), (0, 2, 1, 3))
    last = (0, 0, 0, swapped.shape[3] - 1)
    mirrored = ops.strided_slice(swapped, last, swapped.shape, (1, 1, 1, -1))
    return ops.reshape(mirrored, (groups * outputs, inputs // groups, *window))


@converts("ConvTranspose", FLOAT32, **CONV_ATTRIBUTES, output_padding=INTS, output_shape=INTS)
def _conv_transpose(node: Node) -> Value:
    """1-D, 2-D and 3-D. Groups, dilations and 3-D are slower."""
    x, w, bias, groups = node.input(0), node.input(1), node.optional(2), node.attrs.group
    slides = _transposed_slides(node, x, w)
    require(groups > 0 and w.shape[0] == x.shape[1], f"weights of {w.type} do not fit {x.type}")
    if groups > 1 or len(slides) > 2 or any(each.dilation > 1 for each in slides):
        spread = _spread_out(x, slides)
        plain = [
            Slide(size, each.taps, dilation=each.dilation)
            for size, each in zip(spread.shape[2:], slides, strict=True)
        ]
        return _convolve(spread, _plain_weights(w, groups), bias, plain, groups)
    rows, columns = rows_and_columns(slides)
    sums = ops.conv2d_transpose(
        as_image(x),
        ops.transpose(as_image(w), (3, 1, 2, 0)),
        strides=(rows.stride, columns.stride),
        padding=(rows.before, columns.before),
        output_size=(_transposed_size(rows), _transposed_size(columns)),
    )
    return from_image(_with_bias(sums, bias), len(x.shape))
