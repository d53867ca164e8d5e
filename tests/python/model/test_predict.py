"""Model.predict: real values in and out."""

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from support import DATA
from support.references import arrays


def identity(dtype, quantization=None, size=1):
    x = g.input("x", [size], dtype, quantization)
    return pyloader.load(g.Graph({"y": x}))


def test_it_gives_the_recorded_answers_as_real_values():
    path = DATA / "keras" / "output_order.tflite"
    model, recorded = pyloader.load(path), arrays(path.with_suffix(".npz"))

    def real(spec, side):
        stored = recorded[f"signature.serving_default.{side}.{spec.alias}"][0]
        return np.float32(spec.scale) * (stored.astype("float32") - spec.zero_point)

    found = model.predict({"x": real(model.inputs[0], "input").astype("float64")})
    assert found.keys() == {"speed", "angle", "fault"}
    for spec in model.outputs:
        assert found[spec.alias].dtype == "float32"
        assert np.array_equal(found[spec.alias], real(spec, "output"))


@pytest.mark.parametrize(
    ("dtype", "zero_point", "low", "high"),
    [("int8", -3, -62.5, 65), ("uint8", 100, -50, 77.5), ("int16", 0, -16384, 16383.5)],
)
def test_halves_round_away_from_zero_and_extremes_saturate(dtype, zero_point, low, high):
    given = [0.25, -0.25, 1.25, 0.24999999, 1e300, -np.inf]
    model = identity(dtype, g.Quantization(0.5, zero_point), len(given))
    assert model.predict({"x": given})["y"].tolist() == [0.5, -0.5, 1.5, 0, high, low]


def test_what_is_not_quantized_keeps_its_values():
    assert np.isnan(identity("float32").predict(np.array([np.nan]))["y"])
    found = identity("int32").predict(np.array([2**31 - 1]))["y"]
    assert found.dtype == "int32" and found == 2**31 - 1


@pytest.mark.parametrize(
    ("quantization", "value", "cause"),
    [
        (g.Quantization(0.5), np.array([np.nan]), "'x' has a NaN"),
        (g.Quantization(0.5), np.int8([3]), "may be quantized already"),
        (g.Quantization(0.5), np.zeros(2), r"must be int8\[1\]"),
        (g.Quantization(0.5), np.array([1j]), "is complex128"),
        (None, np.array([1.5]), "cannot hold its values"),
    ],
)
def test_refusals(quantization, value, cause):
    with pytest.raises(pyloader.InputError, match=cause):
        identity("int8", quantization).predict(value)
