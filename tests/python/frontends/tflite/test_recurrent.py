"""LSTM and SVDF over consecutive runs, and the variants that TFLite Micro lacks."""

import os
from dataclasses import replace

import numpy as np
import pytest

import pyloader
from support.tflite_builder import Tensor, micro_runner, write_model
from support.tflite_cases import KINDS, generate, operator_of, recurrent
from support.tflite_cases.draw import Draw
from support.tflite_subgraphs import litert_sequence

SEEDS = int(os.environ.get("PACKRT_TEST_SEEDS", "20"))
LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"


def loaded(model):
    return pyloader.load(pyloader.from_tflite(model))


def drawn(name, dtype="float32", seed=0):
    """An operator, and inputs for some runs of it."""
    draw = Draw(seed, dtype)
    operator = recurrent.GENERATORS[name](draw, name)
    return operator, [[draw.values(operator.inputs[0])] for _ in range(5)]


def assert_same(outputs, expected):
    for output, wanted in zip(outputs, expected, strict=True):
        assert (output.shape, output.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(output, wanted, rtol=0, atol=1e-4)


@pytest.mark.parametrize("kind", [k for k in KINDS if operator_of(k) in recurrent.GENERATORS])
def test_state_lasts_between_runs(kind):
    # Those two show whether an SVDF's and an LSTM's factors are worked out in double precision.
    for seed in (*range(SEEDS), 207, 235):
        case = generate(kind, seed)
        model, reference = loaded(case.model), micro_runner(case.model)
        for run in range(22):
            inputs = [np.roll(case.inputs[0], run)]
            assert_same(model.run(inputs), reference(inputs))


def assert_runs_as(operator, twin, samples):
    model = loaded(write_model([operator]))
    for inputs, expected in zip(
        samples, litert_sequence(write_model([twin]), samples), strict=True
    ):
        assert_same(model.run(inputs), expected)


@pytest.mark.parametrize("seed", range(4))
def test_peepholes(seed):
    operator, samples = drawn(LSTM, seed=seed)
    operator.inputs[9:12] = [replace(bias) for bias in operator.inputs[12:15]]
    assert_runs_as(operator, operator, samples)


def test_svdf_with_no_bias():
    operator, samples = drawn("SVDF")
    operator.inputs[3] = None
    assert_runs_as(operator, operator, samples)


@pytest.mark.parametrize(("name", "places"), [(LSTM, range(1, 9)), ("SVDF", (1, 2))])
def test_int8_weights_under_float_activations(name, places):
    operator, samples = drawn(name)
    twin = replace(operator, inputs=list(operator.inputs))
    for place in places:
        real, scale = operator.inputs[place], place / 256
        stored = np.clip(np.round(real.data / scale), -127, 127).astype(np.int8)
        operator.inputs[place] = Tensor(real.shape, "int8", (scale,), data=stored)
        twin.inputs[place] = replace(real, data=stored * np.float32(scale))
    assert_runs_as(operator, twin, samples)


@pytest.mark.parametrize(
    ("place", "change", "words"),
    [
        (1, lambda inputs: None, "no input gate"),
        (10, lambda inputs: inputs[12], "peepholes on integers"),
        (16, lambda inputs: inputs[5], "a projection"),
        (21, lambda inputs: inputs[12], "layer normalization"),
        (6, lambda inputs: None, "input 6 is missing"),
        (2, lambda inputs: replace(inputs[2], zero_point=3), "no zero point"),
        (13, lambda inputs: inputs[2], "must have one shape"),
        (19, lambda inputs: inputs[18], "takes int16, not int8"),
        (19, lambda inputs: replace(inputs[19], scales=(4.0,)), "the cell's scale"),
    ],
)
def test_lstm_is_refused(place, change, words):
    operator, _ = drawn(LSTM, "int8")
    operator.inputs[place] = change(operator.inputs)
    with pytest.raises(pyloader.Error, match=words):
        loaded(write_model([operator]))


@pytest.mark.parametrize(
    ("name", "option", "value", "words"),
    [
        (LSTM, "FusedActivationFunction", 1, "an activation other than TANH"),
        (LSTM, "DiagonalRecurrentTensors", True, "diagonal"),
        ("SVDF", "Rank", 0, "the rank 0 does not divide"),
    ],
)
def test_option_is_refused(name, option, value, words):
    operator, _ = drawn(name)
    operator.options[option] = value
    with pytest.raises(pyloader.Error, match=words):
        loaded(write_model([operator]))
