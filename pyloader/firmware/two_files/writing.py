"""Writing two files among the user's own. With no export.json, each holds its own digest."""

import os
from collections.abc import Mapping
from pathlib import Path

from pyloader.base.errors import InputError, quoted
from pyloader.base.files import only_looking, read_file
from pyloader.base.writing import write_files
from pyloader.firmware.folder import digest
from pyloader.firmware.layout import MANIFEST


def _first_line(rest: bytes) -> bytes:
    return f"// Written by `packrt export`, which replaces it. {digest(rest)[:16]}".encode()


def _is_as_exported(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with only_looking():
        first_line, _, rest = bytes(read_file(path)).partition(b"\n")
    return first_line.rstrip() == _first_line(rest)


def write_two_files(folder: Path, files: Mapping[str, bytes]) -> None:
    stamped = {
        name: _first_line(data) + b"\n" + data for name, data in files.items() if name != MANIFEST
    }
    for path in (folder / name for name in stamped):
        if os.path.lexists(path) and not _is_as_exported(path):
            raise InputError(
                f"{quoted(path)} was edited, or no export wrote it, so move it or give the model "
                "another name"
            )
    write_files(folder, stamped, stamped.keys())
