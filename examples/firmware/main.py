"""Exports a model for Cortex-M4, builds it into a CMake project, and runs that under QEMU.

It needs cmake, gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm.
"""

import subprocess
import tempfile
from pathlib import Path

import pyloader

HERE = Path(__file__).resolve().parent
QEMU = "qemu-system-arm -M mps2-an386 -display none -monitor none -serial null -semihosting -kernel"

with tempfile.TemporaryDirectory() as work:
    exported, build = Path(work, "exported"), Path(work, "build")
    made = pyloader.export(
        {"digits": HERE.parent / "digits" / "model"}, exported, target="cortex-m4"
    )
    print(f"{made.data_bytes} bytes of weights and plans, and an arena of {made.arena_bytes}")

    toolchain = exported / "packrt" / "boards" / "toolchains" / "cortex-m4.cmake"
    options = [f"-DEXPORTED={exported}", f"-DCMAKE_TOOLCHAIN_FILE={toolchain}"]
    subprocess.run(
        ["cmake", "-S", HERE, "-B", build, *options], check=True, stdout=subprocess.DEVNULL
    )
    subprocess.run(["cmake", "--build", build, "-j", "4"], check=True, stdout=subprocess.DEVNULL)
    command = [*QEMU.split(), build / "classifier"]
    print(
        subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stderr,
        end="",
    )
