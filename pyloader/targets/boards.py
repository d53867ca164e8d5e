"""The emulated boards, as their toolchain files and linker scripts in csrc/boards describe them."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from pyloader.base.errors import InputError, UnsupportedError, listing, quoted
from pyloader.base.files import c_sources
from pyloader.targets.cpus import TARGETS

Serial = Literal["stdio", "pty", "null"]

# As in board.h.
FAULT_EXIT = 70
STACK_OVERFLOW_EXIT = 71

_FOLDER = c_sources() / "boards"
BOARD_NAMES = tuple(name for name in TARGETS if (_FOLDER / f"toolchains/{name}.cmake").exists())


@dataclass(frozen=True)
class Board:
    name: str
    compiler: str
    packages: tuple[str, ...]
    """Debian's packages of the compiler and its C library."""
    flags: tuple[str, ...]
    """For compiling and for linking."""
    linker_flags: tuple[str, ...]
    sources: tuple[Path, ...]
    """They implement board.h, which is beside them."""
    toolchain_file: Path
    files: tuple[Path, ...]
    """All that a copy of csrc/boards needs for this board."""
    emulator: tuple[str, ...]
    emulator_package: str
    linker_script: Path | None
    """None on Linux, as are the sizes."""
    flash_bytes: int | None
    ram_bytes: int | None

    @property
    def bare_metal(self) -> bool:
        return self.linker_script is not None

    def tool(self, name: str = "gcc") -> str:
        """The path of the compiler, or of another of its tools, such as `size` or `nm`."""
        program = self.compiler.removesuffix("gcc") + name
        return self._find(program, " ".join(self.packages))

    def compile_command(self) -> list[str]:
        """The compiler and its flags, once it is known to have a C library."""
        command = [self.tool(), *self.flags]
        probe = [*command, "-E", "-xc", "-"]
        if subprocess.run(probe, input=b"#include <string.h>\n", capture_output=True).returncode:
            raise self._missing("a C library", " ".join(self.packages))
        return command

    def link_flags(self, flash_bytes: int | None = None, ram_bytes: int | None = None) -> list[str]:
        """What follows the objects. The sizes replace the board's own."""
        if self.linker_script is None:
            return [*self.linker_flags, "-static", "-lm"]
        sizes = {"flash": flash_bytes, "ram": ram_bytes}
        symbols = [f"-Wl,--defsym=packrt_{k}_size={v}" for k, v in sizes.items() if v is not None]
        script = [f"-L{self.linker_script.parent}", f"-T{self.linker_script}"]
        return [*self.linker_flags, *symbols, *script, "-lm"]

    def emulator_command(
        self,
        program: Path | str,
        arguments: Sequence[Path | str] = (),
        *,
        serial: Serial = "stdio",
        cpu: str | None = None,
    ) -> list[str]:
        if self.bare_metal and (cpu or arguments):
            raise InputError(f"{self.name} has a fixed CPU, and its programs take no arguments")
        if not self.bare_metal and serial == "pty":
            raise InputError(f"{self.name} has no UART")
        command = [self._find(self.emulator[0], self.emulator_package), *self.emulator[1:]]
        if self.bare_metal:
            command += ["-serial", serial, "-kernel"]
        elif cpu:
            command += ["-cpu", cpu]  # the last one counts
        return [*command, str(Path(program).absolute()), *map(str, arguments)]

    def _find(self, program: str, packages: str) -> str:
        if found := shutil.which(program):
            return str(Path(found).absolute())
        raise self._missing(program, packages)

    def _missing(self, what: str, packages: str) -> UnsupportedError:
        return UnsupportedError(
            f"{self.name} needs {what}, which was not found: apt-get install {packages}"
        )


def _read_toolchain(path: Path, variables: dict[str, list[str]]) -> list[Path]:
    """Fills `variables`, and returns the files that it read."""
    files = [path]
    commands = re.findall(r"^(set\(|list\(APPEND |include\()([^)]*)\)", path.read_text(), re.M)
    for command, text in commands:
        name, *words = text.split()
        if command == "include(":
            files += _read_toolchain(path.parent / name.partition("/")[2], variables)
        else:
            variables[name] = words if command == "set(" else variables[name] + words
    return files


def _default_size(script: Path | None, memory: str) -> int | None:
    found = script and re.search(rf"packrt_{memory}_size : (\d+)K", script.read_text())
    return int(found[1]) * 1024 if found else None


@cache
def board_named(name: str) -> Board:
    if name not in BOARD_NAMES:
        raise InputError(f"there is no board {quoted(name)}; the boards are {listing(BOARD_NAMES)}")
    variables: dict[str, list[str]] = {}
    toolchain = _read_toolchain(_FOLDER / "toolchains" / f"{name}.cmake", variables)
    sources = tuple(_FOLDER / source for source in variables["PACKRT_BOARD_SOURCES"])
    script = _FOLDER / f"{name}.ld" if TARGETS[name].microcontroller else None
    files = [*toolchain, *sources, _FOLDER / "board.h", _FOLDER / "CMakeLists.txt"]
    if script:
        files += [script, _FOLDER / "sections.ld", _FOLDER / "bare_metal.h"]
    return Board(
        name=name,
        compiler=variables["CMAKE_C_COMPILER"][0],
        packages=tuple(variables["PACKRT_BOARD_PACKAGES"]),
        flags=tuple(variables["PACKRT_BOARD_FLAGS"]),
        linker_flags=tuple(variables["PACKRT_BOARD_LINK_FLAGS"]),
        sources=sources,
        toolchain_file=toolchain[0],
        files=tuple(files),
        emulator=tuple(variables["PACKRT_BOARD_EMULATOR"]),
        emulator_package=variables["PACKRT_BOARD_EMULATOR_PACKAGE"][0],
        linker_script=script,
        flash_bytes=_default_size(script, "flash"),
        ram_bytes=_default_size(script, "ram"),
    )
