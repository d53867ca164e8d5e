"""ONNX's layers beside ONNX Runtime. PACKRT_TEST_SEEDS sets how many are tried of each kind."""

import os

import numpy as np
import onnx
import pytest

import pyloader
from support.onnx_layers import LAYERS, Random, one_node
from support.onnx_runtime import assert_close, oracle_outputs

SEEDS = int(os.environ.get("PACKRT_TEST_SEEDS", "20"))


@pytest.mark.parametrize("kind", LAYERS)
def test_a_layer_gives_what_onnx_runtime_does(kind):
    for seed in range(SEEDS):
        model, x = LAYERS[kind](Random(seed))
        data = model.SerializeToString()
        try:
            with pyloader.load(pyloader.from_onnx(data)) as loaded:
                assert_close(loaded.run([x]), oracle_outputs(data, {"x": x}))
        except (AssertionError, pyloader.Error) as error:
            node = onnx.printer.to_text(model.graph.node[0])
            pytest.fail(f"seed {seed}, {node} of {x.shape}: {error}")


def ones(*shape):
    return np.ones(shape, np.float32)


IMAGE, FILTER = ones(1, 2, 6, 6), ones(2, 2, 3, 3)
SEQUENCE = ones(3, 1, 2), ones(1, 4, 2), ones(1, 4, 1)
TWICE = None, np.float32([1, 1, 2, 2])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (one_node("Conv", IMAGE, FILTER, auto_pad="VALID", pads=[1] * 4), "contradict"),
        (one_node("MaxPool", IMAGE, kernel_shape=[2, 2], outputs=["y", "at"]), "output 1"),
        (one_node("MaxPool", IMAGE, kernel_shape=[2, 2], pads=[2] * 4), "as large as the window"),
        (one_node("Resize", IMAGE.astype(np.uint8), *TWICE, mode="linear"), "linear .* uint8"),
        (one_node("LSTM", *SEQUENCE, activations=["Sigmoid", "Relu", "Relu"]), "relu"),
        (one_node("LSTM", *SEQUENCE, None, np.int32([2])), "shorter"),
        (one_node("LSTM", *SEQUENCE, input_forget=1), "input_forget"),
    ],
)
def test_what_would_be_wrong_is_refused(case, message):
    with pytest.raises(pyloader.UnsupportedError, match=message):
        pyloader.from_onnx(case[0].SerializeToString())


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (one_node("Conv", IMAGE, FILTER, strides=[1, 0]), "strides"),
        (one_node("Conv", IMAGE, FILTER, kernel_shape=[2, 2]), "kernel_shape"),
        (one_node("Conv", IMAGE, FILTER, group=3), "3 groups"),
        (one_node("AveragePool", IMAGE, kernel_shape=[7, 7]), "does not fit"),
        (one_node("Einsum", IMAGE, equation="ij->j"), "does not fit"),
        (one_node("Resize", IMAGE, None, np.float32([1, 1, -2, 2])), "cannot resize"),
        (one_node("LSTM", *SEQUENCE, direction="bidirectional"), "2 directions"),
    ],
)
def test_attributes_that_do_not_fit_are_named(case, message):
    with pytest.raises(pyloader.FormatError, match=message):
        pyloader.from_onnx(case[0].SerializeToString())
