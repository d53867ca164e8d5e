"""The models of an export as a device holds them: in a bundle, or as graph JSON and params."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from pyloader.bundle import rules
from pyloader.bundle.bundle import Bundle, read_bundle
from pyloader.bundle.file import EMPTY
from pyloader.firmware.graph import DeviceGraph, device_graph
from pyloader.firmware.stages import CompiledKernels, ExportedStage
from pyloader.targets.cpus import TARGETS


@dataclass(frozen=True)
class Program:
    target: str
    stages: Sequence[ExportedStage]
    """In the bundle's order, as are the arenas and the graphs."""
    arenas: Sequence[int]
    bundle: Bundle
    graphs: Sequence[DeviceGraph]
    """One for each stage if they take the bundle's place, and otherwise empty."""
    arrays: dict[str, bytes]
    """What goes into flash, by its name in C."""

    @property
    def alignment(self) -> int:
        return max(stage.packed.parts.alignment for stage in self.stages)

    @property
    def compiled_kernels(self) -> list[CompiledKernels]:
        """Stages may share theirs."""
        return list(dict.fromkeys(stage.kernels for stage in self.stages))


def program_of(stages: Sequence[ExportedStage], target: str, from_json: bool = False) -> Program:
    whole = cast("Bundle", rules.combined([Bundle(target, [stage.packed]) for stage in stages]))
    places = {stage.parts: index for index, stage in enumerate(whole.stages)}
    stages = sorted(stages, key=lambda stage: places[stage.packed.parts])
    bundle = Bundle(target, [stage.changed(metadata=EMPTY, graph=EMPTY) for stage in whole.stages])
    if from_json:
        graphs = [device_graph(stage.packed, TARGETS[target]) for stage in stages]
        arrays = {}
        for number, graph in enumerate(graphs):
            arrays[f"models_graph{number}"] = graph.json
            arrays[f"models_params{number}"] = graph.params
        arenas = [graph.arena_bytes for graph in graphs]
        return Program(target, stages, arenas, bundle, graphs, arrays)
    data = bundle.to_bytes()
    # Only a plan that was read from a bundle counts the weights that a big-endian target swaps.
    measured = read_bundle(data) if TARGETS[target].big_endian else bundle
    arenas = [stage.ram_bytes(target) for stage in measured.stages]
    return Program(target, stages, arenas, bundle, [], {"models_bundle": data})
