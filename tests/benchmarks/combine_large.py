"""The memory and time that `packrt bundle combine` takes for two bundles of 1 GB. Linux only."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import WORK, verdict

import pyloader
from pyloader import graph as g

WEIGHTS, ELEMENTS = 16, 1 << 24


def pack(path, first):
    total = g.input("x", (ELEMENTS,))
    for index in range(WEIGHTS):
        total = g.add(total, g.constant(np.full(ELEMENTS, first + index, "float32")))
    pyloader.pack(g.Graph(total), path, name=path.stem)


def anonymous_megabytes(process):
    """All that is resident, but for the pages of mapped files."""
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def measure(folder):
    inputs, output = [folder / "a.prt", folder / "b.prt"], folder / "both.prt"
    for index, path in enumerate(inputs):
        pack(path, 1 + index * WEIGHTS)
    command = [sys.executable, "-m", "pyloader", "bundle", "combine", *inputs, "-o", output]
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while process.poll() is None:
            peak = max(peak, anonymous_megabytes(process))
            time.sleep(0.002)
        shown = process.stderr.read().decode()
    assert process.returncode == 0, shown
    print(f"{output.stat().st_size / 1e6:,.0f} MB in {time.perf_counter() - start:.1f} s")
    print("  MB beyond the mapped files:", verdict(peak, 100))
    print("  lines of progress:", verdict(shown.count("%"), at_least=5))


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as temporary:
        measure(Path(temporary))
