"""Convolutions and matrix products. Images are NHWC.

With int8 arguments they give int32 sums of (x - zero point) * (w - zero point), which `bias_add`
and `requantize` take further. With int16 inputs they give int64 sums, for `narrow_sums`.

A float32 layer may have int8 or float16 weights, which count as their `dequantize`.
"""

from typing import Any

import numpy as np

from pyloader.base.arrays import DType, Shape
from pyloader.base.errors import InputError, UnsupportedError
from pyloader.ir.checks import (
    REAL_OR_INT16,
    Pair,
    broadcast_shape,
    of_dtype,
    of_rank,
    pair,
    quantization_of,
    require,
    same_dtype,
)
from pyloader.ir.fixed_point import scale_fields
from pyloader.ir.kernels import (
    absent,
    attributes,
    bounds,
    broadcast_walk,
    kernel,
    output_range,
    scale,
    table,
    zero_point,
)
from pyloader.ir.operator import Built, Fused, Fuses, operator
from pyloader.ir.ops.elementwise.quantization import rescaling_factors
from pyloader.ir.ops.layers.windows import Padding, padded_sides, slide
from pyloader.ir.ops.movement import lowered_transpose
from pyloader.ir.values import Quantization, TensorType, Value

_SHORTEST_ROW_WORTH_A_BIAS = 512
_KERNELS = {
    "conv2d": "conv2d",
    "dense": "conv2d",
    "depthwise_conv2d": "depthwise_conv2d",
    "conv2d_transpose": "transpose_conv2d",
}
_SUM_TYPES: dict[str, DType] = {"int8": np.dtype(np.int32), "int16": np.dtype(np.int64)}


def takes_compact_weights(layer: Value, w: Value) -> bool:
    """Whether the layer could take `w` itself, in place of `dequantize(w)`."""
    if layer.op not in _KERNELS or layer.attrs.get("kernel_layout", "OHWI") != "OHWI":
        return False
    channel_axis = 3 if layer.op == "depthwise_conv2d" else 0
    return w.dtype == np.float16 or (
        w.dtype.itemsize == 1 and quantization_of(w).axis in (None, channel_axis)
    )


def _check_operands(x: Value, w: Value, is_layer: bool) -> None:
    if is_layer and x.dtype == np.float32 and w.type.dtype_name in ("int8", "float16"):
        return
    if x.dtype != np.int16:
        same_dtype(x, w)
        return
    of_dtype(w, *(["int8"] if is_layer else ["int8", "int16"]))
    if zero_point(x) or zero_point(w):
        raise UnsupportedError("an int16 layer's zero points must be 0")


def _product_type(shape: Shape, x: Value, w: Value, channel_axis: int | None) -> TensorType:
    _check_operands(x, w, is_layer=channel_axis is not None)
    require(
        w.dtype.kind == "f" or quantization_of(w).axis in (None, channel_axis),
        "the weights' scales must follow their output channels",
    )
    if x.dtype.kind == "f":
        return TensorType(shape, x.dtype)
    input_scale = quantization_of(x).scale
    scales = [input_scale * each for each in quantization_of(w).scales]
    return TensorType(shape, _SUM_TYPES[x.type.dtype_name], Quantization(scales, 0, len(shape) - 1))


def _int8_range(fused: Fused) -> dict[str, float]:
    """A kernel that gives its int32 sums ignores the range, but still wants a valid one."""
    if fused.requantize is None:
        return {"zero_point": 0, "low": -128, "high": 127}
    return output_range(fused.result, fused.activation)


def _int16_bounds(fused: Fused) -> dict[str, float]:
    return bounds(fused.result, fused.activation) if fused.requantize else {"low": 0, "high": 0}


# ---- Convolutions, and dense layers as convolutions of one pixel


def _weight_axes(w: Value, layout: str) -> dict[str, int]:
    if layout != "OHWI" and sorted(layout) != sorted("OHWI"):
        raise InputError(f"kernel_layout must be an order of OHWI, not {layout!r}")
    return dict(zip(layout, of_rank(w, 4, "the weights"), strict=True))


def can_fuse_padding(pad: Value) -> bool:
    """Whether a convolution's own padding can do the same."""
    widths = pad.attrs["widths"]
    only_around_image = len(widths) == 4 and widths[0] == widths[3] == (0, 0)
    return bool(only_around_image and pad.attrs["value"] == zero_point(pad))


def _geometry(value: Value, padding: Value | None) -> dict[str, Any]:
    attrs = value.attrs
    top, left = attrs.get("padding", (0, 0))[:2]
    if padding:
        _, (above, _), (before, _), _ = padding.attrs["widths"]
        top, left = top + above, left + before
    is_depthwise = value.op == "depthwise_conv2d"
    return {
        "strides": attrs.get("strides", (1, 1)),
        "dilations": attrs.get("dilations", (1, 1)),
        "padding": (top, left),
        "groups": value.inputs[0].shape[3] if is_depthwise else attrs.get("groups", 1),
    }


def _gains_from_a_bias(value: Value, x: Value, w: Value) -> bool:
    """A microcontroller's plan folds the input's zero point into the bias, which spares a dense
    layer a second pass over its weights. Beside long rows, a bias of zeros takes little flash."""
    is_long_dense = value.op == "dense" and w.shape[-1] >= _SHORTEST_ROW_WORTH_A_BIAS
    return is_long_dense and bool(zero_point(x)) and not zero_point(w)


def _lower_convolution(value: Value, fused: Fused) -> Value:
    x, w = (fused.padding or value).inputs[0], value.inputs[1]
    if (layout := value.attrs.get("kernel_layout", "OHWI")) != "OHWI":
        w = lowered_transpose(w, [layout.index(axis) for axis in "OHWI"])
    name, result, bias = _KERNELS[value.op], fused.result, fused.bias or absent(value)
    geometry = _geometry(value, fused.padding)
    if x.dtype.kind == "f" and w.dtype != x.dtype:
        limits = bounds(result, fused.activation)
        attrs = attributes(
            "conv_f32_compact", geometry=geometry, bounds=limits, weight_zero_point=zero_point(w)
        )
        scales = table(np.array(w.quantization.scales if w.quantization else (), np.float32))
        return kernel(f"{name}_f32_compact", result.type, x, w, bias, scales, attrs)
    if x.dtype.kind == "f":
        attrs = attributes("conv_f32", geometry=geometry, bounds=bounds(result, fused.activation))
        return kernel(f"{name}_f32", result.type, x, w, bias, attrs)
    factors = table(np.zeros(0, np.int32))
    if fused.requantize:
        factors = rescaling_factors(fused.requantize)
    if x.dtype == np.int16:
        attrs = attributes("conv_s16", geometry=geometry, bounds=_int16_bounds(fused))
        return kernel(f"{name}_s16", result.type, x, w, bias, factors, attrs)
    attrs = attributes(
        "conv_s8",
        geometry=geometry,
        input_zero_point=zero_point(x),
        weight_zero_point=zero_point(w),
        range=_int8_range(fused),
    )
    if not fused.bias and _gains_from_a_bias(value, x, w):
        bias = table(np.zeros(w.shape[0], np.int32))
    variant = "_asymmetric" if zero_point(w) and value.op != "conv2d_transpose" else ""
    return kernel(f"{name}_s8{variant}", result.type, x, w, bias, factors, attrs)


@operator(types=REAL_OR_INT16, lower=_lower_convolution, fuses=Fuses.LAYER)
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
    axes = _weight_axes(w, kernel_layout)
    shape, attrs = slide(x, (axes["H"], axes["W"]), strides, padding, dilations)
    if groups <= 0 or axes["I"] * groups != x.shape[3] or axes["O"] % groups:
        raise InputError(
            f"{kernel_layout} weights of {list(w.shape)} in {groups} groups do not fit "
            f"{x.shape[3]} channels"
        )
    result = _product_type((*shape, axes["O"]), x, w, kernel_layout.index("O"))
    return [x, w], result, {**attrs, "groups": int(groups), "kernel_layout": kernel_layout}


@operator(types=REAL_OR_INT16, lower=_lower_convolution, fuses=Fuses.LAYER)
def depthwise_conv2d(
    x: Value, w: Value, *, strides: Pair = 1, padding: Padding = 0, dilations: Pair = 1
) -> Built:
    """The weights are [1, height, width, channels * depth multiplier]."""
    one, height, width, channels = of_rank(w, 4, "the weights")
    shape, attrs = slide(x, (height, width), strides, padding, dilations)
    if one != 1 or not x.shape[3] or channels % x.shape[3]:
        raise InputError(f"weights of {list(w.shape)} do not fit {x.shape[3]} channels")
    return [x, w], _product_type((*shape, channels), x, w, 3), attrs


@operator(types=REAL_OR_INT16, lower=_lower_convolution, fuses=Fuses.LAYER)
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
    axes, steps = _weight_axes(w, kernel_layout), pair(strides, "strides")
    batch, *size, channels = of_rank(x, 4)
    require(
        axes["I"] == channels,
        f"{kernel_layout} weights of {list(w.shape)} do not fit {channels} channels",
    )
    window = pair((axes["H"], axes["W"]), "the window")
    sides = padded_sides(padding, window[0] - steps[0], window[1] - steps[1])
    implied = [(size[i] - 1) * steps[i] + window[i] - sides[i] - sides[i + 2] for i in range(2)]
    if str(padding).lower() == "same":
        implied = [size[i] * steps[i] for i in range(2)]
    out = pair(implied if output_size is None else output_size, "the output's size")
    result = _product_type((batch, *out, axes["O"]), x, w, kernel_layout.index("O"))
    return (
        [x, w],
        result,
        {"strides": steps, "padding": sides, "output_size": out, "kernel_layout": kernel_layout},
    )


@operator(types=REAL_OR_INT16, lower=_lower_convolution, fuses=Fuses.LAYER)
def dense(x: Value, w: Value) -> Built:
    """[rows, depth] times the transpose of [units, depth]."""
    (rows, depth), (units, weights_depth) = of_rank(x, 2), of_rank(w, 2, "the weights")
    if depth != weights_depth:
        raise InputError(f"weights of {list(w.shape)} do not fit {x.type}")
    return [x, w], _product_type((rows, units), x, w, 0), {}


# ---- Batched products


def _lower_batch_matmul(value: Value, fused: Fused) -> Value:
    a, b = value.inputs
    matrices = broadcast_walk(value.shape[:-2], a.shape[:-2], b.shape[:-2])
    if a.dtype.kind == "f":
        return kernel("batch_matmul_f32", value.type, a, b, matrices)
    factor = scale_fields(scale(value) / scale(fused.result))
    if a.dtype == np.int16:
        attrs = attributes("matmul_s16", scale=factor, bounds=_int16_bounds(fused))
        return kernel("batch_matmul_s16", fused.result.type, a, b, matrices, attrs)
    attrs = attributes(
        "matmul_s8",
        a_zero_point=zero_point(a),
        b_zero_point=zero_point(b),
        scale=factor,
        range=_int8_range(fused),
    )
    return kernel("batch_matmul_s8", fused.result.type, a, b, matrices, attrs)


@operator(types=REAL_OR_INT16, lower=_lower_batch_matmul, fuses=Fuses.REQUANTIZATION)
def batch_matmul(a: Value, b: Value) -> Built:
    """[..., rows, depth] times [..., depth, columns], broadcasting the leading axes."""
    require(
        len(a.shape) >= 2 and len(b.shape) >= 2 and a.shape[-1] == b.shape[-2],
        f"cannot multiply {a.type} by {b.type}",
    )
    shape = (*broadcast_shape(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    return [a, b], _product_type(shape, a, b, None), {}
