"""The emulated boards, and the commands that build and run their programs."""

import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from pyloader.base.errors import InputError, UnsupportedError, listing, quoted
from pyloader.targets.cpus import TARGETS, Target
from pyloader.targets.descriptions import BOARDS_FOLDER, DESCRIPTIONS

Serial = Literal["stdio", "pty", "null"]

# As in board.h.
FAULT_EXIT = 70
STACK_OVERFLOW_EXIT = 71

BOARD_NAMES = tuple(name for name in TARGETS if "compiler" in DESCRIPTIONS[name])


class Region(NamedTuple):
    origin: int
    kib: int


@dataclass(frozen=True)
class Board:
    target: Target
    compiler: str
    packages: tuple[str, ...]
    """Debian's packages of the compiler and its C library."""
    flags: tuple[str, ...]
    """For compiling and for linking."""
    linker_flags: tuple[str, ...]
    sources: tuple[Path, ...]
    """They implement board.h, which is beside the first."""
    emulator: tuple[str, ...]
    emulator_package: str
    memory: Mapping[str, Region]
    """On bare metal "flash", "ram" and perhaps "boot". On Linux, nothing."""
    linker_script: Path | None

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def bare_metal(self) -> bool:
        return self.target.microcontroller

    @property
    def flash_bytes(self) -> int | None:
        return self.target.flash_bytes

    @property
    def ram_bytes(self) -> int | None:
        return self.target.ram_bytes

    @property
    def toolchain_file(self) -> Path:
        return BOARDS_FOLDER / "toolchains" / f"{self.name}.cmake"

    @property
    def files(self) -> list[Path]:
        """All that a copy of csrc/boards needs for this board."""
        shared = ["board.h", "CMakeLists.txt", "toolchains/shared/common.cmake"]
        own = [*self.sources, *sorted(BOARDS_FOLDER.glob(f"{self.name}/*.h")), self.toolchain_file]
        if self.linker_script:
            shared += ["sections.ld", "bare_metal.h"]
            own.append(self.linker_script)
        return [*own, *(BOARDS_FOLDER / name for name in shared)]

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


@cache
def board_named(name: str) -> Board:
    if name not in BOARD_NAMES:
        raise InputError(f"there is no board {quoted(name)}; the boards are {listing(BOARD_NAMES)}")
    target, description = TARGETS[name], DESCRIPTIONS[name]
    compiler, emulator = description["compiler"], description["emulator"]
    shared_sources = [BOARDS_FOLDER / source for source in description["sources"]]
    return Board(
        target=target,
        compiler=compiler["program"],
        packages=tuple(compiler["packages"]),
        flags=tuple(compiler["flags"]),
        linker_flags=tuple(compiler["linker_flags"]),
        sources=(*shared_sources, *sorted(BOARDS_FOLDER.glob(f"{name}/*.c"))),
        emulator=(emulator["program"], *emulator["options"]),
        emulator_package=emulator["package"],
        memory={key: Region(**region) for key, region in description.get("memory", {}).items()},
        linker_script=BOARDS_FOLDER / f"{name}.ld" if target.microcontroller else None,
    )
