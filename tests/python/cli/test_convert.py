"""ONNX models through `packrt convert`, against ONNX's own reference evaluator."""

import sys

import numpy as np
import pytest

import pyloader
from support import DIGITS, need_module
from support.relax_models import assert_same, relax, virtual_machine

onnx = need_module("onnx")
helper = onnx.helper
IMAGE = np.random.default_rng(0).normal(size=(2, 3, 6, 6)).astype("float32")


def network(batch=2, activation="Relu"):
    random = np.random.default_rng(1)
    shapes = {"conv.weight": (4, 3, 3, 3), "conv.bias": (4,), "fc.weight": (5, 64)}
    weights = {name: random.normal(0, 0.2, s).astype("float32") for name, s in shapes.items()}
    weights |= {"flat": np.int64([-1, 64]), "limit": np.array(1.5, "float32")}
    node, port = helper.make_node, helper.make_tensor_value_info
    nodes = [
        node("Conv", ["input.1", "conv.weight", "conv.bias"], ["a"]),
        node(activation, ["a"], ["b"]),
        node("Clip", ["b", "", "limit"], ["c"]),
        node("Reshape", ["c", "flat"], ["d"]),
        node("Gemm", ["d", "fc.weight"], ["scores"], transB=1),
        node("Constant", [], ["k"], value=onnx.numpy_helper.from_array(np.int64([2]))),
        node("TopK", ["scores", "k"], ["best", "classes"]),
    ]
    graph = helper.make_graph(
        nodes,
        "network",
        [port("input.1", onnx.TensorProto.FLOAT, [batch, 3, 6, 6])],
        [port("best", onnx.TensorProto.FLOAT, None), port("classes", onnx.TensorProto.INT64, None)],
        [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def reference(model=None):
    return (
        need_module("onnx.reference")
        .ReferenceEvaluator(model or network())
        .run(None, {"input.1": IMAGE})
    )


@pytest.fixture
def saved(tmp_path):
    def save(model):
        (tmp_path / "net.bin").write_bytes(model.SerializeToString())
        return tmp_path / "net.bin"

    return save


@pytest.mark.parametrize("target", ["llvm", '{"kind": "c"}'])
def test_a_converted_model_matches_and_keeps_its_names(command, saved, tmp_path, target):
    assert "wrote" in command("convert", saved(network()), "--target", target).out
    model = pyloader.load(tmp_path / "net")
    assert_same(model.run({"input.1": IMAGE}), reference())
    assert [spec.name for spec in model.outputs] == ["best", "classes"]
    assert "conv.weight" in [spec.name for spec in model.weights]


def test_a_dynamic_batch_needs_a_shape(command, saved, tmp_path):
    path = saved(network("N"))
    assert "'input.1' has the dynamic shape ['N', 3" in command("convert", path, status=1).err
    assert "no input 'x'" in command("convert", path, "--shape", "x=1", status=1).err
    assert "not [2, 3]" in command("convert", path, "--shape", "input.1=2,3", status=1).err
    command("convert", path, "--shape", "input.1=2,3,6,6", "-o", tmp_path / "fixed")
    assert_same(pyloader.load(tmp_path / "fixed").run(IMAGE), reference())


def test_bad_files_are_named_and_nothing_is_written(command, saved, tmp_path):
    assert "is a TVM params file" in command("convert", DIGITS / "model.params", status=1).err
    path = saved(network(activation="Imaginary"))
    assert "Imaginary" in command("convert", path, status=1).err
    path.write_bytes(path.read_bytes()[:500])
    assert "cannot be read" in command("convert", path, status=1).err
    assert not (tmp_path / "net").exists()


def test_the_extra_is_named_when_tvm_is_absent(command, saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "tvm", None)
    assert "packrt[tvm]" in command("convert", saved(network()), status=1).err


@pytest.mark.parametrize("named", [False, True])
def test_detached_params_are_saved_and_reloaded_with_one_call_each(tmp_path, named):
    imported = need_module("tvm.relax.frontend.onnx").from_onnx(
        network(), keep_params_in_input=True, sanitize_input_names=False
    )
    mod, params = relax.frontend.detach_params(imported)
    pyloader.save_params(params, tmp_path / "net.params", **({"module": mod} if named else {}))
    reloaded = pyloader.load_params(tmp_path / "net.params")
    vm = virtual_machine(mod)
    expected = vm(IMAGE, *(tensor.numpy() for tensor in params["main"]))
    assert_same(vm(IMAGE, *reloaded["main"]), expected, 0)
    assert_same(pyloader.load(pyloader.from_relax(mod, reloaded)).run(IMAGE), expected)


def test_shapes_from_initializers_and_as_outputs(command, saved, tmp_path):
    model, weight = network(), np.arange(20, dtype="float32").reshape(20, 1, 1)
    for name, array in {"size": np.int64([3, 2, 2]), "offsets": weight[..., None]}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    model.graph.node.extend(
        [
            helper.make_node("Expand", ["best", "size"], ["wide"]),
            helper.make_node("Add", ["wide", "offsets"], ["sum"]),
            helper.make_node("Shape", ["sum"], ["sizes"]),
        ]
    )
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, ["sum", "sizes"]))
    command("convert", saved(model))
    converted = pyloader.load(tmp_path / "net")
    assert_same(converted.run(IMAGE), reference(model))
    assert {"conv.weight", "offsets"} <= {spec.name for spec in converted.weights}
