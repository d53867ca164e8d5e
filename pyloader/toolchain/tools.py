"""Running a compiler, a linker or a build system."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from pyloader.base.errors import Error, printable

_LINES_SHOWN = 8
_CHARACTERS_SHOWN = 300


def run_tool(what: str, command: Sequence[str | Path], folder: str | Path) -> str:
    """Returns its output. If it fails, the error has the lines that are likely to say why."""
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, errors="replace", check=False
    )
    if not done.returncode:
        return done.stdout
    lines = (done.stderr or done.stdout).strip().splitlines()
    errors = [line for line in lines if "error" in line or "undefined" in line] or lines
    shown = [printable(line[:_CHARACTERS_SHOWN]) for line in errors[:_LINES_SHOWN]]
    raise Error("\n".join([f"{what} failed:", *shown]))
