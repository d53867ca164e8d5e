"""A bundle's bytes: its tables, blobs and checksums, as docs/bundle-format.md lays them out."""

import mmap
import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO

import numpy as np

from pyloader._arrays import Array, address, aligned_copy, chunks
from pyloader._errors import Error, FormatError, quoted
from pyloader._files import Buffer, PathLike, ReadOnlyMap, reserve
from pyloader.formats.container import Progress
from pyloader.runtime.native import Outcome, decode, encode, ffi, lib
from pyloader.runtime.plan import Plan

VERSION = 1
_MAGIC = b"\x89PRT\r\n\x1a\n"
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
    weights: tuple[Blob, ...]
    axes: Blob = EMPTY
    metadata: Blob = EMPTY
    graph: Blob = EMPTY
    kernel: Blob = EMPTY
    custom: Blob = EMPTY
    reference_inputs: Blob = EMPTY
    reference_outputs: Blob = EMPTY

    @property
    def alignment(self) -> int:
        return int.from_bytes(self.plan.data[:4], "little")


def is_bundle(data: Buffer) -> bool:
    return bytes(data[: len(_MAGIC)]) == _MAGIC


def map_bundle(path: PathLike) -> memoryview | None:
    """None if this is not a bundle."""
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            if not is_bundle(file.read(len(_MAGIC))):
                return None
            return memoryview(ReadOnlyMap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as error:
        raise Error(f"cannot read {quoted(path)}: {error.strerror}") from None


def _damaged(fault: str, offset: int) -> FormatError:
    error = FormatError(f"the bundle is damaged: {fault}")
    error.offset = offset
    return error


class BundleFile:
    """A packrt_bundle, opened for any target, with every checksum verified."""

    def __init__(self, data: Buffer) -> None:
        array = np.frombuffer(data, np.uint8)
        if address(array) % _MOST_ALIGNMENT:
            array = aligned_copy(array, _MOST_ALIGNMENT)
        self.data = array.data.toreadonly()
        self.pointer, outcome = ffi.new("packrt_bundle *"), Outcome()
        start = ffi.from_buffer(self.data)
        outcome.check(lib.packrt_bundle_open(self.pointer, start, len(array), outcome.error))
        self.pointer.ignore_target = True
        self.target = decode(self.pointer.target)
        _, _, blobs, stages, _ = _HEADER.unpack_from(self.data, _PREFIX.size)
        middle = _TABLES + blobs * _BLOB.size
        end = middle + stages * _STAGE.size
        self._verify(
            Blob(self.data[_PREFIX.size : end]), _PREFIX.unpack_from(self.data)[2], _PREFIX.size
        )
        self._records = list(_STAGE.iter_unpack(self.data[middle:end]))
        self._blobs = []
        for offset, size, checksum in _BLOB.iter_unpack(self.data[_TABLES:middle]):
            if array[end:offset].any():
                raise _damaged(f"the padding after byte {end} is not zero", end)
            end = offset + size
            self._blobs.append(Blob(self.data[offset:end]))
            self._verify(self._blobs[-1], checksum, offset)
        if end != len(array):
            raise _damaged(f"{len(array) - end} bytes follow its end", end)

    @staticmethod
    def _verify(blob: Blob, checksum: int, offset: int) -> None:
        if blob.checksum != checksum:
            raise _damaged(f"the {len(blob)} bytes from byte {offset} fail their checksum", offset)

    def stages(self) -> Iterator[tuple[Parts, Plan]]:
        outcome = Outcome()
        for index, (flags, *indices) in enumerate(self._records):
            model = ffi.new("packrt_model *")
            outcome.check(lib.packrt_bundle_load(self.pointer, index, model, outcome.error))
            name, plan, table, *rest = (EMPTY if i == _ABSENT else self._blobs[i] for i in indices)
            weights = np.frombuffer(table.data, "<u4", len(table) // 4).tolist()
            parts = Parts(
                decode(ffi.from_buffer(name.data)),
                bool(flags),
                plan,
                tuple(self._blobs[i] for i in weights),
                *rest[: len(OPTIONAL_PARTS)],
            )
            yield parts, Plan(model, self)


class Layout:
    """Where each distinct content goes."""

    def __init__(self, target: str, stages: Sequence[Parts]) -> None:
        self._target = target
        self.blobs: list[Blob] = []
        self._alignments: list[int] = []
        self._by_checksum: dict[tuple[int, int], list[int]] = {}
        self._records = [self._record(stage) for stage in stages]
        self.alignment = max((stage.alignment for stage in stages), default=8)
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
        optional = (table, *(getattr(stage, part) for part in OPTIONAL_PARTS), EMPTY)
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
        head = _PREFIX.pack(_MAGIC, VERSION, zlib.crc32(self.directory)) + self.directory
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
