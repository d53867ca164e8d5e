"""An estimate of how often a run reads and writes each tensor, and each node's scratch."""

import math
from collections import Counter
from typing import NamedTuple

from pyloader.bundle.rows.reading import chain_calls
from pyloader.runtime.plan import Node, Plan

_USES_OF_A_BAND = 16
"""For each byte that a chain writes. Its layers' shapes are not those of nodes."""


class Loop(NamedTuple):
    first: int
    last: int
    steps: int


class Traffic(NamedTuple):
    by_tensor: Counter[int]
    by_node: Counter[int]
    """Of its scratch."""


def loops_in(plan: Plan) -> list[Loop]:
    """A loop starts after the node of its last carried value, and ends with its `repeat`."""
    loops: list[Loop] = []
    writers: dict[int, int] = {}
    weights = plan.weights() if plan.has_state else {}
    for node in plan.nodes:
        arguments = plan.arguments(node.index)
        if node.function == "packrt.repeat":
            count = int(weights[node.inputs[-1].name].item())
            loops.append(Loop(writers[arguments[-3]] + 1, node.index, count))
        writers[arguments[-1]] = node.index
    return loops


def _products(plan: Plan, node: Node) -> int:
    """Each output of a layer with weights sums a product for each weight of its channel."""
    placements = [plan.tensors[index] for index in plan.arguments(node.index)]
    weights = [math.prod(p.spec.shape) for p in placements if p.constant and len(p.spec.shape) > 1]
    pixels = math.prod(node.outputs[0].shape[:-1])
    is_layer = any(word in node.function for word in ("conv", "dense", "matmul", "lstm", "gru"))
    return pixels * max(weights, default=0) if is_layer else 0


def traffic_of(plan: Plan) -> Traffic:
    traffic, loops, chains = Traffic(Counter(), Counter()), loops_in(plan), chain_calls(plan)
    for node in plan.nodes:
        if node.function in ("__nop", "packrt.variable", "packrt.repeat"):
            continue
        times = math.prod(loop.steps for loop in loops if loop.first <= node.index <= loop.last)
        arguments = plan.arguments(node.index)
        for index in arguments:
            traffic.by_tensor[index] += times * math.prod(plan.tensors[index].spec.shape)
        if node.index in chains:
            uses = _USES_OF_A_BAND * sum(call.nbytes for call in chains[node.index])
        else:
            uses = _products(plan, node)
        # A layer with scratch gathers its input there, and multiplies from that.
        if node.scratch_bytes:
            traffic.by_node[node.index] += times * (uses or node.scratch_bytes)
        else:
            traffic.by_tensor[arguments[0]] += times * uses
    return traffic
