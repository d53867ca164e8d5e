"""ONNX's own node tests: each gives the right answer, or is refused."""

import re

import numpy as np

import pyloader
from pyloader import graph
from support.onnx_backend import as_array, backend_cases

FEWEST_PASSES = 1500
CASES_IN_FULL_SET = 2228


def import_binding_what_it_asks_for(model, feeds):
    """The cases pass shapes, axes and the like as inputs. The error names those."""
    data, params = model.SerializeToString(), {}
    while True:
        try:
            return pyloader.from_onnx(data, params=params), params
        except pyloader.UnsupportedError as error:
            asked = re.findall(
                "'([^']*)'", " ".join(re.findall("(?<!-)fix (.*?) with params=", str(error)))
            )
            if not set(asked) & feeds.keys() - params.keys():
                raise
            params |= {name: feeds[name] for name in asked}


def check(case):
    for inputs, outputs in case.data_sets:
        names = [port.name for port in case.model.graph.input]
        feeds = dict(zip(names, map(as_array, inputs), strict=False))
        imported, params = import_binding_what_it_asks_for(case.model, feeds)
        with pyloader.load(graph.build(imported)) as model:
            results = model.run({name: feeds[name] for name in feeds if name not in params})
        for result, expected in zip(results, map(as_array, outputs), strict=True):
            assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
            if expected.dtype.kind != "f":
                np.testing.assert_array_equal(result, expected)
                continue
            # An element that nearly cancels out keeps the rounding errors of its larger terms.
            largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
            slack = max(case.atol, 2 * np.finfo(expected.dtype).eps * min(largest, 10))
            np.testing.assert_allclose(result, expected, case.rtol, slack)


def outcome(case):
    """None if it passes, or else what it raises."""
    try:
        return check(case)
    except Exception as error:
        return error.with_traceback(None)


def test_what_does_not_pass_is_refused_and_enough_pass():
    outcomes = {case.name: outcome(case) for case in backend_cases()}
    wrong = {
        name: repr(error)[:300]
        for name, error in outcomes.items()
        if error and not isinstance(error, pyloader.UnsupportedError)
    }
    assert not wrong
    passes = sum(error is None for error in outcomes.values())
    # Other versions of onnx have other numbers of cases.
    assert passes >= FEWEST_PASSES * min(len(outcomes) / CASES_IN_FULL_SET, 1)
