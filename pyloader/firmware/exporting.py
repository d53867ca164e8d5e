"""export: from models to a folder of C that needs nothing else."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pyloader.api.pack_options import Models, PackOptions
from pyloader.base.errors import InputError, listing
from pyloader.base.files import PathLike, note_input, only_looking, protecting_inputs
from pyloader.base.writing import write_files
from pyloader.bundle.bundle import Bundle
from pyloader.bundle.rows.choosing import Optimize
from pyloader.firmware import build as building
from pyloader.firmware.control.applying import controlled
from pyloader.firmware.control.options import ControlOptions
from pyloader.firmware.fast_ram.dividing import PartSizes
from pyloader.firmware.files import folder_files
from pyloader.firmware.folder import ExportFolder
from pyloader.firmware.layout import FIRMWARE
from pyloader.firmware.models import arena_limit, plan_stages
from pyloader.firmware.program import Program, program_of
from pyloader.firmware.stages import ExportedStage
from pyloader.firmware.two_files.layouts import LAYOUTS, Layout, layout_files
from pyloader.firmware.two_files.writing import write_two_files
from pyloader.frontends.importing import ImportOptions, Shapes
from pyloader.targets.boards import BOARD_NAMES
from pyloader.targets.cpus import firmware_target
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
    _shared_arena: int = field(repr=False)
    parts: PartSizes | None = None
    """With `fast_ram`, the bytes of the `fast` and the `slow` part that suit every model."""

    @property
    def arena_bytes(self) -> int:
        """An arena that suits every model, one at a time, and keeps the variables of all."""
        return self._shared_arena


@dataclass(frozen=True)
class ProjectOptions:
    """The options of `export` that leave the models as they are."""

    agent: bool = False
    messages: bool = True
    all_loops: bool = False
    build: bool = False
    flash: int | None = None
    ram: int | None = None
    toolchain: PathLike | None = None
    layout: Layout = "folder"

    def __post_init__(self) -> None:
        if self.layout not in LAYOUTS:
            raise InputError(f"there is no layout {self.layout!r}; there are {listing(LAYOUTS)}")
        if self.layout != "folder" and (self.agent or self.build or self.toolchain is not None):
            raise InputError(
                f"the layout {self.layout} is for your own project to build: the agent and "
                "building need the folder layout"
            )
        for name, size in (("flash", self.flash), ("ram", self.ram)):
            if size is not None and (not isinstance(size, int) or size < 1):
                raise InputError(f"{name} must be a positive number of bytes, not {size!r}")


def _build_and_write(
    folder: Path, files: dict[str, bytes], options: ProjectOptions
) -> building.Firmware | None:
    builds = options.build or options.toolchain is not None
    destination, firmware = ExportFolder(folder, files, builds), None
    if builds:
        if options.toolchain is not None:
            note_input(options.toolchain)
        with tempfile.TemporaryDirectory(prefix="packrt-") as work, only_looking():
            write_files(work, files | destination.own_code())
            built = building.build(
                work, flash=options.flash, ram=options.ram, toolchain=options.toolchain
            )
            files[FIRMWARE] = built.elf.read_bytes()
        firmware = replace(built, elf=folder / FIRMWARE)
    destination.write(files)
    return firmware


def write_project(program: Program, folder: Path, options: ProjectOptions) -> Export:
    cpu = firmware_target(program.target)
    if options.build and options.toolchain is None and cpu.name not in BOARD_NAMES:
        raise InputError(
            f"the target {cpu.name} has no emulated board, so building needs a toolchain file"
        )
    if options.agent and len(program.graphs) > 1:
        raise InputError("the agent serves only one model from JSON")
    data_bytes = sum(map(len, program.arrays.values()))
    flash, ram = options.flash or cpu.flash_bytes, options.ram or cpu.ram_bytes
    building.check_fit("the model", "flash for weights and plans", data_bytes, flash)
    arena = "RAM for its arena"
    if any(stage.packed.has_chains for stage in program.stages):
        arena += ", even row by row"
    building.check_fit("the model", arena, program.shared_arena, ram)

    files = folder_files(
        program, "agent" if options.agent else "demo", options.messages, options.all_loops
    )
    if options.layout != "folder":
        files = layout_files(options.layout, program, files)
    firmware = None
    if options.layout == "single":
        write_two_files(folder, files)
    else:
        firmware = _build_and_write(folder, files, options)
    stages = list(program.stages)
    arenas = dict(zip((stage.identifier for stage in stages), program.arenas, strict=True))
    return Export(
        folder,
        program.target,
        data_bytes,
        arenas,
        firmware,
        program.bundle,
        stages,
        program.shared_arena,
        program.shared_parts if program.parts else None,
    )


@protecting_inputs()
def export(
    models: Models,
    folder: PathLike,
    *,
    target: str,
    layout: Layout = "folder",
    network: str | None = None,
    agent: bool = False,
    reuse_inputs: bool = False,
    optimize: Optimize | None = None,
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
    state: Mapping[str, str] | None = None,
    keep_dead_channels: bool = False,
    keep_names: bool = False,
    all_loops: bool = False,
    sections: Mapping[str, str] | None = None,
    fast_ram: int | None = None,
    self_test: Any = False,
    spare_arena: int = 0,
    extra_kernels: Sequence[str] = (),
    slot: int | None = None,
) -> Export:
    """Writes models as C, with the part of the runtime that they need.

    Args:
        models: anything that `load` opens, a list of those, or a dict by network of one model or
            of a list of its stages.
        target: a board or a CPU, such as "cortex-m4", or "any".
        layout: "folder", "single" for just NAME.c and NAME.h, or those two as a library for
            "arduino", "platformio", "zephyr" or "esp-idf".
        network, keep_dead_channels: as for `pack`.
        agent: makes main.c serve `packrt validate`.
        reuse_inputs: lets later tensors overwrite the inputs, for a smaller arena.
        optimize: as for `pack`. A model that does not fit the RAM gets the quickest plan that does.
        from_json: stores graph JSON and params for the device to parse, in place of a bundle.
        messages: keeps the text of errors in the firmware.
        keep_names: keeps the names of nodes, weights and inner tensors there.
        all_loops: links every loop of the kernels in use, for updates that have other shapes.
        build: also links firmware.elf. A toolchain file implies it.
        flash, ram: your part's sizes in bytes; by default the emulated board's.
        toolchain: a CMake toolchain file for your part.
        scratch, params, lib, shapes: as for `load`.
        sections: the linker sections for any of "weights", "arena" and "fast_arena".
        fast_ram: the bytes of a faster RAM, which is to hold what a run uses most.
        self_test: True, or inputs for the first model, to store with the outputs that they give.
        spare_arena, extra_kernels: bytes, and names of built-in kernels, that updates may need.
        slot: the bytes that the device has for an update, which `pack_update` then keeps to.
    """
    control = ControlOptions(sections or {}, fast_ram, self_test, spare_arena, extra_kernels, slot)
    if from_json:
        control.refuse_without_a_bundle()
    cpu = firmware_target(target)
    project = ProjectOptions(
        agent=agent,
        messages=messages,
        all_loops=all_loops,
        build=build,
        flash=flash,
        ram=ram,
        toolchain=toolchain,
        layout=layout,
    )
    options = PackOptions(
        target=target,
        reuse_inputs=reuse_inputs,
        optimize=optimize,
        scratch=scratch,
        importing=ImportOptions(params=params, state=state, network=network),
        lib=lib,
        shapes=shapes,
        fold=not from_json,
        arena_limit=arena_limit(ram or cpu.ram_bytes),
        fast_ram=fast_ram,
        keep_dead_channels=keep_dead_channels,
        # The agent serves only one model from JSON.
        signatures=not (agent and from_json),
    )
    program = program_of(plan_stages(models, options), target, from_json, keep_names)
    return write_project(controlled(program, control), Path(folder), project)
