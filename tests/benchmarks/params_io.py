"""Opening, reading and saving 1 GB of weights, beside TVM. Needs apache-tvm, and 4 GB of disk."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import WORK, verdict

import pyloader

TENSORS, SHAPE, ROUNDS = 256, (1024, 1024), 5


def checksum(arrays):
    """Reads every byte."""
    words = (array.reshape(-1).view(np.uint64) for array in arrays)
    return [int(np.bitwise_xor.reduce(piece)) for piece in words]


def status_mb(key):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key)) * 1024 / 1e6


def print_own_memory(path):
    """The peak of this whole process, less the file, while it opens, reads and saves."""
    params = pyloader.load_params(path)
    checksum(params.values())
    pyloader.save_params(params, f"{path}.copy")
    os.unlink(f"{path}.copy")
    print(status_mb("VmHWM") - os.path.getsize(path) / 1e6)


def best_times(functions, tidy=lambda: None):
    best = [float("inf")] * len(functions)
    for _ in range(ROUNDS):
        for index, function in enumerate(functions):
            start = time.perf_counter()
            result = function()
            best[index] = min(best[index], time.perf_counter() - start)
            del result
            tidy()
    return best


def report(what, ours, theirs, **target):
    figure = theirs / ours if "at_least" in target else ours / theirs
    print(f"{what}: {ours * 1e3:.1f} ms, TVM {theirs * 1e3:.1f} ms, {verdict(figure, **target)}")


def main(folder):
    import tvm

    path, scratch = f"{folder}/weights.params", f"{folder}/saved.params"
    block = np.random.default_rng(0).random(SHAPE, np.float32)
    tensors = {f"layer{i}.weight": tvm.runtime.tensor(block + i) for i in range(TENSORS)}

    def tvm_save(target):
        tvm.runtime.save_param_dict_to_file(tensors, target)

    saving = [lambda: pyloader.save_params(tensors, scratch), lambda: tvm_save(scratch)]
    report("saving", *best_times(saving, lambda: os.unlink(scratch)), at_most=1)

    tvm_save(scratch)
    tvm_save(path)
    replacing = [saving[0], lambda: tvm_save(path)]
    report("saving over an old file", *best_times(replacing), at_most=1)
    os.unlink(scratch)
    opening = [
        lambda: pyloader.load_params(path),
        lambda: tvm.runtime.load_param_dict_from_file(path),
    ]
    reading = [
        lambda: checksum(opening[0]().values()),
        lambda: checksum(map(np.from_dlpack, opening[1]().values())),
    ]
    assert reading[0]() == reading[1]()
    report("opening", *best_times(opening), at_least=20)
    report("opening and reading every byte", *best_times(reading), at_most=1)
    extra = float(subprocess.check_output([sys.executable, __file__, path]))
    print(f"MB on top of the mapped file, with Python and NumPy: {verdict(extra, at_most=64)}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print_own_memory(sys.argv[1])
    else:
        WORK.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=WORK) as temporary:
            main(temporary)
