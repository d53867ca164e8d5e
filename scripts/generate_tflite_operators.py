"""Writes the table in docs/operators.md from the TFLite importer's converters."""

import inspect
import re
from pathlib import Path

from pyloader.base.writing import write_file
from pyloader.frontends.tflite.converter import ANY, Converter
from pyloader.frontends.tflite.operators import CONVERTERS

_PAGE = Path(__file__).resolve().parents[1] / "docs" / "operators.md"
_HEADING = "| Operators | Types | Notes |\n|---|---|---|\n"


def _cells(converter: Converter) -> tuple[str, str]:
    types = "Any" if set(converter.types) >= set(ANY) else ", ".join(sorted(converter.types))
    return types, " ".join((inspect.getdoc(converter.convert) or "").split())


def generated_files() -> dict[Path, str]:
    rows: dict[tuple[str, str], list[str]] = {}
    for name in sorted(CONVERTERS):
        rows.setdefault(_cells(CONVERTERS[name]), []).append(name)
    lines = [
        f"| {', '.join(names)} | {types} | {note} |\n" for (types, note), names in rows.items()
    ]
    table = re.escape(_HEADING) + r"(\|.*\n)*"
    return {_PAGE: re.sub(table, lambda _: _HEADING + "".join(lines), _PAGE.read_text(), count=1)}


if __name__ == "__main__":
    for path, text in generated_files().items():
        write_file(path, text.encode())
