"""Operators with weights or windows."""

import math
from dataclasses import replace

import numpy as np

from support.tflite_builder import Operator, Tensor, run_litert
from support.tflite_cases.draw import first_scale, integers, reshaped

SAME, VALID = 0, 1


def _window(draw, channels, dilated=True):
    """An input, a kernel's size, the output's first three dimensions, and the options."""
    padding = draw.one_of(SAME, VALID)
    options = {"Padding": padding, "FusedActivationFunction": draw.activation()}
    batch, sizes, kernel, results = draw.one_of(1, 1, 2), [], [], []
    for axis in "HW":
        taps, stride = draw.one_of(1, 2, 3, 3, 4, 5), draw.one_of(1, 1, 2, 3)
        dilation = draw.one_of(1, 1, 2, 3) if dilated else 1
        reach = (taps - 1) * dilation if padding == VALID else 0
        sizes.append(reach + draw.between(1, 7))
        kernel.append(taps)
        results.append(math.ceil((sizes[-1] - reach) / stride))
        options[f"Stride{axis}"] = stride
        if dilated:
            options[f"Dilation{axis}Factor"] = dilation
    return draw.tensor([batch, *sizes, channels]), kernel, [batch, *results], options


def _weighted(draw, x, shape, axis, result):
    """Weights with their channels along `axis`, a bias or None, and an output that fits them."""
    channels = shape[axis]
    terms = math.prod(shape) // channels
    if draw.dtype == "float32":
        weights = draw.constant(draw.tensor(shape))
        weights.data /= 16
        bias = draw.constant(draw.tensor([channels]))
        return weights, bias if draw.chance(0.75) else None, draw.tensor(result)
    scales = tuple(draw.scale(0.002) for _ in range(draw.one_of(1, channels)))
    weights = draw.constant(Tensor(tuple(shape), "int8", scales, axis=axis))
    weights.data = np.maximum(weights.data, -127)
    bias = integers(draw.random.integers(-9000, 9000, channels))
    if draw.dtype == "int16":
        bias = integers(bias.data * 200 + draw.between(0, 199), draw.one_of("int32", "int64"))
    bias.scales = tuple(first_scale(x) * scale for scale in scales)
    output = draw.result(result, bias.scales[0], 150 * math.sqrt(terms))
    return weights, bias if draw.chance(0.75) else None, output


def _operands(draw, *tensors):
    """A missing bias is spelled as no input, or as the input -1."""
    return list(tensors if tensors[-1] or draw.chance() else tensors[:-1])


def conv_2d(draw, name):
    groups, depth = draw.one_of(1, 1, 1, 2, 3), draw.one_of(1, 2, 3, 4, 8, 17)
    channels = groups * draw.one_of(1, 2, 3, 5, 8, 17)
    x, kernel, result, options = _window(draw, groups * depth)
    weights, bias, y = _weighted(draw, x, [channels, *kernel, depth], 0, [*result, channels])
    return Operator(name, [x, weights, bias] if bias else [x, weights], [y], "Conv2D", options)


def depthwise_conv_2d(draw, name):
    depth, multiplier = draw.one_of(1, 2, 3, 8, 19), draw.one_of(1, 1, 2, 3)
    x, kernel, result, options = _window(draw, depth)
    channels = depth * multiplier
    weights, bias, y = _weighted(draw, x, [1, *kernel, channels], 3, [*result, channels])
    options["DepthMultiplier"] = multiplier
    if bias and draw.dtype == "int16":
        bias = replace(bias, dtype="int64", data=bias.data.astype(np.int64))
    operands = [x, weights, bias] if bias else [x, weights]
    return Operator(name, operands, [y], "DepthwiseConv2D", options)


def transpose_conv(draw, name):
    """The gradient of a convolution, so that one's input and output change places."""
    depth, channels = draw.one_of(1, 3, 8, 17), draw.one_of(1, 2, 5, 9)
    large, kernel, small, options = _window(draw, channels, dilated=False)
    x = draw.tensor([*small, depth])
    weights, bias, y = _weighted(draw, x, [channels, *kernel, depth], 0, large.shape)
    if bias and draw.dtype == "int16" and bias.dtype == "int32":
        draw.reference = run_litert  # TFLite Micro reads such a bias as int64
    operands = [integers(large.shape), weights, x] + ([bias] if bias else [])
    return Operator(name, operands, [y], "TransposeConv", options)


def fully_connected(draw, name):
    rows, depth = draw.shape(1, 3, 3), draw.one_of(1, 3, 16, 33, 70)
    channels, keep = draw.one_of(1, 2, 7, 16, 19), draw.chance()
    flattened = not keep and draw.chance(0.3)
    x = draw.tensor([1, math.prod(rows) * depth] if flattened else [*rows, depth])
    result = [*rows, channels] if keep else [math.prod(rows), channels]
    weights, bias, y = _weighted(draw, x, [channels, depth], 0, result)
    options = {"KeepNumDims": keep, "FusedActivationFunction": draw.activation()}
    return Operator(name, _operands(draw, x, weights, bias), [y], "FullyConnected", options)


def batch_matmul(draw, name):
    rows, depth, columns = draw.between(1, 6), draw.one_of(1, 2, 7, 20), draw.between(1, 9)
    batch = draw.shape(0, 3, 3)
    flips = {"AdjX": draw.chance(), "AdjY": draw.chance()}
    batches, operands = [], []
    for matrix, flip in zip([(rows, depth), (depth, columns)], flips.values(), strict=True):
        batches.append([draw.one_of(1, dim, dim) for dim in batch[draw.one_of(0, 0, 1) :]])
        operands.append(draw.tensor([*batches[-1], *(matrix[::-1] if flip else matrix)]))
    a, b = operands
    y = draw.result(
        [*np.broadcast_shapes(*batches), rows, columns],
        first_scale(a) * first_scale(b),
        300 * math.sqrt(depth) * (256 if draw.dtype == "int16" else 1),
    )
    return Operator(name, [a, draw.maybe_constant(b)], [y], "BatchMatMul", flips)


def pool(draw, name):
    channels = draw.one_of(1, 3, 8, 19)
    x, kernel, result, options = _window(draw, channels, dilated=False)
    options |= {"FilterHeight": kernel[0], "FilterWidth": kernel[1]}
    return Operator(name, [x], [reshaped(x, [*result, channels])], "Pool2D", options)


def resize(draw, name):
    x = draw.tensor([draw.between(1, 2), *draw.shape(2, 2, 9), draw.between(1, 4)])
    size = [draw.one_of(2 * dim, draw.between(1, 15)) for dim in x.shape[1:3]]
    options = draw.one_of({}, {"AlignCorners": True}, {"HalfPixelCenters": True})
    table = "ResizeBilinear" if name == "RESIZE_BILINEAR" else "ResizeNearestNeighbor"
    if table == "ResizeNearestNeighbor" and "HalfPixelCenters" in options:
        draw.reference = run_litert
    if table == "ResizeBilinear" and draw.dtype == "int16":
        draw.reference = run_litert
    y = reshaped(x, [x.shape[0], *size, x.shape[3]])
    return Operator(name, [x, integers(size)], [y], table, options)


GENERATORS = {
    "CONV_2D": conv_2d,
    "DEPTHWISE_CONV_2D": depthwise_conv_2d,
    "TRANSPOSE_CONV": transpose_conv,
    "FULLY_CONNECTED": fully_connected,
    "BATCH_MATMUL": batch_matmul,
    "AVERAGE_POOL_2D": pool,
    "MAX_POOL_2D": pool,
    "RESIZE_NEAREST_NEIGHBOR": resize,
    "RESIZE_BILINEAR": resize,
}
