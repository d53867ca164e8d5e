"""Advice about an input is right when it is followed."""

import re

import numpy as np
import pytest

import pyloader
from support import DATA, DIGITS

INT8 = DATA / "tflite" / "digits_int8.tflite"


def advice(spec, array):
    from pyloader.runtime.inputs import checked_input

    with pytest.raises(pyloader.InputError) as raised:
        checked_input(spec, array)
    return str(raised.value)


def test_the_advice_for_pixels_classifies_them():
    model, test_set = pyloader.load(INT8), np.load(DIGITS.parent / "test_set.npz")
    pixels = np.round(test_set["images"] * 255).astype(np.uint8)
    text = advice(model.inputs[0], pixels[:1])
    assert "scale 0.00392" in text and "zero point -128" in text and "stand for 0 to 1" in text
    for pattern, x in ((r"np\.clip.*?'int8'\)", pixels / 255), (r"\(x\.astype.*", pixels)):
        images = eval(re.search(pattern, text)[0], {"np": np, "x": x})
        guesses = [model.run(image[None])[0].argmax() for image in images]
        assert (guesses == test_set["labels"]).sum() > 190


@pytest.mark.parametrize(
    ("given", "wanted", "castable"),
    [
        (np.uint8([200]), "int8", False),
        (np.int64([-1]), "uint64", False),
        (np.int64([2**40]), "int32", False),
        (np.float32([0.5]), "int32", False),
        (np.float32([np.nan]), "int32", False),
        (np.float64([1e10]), "float16", False),
        (np.complex64([1j]), "float32", False),
        (np.int64([2]), "bool", False),
        (np.int64([7]), "int32", True),
        (np.float64([0.1]), "float32", True),
    ],
)
def test_a_cast_is_advised_only_if_it_keeps_the_values(given, wanted, castable):
    spec = pyloader.TensorSpec("x", (1,), np.dtype(wanted))
    assert ("astype" in advice(spec, given)) == castable
