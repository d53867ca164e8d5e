"""ONNX models give the host's results on the Cortex-M4."""

import numpy as np
import pytest

import pyloader
from support import DATA, need_tool, shared


@pytest.fixture(autouse=True)
def tools():
    need_tool("arm-none-eabi-gcc"), need_tool("qemu-system-arm")


def first_samples(path, count=2):
    return np.load(path.with_suffix(".npz"))["input0"][:count]


def test_a_quantized_cnn_is_exact_and_takes_few_instructions():
    path = DATA / "onnx" / "cnn1d_qdq.onnx"
    result = pyloader.validate(path, "cortex-m4", first_samples(path), tolerance=0)
    assert result, result.mismatch
    assert result.instructions <= 330_000


@pytest.mark.parametrize("name", ["lstm_dynamo", "mobilenet_qdq", "transformer_dynamo"])
def test_models_from_pytorch(name):
    path = shared("made", "onnx", f"{name}.onnx")
    result = pyloader.validate(path, "cortex-m4", first_samples(path))
    assert result, result.mismatch


def test_a_voice_detector_keeps_its_state_on_the_board():
    path = shared("zoo", "onnx", "silero_vad.onnx")
    result = pyloader.validate(
        path,
        "cortex-m4",
        first_samples(path, 3),
        shapes={"input": [1, 576], "state": [2, 1, 128]},
        params={"sr": 16000},
        state={"state": "stateN"},
    )
    assert result and result.samples == 3, result.mismatch
