"""An estimate of how often a run reads and writes each tensor, and each node's scratch."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from pyloader.base.arrays import Shape
from pyloader.bundle.rows.reading import ChainCall, chain_calls
from pyloader.runtime.plan import Node, Plan
from pyloader.targets.cpus import Target

_USES_OF_A_BAND = 8
"""For each byte that a chain writes. Its layers' shapes are not those of nodes."""


class Loop(NamedTuple):
    first: int
    last: int
    steps: int


class Traffic(NamedTuple):
    by_tensor: Counter[int]
    by_node: Counter[int]
    """Of its scratch."""
    by_columns: Counter[int]
    """By their size: of the columns that int8 convolutions gather their input in. They use what
    the plan leaves of the fast part, if that is enough."""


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


def _column_bytes(kernel: str, weights: Shape, scratch_bytes: int | None, target: Target) -> int:
    """0 for a layer that multiplies straight from its input."""
    if "conv2d_s8" not in kernel or "depthwise" in kernel or not scratch_bytes:
        return 0
    # Only the DSP loops gather for a window of one pixel, as they widen its values.
    widens = "dsp" in target.loops and "mve" not in target.loops
    if math.prod(weights[1:-1]) == 1 and not widens:
        return 0
    # As `prt_conv_scratch_bytes`. The scratch may also have room to move the input.
    length = math.prod(weights[1:])
    return 4 * (length + -length % 16)


def _count_chain(traffic: Traffic, node: Node, calls: Iterable[ChainCall], target: Target) -> None:
    for call in calls:
        products = call.nbytes * math.prod(call.shapes[1][1:]) if call.scratch_bytes else 0
        if columns := _column_bytes(call.kernel, call.shapes[1], call.scratch_bytes, target):
            traffic.by_columns[columns] += products
            products = 0
        traffic.by_node[node.index] += products + _USES_OF_A_BAND * call.nbytes


def traffic_of(plan: Plan, target: Target) -> Traffic:
    traffic = Traffic(Counter(), Counter(), Counter())
    loops, chains = loops_in(plan), chain_calls(plan)
    for node in plan.nodes:
        if node.function in ("__nop", "packrt.variable", "packrt.repeat"):
            continue
        times = math.prod(loop.steps for loop in loops if loop.first <= node.index <= loop.last)
        arguments = plan.arguments(node.index)
        for index in arguments:
            traffic.by_tensor[index] += times * math.prod(plan.tensors[index].spec.shape)
        traffic.by_node[node.index] += times * (node.scratch_bytes or 0)
        weights = node.inputs[1].shape if len(node.inputs) > 1 else ()
        if columns := _column_bytes(node.function, weights, node.scratch_bytes, target):
            traffic.by_columns[columns] += times * _products(plan, node)
        else:
            traffic.by_tensor[arguments[0]] += times * _products(plan, node)
        _count_chain(traffic, node, chains.get(node.index, ()), target)
    return traffic
