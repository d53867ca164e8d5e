"""The files that may be parts of a model, each recognised by its first bytes."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from pyloader.archives.reading import is_compressed_file, is_tar, is_zip, peek_tar
from pyloader.archives.wrappers import is_tflite, unwrap
from pyloader.base.errors import Error, about, quoted
from pyloader.base.files import (
    MOST_JSON_BYTES,
    PathLike,
    as_utf8,
    only_looking,
    read_file,
    read_start,
)
from pyloader.bundle.bundle import is_bundle
from pyloader.runtime.library import LibraryInfo, inspect_library
from pyloader.weights.params.blob import is_params

_START_BYTES = 4096
_GRAPH_WORDS = rb'"(nodes|arg_nodes|heads|node_row_ptr|list_shape|list_str|list_int|packrt)"'
_BMODEL_MAGIC = b"\xee\xaa\x55\xff"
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

    @cached_property
    def data(self) -> memoryview:
        return self.read()

    @cached_property
    def elf(self) -> LibraryInfo:
        with about(self.name):
            return inspect_library(self.data)

    @cached_property
    def kind(self) -> str:
        data = memoryview(self.start)
        if bytes(data[:4]) == b"\x7fELF":
            return "object" if bytes(data[16:18]) in (b"\1\0", b"\0\1") else "library"
        if is_params(data):
            return "params"
        if is_tflite(data):
            return "tflite"
        if is_bundle(data):
            return "bundle"
        if bytes(data[:4]) == _BMODEL_MAGIC:
            return "bmodel"
        if is_zip(data) or is_compressed_file(data):
            return "wrapper"
        if is_tar(data):
            return "tar"
        start = self.start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
        if start.startswith(b"{"):
            return "json"
        if re.search(rb'#\s*include\s*["<]tvm/|__tvm_dev_mblob\s*\[', start):
            return "source"
        return "other"

    @cached_property
    def blob(self) -> memoryview | None:
        if self.kind == "source":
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

    def begins_with(self, *kinds: str) -> bool:
        """For an archive: whether one of its first files is of such a kind."""
        starts = peek_tar(self.data, _START_BYTES)
        return bool(of_kind([_in_memory(n, memoryview(d)) for n, d in starts.items()], *kinds))

    def mentions(self, name: str) -> bool:
        return (
            re.search(re.escape(name.encode(errors="surrogateescape")) + rb"[\0(]", self.data)
            is not None
        )


def on_disk(path: PathLike) -> Candidate:
    return Candidate(str(path), read_start(path, _START_BYTES), lambda: read_file(path))


def _in_memory(name: str, data: memoryview) -> Candidate:
    return Candidate(name, bytes(data[:_START_BYTES]), data.toreadonly)


def in_archive(file: Candidate) -> list[Candidate]:
    with about(file.name):
        members = unwrap(file.data)
    return [_in_memory(name, data) for name, data in sorted(members.items())]


def in_folder(folder: Path) -> list[Candidate]:
    try:
        folders = [folder, *(folder / part for part in _MLF_PARTS if (folder / part).is_dir())]
        paths = [each / name for each in folders for name in sorted(os.listdir(each))]
    except OSError as error:
        raise Error(f"cannot read {quoted(folder)}: {error.strerror}") from None
    files = []
    for path in filter(os.path.isfile, paths):
        # It may be private, or have gone since the folder was listed.
        with suppress(Error):
            files.append(on_disk(path))
    return files


def of_kind(files: list[Candidate], *kinds: str) -> list[Candidate]:
    # macOS leaves a "._" twin beside each file that it copies or archives.
    return [f for f in files if f.kind in kinds and not PurePosixPath(f.name).name.startswith("._")]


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

    texts = of_kind(files, "json")
    likely = (file for file in texts if re.search(_GRAPH_WORDS, file.start.replace(b"\0", b"")))
    return graphs(likely) or graphs(texts)
