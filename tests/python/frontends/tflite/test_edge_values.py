"""Values at which TFLite's operators are easy to get wrong, beside the reference interpreters."""

from itertools import product

import numpy as np
import pytest

import pyloader
from support.tflite_builder import Operator, Tensor, run_litert, run_micro, write_model
from support.tflite_cases.draw import integers

SPECIAL = [np.nan, 1, 2, -np.inf]
TRIPLES = np.array(list(product(SPECIAL, repeat=3)), np.float32)


def assert_same(operators, inputs, references=(run_micro, run_litert)):
    model = write_model(operators)
    (ours,) = pyloader.load(pyloader.from_tflite(model)).run(inputs)
    for reference in references:
        np.testing.assert_array_equal(ours, reference(model, inputs)[0])


@pytest.mark.parametrize("channels", [1, 64])
def test_a_max_pool_passes_over_nan(channels):
    image = TRIPLES.reshape(1, -1, channels, 3).swapaxes(2, 3).copy()
    x, y = Tensor(image.shape, "float32"), Tensor((1, 64 // channels, 1, channels), "float32")
    options = {"Padding": 1, "StrideW": 1, "StrideH": 1, "FilterWidth": 3, "FilterHeight": 1}
    assert_same([Operator("MAX_POOL_2D", [x], [y], "Pool2D", options)], [image])


@pytest.mark.parametrize("axis", [0, 1])
def test_reduce_max_passes_over_nan(axis):
    rows = TRIPLES if axis else TRIPLES.T.copy()
    x, y = Tensor(rows.shape, "float32"), Tensor((64,), "float32")
    assert_same([Operator("REDUCE_MAX", [x, integers([axis])], [y], "Reducer")], [rows])


def test_arg_max_treats_nan_as_the_references_do():
    x, y = Tensor(TRIPLES.shape, "float32"), Tensor((64,), "int32")
    operator = Operator("ARG_MAX", [x, integers(1)], [y], "ArgMax", {"OutputType": 2})
    assert_same([operator], [TRIPLES], [run_micro])


@pytest.mark.parametrize("name", ["MAXIMUM", "MINIMUM"])
def test_extremes_treat_nan_as_the_references_do(name):
    a, b, y = (Tensor((64,), "float32") for _ in range(3))
    assert_same([Operator(name, [a, b], [y])], list(TRIPLES.T[:2].copy()), [run_micro])


@pytest.mark.parametrize("seed", range(40))
def test_uint8_concatenation_rescales_in_float(seed):
    random = np.random.default_rng(seed)

    def tensor(length):
        scale = random.choice([2.0 ** random.integers(-7, -3), random.uniform(0.005, 0.1)])
        return Tensor((1, length), "uint8", (scale,), int(random.integers(256)))

    parts, every_byte = [tensor(256), tensor(256)], np.arange(256, dtype=np.uint8)[None]
    operator = Operator("CONCATENATION", parts, [tensor(512)], "Concatenation", {"Axis": 1})
    assert_same([operator], [every_byte, every_byte], [run_litert])


def test_a_transposed_convolution_whose_shape_is_an_input():
    random = np.random.default_rng(0)
    weights = random.integers(-9, 9, (2, 3, 3, 1)).astype(np.float32)
    image, shape = random.integers(9, size=(1, 2, 3, 1)).astype(np.float32), np.int32([1, 4, 6, 2])
    inputs = [
        Tensor((4,), "int32"),
        Tensor(weights.shape, "float32", data=weights),
        Tensor(image.shape, "float32"),
    ]
    options = {"StrideH": 2, "StrideW": 2}
    operator = Operator(
        "TRANSPOSE_CONV", inputs, [Tensor(tuple(shape), "float32")], "TransposeConv", options
    )
    assert_same([operator], [shape, image], [run_micro])
