"""Dead channels are cut for microcontrollers. The whole model on the host is the reference."""

import numpy as np
import pytest

import pyloader
from pyloader import containers
from pyloader import graph as g
from pyloader.api.pack_options import PackOptions
from pyloader.api.packing import build_bundle, write_bundle
from pyloader.bundle.running import bundle_model
from pyloader.ir import ops
from support import shared

M4 = "cortex-m4"


class Layers:
    """Seeded int8 layers, many of whose filters and input channels are all zeros."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.count = 0

    def chance(self, odds=0.5):
        return self.random.random() < odds

    def quantization(self):
        return g.Quantization(self.random.uniform(0.04, 0.08), self.random.integers(-20, 20))

    def constant(self, data, quantization=None):
        self.count += 1
        return g.constant(data, quantization, f"w{self.count}")

    def weights(self, shape, axis):
        zero_point = int(self.random.integers(-9, 9)) if self.chance(0.25) else 0
        data = self.random.integers(-100, 100, shape, np.int8)
        data[..., self.random.random(shape[-1]) < self.random.choice([0, 0.2, 0.6])] = zero_point
        if axis == 0:
            data[self.random.random(shape[0]) < self.random.choice([0, 0.4, 0.8])] = zero_point
        count = 1 if zero_point or self.chance(0.3) else shape[axis]
        scales = self.random.uniform(0.002, 0.004, count)
        return self.constant(data, g.Quantization(scales, zero_point, axis))

    def finish(self, sums):
        if self.chance(0.8):
            bias = self.random.integers(-9000, 9000, sums.shape[-1], np.int32)
            sums = g.bias_add(sums, self.constant(bias))
        y = g.requantize(sums, self.quantization())
        return g.clip(y, y.quantization.zero_point) if self.chance() else y

    def conv(self, x, channels, padding="same"):
        size = int(self.random.choice([1, 1, 2, 3]))
        size = size if padding == "same" else min(size, x.shape[1])
        w = self.weights((channels, size, size, x.shape[3]), 0)
        return self.finish(g.conv2d(x, w, padding=padding))

    def depthwise(self, x, multiplier=1):
        w = self.weights((1, 3, 3, x.shape[3] * multiplier), 3)
        return self.finish(g.depthwise_conv2d(x, w, padding="same"))

    def any_layer(self, x):
        channels, q = x.shape[3], self.quantization()
        operand = self.constant(self.random.integers(-99, 99, channels, np.int8), q)
        choices = [
            lambda: self.conv(x, self.random.integers(5, 24)),
            lambda: self.conv(x, self.random.integers(5, 24), "valid"),
            lambda: self.depthwise(x),
            lambda: self.depthwise(x, 2),
            lambda: g.max_pool2d(x, 2, strides=1, padding="same"),
            lambda: g.average_pool2d(x, 3, strides=1, padding="same"),
            lambda: g.add(x, self.conv(self.depthwise(self.conv(x, 20)), channels), q),
            lambda: g.multiply(x, self.conv(g.max_pool2d(x, x.shape[1]), channels), q),
            lambda: g.add(x, operand, q),
            lambda: g.requantize(x, q),
            lambda: g.concatenate(x, x, axis=3),
            lambda: self.finish(g.conv2d_transpose(x, self.weights((12, 2, 2, channels), 0))),
        ]
        return choices[self.random.integers(len(choices))]()

    def network(self):
        x = self.conv(g.input("x", (1, 6, 6, 3), "int8", self.quantization()), 16)
        updates = {}
        if self.chance(0.3):
            new = self.conv(x, 16)
            state = ops.variable(g.constant(np.zeros(new.shape, np.int8), new.quantization))
            updates, x = {state: new}, g.add(self.conv(state, 16), x, self.quantization())
        for _ in range(self.random.integers(1, 5)):
            x = self.any_layer(x)
        image = self.conv(x, 4)
        flat = g.reshape(g.reduce_mean(x, [1, 2]) if self.chance() else x, (1, -1))
        scores = self.finish(g.dense(flat, self.weights((6, flat.shape[1]), 0)))
        outputs = [[image], [scores], [image, scores]][self.random.integers(3)]
        return g.Graph(outputs, updates=updates)


def packed(source, **options):
    return build_bundle(source, PackOptions(target=M4, **options))


def weight_bytes(bundle):
    return bundle.stages[0].part_sizes()["weights"]


def assert_same_answers(bundle, whole):
    random, model = np.random.default_rng(1), bundle_model(bundle)
    for _ in range(3):
        inputs = [random.integers(-128, 128, spec.shape, np.int8) for spec in whole.inputs]
        for found, wanted in zip(model.run(inputs), whole.run(inputs), strict=True):
            np.testing.assert_array_equal(found, wanted)


def calls_of(package):
    """In no order, since a plan may run branches in another."""
    return sorted(
        (node.function, [str(spec) for spec in (*node.inputs, *node.outputs)])
        for node in pyloader.load(package).nodes
    )


def assert_same_package(found, wanted):
    assert calls_of(found) == calls_of(wanted)
    assert found.params.keys() == wanted.params.keys()
    for name, array in wanted.params.items():
        np.testing.assert_array_equal(found.params[name], array, strict=True)


def test_random_networks_keep_their_answers_and_come_back_whole():
    shrunk = 0
    for seed in range(150):
        package = g.build(Layers(seed).network())
        bundle = packed(package, strip_graph=seed % 2)
        assert_same_answers(bundle, pyloader.load(package))
        if weight_bytes(bundle) < weight_bytes(packed(package, keep_dead_channels=True)):
            shrunk += 1
            assert_same_package(bundle.stages[0].package(), package)
    assert shrunk > 75


def two_layers(window, padding, dtype=np.int8):
    """Half of the first layer's filters are zeros, and their channels hold 40."""
    random = np.random.default_rng(0)
    first = random.integers(1, 9, (8, 1, 1, 4)).astype(dtype)
    first[4:] = 0
    second = random.integers(1, 9, (4, window, window, 8)).astype(dtype)
    if dtype == np.float32:
        y = g.conv2d(g.input("x", (1, 5, 5, 4)), g.constant(first))
        return g.Graph(g.conv2d(y, g.constant(second), padding=padding))
    unit, small = g.Quantization(1.0), g.Quantization(1 / 256)
    sums = g.conv2d(g.input("x", (1, 5, 5, 4), "int8", unit), g.constant(first, small, "first"))
    y = g.requantize(g.bias_add(sums, g.constant(np.full(8, 40 * 256, np.int32))), unit)
    sums = g.conv2d(y, g.constant(second, small, "second"), padding=padding)
    return g.Graph(g.requantize(sums, unit))


@pytest.mark.parametrize(
    ("window", "padding", "channels"), [(1, "same", 4), (3, "valid", 4), (3, "same", 8)]
)
def test_a_constant_channel_goes_into_a_bias_unless_padding_stands_beside_it(
    window, padding, channels
):
    graph = two_layers(window, padding)
    bundle = packed(graph)
    assert bundle.stages[0].plan.nodes[0].outputs[0].shape[-1] == channels
    assert_same_answers(bundle, pyloader.load(graph))


def test_a_zero_filter_of_floats_still_passes_infinity_on_as_nan():
    model = bundle_model(packed(two_layers(1, "same", np.float32)))
    assert np.isnan(model.run(np.full((1, 5, 5, 4), np.inf, np.float32))[0]).all()


def test_an_update_revives_channels(tmp_path):
    package = g.build(two_layers(1, "same"))
    params = {**package.params, "first": np.full((8, 1, 1, 4), 3, np.int8)}
    pyloader.pack(package, tmp_path / "old.prt", target=M4)
    pyloader.pack(tmp_path / "old.prt", tmp_path / "new.prt", params=params)
    containers.update_weight(tmp_path / "old.prt", "first", tmp_path / "new.prt")
    for name in ("old.prt", "new.prt"):
        assert_same_answers(packed(tmp_path / name), pyloader.load(package, params=params))


def test_an_update_is_refused_once_the_cut_weights_are_gone(tmp_path):
    path = tmp_path / "bare.prt"
    write_bundle(packed(two_layers(1, "same"), bare=True), path)
    with pytest.raises(pyloader.Error, match="pack the original model again"):
        containers.update_weight(path, 0, path)
    with pytest.raises(pyloader.Error, match="pack the original model again"):
        pyloader.pack(path, tmp_path / "new.prt", params={})


def test_a_damaged_record_is_refused():
    (stage,) = packed(two_layers(1, "same")).stages
    stage.metadata["derived"]["dead_channels"]["weights"]["first"]["shape"] = [2**40, 3]
    with pytest.raises(pyloader.FormatError, match="dead channels"):
        stage.package()


def test_most_of_vww_goes():
    bundle = packed(shared("tflite", "vww_int8.tflite"))
    assert weight_bytes(bundle) < 70_000
    with np.load(shared("tflite", "vww_int8.npz")) as recorded:
        model = bundle_model(bundle)
        for x, wanted in zip(recorded["input0"], recorded["output0"], strict=True):
            np.testing.assert_array_equal(model.run(x)[0], wanted)
