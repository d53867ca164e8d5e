"""Weights reach the plan whole, whichever way they are bound."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyloader
from pyloader.package.graph_json import GraphWriter

WEIGHTS = {
    "odd_size": np.arange(3, dtype=np.int8),
    "same_type": np.arange(3, 6, dtype=np.int8),
    "large": np.arange(10_000, dtype=np.float32),
    "transposed": np.arange(6, dtype=np.int32).reshape(2, 3).T,
    "big_endian": np.arange(4, dtype=">i2"),
    "scalar": np.array(2.5),
}


def returning(weights):
    writer = GraphWriter()
    entries = [writer.argument(name, (w.dtype.name, w.shape)) for name, w in weights.items()]
    return pyloader.Package(writer.json(entries), {**weights, "unused": np.ones(2)})


@pytest.mark.parametrize("extra", [{}, {"empty": np.zeros((0, 2)), "flags": np.array([True])}])
@pytest.mark.parametrize("from_file", [False, True])
def test_weights_of_every_size_and_order(tmp_path, from_file, extra):
    weights = {**WEIGHTS, **extra}
    package = returning(weights)
    package.save(tmp_path)
    model = pyloader.load(tmp_path if from_file else package)
    assert model.unused_params == ["unused"]
    for each in (model, pickle.loads(pickle.dumps(model))):
        for output, weight in zip(each.run(), weights.values(), strict=True):
            assert_array_equal(output, weight)


def test_a_package_serves_again_after_a_plan_has_taken_its_parsed_graph():
    package = returning(WEIGHTS)
    pyloader.load(package)
    del package.params["scalar"]
    assert [spec.name for spec in pyloader.load(package).inputs] == ["scalar"]
