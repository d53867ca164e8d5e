"""Compiling as a firmware project does, with none of packrt's own flags."""

import re

import numpy as np

from pyloader.targets.boards import board_named
from pyloader.toolchain.emulator import emulate
from support import ROOT, need_tool, run
from support.references import assert_outputs

PROJECTS = ROOT / "tests" / "projects"

STRICT = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror")


def cpu_flags(cpu):
    return [flag for flag in board_named(cpu).flags if flag.startswith(("-m", "--specs"))]


def compiler_for(compiler, cpu):
    """The command for "gcc" or "clang", with only the flags that name the CPU."""
    if cpu == "xtensa":
        return [need_tool("xtensa-lx106-elf-gcc"), "-mlongcalls"]
    gcc = [need_tool(board_named(cpu).compiler), *cpu_flags(cpu)]
    if compiler == "gcc":
        return gcc
    dependencies = run(*gcc, "-M", "-xc", "-", input="#include <string.h>\n")
    headers = re.search(r"(/\S*)/string\.h", dependencies)[1]
    command = [need_tool("clang"), "--target=arm-none-eabi", "-fshort-enums", "-munaligned-access"]
    return [*command, "-isystem", headers, *(f for f in gcc[1:] if not f.startswith("--specs"))]


def symbols_of(path, nm="nm"):
    """The external symbols that an object defines, and those that it needs."""
    rows = [line.split() for line in run(nm, "--extern-only", "--portability", path).splitlines()]
    needed = {name for name, kind, *_ in rows if kind == "U"}
    return {name for name, *_ in rows} - needed, needed


def emulated(program, cpu):
    """What the program sent."""
    board = board_named(cpu)
    need_tool(board.emulator[0])
    with emulate(board, program) as emulator:
        sent, printed = emulator.communicate(timeout=120)
    assert emulator.returncode == 0, (sent, printed)
    return sent


def make(folder, compiler, cpu, options, sources=(), includes=()):
    """Builds the project in `folder` with the Makefile in CubeMX's style, and runs it."""
    board = board_named(cpu)
    variables = {
        "CC": compiler_for(compiler, cpu),
        "LINK": compiler_for("gcc", cpu),
        "OPT": [options],
        "C_DEFS": [flag for flag in board.flags if flag.startswith("-D")],
        "MORE_SOURCES": [*board.sources, *sources],
        "MORE_INCLUDES": [f"-I{place}" for place in (board.sources[0].parent, *includes)],
        "LDFLAGS": board.link_flags(),
    }
    settings = [f"{name}={' '.join(map(str, words))}" for name, words in variables.items()]
    run(need_tool("make"), "-B", "-f", PROJECTS / "cubemx/Makefile", *settings, cwd=folder)
    return emulated(folder / "build/firmware.elf", cpu)


def cpp_main(headers, samples):
    """Runs each model, by its name in C, on its samples in turn, and sends the outputs. A sample
    is a list of inputs, and a list of arrays that are like the outputs."""
    lines = [f'#include "{header}"' for header in ("board.h", *headers)]
    lines += ["static model_state state;", "int main() {", "packrt_board_init();"]
    lines.append("packrt_error error = packrt_error_init(nullptr, 0);")
    for model, steps in samples.items():
        lines.append(f"static uint8_t {model}[MODEL_{model.upper()}_ARENA_BYTES];")
        lines.append(f"if (model_{model}_start(&state, {model}, sizeof {model}, &error)) return 2;")
        for inputs, outputs in steps:
            ports = [*inputs, *map(np.zeros_like, outputs)]
            lines.append("{")
            for number, array in enumerate(ports):
                values = ", ".join(map(repr, array.ravel().tolist()))
                kind = "float" if array.dtype == np.float32 else f"{array.dtype}_t"
                lines.append(f"static {kind} port{number}[] = {{{values}}};")
            arguments = ", ".join(f"port{number}" for number in range(len(ports)))
            lines.append(f"if (model_{model}_run(&state, {arguments}, &error)) return 3;")
            for number in range(len(inputs), len(ports)):
                lines.append(f"for (size_t i = 0; i < sizeof port{number}; i++)")
                lines.append(f"  packrt_board_write_byte(((uint8_t *)port{number})[i]);")
            lines.append("}")
    return "\n".join([*lines, "return 0;", "}", ""])


def assert_sent(sent, samples, tolerance):
    for _, outputs in (step for steps in samples.values() for step in steps):
        for wanted in outputs:
            found = np.frombuffer(sent[: wanted.nbytes], wanted.dtype).reshape(wanted.shape)
            assert_outputs([found], [wanted], tolerance)
            sent = sent[wanted.nbytes :]
    assert not sent
