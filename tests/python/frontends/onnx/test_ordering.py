"""Nodes that a file has out of order."""

import numpy as np
import pytest

import pyloader
from support.onnx_graphs import OnnxGraph, run_as_written


def test_nodes_in_any_order(x):
    g = OnnxGraph()
    negated = g.Neg(g.input([4]))
    result = g.Sub(g.Abs(negated), negated)
    g.nodes.reverse()
    model = g.model(result)
    np.testing.assert_array_equal(
        pyloader.load(pyloader.from_onnx(model)).run([x]), run_as_written(model, [x])
    )


def test_nodes_in_a_circle_are_refused():
    g = OnnxGraph()
    result = g.Neg(g.Add(g.input([4]), "Neg_1_out"))
    with pytest.raises(pyloader.FormatError, match="in a circle"):
        pyloader.from_onnx(g.model(result))
