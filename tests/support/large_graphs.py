"""Graphs of any size, in the shapes that strain a planner or a search by name."""

import json
from itertools import accumulate

import numpy as np

import pyloader
from support.graphs import Graph

SHAPES = ("chain", "wide", "window", "functions", "inputs", "one-name")
WINDOW = 500


def package(shape, nodes):
    """Each node reads the one before. In `wide`, the second half also reads the first in reverse,
    and in `window` each node also reads the one that is WINDOW back."""
    graph = Graph()
    values = [graph.argument("x", (16,))]
    for i in range(nodes // 2 if shape in ("inputs", "one-name") else nodes):
        inputs = [values[-1]]
        if shape == "wide" and i >= nodes // 2:
            inputs.append(values[nodes - i])
        elif shape == "window":
            inputs.append(values[max(0, i - WINDOW)])
        elif shape in ("inputs", "one-name"):
            inputs.append(graph.argument(f"x{i}" if shape == "inputs" else "w"))
        function = f"f{i}" if shape == "functions" else "f"
        values.append(graph.call(function, *inputs, shape=(16 * (1 + i * i % 11),)))
        if shape == "one-name":
            graph.nodes[-1]["name"] = "same"
    params = {"w": np.ones(4, np.float32)} if shape == "one-name" else {}
    return pyloader.Package(graph.json(values[-1]), params)


def lifetimes(package):
    """[first step, last step, bytes padded to 64] for each tensor, or None for a weight."""
    document = json.loads(package.graph_json)
    nodes, spans = document["nodes"], []
    for step, (node, (size,)) in enumerate(zip(nodes, document["attrs"]["shape"][1], strict=True)):
        first, last = (0, len(nodes)) if node["op"] == "null" else (step, step)
        spans.append(None if node["name"] in package.params else [first, last, -(-size // 16) * 64])
        for source, *_ in node["inputs"]:
            if spans[source]:
                spans[source][1] = max(spans[source][1], step)
    return spans


def least_arena(package):
    spans = lifetimes(package)
    changes = [0] * (len(spans) + 2)
    for first, last, size in filter(None, spans):
        changes[first] += size
        changes[last + 1] -= size
    return max(accumulate(changes))
