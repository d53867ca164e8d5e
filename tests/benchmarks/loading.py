"""Load times from Python, beside TVM's graph executor as AWS DLR ships it."""

import ctypes
import os
import shutil

import numpy as np
from common import SHARED, WORK, best_interleaved, dlr_library, verdict

import pyloader
from pyloader.package.graph_json import GraphWriter

# The most that loading and freeing may take, as a share of DLR's time.
TARGETS = {"chain1000": 0.25, "vww_float32": 1.0}
WEIGHT_COUNT = 20_000
MOST_MICROSECONDS_A_WEIGHT = 2


def beside_dlr(dlr, case):
    folder = SHARED / "tvm" / case / "x86_64"
    # DLR gets its own copy, so that neither finds its library already loaded by the other.
    copy = WORK / case
    copy.mkdir(exist_ok=True)
    for name in ("graph.json", "model.params", "lib.so"):
        shutil.copyfile(folder / name, copy / name)

    def load_with_dlr():
        handle = ctypes.c_void_p()
        assert dlr.CreateDLRModel(ctypes.byref(handle), os.fsencode(copy), 1, 0) == 0
        dlr.DeleteDLRModel(ctypes.byref(handle))

    ours, theirs = best_interleaved([lambda: pyloader.load(folder).close(), load_with_dlr], 2)
    print(
        f"{case}: {ours * 1e6:.0f} us, DLR {theirs * 1e6:.0f}:",
        verdict(ours / theirs, TARGETS[case]),
    )


def many_small_weights():
    params = {f"p{index}": np.ones(1 + index % 16, np.int32) for index in range(WEIGHT_COUNT)}
    writer = GraphWriter()
    entries = [writer.argument(name, ("int32", array.shape)) for name, array in params.items()]
    package = pyloader.Package(writer.json(entries[:1]), params)
    (seconds,) = best_interleaved([lambda: pyloader.load(package).close()])
    each = seconds * 1e6 / WEIGHT_COUNT
    print("microseconds for a small weight:", verdict(each, MOST_MICROSECONDS_A_WEIGHT))


def main():
    os.environ.update(TVM_NUM_THREADS="1", TVM_BIND_THREADS="0")
    WORK.mkdir(parents=True, exist_ok=True)
    dlr = ctypes.CDLL(str(dlr_library()))
    for case in TARGETS:
        beside_dlr(dlr, case)
    many_small_weights()


if __name__ == "__main__":
    main()
