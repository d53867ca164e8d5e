"""`cycles.py MODEL THREADS` loads, runs and closes a model, and prints what the process gained.

The model computes `2 * (x + w)`. This needs a process of its own, where nothing else allocates.
"""

import ctypes
import gc
import json
import os
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np

import pyloader

WARM_UP, CYCLES = 200, 10_000


class HeapFacts(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


def held():
    gc.collect()
    heap_facts = ctypes.CDLL(None).mallinfo2
    heap_facts.restype = HeapFacts
    counts = heap_facts().counts
    return {
        "heap_bytes": counts[4] + counts[7],  # hblkhd and uordblks
        "objects": sys.getallocatedblocks(),
        "mappings": Path("/proc/self/maps").read_bytes().count(b"\n"),
        "descriptors": len(os.listdir("/proc/self/fd")),
    }


def cycle(path, threads, count):
    x = np.float32([1, 2, 3, 4])
    for _ in range(count):
        model = pyloader.load(path, threads=threads)
        assert model.run(x)[0].tolist() == [22, 44, 66, 88]
        model.close()


def threads_beyond(expected):
    # A thread that was joined stays listed for a moment.
    for _ in range(1000):
        if not (extra := len(os.listdir("/proc/self/task")) - expected):
            break
        time.sleep(0.01)
    return extra


if __name__ == "__main__":
    arguments, threads = (sys.argv[1], int(sys.argv[2])), len(os.listdir("/proc/self/task"))
    cycle(*arguments, WARM_UP)
    # One of Python's own tables may grow once. A leak would show in both halves.
    counts = [held()]
    for _ in range(2):
        cycle(*arguments, CYCLES // 2)
        counts.append(held())
    gained = {key: 2 * min(b[key] - a[key] for a, b in pairwise(counts)) for key in counts[0]}
    print(json.dumps({**gained, "threads": threads_beyond(threads)}))
