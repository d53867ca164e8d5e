"""Tables and JSON on standard output."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from pyloader import TensorSpec
from pyloader.base.arrays import type_text
from pyloader.base.errors import printable


def print_table(rows: Iterable[Sequence[object]], indent: str = "  ") -> None:
    """Numbers get separators, and columns that hold them are aligned to the right."""
    table = list(rows)
    cells = [
        [
            f"{c:,}"
            if isinstance(c, int)
            else f"{c:,.1f}"
            if isinstance(c, float)
            else printable(c)
            for c in row
        ]
        for row in table
    ]
    widths = [min(60, max(map(len, column))) for column in zip(*cells, strict=True)]
    numeric = [
        any(isinstance(c, int | float) for c in column) for column in zip(*table, strict=True)
    ]
    for row in cells:
        padded = (
            c.rjust(w) if n else c.ljust(w) for c, w, n in zip(row, widths, numeric, strict=True)
        )
        print((indent + "  ".join(padded)).rstrip())


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def spec_json(spec: TensorSpec) -> dict[str, Any]:
    facts = {
        "name": spec.name,
        "shape": list(spec.shape),
        "dtype": spec.dtype.name,
        "bytes": spec.nbytes,
    }
    if spec.alias:
        facts["alias"] = spec.alias
    return (
        facts
        if spec.scale is None
        else {**facts, "scale": spec.scale, "zero_point": spec.zero_point}
    )


def spec_name(spec: TensorSpec) -> str:
    return f"{spec.name} ({spec.alias})" if spec.alias else spec.name


def spec_row(spec: TensorSpec) -> tuple[object, ...]:
    quantization = (
        "" if spec.scale is None else f"scale {spec.scale:g}, zero point {spec.zero_point}"
    )
    return spec_name(spec), type_text(spec.dtype, spec.shape), spec.nbytes, "bytes", quantization
