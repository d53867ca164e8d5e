"""Seeded networks of the layers that can run row by row, as TFLite models."""

import math

import numpy as np

from support.tflite_builder import Operator, Tensor, write_model

SAME, VALID = 0, 1


class Network:
    def __init__(self, seed, dtype):
        self.random, self.dtype, self.operators = np.random.default_rng(seed), dtype, []

    def between(self, low, high):
        return int(self.random.integers(low, high, endpoint=True))

    def values(self, shape):
        if self.dtype == "float32":
            return self.random.uniform(-1, 1, shape).astype(np.float32)
        return self.random.integers(-127, 127, shape, np.int8)

    def tensor(self, shape, like=None, data=None):
        if self.dtype == "float32":
            return Tensor(list(shape), "float32", data=data)
        scales = like.scales if like else [self.random.uniform(0.03, 0.06)]
        zero_point = like.zero_point if like else self.between(-20, 20)
        return Tensor(list(shape), "int8", scales=scales, zero_point=zero_point, data=data)

    def integers(self, values):
        return Tensor([len(values)], "int32", data=np.array(values, np.int32))

    def weights_and_bias(self, x, shape, channels):
        gain = 1.5 / math.sqrt(math.prod(shape) / channels)
        if self.dtype == "float32":
            weights = self.tensor(shape, data=self.values(shape) * np.float32(gain))
            return weights, self.tensor([channels], data=self.values(channels))
        scale, bias = gain / 127, self.random.integers(-999, 999, channels, np.int32)
        return (
            Tensor(list(shape), "int8", scales=[scale], data=self.values(shape)),
            Tensor([channels], "int32", scales=[scale * x.scales[0]], data=bias),
        )

    def add(self, name, inputs, output, table="", **options):
        spelled = {key.title().replace("_", ""): value for key, value in options.items()}
        self.operators.append(Operator(name, inputs, [output], table, spelled))
        return output

    def window(self, x, keeps_size, dilates=True):
        """The taps, the output's height and width, and the options."""
        padding = SAME if keeps_size else self.between(SAME, VALID)
        taps, sizes, options = [], [], {"padding": padding}
        for axis, size in zip("hw", x.shape[1:3], strict=True):
            count, dilation = self.between(1, 4), self.between(1, 2) if dilates else 1
            if padding == VALID and (count - 1) * dilation >= size:
                count = 1
            stride = 1 if keeps_size or size < 8 else self.between(1, 3)
            reach = (count - 1) * dilation if padding == VALID else 0
            taps.append(count)
            sizes.append(math.ceil((size - reach) / stride))
            options[f"stride_{axis}"] = stride
            options |= {f"dilation_{axis}_factor": dilation} if dilates else {}
        return taps, sizes, options

    def conv(self, x, channels=None, keeps_size=False):
        channels = channels or self.between(3, 16)
        taps, sizes, options = self.window(x, keeps_size)
        inputs = [x, *self.weights_and_bias(x, (channels, *taps, x.shape[3]), channels)]
        return self.add("CONV_2D", inputs, self.tensor([1, *sizes, channels]), "Conv2D", **options)

    def depthwise(self, x, keeps_size=False):
        taps, sizes, options = self.window(x, keeps_size)
        inputs = [x, *self.weights_and_bias(x, (1, *taps, x.shape[3]), x.shape[3])]
        y = self.tensor([1, *sizes, x.shape[3]])
        return self.add(
            "DEPTHWISE_CONV_2D", inputs, y, "DepthwiseConv2D", depth_multiplier=1, **options
        )

    def transposed(self, x):
        channels, taps = self.between(2, 8), [self.between(1, 4), self.between(1, 3)]
        strides = [self.between(1, 3) if 1 < size < 24 else 1 for size in x.shape[1:3]]
        shape = [1, x.shape[1] * strides[0], x.shape[2] * strides[1], channels]
        weights, bias = self.weights_and_bias(x, (channels, *taps, x.shape[3]), channels)
        options = {"padding": SAME, "stride_h": strides[0], "stride_w": strides[1]}
        inputs = [self.integers(shape), weights, x, bias]
        return self.add("TRANSPOSE_CONV", inputs, self.tensor(shape), "TransposeConv", **options)

    def pool(self, x):
        (height, width), sizes, options = self.window(x, keeps_size=False, dilates=False)
        name = ["MAX_POOL_2D", "AVERAGE_POOL_2D"][self.between(0, 1)]
        y = self.tensor([1, *sizes, x.shape[3]], like=x)
        return self.add(name, [x], y, "Pool2D", filter_height=height, filter_width=width, **options)

    def residual(self, x):
        branch = self.depthwise(self.conv(x, keeps_size=True), keeps_size=True)
        branch = self.conv(branch, x.shape[3], keeps_size=True)
        return self.add("ADD", [x, branch], self.tensor(x.shape), "Add")

    def gated(self, x):
        gate = self.conv(self.whole_pool(x), x.shape[3], keeps_size=True)
        return self.add("MUL", [x, gate], self.tensor(x.shape), "Mul")

    def joined(self, x):
        y = self.tensor([*x.shape[:3], 2 * x.shape[3]], like=x)
        other = self.add("RELU", [x], self.tensor(x.shape, like=x))
        return self.add("CONCATENATION", [x, other], y, "Concatenation", axis=3)

    def padded(self, x):
        """Then a pool, since a convolution would take the padding in."""
        pads = [[0, 0], *([self.between(0, 2), self.between(0, 2)] for _ in range(3))]
        shape = [size + sum(pad) for size, pad in zip(x.shape, pads, strict=True)]
        paddings = Tensor([4, 2], "int32", data=np.array(pads, np.int32))
        return self.pool(self.add("PAD", [x, paddings], self.tensor(shape, like=x)))

    def cropped(self, x):
        begin = [self.between(0, size // 3) for size in x.shape]
        shape = [
            size - cut - self.between(0, size // 3)
            for size, cut in zip(x.shape, begin, strict=True)
        ]
        inputs = [x, self.integers(begin), self.integers(shape)]
        return self.add("SLICE", inputs, self.tensor(shape, like=x))

    def leaky(self, x):
        return self.add("LEAKY_RELU", [x], self.tensor(x.shape), "LeakyRelu", alpha=0.2)

    def whole_pool(self, x):
        options = {"filter_height": x.shape[1], "filter_width": x.shape[2], "padding": VALID}
        y = self.tensor([1, 1, 1, x.shape[3]], like=x)
        return self.add("AVERAGE_POOL_2D", [x], y, "Pool2D", stride_h=1, stride_w=1, **options)

    def mean(self, x):
        return self.add("MEAN", [x, self.integers([1, 2])], self.tensor([1, x.shape[3]]), "Reducer")

    def dense(self, x):
        channels = self.between(1, 9)
        inputs = [x, *self.weights_and_bias(x, (channels, math.prod(x.shape)), channels)]
        return self.add("FULLY_CONNECTED", inputs, self.tensor([1, channels]), "FullyConnected")


def image_network(seed, dtype="int8"):
    """The model, and an input. One in five is an image of one row."""
    net = Network(seed, dtype)
    sizes = (
        [1, net.between(60, 200)] if seed % 5 == 0 else [net.between(12, 30), net.between(5, 14)]
    )
    x = first = net.tensor([1, *sizes, net.between(1, 3)])
    x = net.conv(x, net.between(8, 16), keeps_size=True)
    layers = [net.conv, net.depthwise, net.transposed, net.pool, net.residual]
    layers += [net.gated, net.joined, net.leaky, net.padded, net.cropped]
    for _ in range(net.between(1, 4)):
        x = layers[net.between(0, len(layers) - 1)](x)
    [net.whole_pool, net.mean, net.dense, net.conv][net.between(0, 3)](x)
    return write_model(net.operators), net.values(first.shape)
