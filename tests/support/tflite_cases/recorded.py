"""A few cases of each kind, kept so that they can be tested without the reference packages.

To record them again, run `python -m support.tflite_cases.recorded` in `tests`. The file is a
compressed run of .npy arrays: for each case a header, the model, its inputs and its outputs.
"""

import io
import lzma
from collections import defaultdict
from functools import cache

import numpy as np

from support import DATA
from support.tflite_cases import KINDS, Case, generate

PATH = DATA / "tflite_operators.xz"
CASES_OF_A_KIND = 4
MOST_BYTES = 4000


def _small_cases(kind):
    """Without those whose output is saturated throughout."""
    for seed in range(1000):
        case = generate(kind, seed)
        size = len(case.model) + sum(array.nbytes for array in case.inputs + case.expected)
        if size <= MOST_BYTES and np.unique(case.expected[0]).size > 2:
            yield case


def record():
    stream = io.BytesIO()
    for kind in KINDS:
        for _, case in zip(range(CASES_OF_A_KIND), _small_cases(kind), strict=False):
            header = np.array(f"{kind} {len(case.inputs)} {len(case.expected)}")
            for array in header, np.frombuffer(case.model, np.uint8), *case.inputs, *case.expected:
                np.save(stream, array)
    PATH.write_bytes(lzma.compress(stream.getvalue()))


@cache
def recorded_cases():
    """Lists of cases, by kind."""
    content = lzma.decompress(PATH.read_bytes())
    stream, cases = io.BytesIO(content), defaultdict(list)
    while stream.tell() < len(content):
        kind, *counts = np.load(stream).item().split()
        model = np.load(stream).tobytes()
        inputs, expected = ([np.load(stream) for _ in range(int(count))] for count in counts)
        cases[kind].append(Case(model, inputs, expected))
    return dict(cases)


if __name__ == "__main__":
    record()
