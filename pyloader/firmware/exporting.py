"""export: from models to a folder of C that needs nothing else."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pyloader.api.packing import Models, PackOptions
from pyloader.base.errors import InputError
from pyloader.base.files import PathLike, note_input, only_looking, protecting_inputs, write_files
from pyloader.bundle.bundle import Bundle, read_bundle
from pyloader.firmware import build as building
from pyloader.firmware import code
from pyloader.firmware.files import folder_files
from pyloader.firmware.folder import ExportFolder
from pyloader.firmware.graph import device_graph
from pyloader.firmware.models import plan_stages
from pyloader.firmware.project import FIRMWARE
from pyloader.firmware.stages import ExportedStage, joined_bundle
from pyloader.frontends.importing import Shapes
from pyloader.targets.boards import board_named
from pyloader.targets.cpus import TARGETS
from pyloader.weights.storage import ParamsSource


@dataclass(frozen=True)
class Export:
    """What `export` wrote."""

    folder: Path
    target: str
    data_bytes: int
    """The flash that weights and plans take."""
    arenas: dict[str, int]
    """Each stage's arena, by its name in C."""
    firmware: building.Firmware | None
    _bundle: Bundle = field(repr=False)
    _stages: list[ExportedStage] = field(repr=False)
    """In the bundle's order, with their ports' names and quantization."""

    @property
    def arena_bytes(self) -> int:
        """An arena that suits every model, one at a time."""
        return max(self.arenas.values())


def _program(
    stages: list[ExportedStage], target: str, from_json: bool
) -> tuple[code.Program, Bundle]:
    bundle, stages = joined_bundle(stages, target)
    if from_json:
        graphs = [device_graph(stage.packed, TARGETS[target]) for stage in stages]
        return code.Program(target, stages, [g.arena_bytes for g in graphs], b"", graphs), bundle
    data = bundle.to_bytes()
    # Only a plan that was read from a bundle counts the weights that a big-endian target swaps.
    arenas = [stage.ram_bytes(target) for stage in read_bundle(data).stages]
    return code.Program(target, stages, arenas, data, []), bundle


@protecting_inputs()
def export(
    models: Models,
    folder: PathLike,
    *,
    target: str,
    agent: bool = False,
    reuse_inputs: bool = False,
    from_json: bool = False,
    messages: bool = True,
    build: bool = False,
    flash: int | None = None,
    ram: int | None = None,
    toolchain: PathLike | None = None,
    scratch: Mapping[str, int] | None = None,
    params: ParamsSource | None = None,
    lib: PathLike | None = None,
    shapes: Shapes | None = None,
) -> Export:
    """Writes models as C, with the part of the runtime that they need.

    Args:
        models: anything that `load` opens, a list of those, or a dict by network of one model or
            of a list of its stages.
        target: a board, such as "cortex-m4".
        agent: makes main.c serve `packrt validate`.
        reuse_inputs: lets later tensors overwrite the inputs, for a smaller arena.
        from_json: stores graph JSON and params for the device to parse, in place of a bundle.
        messages: keeps the text of errors in the firmware.
        build: also links firmware.elf. A toolchain file implies it.
        flash, ram: your part's sizes in bytes; by default the emulated board's.
        toolchain: a CMake toolchain file for your part.
        scratch, params, lib, shapes: as for `load`.
    """
    board, folder = board_named(target), Path(folder)
    for name, size in (("flash", flash), ("ram", ram)):
        if size is not None and (not isinstance(size, int) or size < 1):
            raise InputError(f"{name} must be a positive number of bytes, not {size!r}")
    options = PackOptions(
        target=target,
        reuse_inputs=reuse_inputs,
        scratch=scratch,
        params=params,
        lib=lib,
        shapes=shapes,
        fold=not from_json,
    )
    stages = plan_stages(models, options)
    if agent and from_json and len(stages) > 1:
        raise InputError("the agent serves only one model from JSON")
    program, bundle = _program(stages, target, from_json)
    data_bytes = len(program.bundle) + sum(len(g.json) + len(g.params) for g in program.graphs)
    building.check_fit(
        "the model", "flash for weights and plans", data_bytes, flash or board.flash_bytes
    )
    building.check_fit(
        "the model", "RAM for its arena", max(program.arenas), ram or board.ram_bytes
    )

    files, firmware = folder_files(program, agent, messages), None
    builds = build or toolchain is not None
    destination = ExportFolder(folder, files, builds)
    if builds:
        if toolchain is not None:
            note_input(toolchain)
        with tempfile.TemporaryDirectory(prefix="packrt-") as work, only_looking():
            write_files(work, files | destination.own_code())
            built = building.build(work, flash=flash, ram=ram, toolchain=toolchain)
            files[FIRMWARE] = built.elf.read_bytes()
        firmware = replace(built, elf=folder / FIRMWARE)
    destination.write(files)
    arenas = dict(zip((stage.identifier for stage in program.stages), program.arenas, strict=True))
    return Export(folder, target, data_bytes, arenas, firmware, bundle, list(program.stages))
