"""What firmware links, and which CPU it takes itself for."""

import numpy as np
import pytest

import pyloader
from pyloader import graph
from pyloader.targets.boards import BOARD_NAMES, board_named
from pyloader.toolchain.emulator import emulate
from support import DATA, ROOT, need_tool, run

INT8 = DATA / "tflite" / "digits_int8.tflite"


def installed(name):
    board = board_named(name)
    need_tool(board.compiler), need_tool(board.emulator[0])
    return board


def printed_by(board, program):
    with emulate(board, program) as emulator:
        return emulator.communicate(timeout=60)[0].decode()


def without_its_name(board):
    return [flag for flag in board.compile_command() if "PACKRT_TARGET" not in flag]


def test_only_the_kinds_in_use_are_linked(tmp_path):
    board = installed("cortex-m4")
    x = graph.input("x", (1, 4), "float32")
    package = graph.build(graph.Graph(graph.maximum(graph.tanh(x), x)))
    elf = pyloader.export(package, tmp_path, target=board.name, agent=True, build=True).firmware.elf
    symbols = run(board.tool("nm"), "--just-symbols", elf).split()
    kinds = {name for name in symbols if name.startswith(("prt_unary_", "prt_binary_"))}
    assert kinds == {"prt_unary_f32_tanh", "prt_binary_f32_maximum"}
    values = np.float32([[-2, -0.1, 0.1, 2]])
    with pyloader.open_board(package, board.name, firmware=elf) as device:
        np.testing.assert_allclose(device.run(values)[0], np.maximum(np.tanh(values), values), 1e-5)


@pytest.mark.parametrize("name", BOARD_NAMES)
def test_a_board_states_the_name_that_its_compiler_suggests(name):
    board, csrc = installed(name), ROOT / "csrc"
    text = run(*without_its_name(board), "-E", "-dM", f"-I{csrc}/include", csrc / "format/bundle.c")
    (definition,) = [line for line in text.splitlines() if "define PACKRT_TARGET " in line]
    assert f'"{board.target.guessed_as}"' in definition


def test_a_board_that_macros_misname_starts_with_and_without_its_toolchain_file(tmp_path):
    need_tool("cmake")
    board = installed("cortex-m3")
    (scores,) = pyloader.load(INT8).run(np.zeros((1, 8, 8, 1), np.int8))
    wanted = f"digits_int8: {scores.tobytes().hex(' ')}\n"
    made = pyloader.export(INT8, tmp_path, target=board.name, toolchain=board.toolchain_file)
    assert printed_by(board, made.firmware.elf) == wanted

    sources = [*(tmp_path / "sources.txt").read_text().split(), "main.c", "port.c", *board.sources]
    flags = ["-I.", "-Ipackrt/include", "-Ipackrt/boards", *board.link_flags(), "-o", "plain.elf"]
    run(*without_its_name(board), *sources, *flags, cwd=tmp_path)
    assert printed_by(board, tmp_path / "plain.elf") == wanted
