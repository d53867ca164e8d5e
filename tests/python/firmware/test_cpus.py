"""An export runs on any CPU that can run it, and does not compile for one that cannot."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import pyloader
from pyloader.targets.boards import BOARD_NAMES, board_named
from pyloader.toolchain.emulator import emulate
from support import DATA, ROOT, need_module, need_tool, packrt, run, shared
from support.projects import emulated
from support.references import arrays

INT8 = DATA / "tflite" / "digits_int8.tflite"
INCLUDES = ("-I.", "-Ipackrt/include", "-Ipackrt/abi/include")
ON_THIS_MACHINE = (
    '#include <stdio.h>\n#include "port.h"\nvoid port_write_byte(uint8_t byte) { putchar(byte); }'
)


def installed(name):
    board = board_named(name)
    need_tool(board.compiler), need_tool(board.emulator[0])
    return board


def sources_of(folder):
    return (folder / "sources.txt").read_text().split()


def built_for(board, folder, **options):
    """An export for any target, with the start-up code and the port of this board."""
    pyloader.export(INT8, folder, target=board.name)
    shutil.copy(folder / "port.c", folder / "mine.c")
    pyloader.export(INT8, folder, **options)
    sources = [*sources_of(folder), "main.c", "mine.c", *board.sources]
    includes = [*INCLUDES, "-Ipackrt/boards", f"-I{ROOT / 'csrc/boards'}"]
    run(*board.compile_command(), "-Og", *includes, *sources, *board.link_flags(), cwd=folder)
    return folder / "a.out"


@pytest.fixture(scope="module")
def demo_text():
    (scores,) = pyloader.load(INT8).run(np.zeros((1, 8, 8, 1), np.int8))
    return f"digits_int8: {scores.tobytes().hex(' ')}\n"


@pytest.mark.parametrize("name", BOARD_NAMES)
def test_the_runtime_knows_each_board_by_the_compilers_macros(name):
    text = run(*installed(name).compile_command(), "-E", "-dM", ROOT / "csrc/core/cpu.h")
    assert f'#define PACKRT_TARGET "{name}"' in text


@pytest.mark.parametrize(
    ("target", "cpu", "loops"),
    [
        ("cortex-m4", "cortex-m3", set()),
        ("any", "cortex-m33", {"dsp"}),
    ],
)
def test_an_export_runs_on_another_cpu(tmp_path, demo_text, target, cpu, loops):
    board = installed(cpu)
    program = built_for(board, tmp_path, target=target)
    assert emulated(program, cpu).decode() == demo_text
    symbols = run(board.tool("nm"), program)
    assert set(re.findall(r"prt_(dsp|mve)_", symbols)) == loops


def test_a_cpu_that_is_not_emulated_validates_over_a_port(tmp_path):
    board = installed("rv32imc")
    program = built_for(board, tmp_path, target="xtensa", agent=True)
    with emulate(board, program, serial="pty") as emulator:
        port = re.search(r"/dev/pts/\d+", emulator.stdout.readline().decode())[0]
        done = packrt("validate", INT8, "--board", "xtensa", "--port", port)
    assert "xtensa matches the host" in done.stdout, done.stderr
    with pytest.raises(pyloader.InputError, match="no board 'xtensa'"):
        pyloader.validate(INT8, "xtensa")


def test_an_export_for_a_microcontroller_runs_on_this_machine(tmp_path, demo_text):
    made = pyloader.export(INT8, tmp_path, target="cortex-m85")
    (tmp_path / "mine.c").write_text(ON_THIS_MACHINE)
    run(need_tool("cc"), *INCLUDES, *sources_of(tmp_path), "main.c", "mine.c", cwd=tmp_path)
    assert made.target == "cortex-m85" and run(tmp_path / "a.out") == demo_text


@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m23", "cortex-m85", "xtensa", "any"])
def test_a_target_without_a_board_is_built_only_with_a_toolchain_file(tmp_path, target):
    done = packrt("export", INT8, "--target", target, "-o", tmp_path, "--build")
    assert done.returncode and f"{target} has no emulated board" in done.stderr
    assert not list(tmp_path.iterdir())
    assert pyloader.export(INT8, tmp_path, target=target)._bundle.target == target


def test_a_big_endian_compiler_is_refused_by_name(tmp_path):
    pyloader.export(INT8, tmp_path, target="cortex-m4")
    with pytest.raises(AssertionError, match="for cortex-m4, but the compiler builds for s390x"):
        run(*installed("s390x").compile_command(), *INCLUDES, "-c", "models.c", cwd=tmp_path)


def test_objects_are_refused_by_a_compiler_for_a_lesser_cpu(tmp_path):
    need_module("tvm")
    from support import relax_models

    module, weights, _, _ = relax_models.case(relax_models.ranking)
    thumb = {"kind": "llvm", "mtriple": "thumbv7em-none-eabi", "mcpu": "cortex-m4"}
    package = pyloader.from_relax(module, weights, thumb)
    functions = package._graph.functions
    pyloader.export(package, tmp_path, target="cortex-m4", scratch=dict.fromkeys(functions, 4096))
    run(*installed("cortex-m33").compile_command(), *INCLUDES, "-c", "models.c", cwd=tmp_path)
    with pytest.raises(AssertionError, match="cortex-m4, but the compiler builds for cortex-m3:"):
        run(*installed("cortex-m3").compile_command(), *INCLUDES, "-c", "models.c", cwd=tmp_path)


def test_no_two_sources_share_a_name(tmp_path):
    models = [*sorted((DATA / "tflite").glob("unet_*.tflite")), INT8, DATA / "digits" / "mlf.tar"]
    pyloader.export(models, tmp_path, target="cortex-m55", all_loops=True, agent=True)
    names = [path.name for path in tmp_path.rglob("*.c")]
    assert len(names) == len(set(names)) > 50
    assert {Path(path).name for path in sources_of(tmp_path)} <= set(names)


@pytest.mark.parametrize("board", ["cortex-m3", "cortex-m7", "cortex-m33", "rv32imc"])
def test_a_wake_word_validates(board):
    path = shared("zoo/tflite/mww_v2_okay_nabu.tflite")
    inputs = arrays(path.with_suffix(".npz"))["input0"][:4]
    result = pyloader.validate(path, installed(board).name, inputs)
    assert result and result.samples == 4, result.mismatch
