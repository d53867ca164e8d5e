"""The files that may be parts of a model, each recognised by its first bytes."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pyloader.archives.reading import is_compressed_file, peek_tar
from pyloader.archives.wrappers import unwrap
from pyloader.base.errors import Error, about, quoted
from pyloader.base.files import PathLike, only_looking, read_file, read_start
from pyloader.base.json_text import MOST_JSON_BYTES, as_utf8
from pyloader.base.kinds import START_BYTES, FileKind, kind_of
from pyloader.runtime.library import LibraryInfo, inspect_library

_GRAPH_WORDS = rb'"(nodes|arg_nodes|heads|node_row_ptr|list_shape|list_str|list_int|packrt)"'
_MLF_PARTS = (
    "codegen/host/src",
    "codegen/host/lib",
    "executor-config/graph",
    "runtime-config/graph",
    "parameters",
)


@dataclass
class Candidate:
    name: str
    start: bytes
    """All that is read of a file that plays no part in the model."""
    read: Callable[[], memoryview]
    path: str | None = None
    """None inside an archive."""

    @cached_property
    def data(self) -> memoryview:
        return self.read()

    @cached_property
    def elf(self) -> LibraryInfo:
        with about(self.name):
            return inspect_library(self.data)

    @cached_property
    def kind(self) -> FileKind:
        """A compressed tar archive counts as TAR."""
        kind = kind_of(self.start)
        if kind is FileKind.COMPRESSED and not is_compressed_file(self.start):
            return FileKind.TAR
        return kind

    @cached_property
    def blob(self) -> memoryview | None:
        if self.kind is FileKind.SOURCE:
            array = re.search(rb"__tvm_dev_mblob\s*\[\d*\]\s*=\s*\{([^}]*)\}", self.data)
            numbers = re.findall(rb"0x([0-9a-fA-F]{1,2})\b", array[1]) if array else []
            return memoryview(bytes(int(number, 16) for number in numbers)) or None
        return self.elf.blob or None

    @property
    def is_sound(self) -> bool:
        """For a library or an object."""
        try:
            return self.elf is not None
        except Error:
            return False

    def begins_with(self, *kinds: FileKind) -> bool:
        """For an archive: whether one of its first files is of such a kind."""
        starts = peek_tar(self.data, START_BYTES)
        return bool(of_kind([_in_memory(n, memoryview(d)) for n, d in starts.items()], *kinds))

    def mentions(self, name: str) -> bool:
        return (
            re.search(re.escape(name.encode(errors="surrogateescape")) + rb"[\0(]", self.data)
            is not None
        )


def on_disk(path: PathLike) -> Candidate:
    return Candidate(
        str(path), read_start(path, START_BYTES), lambda: read_file(path), os.fspath(path)
    )


def _in_memory(name: str, data: memoryview) -> Candidate:
    return Candidate(name, bytes(data[:START_BYTES]), data.toreadonly)


def in_archive(file: Candidate) -> list[Candidate]:
    with about(file.name):
        members = unwrap(file.data)
    return [_in_memory(name, data) for name, data in sorted(members.items())]


def in_folder(folder: Path) -> list[Candidate]:
    try:
        names = sorted(os.listdir(folder))
        for part in _MLF_PARTS:
            if part.partition("/")[0] in names and (folder / part).is_dir():
                names += [f"{part}/{name}" for name in sorted(os.listdir(folder / part))]
    except OSError as error:
        raise Error(f"cannot read {quoted(folder)}: {error.strerror}") from None
    files, prefix = [], "" if folder == Path() else str(folder)
    for path in filter(os.path.isfile, (os.path.join(prefix, name) for name in names)):
        # It may be private, or have gone since the folder was listed.
        with suppress(Error):
            files.append(on_disk(path))
    return files


def of_kind(files: list[Candidate], *kinds: FileKind) -> list[Candidate]:
    # macOS leaves a "._" twin beside each file that it copies or archives.
    return [f for f in files if f.kind in kinds and not os.path.basename(f.name).startswith("._")]


@only_looking()
def graphs_among(files: list[Candidate]) -> list[Candidate]:
    """JSON that does not begin like a graph is read only if no other is one."""

    def graphs(candidates: Iterable[Candidate]) -> list[Candidate]:
        return [
            file
            for file in candidates
            if len(data := file.read()) <= MOST_JSON_BYTES
            and re.search(rb'"(arg_nodes|nodes)"\s*:', as_utf8(data) if 0 in file.start else data)
        ]

    texts = of_kind(files, FileKind.JSON)
    likely = (file for file in texts if re.search(_GRAPH_WORDS, file.start.replace(b"\0", b"")))
    return graphs(likely) or graphs(texts)
