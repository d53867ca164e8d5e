"""A recorded case of every operator and type gives the host's bytes on other CPUs."""

import pytest

import pyloader
from pyloader import graph as g
from pyloader.targets.boards import board_named
from support import need_tool
from support.recorded_operators import recorded_cases

# Their float sums differ in order, and in whether they use a fused multiply-add.
PRODUCTS = ("conv2d", "batch_matmul", "lstm", "svdf")


def fed_its_inputs(case):
    """As constants, which `build` leaves unfolded, so that every kernel still runs."""
    graph = pyloader.from_tflite(case.model)
    names = (value.name for value in graph.inputs)
    return g.bind_params(graph, dict(zip(names, case.inputs, strict=True)))


def is_exact(graph):
    calls = [value for value in g.fuse(graph).values if value.op == "call"]
    has_floats = [call for call in calls if call.inputs and call.inputs[0].dtype.kind == "f"]
    return not any(word in call.attrs["function"] for call in has_floats for word in PRODUCTS)


@pytest.fixture(scope="module")
def every_operator():
    graphs = {kind: fed_its_inputs(cases[0]) for kind, cases in recorded_cases().items()}
    outputs = {
        f"{kind} {index}": output
        for kind, graph in graphs.items()
        if is_exact(graph) and not graph.updates
        for index, output in enumerate(graph.outputs)
    }
    assert len(outputs) > 250
    return g.build(g.Graph(outputs))


@pytest.mark.parametrize("board", ["cortex-m4", "cortex-m55", "rv32", "s390x"])
def test_the_same_bytes(board, every_operator):
    need_tool(board_named(board).compiler)
    result = pyloader.validate(every_operator, board, samples=1, tolerance=0)
    assert result, result.mismatch
