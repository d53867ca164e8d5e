"""Generated models of one operator give the answers of TFLite Micro, or of LiteRT's reference
kernels for what it lacks. PACKRT_TEST_SEEDS sets how many are tried of each kind."""

import os

import numpy as np
import pytest

import pyloader
import pyloader.graph
from support.recorded_operators import recorded_cases
from support.tflite_cases import KINDS, generate, operator_of

SEEDS = int(os.environ.get("PACKRT_TEST_SEEDS", "20"))


def check(case, path):
    path.write_bytes(case.model)
    graph = pyloader.from_tflite(path)
    for merge in (True, False):
        outputs = pyloader.load(pyloader.graph.build(graph, merge=merge)).run(case.inputs)
        for output, expected in zip(outputs, case.expected, strict=True):
            about = f"{path.name}, merge={merge}\n{graph}"
            assert (output.shape, output.dtype) == (expected.shape, expected.dtype), about
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(output, expected, rtol=1e-6, atol=1e-4, err_msg=about)
            else:
                np.testing.assert_array_equal(output, expected, err_msg=about)


@pytest.mark.parametrize("kind", KINDS)
def test_agrees_with_the_live_reference(kind, tmp_path):
    for seed in range(SEEDS):
        check(generate(kind, seed), tmp_path / f"seed{seed}.tflite")


@pytest.mark.parametrize("kind", KINDS)
def test_agrees_with_recorded_answers(kind, tmp_path):
    for number, case in enumerate(recorded_cases()[kind]):
        check(case, tmp_path / f"case{number}.tflite")


def test_every_kind_is_recorded_and_no_other():
    stale = " ".join(sorted({operator_of(kind) for kind in set(KINDS) ^ set(recorded_cases())}))
    assert not stale, f"run: python tests/record_operators.py {stale}"
