"""Cancelling transposes changes no result, and leaves a CNN with at most one at each end."""

import numpy as np
import pytest

import pyloader
from support.onnx_graphs import OnnxGraph, run_as_written


class RandomGraph:
    """Each step takes an earlier tensor, whose shape it follows with an array of zeros."""

    def __init__(self, seed):
        self.random, self.graph = np.random.default_rng(seed), OnnxGraph()
        self.shape = [int(size) for size in self.random.choice([1, 2, 3, 4, 6], 4)]
        self.tensors = [(self.graph.input(self.shape), np.zeros(self.shape))]

    def floats(self, *shape):
        return self.random.normal(size=shape).astype(np.float32)

    def axis(self, like):
        return int(self.random.integers(like.ndim))

    def transpose(self, x, like):
        order = self.random.permutation(like.ndim).tolist()
        return self.graph.Transpose(x, perm=order), like.transpose(order)

    def reshape(self, x, like):
        shape, left = [], like.size
        for _ in range(self.random.integers(4)):
            shape.append(int(self.random.choice([n for n in range(1, 9) if left % n == 0])))
            left //= shape[-1]
        return self.graph.Reshape(x, np.int64([*shape, left])), like.reshape(*shape, left)

    def convolve(self, x, like):
        if like.ndim not in (3, 4):
            return self.reshape(x, like)
        channels, taps = int(self.random.choice([1, 2, 4])), [1] * (like.ndim - 2)
        weights = self.floats(channels, like.shape[1], *taps)
        result = np.zeros((like.shape[0], channels, *like.shape[2:]))
        return self.graph.Conv(x, weights, self.floats(channels)), result

    def activate(self, x, like):
        return self.graph.Tanh(x), like

    def scale(self, x, like):
        shape = [size if self.random.random() < 0.4 else 1 for size in like.shape]
        return self.graph.Mul(x, self.floats(*shape[self.axis(like) :])), like

    def _partners(self, fits):
        partners = [each for each in self.tensors if fits(each[1].shape)]
        return partners[self.random.integers(len(partners))]

    def subtract(self, x, like):
        def broadcasts(shape):
            return all(
                a == b or 1 in (a, b) for a, b in zip(shape[::-1], like.shape[::-1], strict=False)
            )

        other, other_like = self._partners(broadcasts)
        return self.graph.Sub(other, x), other_like - like

    def concatenate(self, x, like):
        other, axis = self._partners(lambda shape: shape == like.shape)[0], self.axis(like)
        return self.graph.Concat(x, other, axis=axis), np.concatenate([like, like], axis)

    def pad(self, x, like):
        widths = self.random.integers(2, size=(2, like.ndim))
        return self.graph.Pad(x, widths.reshape(-1)), np.pad(like, widths.T)

    def slice(self, x, like):
        axis = self.axis(like)
        limits = [np.int64([n]) for n in (-1, -(10**6), axis, -2)]
        return self.graph.Slice(x, *limits), like.take(range(like.shape[axis] - 1, -1, -2), axis)

    def gather(self, x, like):
        axis = self.axis(like)
        indices = self.random.integers(
            like.shape[axis], size=[(), (2,)][like.ndim == 1 or self.axis(like) % 2]
        )
        return self.graph.Gather(x, indices, axis=axis), like.take(indices, axis)

    def reduce(self, x, like):
        axis, keep = self.axis(like), like.ndim == 1 or self.random.random() < 0.5
        result = self.graph.ReduceMean(x, np.int64([axis]), keepdims=int(keep))
        return result, like.mean(axis, keepdims=keep)

    def dense(self, x, like):
        weights = self.floats(3, like.size // len(like)) / np.float32(like.size**0.5)
        return self.graph.Gemm(self.graph.Flatten(x), weights, transB=1), np.zeros((len(like), 3))

    def softmax(self, x, like):
        return self.graph.Softmax(x, axis=self.axis(like)), like

    def grow(self):
        steps = [self.transpose, self.reshape, self.convolve] * 2
        steps += [self.activate, self.scale, self.subtract, self.concatenate, self.pad]
        steps += [self.slice, self.gather, self.dense, self.reduce, self.softmax]
        source = self.tensors[-int(self.random.choice([1, 1, 1, min(2, len(self.tensors))]))]
        made = steps[self.random.integers(len(steps))](*source)
        if made[1].size < 20_000:
            self.tensors.append(made)


@pytest.mark.parametrize(
    "seeds", [range(start, start + 40) for start in range(0, 200, 40)], ids=str
)
def test_random_graphs_give_onnx_runtime_s_results(seeds):
    for seed in seeds:
        drawn = RandomGraph(seed)
        for _ in range(12):
            drawn.grow()
        model = drawn.graph.model(*(name for name, _ in drawn.tensors[:0:-4]))
        inputs = [drawn.floats(*drawn.shape)]
        outputs = pyloader.load(pyloader.from_onnx(model)).run(inputs)
        for ours, theirs in zip(outputs, run_as_written(model, inputs), strict=True):
            assert ours.shape == theirs.shape, seed
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4, err_msg=f"seed {seed}")


@pytest.mark.parametrize("space", [(6, 8), (12,)])
def test_a_cnn_has_a_transpose_at_each_end_and_keeps_its_names(space):
    drawn, ones = RandomGraph(0), [1] * len(space)
    g = OnnxGraph()

    def conv(x, inputs, outputs):
        return g.Conv(x, drawn.floats(outputs, inputs, *[3] * len(space)), pads=ones * 2)

    first = g.Relu(g.Add(conv(g.input([1, 3, *space]), 3, 4), drawn.floats(4, *ones)))
    gate = g.Sigmoid(conv(g.GlobalAveragePool(first), 4, 4))
    joined = g.Concat(g.Mul(first, gate), g.Add(first, conv(first, 4, 4)), axis=1)
    pooled = g.MaxPool(g.PRelu(joined, drawn.floats(8, *ones)), kernel_shape=[2] * len(space))
    model, inputs = g.model(conv(pooled, 8, 5)), [drawn.floats(1, 3, *space)]
    loaded = pyloader.load(pyloader.from_onnx(model))
    np.testing.assert_allclose(loaded.run(inputs)[0], run_as_written(model, inputs)[0], atol=1e-3)
    working = [node for node in loaded.nodes if node.function != "__nop"]
    copies = [node for node in working if node.function == "packrt.copy"]
    assert copies == [working[0], working[-1]]
    assert {node.name for node in working} <= {node.name for node in g.nodes}
    layers = [node.name for node in working if node.function == "packrt.conv2d_f32"]
    assert sorted(layers) == sorted(node.name for node in g.nodes if node.op_type == "Conv")


def test_a_classifier_has_no_transpose_before_its_dense_layer():
    drawn, g = RandomGraph(0), OnnxGraph()
    image = g.Relu(g.Conv(g.input([1, 3, 4, 5]), drawn.floats(2, 3, 1, 1)))
    model = g.model(g.Gemm(g.Flatten(image), drawn.floats(7, 40), transB=1))
    loaded, inputs = pyloader.load(pyloader.from_onnx(model)), [drawn.floats(1, 3, 4, 5)]
    np.testing.assert_allclose(loaded.run(inputs)[0], run_as_written(model, inputs)[0], atol=1e-4)
    assert [node.function for node in loaded.nodes].count("packrt.copy") == 1
