"""What firmware links."""

import numpy as np

import pyloader
from pyloader import graph
from pyloader.targets.boards import board_named
from support import need_tool, run


def installed(name):
    board = board_named(name)
    need_tool(board.compiler), need_tool(board.emulator[0])
    return board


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
