"""Loading and running again and again leaks nothing."""

import json
import sys

import pytest

import pyloader
from support import ROOT, need_tool, run
from support.graphs import Graph

STRESS = ROOT / "tests" / "c" / "stress"


@pytest.fixture
def doubler(adder):
    """`2 * (x + w)`, whose second kernel is parallel, as a folder and as a bundle."""
    graph = Graph()
    total = graph.call("add", graph.argument("x"), graph.argument("w"))
    (adder / "graph.json").write_bytes(graph.json(graph.call("scale", total)))
    pyloader.pack(adder, adder.with_suffix(".prt"))
    return adder


def tensor_files(folder, given, expected):
    given.tofile(folder / "input"), expected.tofile(folder / "expected")
    return folder / "input", folder / "expected"


@pytest.mark.parametrize(("suffix", "threads"), [("", 2), (".prt", 1)])
def test_ten_thousand_cycles_from_python_leak_nothing(doubler, suffix, threads):
    script = ROOT / "tests" / "support" / "cycles.py"
    gained = json.loads(run(sys.executable, script, doubler.with_suffix(suffix), threads))
    assert gained["descriptors"] == gained["threads"] == 0, gained
    # Caches and tables settle slowly. The smallest leak would be one object, or 32 bytes, a cycle.
    assert gained["mappings"] < 20 and gained["objects"] < 2000, gained
    assert gained["heap_bytes"] < 200_000, gained


def test_ten_thousand_cycles_from_c_leak_nothing(tmp_path, static_library, doubler, x, w):
    program = tmp_path / "cycles"
    run(need_tool("cc"), "-Wall", "-Werror", STRESS / "cycles.c", *static_library, "-o", program)
    parts = [doubler / name for name in ("graph.json", "model.params", "lib.so")]
    run(program, *parts, doubler.with_suffix(".prt"), *tensor_files(tmp_path, x, 2 * (x + w)))
