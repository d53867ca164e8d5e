"""Opens a bundle or a bmodel by its content, and writes several files as one step."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeAlias

from pyloader.base.errors import Error, FormatError, InputError, about, quoted
from pyloader.base.files import CHUNK_BYTES, PathLike, only_looking, read_file, refuse_lfs_pointer
from pyloader.base.kinds import FileKind, kind_of
from pyloader.base.writing import write_files
from pyloader.bmodel.bmodel import Bmodel, read_bmodel
from pyloader.bundle.bundle import read_bundle
from pyloader.bundle.container import Container, Progress

Output: TypeAlias = Container | Sequence[memoryview]
"""A container, or pieces to write end to end."""


def open_container(path: PathLike) -> Container:
    data = read_file(path)
    with about(os.fspath(path)):
        if kind_of(data) is FileKind.BUNDLE:
            return read_bundle(data)
        if kind_of(data) is FileKind.BMODEL:
            return read_bmodel(data)
        refuse_lfs_pointer(data)
        raise FormatError("it is neither a bundle (.prt) nor a bmodel")


def write_output(output: Output, file: BinaryIO, progress: Progress | None) -> None:
    if isinstance(output, Container):
        output.write(file, progress)
        return
    done, total = 0, sum(piece.nbytes for piece in output)
    for piece in output:
        for start in range(0, piece.nbytes, CHUNK_BYTES):
            done += file.write(piece[start : start + CHUNK_BYTES])
            if progress:
                progress(done, total)


def _backdate(output: Output, path: Path) -> None:
    """A bmodel holds the time when it was made. With that of the one at `path`, making it a second
    time gives the same bytes."""
    if isinstance(output, Bmodel):
        with suppress(Error), only_looking():
            if isinstance(earlier := open_container(path), Bmodel):
                output.model["time"] = earlier.model["time"]


def write_outputs(
    folder: PathLike, outputs: Mapping[str, Output], progress: Progress | None, *, named: bool
) -> list[Path]:
    """Only a folder that the user `named` has its files replaced. `progress` restarts for each."""
    if not named:
        for name, output in outputs.items():
            _backdate(output, Path(folder, name))
    write_files(
        folder,
        {name: partial(write_output, out, progress=progress) for name, out in outputs.items()},
        outputs if named else (),
    )
    return [Path(folder, name) for name in outputs]


def checked_file_name(stored: str) -> str:
    """A name from inside a file may only ever make a visible file in the folder chosen for it."""
    if not stored or stored[0] in ".-" or set(stored) & set("/\\:") or not stored.isprintable():
        raise InputError(
            f"the stored name {quoted(stored)} is not a plain file name, so name the output"
        )
    return stored


def is_one_of(path: PathLike, others: Iterable[PathLike]) -> bool:
    return os.path.exists(path) and any(os.path.samefile(path, other) for other in others)
