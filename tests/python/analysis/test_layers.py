"""Layer by layer: the one that is quantized badly on purpose is ranked first."""

import numpy as np
import onnx
import pytest

import pyloader
from pyloader import graph as ops
from support import DATA, DIGITS, shared
from support.quantized_pairs import write_pair
from support.tflite_editing import edited

INT8, FLOAT = (DATA / "tflite" / f"digits_{kind}.tflite" for kind in ("int8", "float32"))
TEST_SET = DIGITS.parent / "test_set.npz"


def spoilt_tflite(path, folder, operator, fault):
    """Every inner tensor gets a new name, and that of the spoilt layer is "spoilt"."""

    def change(model):
        subgraph = model.subgraphs[0]
        for number, tensor in enumerate(subgraph.tensors):
            tensor.name = f"t{number}".encode()
        layer = subgraph.operators[operator]
        weights, result = subgraph.tensors[layer.inputs[1]], subgraph.tensors[layer.outputs[0]]
        result.name = b"spoilt"
        buffer = model.buffers[weights.buffer]
        stored = np.array(buffer.data, np.uint8).view(np.int8)
        if fault == "coarse weights":
            buffer.data = (np.rint(stored / 63) * 63).astype(np.int8).view(np.uint8)
        elif fault == "scrambled weights":
            buffer.data = np.random.default_rng(0).permutation(stored).view(np.uint8)
        elif fault == "wrong scale":
            weights.quantization.scale = weights.quantization.scale * 0.6
        else:
            result.quantization.scale = result.quantization.scale / 6

    (folder / "spoilt.tflite").write_bytes(edited(path.read_bytes(), change))
    return folder / "spoilt.tflite"


@pytest.mark.parametrize("fault", ["coarse weights", "scrambled weights", "wrong scale"])
@pytest.mark.parametrize("operator", [0, 2, 5])
def test_a_spoilt_tflite_layer_is_first(tmp_path, operator, fault):
    model = spoilt_tflite(INT8, tmp_path, operator, fault)
    first, second, *_ = pyloader.evaluate(model, TEST_SET, against=FLOAT).worst_layers
    assert first.name == "spoilt" and first.added_error > 3 * second.added_error


def test_saturation_is_told_from_a_relus_zeros(tmp_path):
    model = spoilt_tflite(INT8, tmp_path, 5, "narrow range")
    first, *others = pyloader.evaluate(model, TEST_SET, against=FLOAT).worst_layers
    assert first.name == "spoilt" and first.saturation > 0.3
    assert max(layer.saturation for layer in others) < 0.01


@pytest.mark.parametrize(("name", "operator"), [("resnet", 5), ("resnet", 6), ("vww", 12)])
def test_a_spoilt_layer_of_a_published_model_is_first(tmp_path, name, operator):
    quantized, original = (shared("tflite", f"{name}_{k}.tflite") for k in ("int8", "float32"))
    model = spoilt_tflite(quantized, tmp_path, operator, "coarse weights")
    result = pyloader.evaluate(model, quantized.with_suffix(".npz"), against=original)
    assert result.worst_layers[0].name == "spoilt"


@pytest.mark.parametrize("fault", ["coarse weights", "narrow range", "coarse steps"])
@pytest.mark.parametrize("spoilt", [0, 3, 7])
def test_a_spoilt_onnx_layer_is_first(tmp_path, spoilt, fault):
    name = write_pair(tmp_path, 4, spoilt, fault)
    result = pyloader.evaluate(
        tmp_path / "int8.onnx", tmp_path / "x.npy", against=tmp_path / "float.onnx"
    )
    first, second, *_ = result.worst_layers
    assert first.name == name and first.added_error > 3 * second.added_error
    assert (first.saturation > 0.05) == (fault == "narrow range")
    pairs = {(each.name, each.reference_name) for each in result.layers if "conv" in each.function}
    assert pairs == {(f"q_conv{number}", f"conv{number}") for number in range(8)}


@pytest.mark.parametrize("family", ["mobilenet", "transformer"])
def test_a_factor_that_one_exporter_folds_elsewhere_is_no_fault(tmp_path, family):
    """The float files fold a gate's slope, and attention's scale, into other layers."""
    quantized, original = (shared("made", "onnx", f"{family}_{k}.onnx") for k in ("qdq", "dynamo"))
    data = quantized.with_suffix(".npz")
    layers = pyloader.evaluate(quantized, data, against=original).worst_layers
    assert len(layers) > 25 and layers[0].added_error < 0.1
    model = onnx.load(quantized)
    makers = {node.output[0]: node for node in model.graph.node}
    layer = [node for node in model.graph.node if node.op_type in ("Conv", "Gemm")][1]
    (weights,) = (w for w in model.graph.initializer if w.name == makers[layer.input[1]].input[0])
    coarse = (np.rint(onnx.numpy_helper.to_array(weights) / 100) * 100).astype(np.int8)
    weights.CopyFrom(onnx.numpy_helper.from_array(coarse, weights.name))
    onnx.save(model, tmp_path / "spoilt.onnx")
    result = pyloader.evaluate(tmp_path / "spoilt.onnx", data, against=original)
    assert result.worst_layers[0].name == layer.name


def test_the_errors_are_numpys_and_an_amplifier_is_not_blamed():
    random = np.random.default_rng(0)
    first = (1 + random.normal(size=(6, 6)) / 20).astype("f")
    second, rough = (np.eye(6) - np.roll(np.eye(6), 1, 0)).astype("f"), first.round(1)
    x = random.normal(size=(20, 6)).astype("f")

    def network(weights):
        hidden = ops.dense(ops.input("x", [1, 6]), ops.constant(weights))
        return ops.Graph(ops.dense(hidden, ops.constant(second)))

    def share(ours, theirs):
        return pytest.approx(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs), rel=1e-3)

    one, two = pyloader.evaluate(network(rough), x, against=network(first)).layers
    assert one.error == one.added_error == share(x @ rough.T, x @ first.T)
    assert two.error == share(x @ rough.T @ second.T, x @ first.T @ second.T)
    assert two.error > 10 * one.error and two.added_error < 1e-6 and one.rank == 1


def test_a_bundle_keeps_no_inner_scales_so_they_are_fitted(tmp_path):
    pyloader.pack(spoilt_tflite(INT8, tmp_path, 2, "coarse weights"), tmp_path / "a.prt")
    result = pyloader.evaluate(tmp_path / "a.prt", TEST_SET, against=DIGITS)
    assert result.worst_layers[0].name == "spoilt"


@pytest.mark.parametrize("path", [INT8, DATA / "onnx" / "cnn1d_qdq.onnx"], ids=lambda p: p.name)
def test_a_model_adds_nothing_to_itself(path):
    layers = pyloader.evaluate(path, path.with_suffix(".npz"), against=path).layers
    assert len(layers) > 5 and {(each.error, each.added_error) for each in layers} == {(0, 0)}
