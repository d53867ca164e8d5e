"""packrt info: each layer's cost, models that cannot run, and narrow terminals."""

import json

import numpy as np
import pytest

from support import DATA, DIGITS, shared
from support.onnx_graphs import OnnxGraph
from support.tflite_builder import Operator, Tensor, write_model

INT8 = DATA / "tflite" / "digits_int8.tflite"


def facts(command, *arguments, status=0):
    return json.loads(command("info", *arguments, "--json", status=status).out)


def test_each_layers_cost(command):
    found = facts(command, INT8)
    macs = [8 * 8 * 8 * 3 * 3, 0, 4 * 4 * 16 * 3 * 3 * 8, 0, 0, 64 * 10, 0]
    assert [layer["macs"] for layer in found["layers"]] == macs and found["macs"] == sum(macs)
    # Weights, biases, a scale for each channel, and attributes.
    assert found["layers"][2]["weight_bytes"] == 16 * 3 * 3 * 8 + 16 * 4 + 16 * 8 + 48
    # The input is kept, and the pool reads 8x8x8 and writes 4x4x8.
    assert found["layers"][1]["ram_bytes"] == 64 + 512 + 128
    assert "23,680 multiply-adds" in command("info", INT8).out
    assert facts(command, DIGITS)["macs"] is None


def test_products_of_other_kinds(command, tmp_path):
    graph, ones = OnnxGraph(), lambda *shape: np.ones(shape, "f")
    image, steps = graph.input([1, 4, 5, 5]), graph.input([7, 1, 3])
    outputs = {
        graph.Conv(image, ones(4, 1, 3, 3), group=4): 3 * 3 * 4 * 9,
        graph.Conv(image, ones(6, 2, 1, 1), group=2): 25 * 6 * 2,
        graph.ConvTranspose(image, ones(4, 2, 2, 2), strides=[2, 2]): 25 * 4 * 2 * 4,
        graph.MatMul(image, image): 4 * 5 * 5 * 5,
        graph.LSTM(steps, ones(1, 8, 3), ones(1, 8, 2), hidden_size=2): 7 * 8 * (3 + 2),
    }
    (tmp_path / "a.onnx").write_bytes(graph.model(*outputs))
    found = [layer["macs"] for layer in facts(command, tmp_path / "a.onnx")["layers"]]
    assert sorted(filter(None, found)) == sorted(outputs.values())


def test_a_chain_of_layers_counts_them_all(command):
    model = shared("tflite", "kws_int8.tflite")
    chained = facts(command, model, "--target", "cortex-m4", "--optimize", "ram")
    assert chained["chains"] and chained["macs"] == pytest.approx(2.66e6, rel=0.01)


def test_a_model_that_cannot_run_still_shows_its_ports(command, tmp_path):
    x, y = Tensor((1, 4), "int8", (0.5,), 3), Tensor((1, 2), "int32")
    (tmp_path / "a.tflite").write_bytes(write_model([Operator("LSH_PROJECTION", [x], [y])]))
    done = command("info", tmp_path / "a.tflite", status=1)
    assert "int8[1, 4]  scale 0.5, zero point 3" in done.out and "int32[1, 2]" in done.out
    assert "LSH_PROJECTION" in done.err
    graph = OnnxGraph()
    (tmp_path / "a.onnx").write_bytes(graph.model(graph.Det(graph.input(["batch", 3, 3]))))
    found = facts(command, tmp_path / "a.onnx", status=1)
    assert found["inputs"] == [{"name": "x0", "dtype": "float32", "shape": ["batch", 3, 3]}]
    assert "Det" in found["missing"] and len(found["outputs"]) == 1


def test_a_missing_function_is_named(command):
    assert facts(command, INT8)["missing_functions"] == []
    assert facts(command, DATA / "sorting")["missing_functions"]


@pytest.mark.parametrize("words", [["info", "--all"], ["bench", "--runs", 1]])
def test_tables_fit_the_terminal(command, monkeypatch, words):
    for model in (INT8, DIGITS):
        monkeypatch.setenv("COLUMNS", "64")
        rows = [line for line in command(*words, model).out.splitlines() if line[:2] == "  "]
        assert max(len(row) for row in rows if "scratch is" not in row) <= 64
    monkeypatch.delenv("COLUMNS")
    assert "…" not in command(*words, DIGITS).out
