"""Compiling an exported folder into firmware."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pyloader.base.errors import Error, FormatError, InputError, UnsupportedError, quoted
from pyloader.base.files import PathLike, read_file
from pyloader.base.json_text import parse_json
from pyloader.base.writing import write_file
from pyloader.firmware.layout import (
    CHOSEN_LOOPS,
    COMMON_FLAGS,
    COMPILED,
    FIRMWARE,
    INCLUDE_FOLDERS,
    MANIFEST,
    RUNTIME,
    source_flags,
)
from pyloader.firmware.sources import headers_of
from pyloader.targets.boards import Board, board_named
from pyloader.toolchain.cache import cached_build
from pyloader.toolchain.elf import memory_use
from pyloader.toolchain.tools import run_tool

_RELATIVE_PATH = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*", re.ASCII)
# As in sections.ld, with room to align the stack's top.
_LEAST_STACK_BYTES = 256 + 15
_AMPLE_BYTES = 112 << 20


@dataclass(frozen=True)
class Firmware:
    elf: Path
    flash_bytes: int
    ram_bytes: int
    """Static: with the arena, and without the stack."""


def read_manifest(folder: PathLike) -> dict[str, Any]:
    path = Path(folder, MANIFEST)
    manifest = parse_json(read_file(path), quoted(path))
    with suppress(KeyError, TypeError):
        if isinstance(manifest["target"], str) and all(
            map(_RELATIVE_PATH.fullmatch, manifest["files"])
        ):
            return dict(manifest)
    raise FormatError(f"{quoted(path)} does not describe an export")


def check_fit(what: str, memory: str, need: int, supply: int | None) -> None:
    if supply is not None and need > supply:
        raise UnsupportedError(
            f"{what} does not fit: it needs {need:,} bytes of {memory}, and there are {supply:,}"
        )


def _compile(board: Board, command: Sequence[str], folder: Path, source: str, output: Path) -> None:
    def compiled() -> bytes:
        run_tool(f"compiling {source}", [*command, "-c", source, "-o", output], folder)
        return output.read_bytes()

    # The other files differ from one export to the next, and may include the user's headers.
    if source == CHOSEN_LOOPS or not source.startswith((RUNTIME, COMPILED)):
        compiled()
        return
    runtime, compiler = folder / RUNTIME, os.stat(command[0])
    # An instruction set is used only if its headers are there.
    present = [
        f"{name}/{header.name}"
        for name in board.target.loops
        for header in sorted(runtime.glob(f"loops/{name}/*.h"))
    ]
    settings = [*command, str(compiler.st_size), str(compiler.st_mtime_ns), *present]
    paths = [folder / source, *(runtime / name for name in headers_of(source))]
    inputs = [path.read_bytes() for path in paths if path.exists()]
    output.write_bytes(cached_build(compiled, settings, inputs, ".o"))


def _objects(board: Board, folder: Path, manifest: dict[str, Any], work: Path) -> list[Path]:
    command = [*board.compile_command(), "-std=gnu11", *COMMON_FLAGS]
    command += [f"-I{place}" for place in INCLUDE_FOLDERS]
    if not manifest.get("messages", True):
        command.append("-DPACKRT_NO_MESSAGES")

    def built(number: int, source: str) -> Path:
        if source.endswith(".o"):
            return folder / source
        output = work / f"{number}.o"
        flags = source_flags(source, board.name, manifest.get("sliding", True))
        _compile(board, [*command, *flags], folder, source, output)
        return output

    sources = [path for path in manifest["files"] if path.endswith((".c", ".o"))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(built, range(len(sources)), sources))


def _build_for_board(
    folder: Path, manifest: dict[str, Any], work: Path, flash: int | None, ram: int | None
) -> None:
    board = board_named(manifest["target"])
    if board.linker_script:
        board = replace(board, linker_script=folder / RUNTIME / "boards" / board.linker_script.name)
    objects = _objects(board, folder, manifest, work)

    def link(flash_bytes: int | None, ram_bytes: int | None) -> None:
        flags = board.link_flags(flash_bytes, ram_bytes)
        run_tool("linking", [board.tool(), *board.flags, *objects, *flags, "-o", FIRMWARE], work)

    if board.flash_bytes is None or board.ram_bytes is None:
        link(None, None)
        return
    flash, ram = flash or board.flash_bytes, ram or board.ram_bytes
    # Within the board's own memory if possible, so that the emulator can run it.
    with suppress(Error):
        link(min(flash, board.flash_bytes), min(ram, board.ram_bytes))
        return
    with suppress(Error):
        link(flash, ram)
        return
    # Only a link that succeeds tells the need.
    link(_AMPLE_BYTES, _AMPLE_BYTES)
    flash_need, ram_need = memory_use((work / FIRMWARE).read_bytes())
    check_fit("the firmware", "flash", flash_need, flash)
    check_fit("the firmware, with the smallest stack,", "RAM", ram_need + _LEAST_STACK_BYTES, ram)
    link(flash, ram)


def _build_with_cmake(folder: Path, toolchain: PathLike, work: Path) -> None:
    if not os.path.isfile(toolchain):
        raise InputError(f"there is no toolchain file {quoted(toolchain)}")
    if not (cmake := shutil.which("cmake")):
        raise UnsupportedError("a toolchain file needs CMake: apt-get install cmake make")
    option = f"-DCMAKE_TOOLCHAIN_FILE={os.path.abspath(toolchain)}"
    cmake = os.path.abspath(cmake)
    run_tool("configuring with the toolchain file", [cmake, "-S", folder, "-B", work, option], work)
    run_tool("building", [cmake, "--build", work, "--parallel", str(os.cpu_count() or 1)], work)


def build(
    folder: PathLike,
    *,
    flash: int | None = None,
    ram: int | None = None,
    toolchain: PathLike | None = None,
) -> Firmware:
    """Writes firmware.elf in the folder, unless it needs more than `flash` or `ram`.

    Without a CMake toolchain file it is for the emulated board, whose sizes are the defaults.
    """
    folder = Path(os.path.abspath(folder))
    manifest = read_manifest(folder)
    with tempfile.TemporaryDirectory(prefix="packrt-") as name:
        work = Path(name)
        if toolchain is None:
            _build_for_board(folder, manifest, work, flash, ram)
        else:
            _build_with_cmake(folder, toolchain, work)
        image = (work / FIRMWARE).read_bytes()
    firmware = Firmware(folder / FIRMWARE, *memory_use(image))
    check_fit("the firmware", "flash", firmware.flash_bytes, flash)
    check_fit("the firmware", "RAM", firmware.ram_bytes, ram)
    write_file(firmware.elf, image)
    firmware.elf.chmod(firmware.elf.stat().st_mode | 0o100)
    return firmware
