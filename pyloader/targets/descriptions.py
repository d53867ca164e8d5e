"""Reading csrc/boards/NAME/board.toml, whose keys docs/extending.md lists."""

import sys
from functools import cache
from pathlib import Path
from typing import Any

from pyloader.base.files import c_sources

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

BOARDS_FOLDER = c_sources() / "boards"

Description = dict[str, Any]


def _merged(family: Description, own: Description) -> Description:
    """Lists are joined, and any other value replaces the family's."""
    merged = dict(family)
    for key, value in own.items():
        if isinstance(value, dict):
            merged[key] = _merged(family.get(key, {}), value)
        elif isinstance(value, list):
            merged[key] = family.get(key, []) + value
        else:
            merged[key] = value
    return merged


@cache
def _read(path: Path) -> Description:
    own = tomllib.loads(path.read_text(encoding="utf-8"))
    if "extends" not in own:
        return own
    return _merged(_read(BOARDS_FOLDER / "families" / f"{own['extends']}.toml"), own)


DESCRIPTIONS = {path.parent.name: _read(path) for path in BOARDS_FOLDER.glob("*/board.toml")}
