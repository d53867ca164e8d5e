"""Matching, explaining and rewriting patterns."""

import sys

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from support import ROOT, run

X = g.input("x", (1, 4, 4, 2))
W = g.constant(np.ones((2, 1, 1, 2), "f"), name="w")
BIAS = g.constant(np.ones(2, "f"))
CONV = g.conv2d(X, W, strides=2)
LAYER = (
    g.is_op("conv2d", g.wildcard("x"), g.is_constant("w"))
    .optional("bias_add", g.is_constant("bias"))
    .then("relu")
)


def test_optional_step_may_be_there_or_not():
    with_bias, without = g.relu(g.bias_add(CONV, BIAS)), g.relu(CONV)
    match = LAYER.match(g.Graph(with_bias), with_bias)
    assert (match["x"], match["bias"], match.inputs) == (X, BIAS, (X, W, BIAS))
    match = LAYER.match(g.Graph(without), without)
    assert (match.get("bias"), match.operators) == (None, (without, CONV))


@pytest.mark.parametrize(
    ("attrs", "explanation"),
    [
        ({"strides": 2}, "matches at %1 (conv2d)"),
        ({"strides": [2, 2], "groups": lambda groups: groups < 2}, "matches at"),
        ({"strides": (2, 1)}, "has strides=(2, 2), not (2, 1)"),
        ({"groups": lambda groups: groups > 1}, "groups=1, not what the predicate accepts"),
        ({"stride": 2}, "no attribute 'stride'"),
    ],
)
def test_attributes_are_values_or_predicates(attrs, explanation):
    pattern, graph = g.is_op("conv2d", **attrs), g.Graph(CONV)
    assert explanation in pattern.explain(graph)
    assert bool(pattern.find_all(graph)) == ("matches" in explanation)


def test_where_tests_the_value():
    pattern = g.is_op("conv2d").where(lambda value: value.dtype == np.int8, "give int8")
    assert pattern.explain(g.Graph(CONV), CONV).endswith("%1 (conv2d) does not give int8")


@pytest.mark.parametrize(("other", "user"), [(CONV, "an output"), (g.tanh(CONV), "%3 (tanh)")])
def test_value_that_something_else_uses_is_not_swallowed(other, user):
    top = g.relu(CONV)
    graph = g.Graph([top, other])
    assert LAYER.find_all(graph) == []
    assert f"%1 (conv2d) is also used by {user}" in LAYER.explain(graph, top)


def test_value_that_a_wildcard_stands_for_is_not_swallowed():
    graph = g.Graph(g.add(CONV, CONV))
    assert g.is_op("conv2d").then("add", g.wildcard()).find_all(graph) == []


def test_only_commutative_inputs_swap():
    for op, count in (("add", 1), ("subtract", 0)):
        graph = g.Graph(getattr(g, op)(BIAS, CONV))
        assert len(g.is_op("conv2d").then(op, g.is_constant()).find_all(graph)) == count


def test_name_used_twice_means_one_value():
    square = g.is_op("multiply", g.wildcard("a"), g.wildcard("a"))
    assert square.find_all(g.Graph(g.multiply(X, X)))[0]["a"] is X
    assert "'a' would stand for two values" in square.explain(g.Graph(g.multiply(X, BIAS)))


def test_matches_do_not_overlap():
    chain = [X]
    for _ in range(5):
        chain.append(g.relu(chain[-1]))
    matches = g.is_op("relu").then("relu").find_all(g.Graph(chain[-1]))
    assert [match.root for match in matches] == [chain[3], chain[5]]


@pytest.mark.parametrize(
    ("weights", "advice"),
    [
        (g.transpose(W, (3, 1, 2, 0)), "constants alone, so call fold_constants"),
        (g.input("w", W.shape), "input 'w'; if that is a weight, call bind_params"),
        (g.tanh(g.input("w", W.shape)), "call bind_params and then fold_constants"),
    ],
)
def test_explanation_says_how_to_get_a_constant(weights, advice):
    assert LAYER.explain(g.Graph(g.relu(g.conv2d(X, weights)))).endswith(advice)


def test_rewrite_chains_its_replacements():
    graph = g.Graph({"y": g.relu(g.conv2d(g.relu(CONV), W))})

    def offload(match):
        return g.call(*match.inputs, function="npu", types=[match.root.type])

    rewritten = g.rewrite(graph, [(LAYER, offload)])
    assert [value.op for value in rewritten.values] == ["input", "constant", "call", "call"]
    assert rewritten.output_names == ("y",)


def test_mistakes_are_named():
    with pytest.raises(pyloader.InputError, match="no operator 'conv'"):
        g.is_op("conv")
    with pytest.raises(pyloader.InputError, match="not in this graph"):
        LAYER.match(g.Graph(X), CONV)
    with pytest.raises(pyloader.InputError, match="another type"):
        g.rewrite(g.Graph(CONV), [(g.is_op("conv2d"), lambda match: X)])


def test_example_matches_only_after_binding_and_folding():
    before, after = run(sys.executable, ROOT / "examples/pattern_matching/main.py").split("\n\n")
    assert "(layout_transform) is not a constant: it depends on the input 'weight'" in before
    assert "layout_transform" not in after and "expand_dims" not in after
    assert "matched 4 operators" in after and "288 of 288 outputs are unchanged" in after


def test_either_pattern_may_end_at_a_leaf():
    graph = g.Graph(CONV)
    assert [m.root for m in (g.is_op("conv2d") | g.is_constant()).find_all(graph)] == [W, CONV]
    assert [m.root for m in (g.is_op("relu") | g.wildcard()).find_all(graph)] == [X, W, CONV]
