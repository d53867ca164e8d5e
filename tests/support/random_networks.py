"""Seeded networks of layers on images, with branches that join again."""

import math

from support.tflite_builder import Operator
from support.tflite_cases.draw import integers, reshaped
from support.tflite_cases.layers import SAME, VALID, _weighted


def _window(draw, x, dilated=True):
    """A kernel's size, the output's first three dimensions, and the options."""
    padding, square = draw.one_of(SAME, SAME, VALID), draw.one_of(1, 3, 3, None)
    options, kernel, result = {"Padding": padding}, [], [x.shape[0]]
    for axis, size in zip("HW", x.shape[1:3], strict=True):
        taps, stride = square or draw.between(1, 5), draw.one_of(1, 1, 1, 1, 2, 3)
        dilation = draw.one_of(1, 1, 1, 2) if dilated else 1
        if padding == VALID and (taps - 1) * dilation >= size:
            taps = 1
        reach = (taps - 1) * dilation if padding == VALID else 0
        kernel.append(taps)
        result.append(math.ceil((size - reach) / stride))
        options[f"Stride{axis}"] = stride
        if dilated:
            options[f"Dilation{axis}Factor"] = dilation
    return kernel, result, options


def _biased(draw, x, shape, axis, result):
    while True:
        weights, bias, y = _weighted(draw, x, shape, axis, result)
        # Far-off scales would soon make every value of a deep network the same.
        is_lively = not y.scales or 0.3 < y.scales[0] / x.scales[0] < 3
        if bias and (is_lively or draw.chance(0.05)) and abs(y.zero_point) < 100:
            return weights, bias, y


def _conv(draw, x, _):
    channels = draw.one_of(1, 3, 4, 8, 8, 12, 16, 36)
    kernel, result, options = _window(draw, x)
    weights, bias, y = _biased(draw, x, [channels, *kernel, x.shape[3]], 0, [*result, channels])
    return Operator("CONV_2D", [x, weights, bias], [y], "Conv2D", options)


def _depthwise(draw, x, _):
    multiplier = draw.one_of(1, 1, 1, 2)
    channels = x.shape[3] * multiplier
    kernel, result, options = _window(draw, x)
    weights, bias, y = _biased(draw, x, [1, *kernel, channels], 3, [*result, channels])
    options["DepthMultiplier"] = multiplier
    return Operator("DEPTHWISE_CONV_2D", [x, weights, bias], [y], "DepthwiseConv2D", options)


def _transposed(draw, x, _):
    stride, channels = 2 if x.shape[1] < 10 else 1, draw.one_of(2, 4, 8)
    kernel = [draw.between(1, 4), draw.between(1, 4)]
    result = [x.shape[0], x.shape[1] * stride, x.shape[2] * stride, channels]
    weights, bias, y = _biased(draw, x, [channels, *kernel, x.shape[3]], 0, result)
    options = {"Padding": SAME, "StrideH": stride, "StrideW": stride}
    operands = [integers(result), weights, x, bias]
    return Operator("TRANSPOSE_CONV", operands, [y], "TransposeConv", options)


def _pool(draw, x, _):
    kernel, result, options = _window(draw, x, dilated=False)
    options |= {"FilterHeight": kernel[0], "FilterWidth": kernel[1]}
    name = draw.one_of("MAX_POOL_2D", "AVERAGE_POOL_2D")
    return Operator(name, [x], [reshaped(x, [*result, x.shape[3]])], "Pool2D", options)


def _activation(draw, x, _):
    options = {"Alpha": 0.5}
    return Operator("LEAKY_RELU", [x], [reshaped(x, x.shape)], "LeakyRelu", options)


def _arithmetic(draw, x, earlier):
    by_channel = draw.constant(reshaped(x, x.shape[3:]))
    other = draw.one_of(by_channel, *(each for each in earlier if each.shape == x.shape))
    operands = draw.one_of([x, other], [other, x])
    name = draw.one_of("Add", "Add", "Sub")
    return Operator(name.upper(), operands, [reshaped(x, x.shape)], name)


def _join(draw, x, earlier):
    axis = draw.one_of(1, 1, 3)

    def kind(tensor):
        return tensor.shape[:axis], tensor.shape[axis + 1 :], tensor.scales, tensor.zero_point

    alike = [each for each in earlier if kind(each) == kind(x)]
    parts = [draw.one_of(*alike) for _ in range(draw.between(1, 2))]
    parts.insert(draw.between(0, len(parts)), x)
    shape = list(x.shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return Operator("CONCATENATION", parts, [reshaped(x, shape)], "Concatenation", {"Axis": axis})


def _split(draw, x, _):
    axis = draw.one_of(1, 1, 3)
    count = 1 if x.shape[axis] % 2 else 2
    shape = list(x.shape)
    shape[axis] //= count
    parts = [reshaped(x, shape) for _ in range(count)]
    return Operator("SPLIT", [integers(axis), x], parts, "Split", {"NumSplits": count})


_LAYERS = (_conv, _conv, _depthwise, _depthwise, _transposed, _pool, _activation)
_WIRING = (_arithmetic, _arithmetic, _join, _split)
_MOST_ELEMENTS = 8000


def random_network(draw):
    """Its operators. The last one joins all that nothing else reads."""
    batch = draw.one_of(1, 1, 1, 2)
    shape = [batch, 2 * draw.between(3, 9), draw.between(4, 14), draw.one_of(1, 3, 4, 8)]
    tensors, operators, count = [draw.tensor(shape)], [], draw.between(2, 10)
    while len(operators) < count:
        x = tensors[-1] if draw.chance(0.7) else draw.one_of(*tensors)
        operator = draw.one_of(*_LAYERS, *_WIRING)(draw, x, tensors)
        if math.prod(operator.outputs[0].shape) <= _MOST_ELEMENTS:
            operators.append(operator)
            tensors += operator.outputs
    read = {tensor for operator in operators for tensor in operator.inputs}
    ends, parts = [tensor for tensor in tensors if tensor not in read], []
    if len(ends) == 1:
        return operators
    for end in ends:
        flat = reshaped(end, [math.prod(end.shape)])
        operators.append(Operator("RESHAPE", [end, integers(flat.shape)], [flat]))
        parts.append(reshaped(ends[0], flat.shape) if end.scales else flat)
        if end.scales:
            operators.append(Operator("QUANTIZE", [flat], [parts[-1]]))
    whole = reshaped(ends[0], [sum(part.shape[0] for part in parts)])
    return [*operators, Operator("CONCATENATION", parts, [whole], "Concatenation")]
