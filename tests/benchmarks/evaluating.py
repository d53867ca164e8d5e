"""`evaluate` beside a bare loop over `Model.run`, and its memory on a small set and a large one."""

import subprocess
import sys
import time

import numpy as np
from common import SHARED, WORK, verdict

import pyloader

MODEL = SHARED / "tflite" / "kws_int8.tflite"
TIMED_SAMPLES = 10_000
# A child's ru_maxrss starts at its parent's, so the child reads its own high-water mark.
PEAK = """
import sys
from pyloader.cli import main
assert main(sys.argv[1:]) == 0
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def samples(count):
    random = np.random.default_rng(0)
    return random.integers(-128, 128, (count, 49, 10, 1), np.int8), random.integers(0, 12, count)


def cpu_seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def speed():
    model, (stored, labels) = pyloader.load(MODEL), samples(TIMED_SAMPLES)
    (port,), rows = model.inputs, list(stored[:, None])
    real = ((stored.astype("f") - port.zero_point) * port.scale).astype("f")
    np.savez_compressed(WORK / "stored.npz", x=stored, labels=labels)
    np.savez(WORK / "real.npz", x=real, labels=labels)

    def bare_loop():
        for row in rows:
            model.run(row)

    cases = {
        "bare loop": bare_loop,
        "int8 in memory": lambda: pyloader.evaluate(model, stored, labels),
        "int8 in a compressed .npz": lambda: pyloader.evaluate(model, WORK / "stored.npz"),
        "float32 in an .npz": lambda: pyloader.evaluate(model, WORK / "real.npz"),
    }
    rounds = [[cpu_seconds(case) for case in cases.values()] for _ in range(3)]
    best = np.min(rounds, axis=0)
    for name, seconds in zip(cases, best, strict=True):
        ratio = verdict(seconds / best[0], at_most=1.5)
        print(f"{name}: {seconds / TIMED_SAMPLES * 1e6:.1f} us of CPU a sample, ratio {ratio}")


def memory():
    peaks = {}
    for count in (10_000, 100_000):
        stored, labels = samples(count)
        np.savez_compressed(path := WORK / "many.npz", x=stored, labels=labels)
        command = [sys.executable, "-c", PEAK, "evaluate", MODEL, "-i", path]
        outputs = (subprocess.check_output(command, text=True) for _ in range(3))
        peaks[count] = sorted(int(output.split()[-1]) for output in outputs)
        print(f"{count:,} samples in a compressed .npz: peaks of {peaks[count]} KiB of RSS")
    print(f"ratio of the medians {verdict(peaks[100_000][1] / peaks[10_000][1], at_most=1)}")


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    speed()
    memory()
