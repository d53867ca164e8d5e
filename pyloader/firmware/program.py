"""The models of an export as a device holds them: in a bundle, or as graph JSON and params."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import cast

from pyloader.bundle import rules
from pyloader.bundle.bundle import Bundle, read_bundle
from pyloader.bundle.seals import seals
from pyloader.bundle.stripping import stripped
from pyloader.firmware.fast_ram.dividing import PartSizes, part_sizes
from pyloader.firmware.graph import DeviceGraph, device_graph
from pyloader.firmware.stages import CompiledKernels, ExportedStage
from pyloader.targets.cpus import firmware_planned_for, firmware_target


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
    sections: Mapping[str, str] = field(default_factory=dict)
    """This and the rest are as `export` describes them."""
    fast_ram: int | None = None
    spare_arena: int = 0
    slot: int | None = None

    @property
    def alignment(self) -> int:
        return max(stage.packed.parts.alignment for stage in self.stages)

    @property
    def seals(self) -> list[list[int]]:
        return [] if self.graphs else list(seals(self.bundle.file))

    @property
    def variable_bytes(self) -> list[int]:
        return [stage.packed.plan.variable_bytes for stage in self.stages]

    @property
    def shares_variables(self) -> bool:
        """Whether an arena for all the stages starts with a place for the variables of each."""
        return len(self.stages) > 1 and any(self.variable_bytes)

    @property
    def variable_offsets(self) -> list[int]:
        """Of those places, and then of their end."""
        sizes = (size + -size % self.alignment for size in self.variable_bytes)
        return list(accumulate(sizes, initial=0))

    @property
    def shared_arena(self) -> int:
        """The bytes that suit every stage, one at a time."""
        return self._shared(self.arenas)

    def _shared(self, arenas: Sequence[int]) -> int:
        if not self.shares_variables:
            return max(arenas)
        # What a stage from JSON needs for parsing is not its variables'.
        apart = [0] * len(arenas) if self.graphs else self.variable_bytes
        working = max(arena - size for arena, size in zip(arenas, apart, strict=True))
        return self.alignment - 1 + self.variable_offsets[-1] + working

    @cached_property
    def parts(self) -> list[PartSizes]:
        """Of each stage's arena. Empty unless that may be in two parts."""
        fast_ram, spare = self.fast_ram, self.spare_arena
        if fast_ram is None:
            return []
        target = firmware_target(self.target)
        needs = (
            part_sizes(stage.packed, target, arena, fast_ram, not self.shares_variables)
            for stage, arena in zip(self.stages, self.arenas, strict=True)
        )
        return [PartSizes(min(need.fast + spare, fast_ram), need.slow) for need in needs]

    @property
    def shared_parts(self) -> PartSizes:
        """As `shared_arena`, with the places of the variables in the slow part."""
        fast, slow = zip(*self.parts, strict=True)
        return PartSizes(max(fast), self._shared(slow))

    @property
    def wide_pointer_bytes(self) -> int:
        """What an arena needs besides, where pointers have 64 bits and the target's do not."""
        own = firmware_target(self.target).pointer_bytes
        plans = [stage.packed.plan for stage in self.stages]
        return max(plan.ram_bytes(8, False) - plan.ram_bytes(own, False) for plan in plans)

    @property
    def has_objects(self) -> bool:
        return any(file.kind == "object" for stage in self.stages for file in stage.kernels.files)

    @property
    def compiled_kernels(self) -> list[CompiledKernels]:
        """Stages may share theirs."""
        return list(dict.fromkeys(stage.kernels for stage in self.stages))


def program_of(
    stages: Sequence[ExportedStage], target: str, from_json: bool = False, keep_names: bool = False
) -> Program:
    cpu = firmware_target(target)
    parts = [Bundle(firmware_planned_for(target), [stage.packed]) for stage in stages]
    whole = cast("Bundle", rules.combined(parts))
    places = {stage.parts: index for index, stage in enumerate(whole.stages)}
    stages = sorted(stages, key=lambda stage: places[stage.packed.parts])
    bundle = Bundle(target, [stripped(stage, keep_names) for stage in whole.stages])
    if from_json:
        graphs = [device_graph(stage.packed, cpu) for stage in stages]
        arrays = {}
        for number, graph in enumerate(graphs):
            arrays[f"models_graph{number}"] = graph.json
            arrays[f"models_params{number}"] = graph.params
        arenas = [graph.arena_bytes for graph in graphs]
        return Program(target, stages, arenas, bundle, graphs, arrays)
    data = bundle.to_bytes()
    # Only a plan that was read from a bundle counts the weights that a big-endian target swaps.
    measured = read_bundle(data) if cpu.big_endian else bundle
    arenas = [stage.plan.ram_bytes(cpu.pointer_bytes, cpu.big_endian) for stage in measured.stages]
    return Program(target, stages, arenas, bundle, [], {"models_bundle": data})
