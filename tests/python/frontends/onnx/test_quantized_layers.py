"""Each quantized layer runs on the integer kernels, within a step of ONNX's definition."""

import numpy as np
import pytest

import pyloader
from support.onnx_graphs import OnnxGraph, run_as_written

IMAGE = (2, 4, 5, 6)


class Layer:
    """One layer between quantizers. Its inputs and its output are integers."""

    def __init__(self, dtype, seed):
        self.dtype, self.random = np.dtype(dtype), np.random.default_rng(seed)
        self.g, self.inputs = OnnxGraph(), []

    def stored(self, shape):
        limits = np.iinfo(self.dtype)
        return self.random.integers(limits.min, limits.max + 1, shape, self.dtype)

    def parameters(self, scale):
        middle = 128 if self.dtype == np.uint8 else 0
        zero_point = self.dtype.type(middle + self.random.integers(-40, 40))
        return np.float32(scale * self.random.uniform(0.7, 1.4)), zero_point

    def raw(self, shape=IMAGE, scale=0.02):
        self.inputs.append(self.stored(shape))
        return self.g.input(shape, self.dtype), *self.parameters(scale)

    def real(self, shape=IMAGE):
        return self.g.DequantizeLinear(*self.raw(shape))

    def raw_weights(self, shape, axis):
        if self.dtype == np.uint8:
            return self.stored(shape), *self.parameters(0.005)
        scales = self.random.uniform(0.002, 0.008, shape[axis]).astype(np.float32)
        return self.stored(shape), scales, np.zeros(shape[axis], np.int8)

    def weights(self, shape, axis=0):
        return self.g.DequantizeLinear(*self.raw_weights(shape, axis), axis=axis)

    def raw_bias(self, size):
        return self.random.integers(-5000, 5000, size, np.int32)

    def bias(self, size):
        return self.g.DequantizeLinear(self.raw_bias(size), np.float32(1e-4))

    def quantized(self, real, scale=0.04):
        return self.g.QuantizeLinear(real, *self.parameters(scale))

    def contributed(self, op_type, *inputs, **attributes):
        return getattr(self.g, op_type)(*inputs, domain="com.microsoft", **attributes)


def hard_swish(a):
    x = a.real()
    return a.quantized(a.g.Mul(x, a.g.HardSigmoid(x, alpha=1 / 6)), 0.02)


def trained_with_quantizers(a):
    weights = a.random.normal(0, 0.3, (3, 4, 1, 1)).astype(np.float32)
    scale, zero_point = a.parameters(0.01)
    stored = a.g.QuantizeLinear(weights, scale, zero_point)
    return a.quantized(a.g.Conv(a.real(), a.g.DequantizeLinear(stored, scale, zero_point)))


LAYERS = {
    "conv": lambda a: a.quantized(
        a.g.Relu(a.g.Conv(a.real(), a.weights((3, 4, 3, 3)), a.bias(3), pads=[1] * 4))
    ),
    "conv 1-D": lambda a: a.quantized(
        a.g.Conv(a.real((1, 4, 9)), a.weights((3, 4, 3)), a.bias(3), strides=[2])
    ),
    "depthwise": lambda a: a.quantized(
        a.g.Clip(
            a.g.Conv(a.real(), a.weights((4, 1, 3, 3)), group=4), np.float32(-1), np.float32(2)
        )
    ),
    "transposed": lambda a: a.quantized(
        a.g.ConvTranspose(a.real(), a.weights((4, 3, 2, 2), 1), a.bias(3), strides=[2, 2])
    ),
    "trained with quantizers": trained_with_quantizers,
    "gemm": lambda a: a.quantized(a.g.Gemm(a.real((2, 9)), a.weights((5, 9)), a.bias(5), transB=1)),
    "linear": lambda a: a.quantized(a.g.Add(a.g.MatMul(a.real(), a.weights((6, 3), 1)), a.bias(3))),
    "matmul": lambda a: a.quantized(a.g.MatMul(a.real(), a.real((2, 4, 6, 3))), 0.1),
    "add": lambda a: a.quantized(a.g.Add(a.real(), a.real((4, 1, 1)))),
    "subtract": lambda a: a.quantized(a.g.Sub(a.real(), a.real())),
    "multiply": lambda a: a.quantized(a.g.Mul(a.real(), a.real())),
    "concatenate": lambda a: a.quantized(a.g.Concat(a.real(), a.real(), axis=1)),
    "max pool": lambda a: a.quantized(
        a.g.MaxPool(a.real(), kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1)
    ),
    "average pool": lambda a: a.quantized(a.g.AveragePool(a.real(), kernel_shape=[2, 2])),
    "finer average pool": lambda a: a.quantized(
        a.g.AveragePool(a.real(), kernel_shape=[3, 3]), 0.005
    ),
    "global pool": lambda a: a.quantized(a.g.GlobalAveragePool(a.real()), 0.012),
    "softmax": lambda a: a.quantized(a.g.Softmax(a.real(), axis=1), 0.006),
    "sigmoid": lambda a: a.quantized(a.g.Sigmoid(a.real()), 0.006),
    "hard swish": hard_swish,
    "moves": lambda a: a.quantized(
        a.g.Flatten(a.g.Pad(a.g.Transpose(a.real()), np.int64([1, 0] * 4)))
    ),
    "QLinearConv": lambda a: a.g.Flatten(
        a.g.QLinearConv(
            *a.raw(), *a.raw_weights((3, 4, 3, 3), 0), *a.parameters(0.05), a.raw_bias(3)
        )
    ),
    "QLinearMatMul": lambda a: a.g.QLinearMatMul(
        *a.raw(), *a.raw_weights((6, 3), 1), *a.parameters(0.05)
    ),
    "QGemm": lambda a: a.contributed(
        "QGemm",
        *a.raw((2, 9)),
        *a.raw_weights((5, 9), 0),
        a.raw_bias(5),
        *a.parameters(0.05),
        transB=1,
    ),
    "QLinearAdd": lambda a: a.contributed("QLinearAdd", *a.raw(), *a.raw(), *a.parameters(0.04)),
    "QLinearMul": lambda a: a.contributed("QLinearMul", *a.raw(), *a.raw(), *a.parameters(0.04)),
    "QLinearSigmoid": lambda a: a.contributed("QLinearSigmoid", *a.raw(), *a.parameters(0.006)),
    "QLinearLeakyRelu": lambda a: a.contributed(
        "QLinearLeakyRelu", *a.raw(), *a.parameters(0.02), alpha=0.2
    ),
    "QLinearConcat": lambda a: a.contributed(
        "QLinearConcat", *a.parameters(0.02), *a.raw(), *a.raw(), axis=2
    ),
    "QLinearAveragePool": lambda a: a.contributed(
        "QLinearAveragePool", *a.raw(), *a.parameters(0.04), kernel_shape=[2, 2], channels_last=1
    ),
    "QLinearGlobalAveragePool": lambda a: a.contributed(
        "QLinearGlobalAveragePool", *a.raw(), *a.parameters(0.01)
    ),
}


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_within_a_step_and_has_no_floats(name, dtype):
    for seed in range(4):
        layer = Layer(dtype, seed)
        model = layer.g.model(LAYERS[name](layer))
        loaded = pyloader.load(pyloader.from_onnx(model))
        (ours,), (theirs,) = loaded.run(layer.inputs), run_as_written(model, layer.inputs)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert len(np.unique(theirs)) > 4
        assert np.abs(ours.astype(int) - theirs).max() <= 1
        tensors = [tensor for node in loaded.nodes for tensor in node.inputs + node.outputs]
        assert [tensor.name for tensor in tensors if tensor.dtype.kind == "f"] == []


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_quantizing_rounds_halves_to_even(dtype):
    g, halves = OnnxGraph(21), np.arange(-600, 600, dtype=np.float32) / 4
    model = g.model(g.QuantizeLinear(g.input(halves.shape), np.float32(0.5), np.array(3, dtype)))
    (ours,) = pyloader.load(pyloader.from_onnx(model)).run([halves])
    np.testing.assert_array_equal(ours, run_as_written(model, [halves])[0])


@pytest.mark.parametrize("op_type", ["MatMulInteger", "ConvInteger"])
def test_dynamic_quantization_gives_exact_sums(op_type):
    g, random = OnnxGraph(), np.random.default_rng(0)
    x = random.normal(1, 2, IMAGE).astype(np.float32)
    stored = g.DynamicQuantizeLinear(g.input(IMAGE))
    g.nodes[-1].output.extend(["scale", "zero_point"])
    shape, padding = (
        ((6, 3), {}) if op_type == "MatMulInteger" else ((3, 4, 3, 3), {"pads": [1] * 4})
    )
    weights = random.integers(256, size=shape, dtype=np.uint8)
    model = g.model(
        getattr(g, op_type)(stored, weights, "zero_point", np.uint8(99), **padding), "scale"
    )
    for ours, theirs in zip(
        pyloader.load(pyloader.from_onnx(model)).run([x]), run_as_written(model, [x]), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("dtype", ["int8", "float16"])
def test_small_weights_stay_small_under_a_float_layer(dtype):
    g, random = OnnxGraph(), np.random.default_rng(0)
    stored = random.integers(-100, 100, (32, 4, 3, 3)).astype(dtype)
    if dtype == "int8":
        x = random.normal(size=IMAGE).astype(np.float32)
        weights = g.DequantizeLinear(stored, random.uniform(1, 2, 32).astype(np.float32), axis=0)
    else:
        x, weights = random.normal(size=IMAGE).astype(np.float16), stored
    model = g.model(g.Conv(g.input(IMAGE, x.dtype), weights))
    loaded = pyloader.load(pyloader.from_onnx(model))
    np.testing.assert_allclose(loaded.run([x])[0], run_as_written(model, [x])[0], 2e-3, 1e-2)
    assert sum(weight.nbytes for weight in loaded.weights) < stored.nbytes + 400
