"""Overview: a plan's graph, memory and costs as plain data, which outlives the plan."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pyloader.bundle.rows.reading import chain_calls, layers_of
from pyloader.bundle.stage import BundleStage
from pyloader.inspection.costs import multiply_adds
from pyloader.inspection.outline import Block, Outline, Step, live_bytes
from pyloader.package.graph_json import VIEW
from pyloader.runtime.native import lib
from pyloader.runtime.plan import Plan, TensorSpec


@dataclass(frozen=True)
class LayerCost:
    node: int
    name: str
    function: str
    macs: int | None
    """Multiply-adds, over all the steps of a loop. None if they are unknown."""
    weight_bytes: int
    """Of the constants that it reads. One that several nodes read counts for each."""
    ram_bytes: int
    """In use while it runs: its own tensors and scratch, and whatever waits for a later node."""


@dataclass(frozen=True)
class Footprint:
    """What a model needs of a part, and what the part has. None stands for unknown."""

    flash_bytes: int | None
    ram_bytes: int | None
    part: str | None = None
    part_flash_bytes: int | None = None
    part_ram_bytes: int | None = None
    is_firmware: bool = False
    """Whether the sizes are of a whole program, or only of the model's data and arena."""


@dataclass(frozen=True)
class Overview:
    inputs: Sequence[TensorSpec]
    outputs: Sequence[TensorSpec]
    steps: Sequence[Step]
    edges: Sequence[tuple[int, int]]
    """From the step that writes a tensor to one that reads it."""
    blocks: Sequence[Block]
    """Those of the CPU's arena."""
    layers: Sequence[LayerCost]
    weight_bytes: int
    footprint: Footprint
    planned_for: str = "the host"

    @property
    def macs(self) -> int | None:
        return _total(layer.macs for layer in self.layers)


def _total(counts: Iterable[int | None]) -> int | None:
    total = 0
    for count in counts:
        if count is None:
            return None
        total += count
    return total


def _layer_costs(
    outline: Outline, blocks: Sequence[Block], macs: list[int | None]
) -> list[LayerCost]:
    live, costs = live_bytes(blocks, len(outline.steps)), []
    for row, step in enumerate(outline.steps):
        if node := step.node:
            runs = math.prod(loop.count for loop in outline.loops if node.index in loop.nodes)
            read = (outline.plan.tensors[tensor] for tensor in set(step.reads))
            weights = sum(place.spec.nbytes for place in read if place.constant)
            count = macs[node.index]
            total = None if count is None else count * runs
            costs.append(LayerCost(node.index, node.name, node.function, total, weights, live[row]))
    return costs


def overview_of(
    plan: Plan,
    inputs: Sequence[TensorSpec],
    outputs: Sequence[TensorSpec],
    macs: list[int | None] | None = None,
) -> Overview:
    outline = Outline(plan, outputs)
    blocks = [block for block in outline.blocks() if block.device == lib.PACKRT_DEVICE_CPU]
    edges = [
        (outline.writer[tensor], row)
        for row, step in enumerate(outline.steps)
        for tensor in step.reads
        if tensor in outline.writer
    ]
    weight_bytes = sum(spec.nbytes for spec in plan.specs(lib.PACKRT_WEIGHTS))
    return Overview(
        inputs=list(inputs),
        outputs=list(outputs),
        steps=outline.steps,
        edges=list(dict.fromkeys(edges)),
        blocks=blocks,
        layers=_layer_costs(outline, blocks, macs or list(map(multiply_adds, plan.nodes))),
        weight_bytes=weight_bytes,
        footprint=Footprint(weight_bytes + len(plan.stored()), plan.ram_bytes()),
    )


def stage_overview(stage: BundleStage, target: str) -> Overview:
    """A chain has the multiply-adds of its layers, if the stage still knows those."""
    macs = list(map(multiply_adds, stage.plan.nodes))
    if stage.by_layers is not stage:
        layers = [node for node in stage.by_layers.plan.nodes if node.function != VIEW]
        by_layer = dict(enumerate(map(multiply_adds, layers)))
        for index, calls in chain_calls(stage.plan).items():
            macs[index] = _total(map(by_layer.get, layers_of(calls)))
    overview = overview_of(stage.plan, stage.input_specs, stage.output_specs, macs)
    footprint = replace(overview.footprint, ram_bytes=stage.ram_bytes(target))
    return replace(overview, footprint=footprint, planned_for=target)


def attach_overview(result: object, overview: Overview) -> None:
    """For a result's page. It is no field, so it stays out of comparisons and of JSON."""
    vars(result)["_overview"] = overview


def attached_overview(result: object) -> Overview | None:
    return vars(result).get("_overview")
