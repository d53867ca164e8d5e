"""Every command takes an ONNX file, and its options for state and fixed inputs."""

import json

import numpy as np
import pytest

import pyloader
from support import DATA, need_module
from support.onnx_graphs import OnnxGraph, run_as_written

MODEL = DATA / "onnx" / "conv1d_small.onnx"
RECORDED = np.load(MODEL.with_suffix(".npz"))


def assert_answers(outputs):
    np.testing.assert_allclose(outputs[0], RECORDED["output0"][0], atol=1e-5)


def test_run_bench_pack_convert_and_export(command, tmp_path):
    x = RECORDED["input0"][0]
    np.save(tmp_path / "x.npy", x)
    command("run", MODEL, "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npz")
    assert_answers([np.load(tmp_path / "y.npz")["output0"]])
    assert "conv2d_f32" in command("bench", MODEL, "--runs", 2).out
    command("pack", MODEL, "-o", tmp_path / "m.prt")
    command("convert", MODEL, "--kernels", "builtin", "-o", tmp_path / "folder")
    for made in "m.prt", "folder":
        assert_answers(pyloader.load(tmp_path / made).run(x))
    assert sorted(path.name for path in (tmp_path / "folder").iterdir()) == [
        "graph.json",
        "model.params",
    ]
    command("export", f"net={MODEL}", "--target", "cortex-m4", "-o", tmp_path / "firmware")
    assert "model_net_run" in (tmp_path / "firmware" / "models.h").read_text()


def test_a_folder_with_both_kinds_of_model_gives_the_tflite_one(tmp_path):
    (tmp_path / "m.onnx").write_bytes(MODEL.read_bytes())
    assert_answers(pyloader.load(tmp_path).run(RECORDED["input0"][0]))
    (tmp_path / "m.tflite").write_bytes((DATA / "tflite" / "digits_int8.tflite").read_bytes())
    assert pyloader.load(tmp_path).inputs[0].name == "image"


@pytest.fixture
def leaky_sum(tmp_path):
    """The path of a model of (x, total, rate), its new total's name, and its bytes."""
    g = OnnxGraph()
    x, total, rate = g.input([3]), g.input([3]), g.input([])
    new_total = g.Add(g.Mul(total, rate), x)
    data = g.model(g.Relu(new_total), new_total)
    (tmp_path / "sum.onnx").write_bytes(data)
    return tmp_path / "sum.onnx", new_total, data


def test_state_and_fixed_inputs_reach_a_bundle(command, tmp_path, leaky_sum):
    path, new_total, data = leaky_sum
    command("pack", path, "--fix", "x2=0.5", "--state", f"x1={new_total}", "-o", tmp_path / "m.prt")
    direct = pyloader.load(path, {"x2": 0.5}, state={"x1": new_total})
    for model in direct, pyloader.load(tmp_path / "m.prt"):
        total = np.zeros(3, np.float32)
        for x in np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32):
            expected, total = run_as_written(data, [x, total, np.array(0.5, np.float32)])
            np.testing.assert_allclose(model.run(x), [expected], atol=1e-6)


def test_state_is_refused_where_it_has_no_meaning(command, leaky_sum):
    path, new_total, _ = leaky_sum
    tflite = DATA / "tflite" / "digits_int8.tflite"
    assert "only an ONNX model" in command("info", tflite, "--state", "a=b", status=1).err
    assert "cannot feed" in command("info", path, "--state", f"x2={new_total}", status=1).err
    assert "--kernels builtin" in command("convert", path, "--fix", "x2=1", status=2).err


def test_info_says_which_layers_stay_float_and_why(command, tmp_path):
    g, scale = OnnxGraph(), np.float32(0.1)

    def through_quantizers(real):
        return g.DequantizeLinear(g.QuantizeLinear(real, scale), scale)

    int8_weights = g.DequantizeLinear(np.ones((4, 4), np.int8), scale)
    first = through_quantizers(g.MatMul(through_quantizers(g.input([1, 4])), int8_weights))
    second = g.MatMul(first, np.ones((4, 4), np.float32))
    last = g.Softmax(through_quantizers(second))
    (tmp_path / "m.onnx").write_bytes(g.model(last))
    command("pack", tmp_path / "m.onnx", "-o", tmp_path / "m.prt")
    for name in "m.onnx", "m.prt":
        assert json.loads(command("info", tmp_path / name, "--json").out)["float_layers"] == {
            second.removesuffix(
                "_out"
            ): "its weights are not quantized to 8 bits with one zero point",
            last.removesuffix("_out"): "its result is not quantized",
        }
    assert "Layers that stay float (2)" in command("info", tmp_path / "m.onnx").out


def test_tvm_takes_weights_that_are_also_listed_as_inputs(command, tmp_path):
    need_module("tvm")
    g, x = OnnxGraph(), np.arange(6, dtype=np.float32).reshape(2, 3)
    result = g.Reshape(g.Add(g.input([2, 3]), x * 2), np.int64([3, 2]))
    for stored in g.initializers:
        g.inputs.append(
            g.onnx.helper.make_tensor_value_info(stored.name, stored.data_type, stored.dims)
        )
    (tmp_path / "m.onnx").write_bytes(g.model(result))
    command("convert", tmp_path / "m.onnx")
    np.testing.assert_array_equal(pyloader.load(tmp_path / "m").run([x])[0], (x * 3).reshape(3, 2))
