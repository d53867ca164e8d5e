"""packrt bench"""

import argparse
import itertools
import statistics
import time
from typing import Any

import numpy as np

from pyloader import Model
from pyloader.cli import data_options, options
from pyloader.cli.text import layer_name, print_json, print_table

_NODES_SHOWN = 20
_SAMPLE_BYTES_HELD = 16 << 20
_MOST_SAMPLES_HELD = 1000


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, "bench", _bench, "measure latency, and the time of each node"
    )
    options.add_model(parser)
    options.add_network(parser)
    data_options.add_data(parser)
    options.add_threads(parser)
    parser.add_argument(
        "--runs", type=options.positive, metavar="N", help="default: as many as fit in a second"
    )
    parser.add_argument("--all", action="store_true", help="list every node, in order")
    options.add_json(parser)


def _latencies(model: Model, samples: list[Any], runs: int | None) -> list[float]:
    sequence = itertools.cycle(samples)
    model.run(next(sequence))
    times: list[float] = []
    deadline = time.perf_counter() + 1
    while len(times) < (runs or 3) or (not runs and time.perf_counter() < deadline):
        inputs = next(sequence)
        start = time.perf_counter()
        model.run(inputs)
        times.append((time.perf_counter() - start) * 1e6)
    return sorted(times)


def _samples(args: argparse.Namespace, model: Model) -> list[Any]:
    """The first of a large set. They are read beforehand, so that reading is not timed."""
    if not args.input:
        return [[np.zeros(spec.shape, spec.dtype) for spec in model.inputs]]
    fitting = _SAMPLE_BYTES_HELD // (1 + sum(spec.nbytes for spec in model.inputs))
    return list(data_options.open_data(args, model).runs(min(fitting + 1, _MOST_SAMPLES_HELD)))


def _bench(args: argparse.Namespace) -> None:
    start = time.perf_counter()
    model = options.load_model(args)
    load_us = (time.perf_counter() - start) * 1e6
    samples = _samples(args, model)
    times = _latencies(model, samples, args.runs)
    latency = {
        "best": times[0],
        "median": statistics.median(times),
        "p90": times[len(times) * 9 // 10],
    }
    costs = model.profile(samples[0], runs=max(3, len(times) // 2))
    nodes: list[dict[str, Any]] = [
        {"index": node.index, "name": node.name, "function": node.function, "us": seconds * 1e6}
        for node, seconds in zip(model._stage_for(samples[0]).nodes, costs, strict=True)
    ]
    if args.json:
        print_json(
            {
                "threads": args.threads,
                "runs": len(times),
                "load_us": load_us,
                "latency_us": latency,
                "nodes": nodes,
            }
        )
        return
    print(
        f"Latency in us ({len(times):,} runs on "
        f"{'zeros' if not args.input else 'the inputs'}, {args.threads} "
        f"thread{'s' * (args.threads > 1)})"
    )
    print_table([*latency.items(), ("load", load_us)])
    total = sum(node["us"] for node in nodes) or 1
    shown = nodes if args.all else sorted(nodes, key=lambda node: -node["us"])[:_NODES_SHOWN]
    print("Nodes" if args.all else f"Slowest nodes ({len(shown)} of {len(nodes)})")
    rows = (
        (n["index"], n["us"], 100 * n["us"] / total, n["function"], layer_name(n["name"]))
        for n in shown
    )
    print_table([("node", "us", "%", "function", "name"), *rows])
