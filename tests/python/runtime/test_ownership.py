"""Native memory outlives every finalizer that can reach it."""

import os
import re
import subprocess
import sys

import pytest

from support import ROOT, finalizers, need_tool, packrt
from support.finalizer_files import write_finalizer_files

pytestmark = pytest.mark.slow

# Freed memory is overwritten, so that a use of it shows without valgrind too.
SCRIBBLE = "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0"


@pytest.fixture
def folder(tmp_path):
    return write_finalizer_files(tmp_path)


def run_scenario(name, folder, *wrapper):
    done = subprocess.run(
        [*wrapper, sys.executable, finalizers.__file__, name, folder],
        env={**os.environ, "PYTHONMALLOC": "malloc", "GLIBC_TUNABLES": SCRIBBLE},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("name", finalizers.SCENARIOS)
def test_a_cycle_is_collected(name, folder):
    run_scenario(name, folder)


def test_no_cycle_uses_freed_memory(folder):
    log = folder / "valgrind.log"
    run_scenario(
        "all", folder, need_tool("valgrind"), "--undef-value-errors=no", f"--log-file={log}"
    )
    # The dynamic loader reads a word at a time, and so past the end of live blocks.
    report = log.read_text()
    assert "ERROR SUMMARY" in report and not re.search(
        r"inside a block .* free'd|Invalid (free|write)", report
    )


def test_the_vendor_tool_refuses_a_cut_bundle(folder):
    done = packrt("tpu_model", "--info", folder / "damaged" / "cut.prt")
    assert done.returncode == 255 and "exported buffer" not in done.stderr


def test_one_module_makes_owners_and_pointers():
    users = [
        path.name
        for path in (ROOT / "pyloader").rglob("*.py")
        if re.search(r"ffi\.(gc|from_buffer)\(", path.read_text())
    ]
    assert users == ["memory.py"]
