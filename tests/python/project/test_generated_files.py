"""The committed files that scripts write."""

import runpy

from pyloader.targets.boards import BOARD_NAMES, board_named
from support import ROOT, need_tool


def assert_current(script, normal=str):
    files = runpy.run_path(str(ROOT / "scripts" / script))["generated_files"]()
    stale = [
        path.name
        for path, text in files.items()
        if not path.exists() or normal(path.read_text()) != normal(text)
    ]
    assert files and not stale, f"out of date: {stale}. Run: scripts/env python scripts/{script}"


def test_the_boards_files_are_current():
    assert_current("generate_boards.py")


def test_the_manifest_of_sources_is_current():
    for name in BOARD_NAMES:
        need_tool(board_named(name).compiler)
    assert_current("generate_manifest.py", normal=lambda text: set(text.splitlines()))


def test_the_page_of_onnx_operators_is_current():
    assert_current("generate_onnx_operators.py")


def test_the_table_of_tflite_operators_is_current():
    assert_current("generate_tflite_operators.py")
