"""Measuring the scratch of kernels that run only on the target, under its emulator."""

import re
import subprocess
import tempfile
from dataclasses import replace

from pyloader.base.errors import Error, KernelError, UnsupportedError, printable
from pyloader.base.writing import write_files
from pyloader.firmware.build import build
from pyloader.firmware.files import folder_files
from pyloader.firmware.program import program_of
from pyloader.firmware.stages import ExportedStage
from pyloader.targets.boards import board_named
from pyloader.toolchain.emulator import emulate

_SECONDS = 300
_STACK_SHARE = 4
_LINUX_SPARE_BYTES = 512 << 20


def _run_once(stage: ExportedStage, target: str) -> list[int]:
    board, need = board_named(target), stage.packed.ram_bytes(target)
    ram = board.ram_bytes
    arena = max(need, ram - ram // _STACK_SHARE) if ram else need + _LINUX_SPARE_BYTES
    program = replace(program_of([stage], target), arenas=[arena])
    with tempfile.TemporaryDirectory(prefix="packrt-") as work:
        write_files(work, folder_files(program, "scratch", messages=True))
        with emulate(board, build(work).elf) as emulator:
            try:
                printed = emulator.communicate(timeout=_SECONDS)[1].decode(errors="replace")
            except subprocess.TimeoutExpired:
                raise KernelError(f"it did not end within {_SECONDS} seconds") from None
    sizes = [int(size) for size in re.findall(r"scratch (\d+)\n", printed)]
    if emulator.returncode or len(sizes) != len(stage.packed.plan.nodes):
        raise KernelError(printable(printed.strip().rpartition("\n")[2]))
    return sizes


def emulated_scratch(stage: ExportedStage, target: str) -> dict[str, int]:
    """Runs the stage once on zeros, with most of the board's RAM to spare."""
    try:
        sizes = _run_once(stage, target)
    except Error as error:
        raise UnsupportedError(
            "the scratch of its kernels is unknown: state it with `scratch` (--scratch). "
            f"Measuring it under the emulator failed: {error}"
        ) from error
    scratch: dict[str, int] = {}
    for node, size in zip(stage.packed.plan.nodes, sizes, strict=True):
        if node.scratch_bytes is None:
            scratch[node.function] = max(scratch.get(node.function, 0), size)
    return scratch
