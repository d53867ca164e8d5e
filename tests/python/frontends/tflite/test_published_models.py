"""Published models, and those that Keras writes, give their recorded answers over all samples."""

import numpy as np
import pytest

import pyloader
from support import SHARED, shared

FOLDERS = ("zoo/tflite", "made/keras")
PATHS = [path for folder in FOLDERS for path in sorted((SHARED / folder).glob("*.tflite"))]

# These were recorded with LiteRT. Each bound is a share of the largest output, or steps.
ROUNDS_DENSE_LAYERS_ONCE = {"dense_on_sequence": 1, "repeat": 1, "mlperf_toycar_quant": 0.04}
QUANTIZES_ACTIVATIONS_AS_IT_RUNS = {
    "hybrid": 0.002,
    "mlonmcu_cnn_2l_model_quantized": 0.004,
    "dtln_model_quant_2": 0.04,
}


def allowed_difference(name, expected):
    known = (ROUNDS_DENSE_LAYERS_ONCE | QUANTIZES_ACTIVATIONS_AS_IT_RUNS).get(name)
    if expected.dtype.kind != "f":
        return known or 0
    return known * np.abs(expected).max() if known else 1e-4


def test_both_folders_have_models():
    assert all(any(path.parent == shared(folder) for path in PATHS) for folder in FOLDERS)


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_recorded_answers(path):
    recorded, model = np.load(path.with_suffix(".npz")), pyloader.load(path)
    inputs = [recorded[f"input{index}"] for index in range(len(model.inputs))]
    runs = [model.run(list(sample)) for sample in zip(*inputs, strict=True)]
    for index, outputs in enumerate(zip(*runs, strict=True)):
        expected = recorded[f"output{index}"]
        assert np.stack(outputs).dtype == expected.dtype
        bound = allowed_difference(path.stem, expected)
        np.testing.assert_allclose(np.stack(outputs), expected, rtol=0, atol=bound)
