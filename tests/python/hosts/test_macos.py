"""The library links for macOS, and the extension compiles. Nothing here can run them."""

import struct
import sys
from pathlib import Path

import pytest

from support import QUICK_BUILD, linux_only, need_module

pytestmark = [linux_only, pytest.mark.slow]

MACH_O_MAGIC = 0xFEEDFACF
MACH_O_CPUS = {"aarch64": 0x0100000C, "x86_64": 0x01000007}


@pytest.mark.parametrize("cpu", MACH_O_CPUS)
def test_it_builds_without_warnings(cmake_build, session_folder, monkeypatch, cpu):
    # Zig is Clang with Apple's headers, and a linker for Mach-O.
    zig = Path(need_module("ziglang").__file__).with_name("zig")
    for place in ("GLOBAL", "LOCAL"):
        monkeypatch.setenv(f"ZIG_{place}_CACHE_DIR", str(session_folder / "zig"))
    options = (
        "-DCMAKE_SYSTEM_NAME=Darwin",
        f"-DCMAKE_C_COMPILER={zig};cc;-target;{cpu}-macos.11.0",
        f"-DCMAKE_C_ARCHIVE_CREATE={zig} ar --format=darwin qcs <TARGET> <OBJECTS>",
        "-DCMAKE_C_ARCHIVE_FINISH=",
        # CMake insists on this tool, which only installing uses.
        "-DCMAKE_INSTALL_NAME_TOOL=true",
        QUICK_BUILD,
        "-DCMAKE_C_FLAGS=-O0 -g0 -fno-sanitize=undefined",
        "-DPACKRT_TESTS=ON",
        "-DSKBUILD=2",
        f"-DPython_EXECUTABLE={sys.executable}",
    )
    # This program links the whole host layer. Zig's linker crashes on a Python module.
    for target in ("tests/c/test_runtime", "CMakeFiles/_native.dir/_native.c.o"):
        built = cmake_build(f"macos-{cpu}", *options, target=target) / target
        assert struct.unpack_from("<II", built.read_bytes()) == (MACH_O_MAGIC, MACH_O_CPUS[cpu])
