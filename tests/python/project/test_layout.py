"""The shape of the package. `scripts/lint` checks the direction of its imports."""

import sys
from collections import Counter

from support import ROOT, run


def test_no_folder_grows_into_a_grab_bag():
    modules = Counter(path.parent for path in (ROOT / "pyloader").rglob("*.py"))
    del modules[ROOT / "pyloader" / "cli"]
    assert modules and {folder: n for folder, n in modules.items() if n > 14} == {}


def test_importing_loads_nothing_of_firmware_boards_or_onnx():
    loaded = run(sys.executable, "-c", "import sys, pyloader; print(*sys.modules)").split()
    assert "pyloader.api.loading" in loaded
    unwanted = ("firmware", "board", "onnx", "serial", "jinja2")
    assert [name for name in loaded if any(word in name for word in unwanted)] == []
