"""A bundle's bytes: its tables, blobs and checksums, as docs/bundle-format.md lays them out."""

import mmap
import os
import stat
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np

from pyloader.base.arrays import Array, aligned_copy, chunks
from pyloader.base.errors import Error, FormatError, quoted
from pyloader.base.files import (
    CHUNK_BYTES,
    MAP_FROM_BYTES,
    Buffer,
    PathLike,
    ReadOnlyMap,
    note_input,
    open_to_read,
)
from pyloader.base.kinds import BUNDLE_MAGIC
from pyloader.base.writing import reserve
from pyloader.bundle.container import Progress
from pyloader.runtime.memory import pointer_to
from pyloader.runtime.native import Outcome, decode, encode, ffi, lib
from pyloader.runtime.plan import VERSION_2_FLAGS, Plan, memory_block
from pyloader.targets.cpus import this_machine

_PREFIX = struct.Struct("<8sII")
_HEADER = struct.Struct("<QIII4x24s")
_BLOB = struct.Struct("<QQI4x")
_STAGE = struct.Struct("<12I")
_TABLES = _PREFIX.size + _HEADER.size
_ABSENT = 0xFFFFFFFF
_MOST_ALIGNMENT = 4096
OPTIONAL_PARTS = (
    "axes",
    "metadata",
    "graph",
    "kernel",
    "custom",
    "reference_inputs",
    "reference_outputs",
)


class Blob:
    def __init__(self, data: Buffer) -> None:
        self.data = memoryview(data).cast("B") if len(data) else memoryview(b"")

    def __len__(self) -> int:
        return len(self.data)

    def pieces(self) -> Iterator[Array]:
        return chunks(np.frombuffer(self.data, np.uint8))

    @cached_property
    def checksum(self) -> int:
        checksum = 0
        for piece in self.pieces():
            checksum = zlib.crc32(piece.data, checksum)
        return checksum

    def same_as(self, other: "Blob") -> bool:
        return self is other or (
            (len(self), self.checksum) == (len(other), other.checksum)
            and all(
                np.array_equal(*pair) for pair in zip(self.pieces(), other.pieces(), strict=True)
            )
        )


EMPTY = Blob(b"")


@dataclass(frozen=True, eq=False)
class Parts:
    """What a file holds for one stage. A part that it lacks is empty."""

    network: str
    dynamic: bool
    plan: Blob
    weights: Sequence[Blob]
    axes: Blob = EMPTY
    metadata: Blob = EMPTY
    graph: Blob = EMPTY
    kernel: Blob = EMPTY
    custom: Blob = EMPTY
    reference_inputs: Blob = EMPTY
    reference_outputs: Blob = EMPTY
    signature: Blob = EMPTY
    """Its name, on a stage that came along with a model as one of its file's signatures."""

    @property
    def alignment(self) -> int:
        return int.from_bytes(self.plan.data[:4], "little")

    @property
    def version(self) -> int:
        """The earliest version of the format that can hold it."""
        return 2 if int.from_bytes(self.plan.data[4:8], "little") & VERSION_2_FLAGS else 1


def bundle_bytes(path: PathLike) -> memoryview | None:
    """None if this is not a bundle. As with read_file, only a large one is mapped."""
    try:
        file = open_to_read(path)
    except (OSError, ValueError):
        # Whichever reader comes next says why.
        return None
    try:
        facts = os.fstat(file.fileno())
        if not stat.S_ISREG(facts.st_mode) or file.read(len(BUNDLE_MAGIC)) != BUNDLE_MAGIC:
            return None
        note_input(file.fileno())
        if facts.st_size >= MAP_FROM_BYTES:
            return memoryview(ReadOnlyMap(file.fileno(), 0, access=mmap.ACCESS_READ))
        block = memory_block(facts.st_size + _MOST_ALIGNMENT)
        start = -int(ffi.cast("uintptr_t", block)) % _MOST_ALIGNMENT
        data = memoryview(ffi.buffer(block))[start : start + facts.st_size]
        file.seek(0)
        # One call reads at most 2 GiB.
        size = 0
        while size < len(data) and (count := file.readinto(data[size:])):
            size += count
        return data[:size].toreadonly()
    except OSError as error:
        raise Error(f"cannot read {quoted(path)}: {error.strerror}") from None
    finally:
        file.close()


def _damaged(fault: str, offset: int) -> FormatError:
    error = FormatError(f"the bundle is damaged: {fault}")
    error.offset = offset
    return error


class _Selected(Sequence[Blob]):
    """A stage's weights. Running it needs none of them as objects, so they are made on demand."""

    def __init__(self, file: "BundleFile", indices: Sequence[int]) -> None:
        self._file, self._indices = file, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, position: Any) -> Any:
        return self._file.blob(self._indices[position])


class BundleFile:
    """A packrt_bundle, opened for any target, with every checksum verified."""

    def __init__(self, data: Buffer) -> None:
        start = pointer_to(data)
        if int(ffi.cast("uintptr_t", start)) % _MOST_ALIGNMENT:
            data = aligned_copy(np.frombuffer(data, np.uint8), _MOST_ALIGNMENT).data
            start = pointer_to(data)
        self.data = memoryview(data).toreadonly()
        self.pointer, self._outcome = ffi.new("packrt_bundle *"), Outcome()
        self._outcome.check(
            lib.packrt_bundle_open(self.pointer, start, len(start), self._outcome.error)
        )
        self.pointer.ignore_target = True
        self.target = decode(self.pointer.target)
        size, _, self._blob_count, stages, _ = _HEADER.unpack_from(self.data, _PREFIX.size)
        middle = _TABLES + self._blob_count * _BLOB.size
        self._tables_end = middle + stages * _STAGE.size
        self._records = list(_STAGE.iter_unpack(bytes(self.data[middle : self._tables_end])))
        self._blobs = {_ABSENT: EMPTY}
        if size <= CHUNK_BYTES and this_machine() == "x86_64":
            self._outcome.check(lib.packrt_bundle_verify(self.pointer, self._outcome.error))
        else:
            self._verify_in_pieces()
        if size != len(start):
            raise _damaged(f"{len(start) - size} bytes follow its end", size)

    def _record(self, index: int) -> tuple[int, int, int]:
        offset, size, checksum = _BLOB.unpack_from(self.data, _TABLES + index * _BLOB.size)
        return offset, offset + size, checksum

    def blob(self, index: int) -> Blob:
        if index not in self._blobs:
            start, end, checksum = self._record(index)
            self._blobs[index] = Blob(self.data[start:end])
            self._blobs[index].checksum = checksum
        return self._blobs[index]

    def record_spans(self, stage: int) -> list[tuple[int, int]]:
        """Where the directory, and a stage's plan and table of weights, start and end."""
        _, _, plan, table, *_ = self._records[stage]
        weights = (0, 0) if table == _ABSENT else self._record(table)[:2]
        return [(0, self._tables_end), self._record(plan)[:2], weights]

    def _verify_in_pieces(self) -> None:
        """Leaves little of a large file resident, and zlib is quick on every CPU."""
        at = _PREFIX.size
        directory = (at, self._tables_end, _PREFIX.unpack_from(self.data)[2])
        for start, end, checksum in (directory, *map(self._record, range(self._blob_count))):
            if np.frombuffer(self.data[at:start], np.uint8).any():
                raise _damaged(f"the padding after byte {at} is not zero", at)
            if Blob(self.data[start:end]).checksum != checksum:
                raise _damaged(
                    f"the {end - start} bytes from byte {start} fail their checksum", start
                )
            at = end

    def stages(self) -> Iterator[tuple[Parts, Plan]]:
        outcome = self._outcome
        for index, (flags, *indices) in enumerate(self._records):
            model = ffi.new("packrt_model *")
            outcome.check(lib.packrt_bundle_load(self.pointer, index, model, outcome.error))
            name, plan, table, *rest = map(self.blob, indices)
            weights = _Selected(self, struct.unpack_from(f"<{len(table) // 4}I", table.data))
            network = decode(pointer_to(name.data))
            yield (
                Parts(network, bool(flags), plan, weights, *rest),
                Plan(model, self),
            )


class FileLayout:
    """Where each distinct content goes."""

    def __init__(self, target: str, stages: Sequence[Parts]) -> None:
        self._target = target
        self.blobs: list[Blob] = []
        self._alignments: list[int] = []
        self._by_checksum: dict[tuple[int, int], list[int]] = {}
        self._records = [self._record(stage) for stage in stages]
        self.alignment = max((stage.alignment for stage in stages), default=8)
        self.version = max((stage.version for stage in stages), default=1)
        self.size = _TABLES + len(self.blobs) * _BLOB.size + len(stages) * _STAGE.size
        self.offsets = []
        for blob, alignment in zip(self.blobs, self._alignments, strict=True):
            self.offsets.append(self.size + -self.size % alignment)
            self.size = self.offsets[-1] + len(blob)

    def _store(self, blob: Blob, alignment: int = 8) -> int:
        alike = self._by_checksum.setdefault((len(blob), blob.checksum), [])
        for index in alike:
            if self.blobs[index].same_as(blob):
                self._alignments[index] = max(self._alignments[index], alignment)
                return index
        alike.append(len(self.blobs))
        self.blobs.append(blob)
        self._alignments.append(alignment)
        return alike[-1]

    def _record(self, stage: Parts) -> bytes:
        first = [self._store(Blob(encode(stage.network) + b"\0")), self._store(stage.plan)]
        weights = [self._store(weight, stage.alignment) for weight in stage.weights]
        table = Blob(struct.pack(f"<{len(weights)}I", *weights))
        optional = (table, *(getattr(stage, part) for part in OPTIONAL_PARTS), stage.signature)
        rest = [self._store(blob) if blob else _ABSENT for blob in optional]
        return _STAGE.pack(stage.dynamic, *first, *rest)

    @cached_property
    def directory(self) -> bytes:
        """What the header's checksum covers."""
        counts = len(self.blobs), len(self._records)
        blobs = (
            _BLOB.pack(offset, len(blob), blob.checksum)
            for offset, blob in zip(self.offsets, self.blobs, strict=True)
        )
        header = _HEADER.pack(self.size, self.alignment, *counts, encode(self._target))
        return b"".join([header, *blobs, *self._records])

    def write(self, file: BinaryIO, progress: Progress | None) -> None:
        reserve(file, self.size)
        head = _PREFIX.pack(BUNDLE_MAGIC, self.version, zlib.crc32(self.directory)) + self.directory
        file.write(head)
        done = len(head)
        for offset, blob in zip(self.offsets, self.blobs, strict=True):
            file.write(bytes(offset - done))
            done = offset
            for piece in blob.pieces():
                file.write(piece.data)
                done += piece.size
                if progress:
                    progress(done, self.size)
