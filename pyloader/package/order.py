"""Choosing the order of a graph's calls that keeps the fewest bytes alive at once."""

import heapq
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

from pyloader.base.json_text import parse_json
from pyloader.package.graph_json import VIEW
from pyloader.package.package import Package
from pyloader.runtime.native import lib
from pyloader.runtime.plan import Plan

_MOST_CALLS = 2000
_MOST_TRIES = 20_000
"""Of one call after one partial order, in the whole search."""


class _Start(NamedTuple):
    """The start of an order. Sets of calls are bit masks."""

    peak: int
    live: int
    order: tuple[int, ...]
    done: int
    ready: tuple[int, ...]


class _Calls:
    """What each call waits for, and the memory that it takes and frees."""

    def __init__(self, plan: Plan, reuse_inputs: bool, overlaps: bool) -> None:
        self.overlaps = overlaps
        count = len(plan.nodes)
        self.waits_for, self.taken = [0] * count, [0] * count
        self.followers: list[set[int]] = [set() for _ in range(count)]
        self.scratch = [node.scratch_bytes or 0 for node in plan.nodes]
        self.uses: list[set[int]] = []
        self.users: dict[int, int] = {}
        self.bytes = [0 if place.constant else place.spec.nbytes for place in plan.tensors]
        roots, makers = list(range(len(plan.tensors))), dict[int, int]()
        for call, node in enumerate(plan.nodes):
            arguments = plan.arguments(call)
            reads, writes = arguments[: len(node.inputs)], arguments[len(node.inputs) :]
            for maker in (makers[tensor] for tensor in reads if tensor in makers):
                self.waits_for[call] |= 1 << maker
                self.followers[maker].add(call)
            for tensor in writes:
                makers[tensor] = call
                if node.function == VIEW:
                    roots[tensor] = roots[reads[0]]
                else:
                    self.taken[call] += self.bytes[tensor]
            self.uses.append({roots[tensor] for tensor in arguments})
            for root in self.uses[call]:
                self.users[root] = self.users.get(root, 0) | 1 << call
        inputs = plan.indices(lib.PACKRT_INPUTS)
        live = sum(self.bytes[tensor] for tensor in inputs)
        for tensor in [*plan.indices(lib.PACKRT_OUTPUTS), *(() if reuse_inputs else inputs)]:
            self.bytes[roots[tensor]] = 0  # never freed
        self.roots = roots
        self.empty = _Start(0, live, (), 0, tuple(c for c in range(count) if not self.waits_for[c]))

    def then(self, start: _Start, call: int) -> _Start:
        done, live = start.done | 1 << call, start.live + self.taken[call]
        freed = sum(self.bytes[root] for root in self.uses[call] if not self.users[root] & ~done)
        ready = [other for other in start.ready if other != call]
        ready += (each for each in sorted(self.followers[call]) if not self.waits_for[each] & ~done)
        shared = min(self.taken[call], freed) if self.overlaps else 0
        peak = max(start.peak, live + self.scratch[call] - shared)
        return _Start(peak, live - freed, (*start.order, call), done, tuple(ready))


def _better_order(calls: _Calls, count: int) -> Sequence[int] | None:
    """A beam search. Of starts with the same calls only the best matters, so a small graph's is
    exact."""
    given = calls.empty
    for call in range(count):
        given = calls.then(given, call)
    starts, tries = [calls.empty], max(_MOST_TRIES // count, 1)
    for _ in range(count):
        best: dict[int, _Start] = {}
        choices = ((start, call) for start in starts for call in start.ready)
        for _, (start, call) in zip(range(tries), choices, strict=False):
            longer = calls.then(start, call)
            if longer.peak < given.peak:
                best[longer.done] = min(longer, best.get(longer.done, longer))
        starts = heapq.nsmallest(tries, best.values())
    return starts[0].order if starts else None


def _reordered(document: Any, plan: Plan, order: Sequence[int], roots: Sequence[int]) -> bytes:
    """The arguments come first, and only views share storage."""
    nodes = document["nodes"]
    calls = [index for index, node in enumerate(nodes) if node["op"] != "null"]
    widths = dict(zip(calls, (len(node.outputs) for node in plan.nodes), strict=True))
    rows = list(accumulate((widths.get(index, 1) for index in range(len(nodes))), initial=0))
    old_nodes = [i for i in range(len(nodes)) if i not in widths] + [calls[call] for call in order]
    old_entries = [entry for index in old_nodes for entry in range(rows[index], rows[index + 1])]
    new_node = {old: new for new, old in enumerate(old_nodes)}
    new_entry = {old: new for new, old in enumerate(old_entries)}
    for reference in [*document["heads"], *(r for node in nodes for r in node.get("inputs", ()))]:
        reference[0] = new_node[reference[0]]
    document["nodes"] = [nodes[index] for index in old_nodes]
    document["arg_nodes"] = [new_node[index] for index in document["arg_nodes"]]
    document["node_row_ptr"] = list(accumulate((widths.get(i, 1) for i in old_nodes), initial=0))
    attrs = document["attrs"]
    for key in attrs.keys() & {"shape", "dltype", "device_index", "storage_scope"}:
        attrs[key][1] = [attrs[key][1][entry] for entry in old_entries]
    attrs["storage_id"] = ["list_int", [new_entry[roots[entry]] for entry in old_entries]]
    return json.dumps(document).encode()


def in_leaner_orders(package: Package, reuse_inputs: bool) -> Iterator[Package]:
    """Those worth planning: the best if every call works in place, and the best if none does.
    State and devices depend on the order that they have."""
    plan = package._plan()
    count = len(plan.nodes)
    if plan.has_state or len(plan.arenas) > 1 or count > _MOST_CALLS or _has_flat_aliases(plan):
        return
    for overlaps in (True, False) if count else ():
        calls = _Calls(plan, reuse_inputs, overlaps)
        if order := _better_order(calls, count):
            document = parse_json(package.graph_json, "the graph")
            yield replace(package, graph_json=_reordered(document, plan, order, calls.roots))


def _has_flat_aliases(plan: Plan) -> bool:
    arguments = plan.count(lib.PACKRT_INPUTS) + plan.count(lib.PACKRT_WEIGHTS)
    return len(plan.tensors) > arguments + sum(len(node.outputs) for node in plan.nodes)
