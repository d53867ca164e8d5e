"""What tests share: where things are, and what happens when one is missing."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "tests" / "data"
DIGITS = ROOT / "examples" / "digits" / "model"
SHARED = Path(os.environ.get("PACKRT_REFERENCE_MODELS") or ROOT.parent / "shared").resolve()
# CMake then adds no flags: with no optimisation and no debug data, a build takes a quarter as long.
QUICK_BUILD = "-DCMAKE_BUILD_TYPE=None"

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it uses what only Linux has")


def missing(reason):
    """Skips the test, except in CI, where nothing may be missing."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def shared(*parts):
    """A path among the reference models. Not everyone has them, so even CI may go without."""
    if not SHARED.is_dir():
        pytest.skip(f"no reference models in {SHARED} (set PACKRT_REFERENCE_MODELS)")
    path = SHARED.joinpath(*parts)
    if not path.exists():
        missing(f"the reference models lack {path}")
    return path


def need_module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        missing(f"the reference package {name} is not installed (pip install '.[reference]')")


def need_tool(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def run(*command, **options):
    """Runs a command that must succeed, and returns what it printed."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=900, **options
    )
    assert done.returncode == 0, f"{command}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout


def packrt(*args, **options):
    """Runs the command in a new process, and returns the CompletedProcess."""
    command = [sys.executable, "-m", "pyloader", *map(str, args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert "Traceback" not in done.stderr and "internal error" not in done.stderr, done.stderr
    return done
