"""What lets firmware trust its own bundle's records: see csrc/format/bundle_sealed.h."""

from collections.abc import Iterator

import numpy as np

from pyloader.bundle.file import BundleFile


def seals(file: BundleFile) -> Iterator[list[int]]:
    """One for each stage, which the C runtime checks first."""
    for stage, _ in enumerate(file.stages()):
        spans, hashed = file.record_spans(stage), 0
        for start, end in spans:
            for word in np.frombuffer(bytes(file.data[start:end]), "<u4").tolist():
                hashed = (hashed ^ word) * 0x9E3779B1 & 0xFFFFFFFF
                hashed ^= hashed >> 15
        yield [*(offset for span in spans for offset in span), hashed]
