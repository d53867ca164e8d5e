"""The pass that gives parts of a graph to a device."""

import pickle
import sys

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from pyloader.devices import Simulator
from support import ROOT, run, shared

ADD = g.DeviceRule(g.is_op("add"), "npu.add")
X = np.float32([[1, -2], [3, -4]])


def npu():
    return Simulator({"npu.add": "packrt.binary_f32"})


@pytest.mark.parametrize("from_shared", [False, True])
def test_the_upsampler_keeps_its_bytes(from_shared):
    paths = [shared("tflite", "upsampler_int8.tflite")] if from_shared else []
    lines = run(sys.executable, ROOT / "examples/offload/main.py", *paths).splitlines()
    places = {line.split()[0] for line in lines if line.split()[2:3] == ["(conv2d_transpose):"]}
    assert places == {"device"} and lines[-1] == "the bytes are unchanged"


def test_one_copy_for_each_value_and_direction(tmp_path):
    x, w = g.input("x", [2, 2]), g.constant(X + 10, name="w")
    first = g.add(x, w)
    second = g.add(g.reshape(first, [4]), g.reshape(x, [4]))
    square = g.reshape(second, [2, 2])
    done = g.offload(g.Graph([g.multiply(square, w), g.relu(second), square, x, w]), [ADD])
    assert (done.copies_in, done.copies_out) == (1, 1) and set(done.on_device) == {first, second}
    assert [name for name in done.package.params if name.startswith("w")] == ["w"]
    pyloader.pack(done.package, tmp_path / "a.prt")
    total = 3 * X + 10
    for source in (done.package, tmp_path / "a.prt"):
        model = pickle.loads(pickle.dumps(pyloader.load(source, devices=[npu()])))
        assert [node.function for node in model.nodes].count("__copy") == 2
        expected = [total * (X + 10), np.maximum(total, 0).ravel(), total, X, X + 10]
        for output, wanted in zip(model.run(X), expected, strict=True):
            np.testing.assert_array_equal(output, wanted)


def test_a_bundle_with_a_dynamic_axis(tmp_path):
    x = g.input("x", [4, 2])
    package = g.offload(g.Graph(g.add(x, x)), [ADD]).package
    pyloader.pack(package, tmp_path / "a.prt", dynamic_axes={"x": {0: "n"}, "output0": {0: "n"}})
    model = pyloader.load(tmp_path / "a.prt", devices=[npu()])
    np.testing.assert_array_equal(model.run(X)[0], 2 * X)


def test_reference_data_for_a_device(tmp_path):
    x, path = g.input("x", [2, 2]), tmp_path / "a.prt"
    package = g.offload(g.Graph(g.add(x, x)), [ADD]).package
    device = npu()
    pyloader.pack(package, path, reference_inputs=X, devices=[device])
    assert pyloader.check(path, devices=[device]) and device.used_bytes == 0
    assert pyloader.check(path, devices=[Simulator({"npu.add": lambda *_: 2 * X})])
    assert not pyloader.check(path, devices=[Simulator({"npu.add": lambda *_: 3 * X})])
    with pytest.raises(pyloader.Error, match="device"):
        pyloader.check(path)


def test_reference_data_for_a_python_function(tmp_path):
    x, path = g.input("x", [2, 2]), tmp_path / "a.prt"
    package = g.offload(g.Graph(g.add(x, x)), [ADD]).package
    functions, devices = {"npu.add": lambda *_: 2 * X}, [Simulator({})]
    pyloader.pack(package, path, reference_inputs=X, functions=functions, devices=devices)
    assert pyloader.check(path, devices=[npu()])


def test_the_report_says_why_an_operator_stays():
    x = g.input("x", [2, 2])
    graph = g.Graph(last := g.tanh(total := g.add(x, x)))
    done = g.offload(graph, [g.DeviceRule(g.is_op("add", g.wildcard(), g.is_constant()), "f")])
    assert "is not a constant" in done.on_cpu[total] and done.on_cpu[total] in str(done)
    np.testing.assert_allclose(pyloader.load(done.package).run(X)[0], np.tanh(2 * X), rtol=1e-6)
    assert done.on_cpu[last] == "no pattern takes tanh here"
    both = g.is_op("add").then("tanh")
    assert "not one built-in kernel" in g.offload(graph, [g.DeviceRule(both, "f")]).on_cpu[last]
    picky = g.is_op("add").then("tanh").where(lambda value: False, "fit")
    assert "(tanh) does not fit" in g.offload(graph, [g.DeviceRule(picky, "f")]).on_cpu[total]
    done = g.offload(graph, [g.DeviceRule(both, "f", lambda match: match.inputs)])
    model = pyloader.load(done.package, devices=[Simulator({"f": lambda a, b, _: np.tanh(a + b)})])
    np.testing.assert_array_equal(model.run(X)[0], np.tanh(2 * X))
    with pytest.raises(pyloader.InputError, match="name of its own"):
        g.offload(graph, [g.DeviceRule(both, "packrt.unary_f32")])
