"""Graphs of several generated operators give TFLite Micro's integers."""

import math

import numpy as np
import pytest

import pyloader
from support.tflite_builder import Operator, model_inputs, run_micro, write_model
from support.tflite_cases import GENERATORS_BY_KIND
from support.tflite_cases.draw import Draw, integers, reshaped

STEPS = 6


def feeding(source, target):
    """Operators that make `target` from `source`, which may differ in shape and quantization."""
    given, wanted = math.prod(source.shape), math.prod(target.shape)
    flat, longer, cut = (reshaped(source, [size]) for size in (given, given + wanted, wanted))
    rescaled = reshaped(target, [wanted])
    return [
        Operator("RESHAPE", [source, integers([given])], [flat]),
        Operator("PAD", [flat, integers([[0, wanted]])], [longer]),
        Operator("SLICE", [longer, integers([0]), integers([wanted])], [cut]),
        Operator("QUANTIZE", [cut], [rescaled]),
        Operator("RESHAPE", [rescaled, integers(target.shape)], [target]),
    ]


def takes_any_values(tensor, dtype):
    is_free = tensor.data is None and tensor.fed is None and not tensor.is_variable
    # TFLite Micro pads int16 with 0 whatever the zero point, which only a softmax's output has.
    is_free &= dtype != "int16" or tensor.zero_point == 0
    return is_free and tensor.dtype == dtype and len(tensor.scales) == 1 and all(tensor.shape)


def random_graph(draw):
    kinds = sorted(kind for kind in GENERATORS_BY_KIND if kind.endswith(f"-{draw.dtype}"))
    operators, results = [], []
    while len(results) < STEPS:
        kind, draw.reference = draw.one_of(*kinds), run_micro
        operator = GENERATORS_BY_KIND[kind](draw, kind.partition("-")[0])
        result = operator.outputs[0]
        if draw.reference is not run_micro or not takes_any_values(result, draw.dtype):
            continue
        for tensor in dict.fromkeys(filter(None, operator.inputs)):
            if results and takes_any_values(tensor, draw.dtype):
                operators += feeding(draw.one_of(results[-1], *results), tensor)
        operators.append(operator)
        results.append(result)
    # One output holds every result, so each must also outlive the operators after it.
    parts = [reshaped(results[0], [math.prod(each.shape)]) for each in results]
    for result, part in zip(results, parts, strict=True):
        operators += feeding(result, part)
    whole = reshaped(results[0], [sum(part.shape[0] for part in parts)])
    return [*operators, Operator("CONCATENATION", parts, [whole], "Concatenation")]


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_random_graphs(dtype):
    for seed in range(60):
        draw = Draw(seed, dtype)
        operators = random_graph(draw)
        data = write_model(operators)
        inputs = [draw.values(x) if x.fed is None else x.fed for x in model_inputs(operators)]
        (ours,) = pyloader.load(pyloader.from_tflite(data)).run(inputs)
        names = [operator.name for operator in operators]
        np.testing.assert_array_equal(ours, run_micro(data, inputs)[0], f"seed {seed}: {names}")
