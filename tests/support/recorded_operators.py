"""A few cases of each kind, kept so that they can be tested without the reference packages.

Each operator has a file, which is a compressed run of .npy arrays: for each case a header, the
model, its inputs and its outputs. The same cases always give the same bytes.
"""

import io
import lzma
from collections import defaultdict
from functools import cache
from itertools import islice

import numpy as np

from support import DATA
from support.tflite_cases import KINDS, Case, generate, operator_of

FOLDER = DATA / "tflite_operators"
CASES_OF_A_KIND = 4
MOST_BYTES = 4000
PLAIN_OPERATORS = ("FILL", "ONE_HOT", "RANK", "ZEROS_LIKE")
"""Their outputs never have more than two different values."""


def _varies(array):
    """Whether an output says something, as one that is saturated throughout does not."""
    return np.unique(array).size > (1 if array.dtype == bool else 2)


def _small_cases(kind):
    is_plain = operator_of(kind) in PLAIN_OPERATORS
    for seed in range(1000):
        case = generate(kind, seed)
        size = len(case.model) + sum(array.nbytes for array in case.inputs + case.expected)
        if size <= MOST_BYTES and (is_plain or _varies(case.expected[0])):
            yield case


def record(operator):
    """Writes the operator's file from the reference interpreters' answers."""
    stream = io.BytesIO()
    for kind in (kind for kind in KINDS if operator_of(kind) == operator):
        cases = list(islice(_small_cases(kind), CASES_OF_A_KIND))
        assert cases, f"every case of {kind} is over {MOST_BYTES} bytes or has a uniform output"
        for case in cases:
            header = np.array(f"{kind} {len(case.inputs)} {len(case.expected)}")
            for array in header, np.frombuffer(case.model, np.uint8), *case.inputs, *case.expected:
                np.save(stream, array)
    (FOLDER / f"{operator}.xz").write_bytes(lzma.compress(stream.getvalue()))


@cache
def recorded_cases():
    """Lists of cases, by kind."""
    cases = defaultdict(list)
    for path in sorted(FOLDER.glob("*.xz")):
        content = lzma.decompress(path.read_bytes())
        stream = io.BytesIO(content)
        while stream.tell() < len(content):
            kind, *counts = np.load(stream).item().split()
            model = np.load(stream).tobytes()
            inputs, expected = ([np.load(stream) for _ in range(int(count))] for count in counts)
            cases[kind].append(Case(model, inputs, expected))
    return dict(cases)
