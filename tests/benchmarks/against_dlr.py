"""Load and run times from C, beside TVM's graph executor as AWS DLR ships it."""

import os
import shutil
import subprocess
import sys

import numpy as np
from common import SHARED, WORK, build_program, dlr_library, verdict

import pyloader

# The most that our load and run times may be, as shares of DLR's.
TARGETS = {
    "chain1000": (0.1, 0.8),
    "digits": (0.5, 1.03),
    "kws_int8": (0.5, 1.03),
    "resnet8_int8": (0.5, 1.03),
    "vww_float32": (0.5, 1.03),
}
BUNDLE_TARGETS = {"chain1000": 0.05, "vww_float32": 0.05}


def measure(program, case):
    folder = SHARED / "tvm" / case / "x86_64"
    # DLR gets its own copy, so that neither finds its library already loaded by the other.
    copy = WORK / case
    copy.mkdir(exist_ok=True)
    files = [folder / name for name in ("graph.json", "model.params", "lib.so")]
    for file in files:
        shutil.copyfile(file, copy / file.name)
    (image,) = np.load(folder.parent / "inputs.npz").values()
    image.tofile(WORK / "input.bin")
    pyloader.pack(copy, WORK / "model.prt")
    command = [program, dlr_library(), copy, *files, WORK / "input.bin", WORK / "model.prt"]
    settings = {**os.environ, "TVM_NUM_THREADS": "1", "TVM_BIND_THREADS": "0"}
    lines = subprocess.check_output(command, env=settings, text=True).splitlines()
    return {name: float(value) for name, value in map(str.split, lines)}


def main(cases):
    program = build_program("against_dlr.c")
    for case in cases:
        us, (load, run) = measure(program, case), TARGETS[case]
        print(case)
        print(
            f"  load {us['load']} us, DLR {us['dlr_load']}:",
            verdict(us["load"] / us["dlr_load"], load),
        )
        print(
            f"  run {us['run']} us, DLR {us['dlr_run']}:", verdict(us["run"] / us["dlr_run"], run)
        )
        ours, theirs = us["bundle_load"], us["dlr_load_no_library"]
        limit = BUNDLE_TARGETS.get(case)
        judged = verdict(ours / theirs, limit) if limit else f"{ours / theirs:.3f}"
        print(f"  libraries aside, bundle {ours} us, DLR {theirs}:", judged)
        speedup = us["run"] / us["run_two_threads"]
        judged = verdict(speedup, at_least=1.8) if case == "resnet8_int8" else f"{speedup:.2f}"
        print(f"  two threads {us['run_two_threads']} us, speed-up", judged)


if __name__ == "__main__":
    main(sys.argv[1:] or TARGETS)
