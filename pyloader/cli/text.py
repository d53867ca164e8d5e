"""Tables and JSON on standard output."""

import json
import shutil
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from pyloader import TensorSpec
from pyloader.base.arrays import type_text
from pyloader.base.errors import printable
from pyloader.inspection.outline import leading_name, shortened

_WIDEST_PADDING = 60
_NARROWEST_CUT = 10
_LONGEST_NAME = 70


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.1f}"
    return printable(value)


def _fitted(widths: list[int], texts: Collection[int], room: int) -> list[int]:
    """Narrows the widest of the columns `texts` until all fit, or none can be cut further."""
    for most in range(min(max(widths), room), _NARROWEST_CUT - 1, -1):
        widths = [min(width, most) if at in texts else width for at, width in enumerate(widths)]
        if sum(widths) <= room:
            break
    return widths


def print_table(
    rows: Iterable[Sequence[object]], indent: str = "  ", numeric: Collection[int] = ()
) -> None:
    """Numbers get separators, and their columns are aligned to the right, as those `numeric` are.

    Other text is shortened to fit a terminal, or `COLUMNS`. A pipe gets it whole.
    """
    table = list(rows)
    cells = [list(map(_cell, row)) for row in table]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    texts = [
        at
        for at, column in enumerate(zip(*table, strict=True))
        if at not in numeric and not any(isinstance(value, int | float) for value in column)
    ]
    if table and (columns := shutil.get_terminal_size((0, 0)).columns):
        room = columns - len(indent) - 2 * (len(widths) - 1)
        # Names give way before what has commas, such as shapes and scales.
        names = [at for at in texts if not any(", " in row[at] for row in cells)]
        for cut in (names, texts):
            widths = _fitted(widths, cut, max(room, _NARROWEST_CUT))
        cells = [list(map(shortened, row, widths)) for row in cells]
    else:
        widths = [min(width, _WIDEST_PADDING) for width in widths]
    for row in cells:
        padded = (
            c.ljust(widths[i]) if i in texts else c.rjust(widths[i]) for i, c in enumerate(row)
        )
        print((indent + "  ".join(padded)).rstrip())


def print_json(value: object, *, finite: bool = False) -> None:
    """With `finite`, a NaN or an infinity is null, since JSON proper has neither."""
    if finite:
        value = json.loads(json.dumps(value), parse_constant=lambda _: None)
    print(json.dumps(value, indent=2))


def layer_name(name: str) -> str:
    return shortened(leading_name(name), _LONGEST_NAME)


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
