"""The memory and time that `packrt bundle combine` takes for two files of 1 GB. Linux only."""

import hashlib
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import ROOT, WORK, verdict

import pyloader
from pyloader import graph as g
from pyloader.api.container_files import open_container
from pyloader.bmodel.schema import Blob, CheckCode

WEIGHTS, ELEMENTS = 16, 1 << 24


def make_bundle(path, number):
    first = 1 + number * WEIGHTS
    total = g.input("x", (ELEMENTS,))
    for index in range(WEIGHTS):
        total = g.add(total, g.constant(np.full(ELEMENTS, first + index, "float32")))
    pyloader.pack(g.Graph(total), path, name=path.stem)


def make_bmodel(path, number):
    """A real stage, with a far larger block of weights."""
    small = open_container(ROOT / f"tests/data/bmodel/samples/alpha_b{(1, 4)[number]}.bmodel")
    block = np.full(4 * WEIGHTS * ELEMENTS, 1 + number, "uint8")
    small.stages[0].coefficients.update(
        binary_coeff=Blob(0, (memoryview(block),)),
        check_code=CheckCode(hashlib.sha256(block).digest()),
    )
    with open(path, "wb") as file:
        small.holding(small.stages, [small]).write(file)


def anonymous_megabytes(process):
    """All that is resident, but for the pages of mapped files."""
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def measure(folder, make):
    inputs, output = [folder / "a", folder / "b"], folder / "both"
    for index, path in enumerate(inputs):
        make(path, index)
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
    makers = {"bundle": make_bundle, "bmodel": make_bmodel}
    for kind in sys.argv[1:] or makers:
        print(kind)
        with tempfile.TemporaryDirectory(dir=WORK) as temporary:
            measure(Path(temporary), makers[kind])
