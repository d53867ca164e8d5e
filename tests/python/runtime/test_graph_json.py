"""Graph JSON in its dialects, at its extremes and with its faults."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyloader
from pyloader import FormatError
from support.graphs import Graph, load_json, weighted


@pytest.mark.parametrize("length", [120, 1000])
def test_graph_long_function_name_rank_8_and_40_arguments(length):
    graph, shape, name = Graph(), (1, 2) * 4, "f" * length
    total = graph.call(name, *(graph.argument(f"x{i}", shape) for i in range(39)), shape=shape)
    model = pyloader.load(graph.package(total), functions={name: lambda *args: sum(args[:-1])})
    (result,) = model.run([np.full(shape, i, np.float32) for i in range(39)])
    assert_array_equal(result, np.full(shape, sum(range(39))))


def _reversed_keys(text):
    return json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1]))).encode()


@pytest.mark.parametrize(
    "rewrite",
    [
        pytest.param(_reversed_keys, id="key order"),
        pytest.param(
            lambda t: t.replace(b"{", b'{"new": [{"a": null}, -1.5e3, "}"], '), id="unknown keys"
        ),
        pytest.param(
            lambda t: t.replace(b'"list_int", [0, 1,', b'"list_int", [0, -1,'), id="storage_id -1"
        ),
        pytest.param(lambda t: b"\xef\xbb\xbf" + t, id="BOM"),
        pytest.param(lambda t: t.replace(b", ", b",\r\n"), id="CRLF"),
        pytest.param(
            lambda t: t.replace(b'"w"', rb'"\u0077"').replace(b"heads", rb"he\u0061ds"),
            id="escapes",
        ),
        pytest.param(lambda t: t.decode().encode("utf-16"), id="UTF-16"),
    ],
)
def test_graph_dialects(rewrite, adder, x, w):
    assert rewrite(weighted()) != weighted()
    (adder / "graph.json").write_bytes(rewrite(weighted()))
    assert_array_equal(pyloader.load(adder).run(x), [x + w])


def test_graph_syntax_error():
    text = b'{\n  "nodes": [\n    ?]}'
    with pytest.raises(FormatError, match=r"line 3, column 5") as caught:
        load_json(text)
    assert caught.value.offset == text.index(b"?")


def test_graph_three_outputs_share_a_name(x):
    graph = Graph()
    parts = graph.call_many("split", [graph.argument("x")], [(1,), (2,), (3,)])
    model = pyloader.load(
        graph.package(*parts), functions={"split": lambda a, *_: (a[:1], a[:2], a[1:])}
    )
    assert [spec.shape for spec in model.outputs] == [(1,), (2,), (3,)]
    assert [part.tolist() for part in model.run(x)] == [[1], [1, 2], [2, 3, 4]]
