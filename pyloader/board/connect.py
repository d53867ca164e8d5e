"""open_board: from a model to an agent that serves it, under an emulator or on a serial port."""

import math
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, fields, replace
from itertools import product
from pathlib import Path
from typing import Any

from pyloader.api.pack_options import Models, PackOptions
from pyloader.base.errors import InputError, quoted
from pyloader.base.files import PathLike, read_file
from pyloader.board.channel import Channel, Stream
from pyloader.board.model import BoardModel
from pyloader.board.serial_port import PortStream
from pyloader.board.streams import EmulatorStream
from pyloader.board.trace import InstructionTrace
from pyloader.bundle.bundle import Bundle
from pyloader.bundle.rows.choosing import Optimize
from pyloader.firmware.build import Firmware
from pyloader.firmware.exporting import ProjectOptions, write_project
from pyloader.firmware.models import arena_limit, plan_stages
from pyloader.firmware.program import Program, program_of
from pyloader.firmware.stages import ExportedStage
from pyloader.frontends.importing import ImportOptions, Shapes
from pyloader.inspection.overview import Footprint, Overview
from pyloader.targets.boards import board_named
from pyloader.targets.cpus import Target, firmware_target
from pyloader.toolchain.elf import memory_use
from pyloader.toolchain.emulator import require_emulation
from pyloader.weights.storage import ParamsSource


@dataclass(frozen=True)
class BoardOptions:
    """As `open_board` describes them."""

    port: PathLike | None = None
    baud: int = 115200
    firmware: PathLike | None = None
    network: str | None = None
    timeout: float = 60
    trace: bool = False
    flash: int | None = None
    ram: int | None = None
    toolchain: PathLike | None = None
    from_json: bool = False
    packing: PackOptions = field(default_factory=PackOptions)

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "BoardOptions":
        """From the arguments of `open_board` or `validate`, which have these options' names."""

        def chosen(*names: str) -> dict[str, Any]:
            return {name: arguments[name] for name in names if name in arguments}

        packing = PackOptions(
            importing=ImportOptions(**chosen("params", "state")),
            **chosen("scratch", "lib", "shapes"),
            **chosen("reuse_inputs", "optimize", "fast_ram", "keep_dead_channels"),
        )
        return cls(packing=packing, **chosen(*(each.name for each in fields(cls))))

    def within(self, arena_bytes: int | None) -> "BoardOptions":
        return replace(self, packing=replace(self.packing, arena_limit=arena_bytes))

    def check(self, target: Target) -> None:
        if not 0 < self.timeout < math.inf:
            raise InputError(f"a time limit is a positive number of seconds, not {self.timeout}")
        if self.port is not None and (self.firmware or self.trace or self.flash or self.ram):
            raise InputError("a board on a port takes no firmware, trace, flash or ram option")
        if self.toolchain and (self.port or self.firmware):
            raise InputError(
                "nothing is built for a port or a given firmware, so a toolchain has no use"
            )
        if self.firmware and (self.flash or self.ram):
            raise InputError("a given firmware has its flash and RAM sizes linked in")
        if self.trace and target.microcontroller:
            raise InputError(f"{target.name} counts instructions itself, and needs no trace")


@dataclass(frozen=True)
class Connection:
    model: BoardModel
    stages: Mapping[int, ExportedStage]
    """Those of the chosen network, by their place in the bundle."""
    firmware: Firmware | None
    target: Target
    options: BoardOptions

    def overview(self, stack_bytes: int | None = None) -> Overview:
        """Of the first stage. The sizes of a part on a port are unknown."""
        overview, firmware, name = self.model._overview(), self.firmware, self.target.name
        footprint = replace(overview.footprint, part=name)
        if firmware:
            ram = firmware.ram_bytes + (stack_bytes or 0)
            footprint = Footprint(firmware.flash_bytes, ram, name, is_firmware=True)
        if firmware and not self.options.firmware:
            footprint = replace(
                footprint,
                part_flash_bytes=self.options.flash or self.target.flash_bytes,
                part_ram_bytes=self.options.ram or self.target.ram_bytes,
            )
        return replace(overview, footprint=footprint, planned_for=name)


def _planned(models: Models, target: Target, options: BoardOptions, signatures: bool) -> Program:
    """With all the `signatures` of a file, or as `export` writes it for one."""
    packing = replace(
        options.packing, target=target.name, fold=not options.from_json, signatures=signatures
    )
    is_one_model = not isinstance(models, Mapping | list | tuple) or (
        not isinstance(models, Mapping) and len(models) == 1
    )
    if is_one_model and not signatures:
        importing = replace(packing.importing, preferred_network=options.network)
        packing = replace(packing, importing=importing)
    return program_of(plan_stages(models, packing), target.name, options.from_json)


def _possible_exports(
    models: Models, target: Target, options: BoardOptions, arena_bytes: int
) -> Iterator[Program]:
    """What `export` may have stored of these models, for a board with this arena."""
    # Unless it is the usual plan, it was chosen to fit that board's RAM.
    limits = (options, options.within(arena_bytes))
    for limited, keeps, signatures in product(limits, (False, True), (True, False)):
        packing = replace(limited.packing, keep_dead_channels=keeps)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            program = _planned(models, target, replace(limited, packing=packing), signatures)
        yield program
        yield program_of(program.stages, target.name, options.from_json, keep_names=True)


def _bundle_id(bundle: Bundle) -> int:
    return int(bundle.summary()["id"], 16)


def _firmware(program: Program, options: BoardOptions, folder: Path) -> Firmware:
    if options.firmware is not None:
        if not (image := bytes(read_file(options.firmware))).startswith(b"\x7fELF"):
            raise InputError(f"{quoted(options.firmware)} is not an ELF program")
        return Firmware(Path(options.firmware), *memory_use(image))
    project = ProjectOptions(
        agent=True, build=True, flash=options.flash, ram=options.ram, toolchain=options.toolchain
    )
    made = write_project(program, folder / "firmware", project)
    assert made.firmware
    return made.firmware


def _check_contents(channel: Channel, bundle: Bundle, options: BoardOptions) -> None:
    held, wanted = channel.greeting.bundle_id, _bundle_id(bundle)
    is_ours = options.port is None and options.firmware is None
    if held is None and options.from_json:
        if not is_ours:
            warnings.warn("a model parsed on the board has no id to check", stacklevel=2)
    elif held != wanted:
        what = "a model that it parsed from JSON" if held is None else f"the bundle {held:08x}"
        raise InputError(
            f"the board holds {what}, and this model's bundle is {wanted:08x}: give the models "
            "and the options that `packrt export` was given, or flash the board again"
        )
    elif not is_ours:
        channel.call("agent.verify", repeatable=True)


def connect(models: Models, board_name: str, options: BoardOptions) -> Connection:
    # Your own board, on a port, may have a CPU that is not emulated.
    target = board_named(board_name).target if options.port is None else firmware_target(board_name)
    options.check(target)
    options = options.within(arena_limit(options.ram or target.ram_bytes))
    program = _planned(models, target, options, signatures=False)
    if options.network is not None and options.network not in program.bundle.networks:
        program = _planned(models, target, options, signatures=True)
    network = program.bundle.stages_of(options.network)[0].network
    with ExitStack() as cleanup:
        stream: Stream
        firmware = trace = None
        if options.port is None:
            require_emulation()
            board = board_named(board_name)
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="packrt-")))
            firmware = _firmware(program, options, folder)
            if options.trace:
                trace = InstructionTrace(board, folder)
                cleanup.callback(trace.close)
            stream = EmulatorStream(trace.board if trace else board, firmware.elf)
        else:
            stream = PortStream(options.port, options.baud)
        channel = Channel(stream, options.timeout, just_started=options.port is None)
        cleanup.callback(channel.close)
        if (held := channel.greeting.bundle_id) not in (None, _bundle_id(program.bundle)):
            others = _possible_exports(models, target, options, channel.greeting.arena_bytes)
            program = next((each for each in others if _bundle_id(each.bundle) == held), program)
        _check_contents(channel, program.bundle, options)
        chosen = {i: s for i, s in enumerate(program.stages) if s.packed.network == network}
        packed = {number: stage.packed for number, stage in chosen.items()}
        model = BoardModel(channel, packed, trace, cleanup.pop_all())
        return Connection(model, chosen, firmware, target, options)


def open_board(
    model: Models,
    board: str,
    *,
    port: PathLike | None = None,
    baud: int = BoardOptions.baud,
    firmware: PathLike | None = None,
    network: str | None = None,
    timeout: float = BoardOptions.timeout,
    trace: bool = False,
    flash: int | None = None,
    ram: int | None = None,
    fast_ram: int | None = None,
    toolchain: PathLike | None = None,
    reuse_inputs: bool = False,
    optimize: Optimize | None = None,
    from_json: bool = False,
    scratch: Mapping[str, int] | None = None,
    params: ParamsSource | None = None,
    lib: PathLike | None = None,
    shapes: Shapes | None = None,
    state: Mapping[str, str] | None = None,
    keep_dead_channels: bool = True,
) -> BoardModel:
    """Builds firmware for a model and starts it under QEMU, or reaches a board that has it.

    Args:
        model: what `export` takes.
        board: such as "cortex-m4".
        port, baud: a serial port with a board that runs an agent. Nothing is built.
        firmware: an ELF program with an agent, to emulate. Nothing is built.
        network: the one to run, if there are several.
        timeout: how many seconds the board may take to answer, 60 by default.
        trace: counts instructions on a Linux board, which is slow.
        flash, ram, fast_ram, toolchain, reuse_inputs, optimize, from_json, scratch, params, lib,
            shapes, state: as for `export`.
        keep_dead_channels: as for `export`, but on by default, so that a hook sees what it does on
            the host.
    """
    return connect(model, board, BoardOptions.among(locals())).model
