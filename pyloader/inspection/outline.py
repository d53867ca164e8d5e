"""A plan as steps and blocks of memory, for showing. All of its text is printable."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from pyloader.base.arrays import type_text
from pyloader.base.errors import printable
from pyloader.package.loops import repetitions
from pyloader.runtime.native import lib
from pyloader.runtime.plan import Node, Plan, TensorSpec

Kind = Literal["input", "call", "view", "output", "weight", "scratch", "variable"]

COLOURS: dict[Kind, str] = {
    "input": "#bfe5c6",
    "call": "#c9def5",
    "view": "#f0f0f0",
    "output": "#fbd9a8",
    "weight": "#d9d2c5",
    "scratch": "#e3cdf0",
    "variable": "#f5c2c7",
}
_NODE_KINDS: dict[str, Kind] = {"__nop": "view", "packrt.variable": "variable"}


@dataclass(frozen=True)
class Step:
    """A node, or one of the model's inputs or outputs."""

    kind: Kind
    title: str
    name: str
    types: str
    weights: Sequence[str] = ()
    reads: Sequence[int] = ()
    writes: Sequence[int] = ()
    node: Node | None = None

    @property
    def details(self) -> list[str]:
        name = [self.name] if self.node else []
        return [self.title, *name, self.types, *self.weights]


@dataclass
class Block:
    """A part of an arena, in use from the step `first` to the step `last`."""

    kind: Kind
    label: str
    device: int
    offset: int
    size: int
    first: int
    last: int
    contents: list[str] = field(default_factory=list)


def type_of(spec: TensorSpec) -> str:
    return type_text(spec.dtype, spec.shape)


def described(spec: TensorSpec) -> str:
    return f"{printable(spec.name)} {type_of(spec)}"


def shortened(text: str, most: int) -> str:
    """Cuts out the middle, since generated names tend to differ at the end."""
    head = most // 2
    return text if len(text) <= most else f"{text[:head]}…{text[head + 1 - most :]}"


def leading_name(name: str) -> str:
    """TFLite joins the names of fused layers with semicolons. The first tells layers apart."""
    first, _, others = name.partition(";")
    return f"{first};…" if others else name


class Outline:
    """Steps are in running order, with each input just before the first step that reads it."""

    def __init__(self, plan: Plan, outputs: Sequence[TensorSpec]) -> None:
        self.plan = plan
        self.loops = repetitions(plan)
        self.steps: list[Step] = []
        self.writer: dict[int, int] = {}
        """The step that gives each tensor its value. Weights have none."""
        self.input_tensors = plan.indices(lib.PACKRT_INPUTS)
        self._inputs = set(self.input_tensors)
        arguments = (*self._inputs, *plan.indices(lib.PACKRT_WEIGHTS))
        self._latest = {self._identity(tensor): tensor for tensor in arguments}
        for node in plan.nodes:
            tensors, count = plan.arguments(node.index), len(node.inputs)
            runs = math.prod(loop.count for loop in self.loops if node.index in loop.nodes)
            self._add(
                _NODE_KINDS.get(node.function, "call"),
                f"#{node.index} {node.function}{f' ({runs} times)' if runs > 1 else ''}",
                node.name,
                tensors[:count],
                tensors[count:],
                node,
            )
        self._add_inputs(sorted(self._inputs))
        heads = plan.indices(lib.PACKRT_OUTPUTS)
        for index, (tensor, spec) in enumerate(zip(heads, outputs, strict=True)):
            self._add("output", f"output {index}: {spec.name}", spec.name, [tensor], [])

    def spec(self, tensor: int) -> TensorSpec:
        return self.plan.tensors[tensor].spec

    def _identity(self, tensor: int) -> tuple[object, ...]:
        place = self.plan.tensors[tensor]
        return place.spec.name, place.spec.nbytes, place.device, place.offset

    def _source(self, tensor: int) -> int:
        """A node with `flatten_data` has flat aliases of its arguments, under other indices."""
        if tensor in self.writer or tensor in self._inputs:
            return tensor
        return self._latest.get(self._identity(tensor), tensor)

    def _add_inputs(self, tensors: Sequence[int]) -> None:
        for tensor in tensors:
            if tensor in self._inputs and tensor not in self.writer:
                name = self.spec(tensor).name
                self._add("input", f"input: {name}", name, [], [tensor])

    def _add(
        self,
        kind: Kind,
        title: str,
        name: str,
        reads: Sequence[int],
        writes: Sequence[int],
        node: Node | None = None,
    ) -> None:
        types = ", ".join(type_of(self.spec(t)) for t in (writes if node else [*reads, *writes]))
        reads = [self._source(tensor) for tensor in reads]
        self._add_inputs(reads)
        self._latest.update({self._identity(tensor): tensor for tensor in writes})
        weights = [described(self.spec(t)) for t in reads if t not in self.writer]
        self.writer.update(dict.fromkeys(writes, len(self.steps)))
        self.steps.append(
            Step(kind, printable(title), printable(name), types, weights, reads, writes, node)
        )

    def _new_block(self, tensor: int, offset: int, row: int) -> Block:
        """Outputs, variables, copied weights and inputs that may not be reused are kept."""
        place, step, end = self.plan.tensors[tensor], self.steps[row], len(self.steps) - 1
        where, name = (place.device, offset, place.spec.nbytes), printable(place.spec.name)
        if place.constant:
            return Block("weight", name, *where, 0, end)
        if step.node is None:
            return Block("input", name, *where, 0, row if self.plan.reuses_inputs else end)
        if step.kind == "variable":
            return Block("variable", name, *where, 0, end)
        return Block("call", f"#{step.node.index}", *where, row, row)

    def blocks(self) -> list[Block]:
        """Follows the planner: a tensor lives until the last use of any view of it, and to the end
        of a loop that reads it at every step."""
        rows = {step.node.index: row for row, step in enumerate(self.steps) if step.node}
        loops = [range(rows[loop.nodes[0]], rows[loop.nodes[-1]] + 1) for loop in self.loops]
        blocks: list[Block] = []
        homes: dict[int, Block] = {}
        latest: dict[tuple[int, int, int], Block] = {}
        for row, step in enumerate(self.steps):
            for tensor in (*step.reads, *step.writes):
                place = self.plan.tensors[tensor]
                if place.offset is None or not place.spec.nbytes:
                    continue
                if tensor not in homes:
                    where = place.device, place.offset, place.spec.nbytes
                    if step.kind == "view" and tensor in step.writes and step.reads[0] in homes:
                        homes[tensor] = homes[step.reads[0]]
                    elif where in latest and latest[where].last >= row:
                        # It is written in place, or is the next value of what lives there.
                        homes[tensor] = latest[where]
                    else:
                        homes[tensor] = latest[where] = self._new_block(tensor, place.offset, row)
                        blocks.append(homes[tensor])
                    homes[tensor].contents.append(described(place.spec))
                home = homes[tensor]
                ends = [loop[-1] for loop in loops if home.first < loop.start <= row]
                home.last = max(home.last, row, *ends)
                if step.kind == "output":
                    home.kind = "output" if home.kind == "call" else home.kind
                    home.last = len(self.steps) - 1
            if step.node and (scratch := step.node.scratch_bytes):
                offset, cpu = self.plan.scratch_offset(step.node.index), lib.PACKRT_DEVICE_CPU
                contents = [f"scratch of {step.title}"]
                blocks.append(Block("scratch", "scratch", cpu, offset, scratch, row, row, contents))
        return blocks


def live_bytes(blocks: Sequence[Block], steps: int) -> list[int]:
    """Of one arena. Where an output overwrites an input, the bytes that they share count once."""
    live, covered_to = np.zeros(steps, np.int64), np.zeros(steps, np.int64)
    for block in sorted(blocks, key=lambda block: block.offset):
        rows, end = slice(block.first, block.last + 1), block.offset + block.size
        live[rows] += np.clip(end - covered_to[rows], 0, block.size)
        covered_to[rows] = np.maximum(covered_to[rows], end)
    return list(map(int, live))
