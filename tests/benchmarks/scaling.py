"""CPU time against the size of a graph: `scaling.py [NODES...] [SHAPE...]`. Linear cost gives a
growth of 10 for ten times the nodes."""

import gc
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import pyloader
from pyloader import graph as g
from pyloader.runtime.executor import Executor
from pyloader.runtime.functions import FunctionTable
from pyloader.runtime.planning import ParsedGraph, build_plan
from support import large_graphs


def timed(times, step, function, *args, **options):
    gc.collect()
    start = time.process_time()
    result = function(*args, **options)
    times[step] = time.process_time() - start
    return result


def runtime_steps(shape, nodes):
    package, times = large_graphs.package(shape, nodes), {}
    parsed = timed(times, "parse", ParsedGraph, package.graph_json)
    # In the opposite order to the graph's, which would be the worst for a search.
    functions = dict.fromkeys(reversed(parsed.functions), lambda *_: None)
    table = FunctionTable(functions, (), parsed.functions)
    plan = timed(times, "plan", build_plan, parsed, package.params, table, {}, 64)
    timed(times, "start", Executor, plan, table, 1)
    timed(times, "load", pyloader.load, package, functions=functions)
    with tempfile.TemporaryDirectory() as folder:
        bundle = Path(folder, "model.prt")
        timed(times, "pack", pyloader.pack, package, bundle)
        timed(times, "open", pyloader.load, bundle, functions=functions)
    return times, f"arena {plan.arenas[1] / large_graphs.least_arena(package):.2f} of the least"


def pass_steps(shape, nodes):
    """Half of the operators depend on weights alone."""
    x, times = g.input("x", (4,), "float32"), {}
    weights = [g.input(f"w{i}", (4,), "float32") for i in range(nodes // 2)]
    if shape == "pass-chain":
        weights, folded = weights[:1], weights[0]
        for _ in range(nodes // 2):
            folded = g.relu(folded)
            x = g.add(x, folded)
    else:
        x = [g.add(x, g.relu(weight)) for weight in weights]
    params = {weight.name: np.ones(4, np.float32) for weight in weights}
    graph = timed(times, "bind", g.bind_params, g.Graph(x), params)
    timed(times, "fold", g.fold_constants, graph)
    timed(times, "match", g.is_op("add", g.wildcard(), g.is_op("relu")).find_all, graph)
    timed(times, "fuse", g.fuse, graph)
    timed(times, "build", g.build, graph)
    return times, ""


def main(words):
    sizes = [int(word) for word in words if word.isdigit()] or [1_000, 10_000, 100_000]
    shapes = [word for word in words if not word.isdigit()]
    for shape in shapes or [*large_graphs.SHAPES, "pass-chain", "pass-wide"]:
        steps = pass_steps if shape.startswith("pass") else runtime_steps
        steps(shape, 10)
        for nodes in sizes:
            times, note = steps(shape, nodes)
            cells = ", ".join(f"{step} {seconds * 1000:,.1f}" for step, seconds in times.items())
            print(f"{shape}, {nodes:,} nodes, ms: {cells}; {note}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
