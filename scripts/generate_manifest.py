"""Writes csrc/manifest.txt, from which an export picks its sources. It needs cross compilers."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from pyloader.base.files import c_sources
from pyloader.base.writing import write_file
from pyloader.firmware.sources import IN_EVERY_EXPORT, MANIFEST_PATH, files_under, suits
from pyloader.targets.boards import BOARD_NAMES, Board, board_named
from pyloader.toolchain.cache import cached_build
from pyloader.toolchain.tools import run_tool

_HEADING = "# Written by scripts/generate_manifest.py. The order of the lines has no meaning.\n"
_FOLDERS = (
    "abi/",
    "boards/agent/",
    "control/",
    "devices/",
    "format/",
    "loops/",
    "ops/",
    "planner/",
    "state/",
)
# -O0 keeps every call, and -flto makes no machine code, which is quick. The loops that ask for an
# optimised build are told that they have one.
_FLAGS = ("-std=gnu11", "-O0", "-flto", "-D__OPTIMIZE__", "-w")
_INCLUDES = ("-Iinclude", "-Iabi/include", "-Iboards")

Fact = tuple[str, str, str]
"""A source, "gives", "needs" or "includes", and a symbol or a header."""


def _differing_boards() -> list[Board]:
    """One for each way through the sources' #if lines."""
    boards: dict[object, Board] = {}
    for board in map(board_named, BOARD_NAMES):
        target = board.target
        boards.setdefault((target.loops, target.big_endian, target.cpu == "riscv32"), board)
    return list(boards.values())


def _compile(command: list[str], source: str, output: Path) -> set[str]:
    """Writes the object, from the cache if it can, and returns the headers that went into it."""

    @cache
    def headers_and_object() -> bytes:
        arguments = ["-MMD", "-MF-", "-c", source, "-o", str(output)]
        rule = run_tool(f"compiling {source}", command + arguments, c_sources())
        headers = (os.path.normpath(word) for word in rule.split() if word.endswith(".h"))
        return f"{' '.join(headers)}\n".encode() + output.read_bytes()

    # An entry of the cache holds only if its key covers every header that it lists.
    covered: set[str] = set()
    while True:
        paths = [c_sources() / name for name in (source, *sorted(covered))]
        inputs = [path.read_bytes() for path in paths if path.exists()]
        entry = cached_build(headers_and_object, [*command, source], inputs, ".listed")
        first_line, _, compiled = entry.partition(b"\n")
        headers = set(first_line.decode().split())
        if headers <= covered:
            output.write_bytes(compiled)
            return headers
        covered |= headers


def _facts(board: Board) -> set[Fact]:
    facts: set[Fact] = set()
    compiler = [board.tool(), *board.flags, *_FLAGS, *_INCLUDES]
    with tempfile.TemporaryDirectory() as work:
        objects: dict[str, str] = {}
        for source in files_under(*_FOLDERS):
            if not source.endswith(".c") or not suits(board.target, source):
                continue
            name = f"{len(objects)}.o"
            objects[name] = source
            headers = _compile(compiler, source, Path(work, name))
            facts |= {(source, "includes", h) for h in headers if not h.startswith(IN_EVERY_EXPORT)}
        command = [board.tool("gcc-nm"), "--extern-only", "--portability", "-A", *objects]
        for line in run_tool("listing symbols", command, work).splitlines():
            output, symbol, kind = line.split()[:3]
            facts.add((objects[output.rstrip(":")], "needs" if kind in "Uw" else "gives", symbol))
    return facts


def generated_files() -> dict[Path, str]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        facts = set().union(*pool.map(_facts, _differing_boards()))
    # The core and the C library give the rest.
    given = {name for _, relation, name in facts if relation == "gives"}
    lines = [
        f"{source} {relation} {name}\n"
        for source, relation, name in sorted(facts)
        if relation != "needs" or name in given
    ]
    return {MANIFEST_PATH: _HEADING + "".join(lines)}


if __name__ == "__main__":
    for path, text in generated_files().items():
        write_file(path, text.encode())
