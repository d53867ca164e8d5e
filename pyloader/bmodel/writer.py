"""Writes a bmodel: the header, the metadata as a FlatBuffer, then each distinct blob once."""

import hashlib
import struct
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, BinaryIO

import numpy as np

from pyloader.base.arrays import chunks
from pyloader.base.kinds import BMODEL_MAGIC
from pyloader.base.writing import reserve
from pyloader.bmodel.schema import (
    HEADER,
    HEADER_BYTES,
    RELOCATION,
    SCALARS,
    SCHEMA,
    STRUCTS,
    Blob,
    CheckCode,
    Field,
    Record,
    references,
)
from pyloader.bundle.container import Progress


class Streamer:
    """Feeds blobs to a file or a hash in pieces, and reports how far that has got."""

    def __init__(self, total: int = 0, progress: Progress | None = None) -> None:
        self._done, self._total, self._progress = 0, total, progress

    def advance(self, size: int) -> None:
        self._done += size
        if self._progress:
            self._progress(self._done, self._total)

    def feed(self, blob: Blob, sink: Callable[[memoryview], object]) -> None:
        for piece in blob.pieces:
            for chunk in chunks(np.frombuffer(piece, np.uint8)):
                sink(chunk.data)
                self.advance(chunk.size)

    def digest(self, blob: Blob) -> bytes:
        state = hashlib.sha256()
        self.feed(blob, state.update)
        return state.digest()


class _Encoder:
    """Lays each table out before what it refers to, since offsets only point forwards."""

    def __init__(self, starts: Mapping[Blob, int], digests: Mapping[Blob, bytes]) -> None:
        self._starts, self._digests = starts, digests
        self._vtables: dict[bytes, int] = {}
        self._data = bytearray()

    def encode(self, model: Record) -> bytearray:
        self._link(self._append(bytes(4), 4), self._table("Model", model))
        self._append(b"", 8)
        return self._data

    def _append(self, data: bytes, alignment: int, skew: int = 0) -> int:
        self._data += bytes(-(len(self._data) + skew) % alignment)
        self._data += data
        return len(self._data) - len(data)

    def _link(self, place: int, target: int) -> None:
        struct.pack_into("<I", self._data, place, target - place)

    def _vector(self, count: int, items: bytes) -> int:
        return self._append(struct.pack("<I", count) + items, 8, skew=4)

    def _inline(self, kind: str, value: Any) -> bytes:
        if kind in SCALARS:
            return struct.pack(f"<{SCALARS[kind]}", value)
        if kind == "Binary":
            return struct.pack("<QQ", self._starts.get(value, 0), value.size)
        return struct.pack(f"<{STRUCTS[kind]}", *(value[name] for name in RELOCATION))

    def _outside(self, field: Field, value: Any) -> int:
        if field.kind == "string":
            text = value.encode(errors="surrogateescape")
            return self._vector(len(text), text + b"\0")
        if field.kind == "CheckCode":
            return self._vector(len(value.digest), value.digest)
        if not field.is_list:
            return self._table(field.kind, value)
        if field.kind not in SCHEMA:
            return self._vector(len(value), b"".join(self._inline(field.kind, v) for v in value))
        place = self._vector(len(value), bytes(4 * len(value)))
        for index, item in enumerate(value, 1):
            self._link(place + 4 * index, self._table(field.kind, item))
        return place

    def _table(self, kind: str, values: Record) -> int:
        if blob := _checked_blob(values):
            values = {**values, "check_code": CheckCode(self._digests[blob])}
        body, slots, later = bytearray(4), [], []
        for field in SCHEMA[kind]:
            value = values.get(field.name)
            if value is None or (value in ([], field.default) and not field.required):
                slots.append(0)
                continue
            inline = not field.is_list and (field.kind in SCALARS or field.kind in STRUCTS)
            data = self._inline(field.kind, value) if inline else bytes(4)
            body += bytes(-len(body) % (4 if len(data) % 8 else 8))
            slots.append(len(body))
            if not inline:
                later.append((len(body), field, value))
            body += data
        vtable = struct.pack(f"<{len(slots) + 2}H", 2 * len(slots) + 4, len(body), *slots)
        if vtable not in self._vtables:
            self._vtables[vtable] = self._append(vtable, 2)
        place = self._append(bytes(body), 8)
        struct.pack_into("<i", self._data, place, place - self._vtables[vtable])
        for distance, field, value in later:
            self._link(place + distance, self._outside(field, value))
        return place


def _checked_blob(table: Record) -> Blob | None:
    """The blob whose SHA-256 the table records, if there is one."""
    blob: Blob | None = table.get("binary_coeff") or table.get("const_data")
    return blob if blob and blob.size and table.get("check_code", CheckCode(b"")).digest else None


def _total(blobs: Iterable[Blob]) -> int:
    return sum(blob.size for blob in blobs)


def write_model(model: Record, file: BinaryIO, progress: Progress | None) -> None:
    modules = [model.get(name) for name in ("kernel_module", "cpuop_module")]
    named = references([modules, model])
    blobs = list(dict.fromkeys(blob for blob, _ in named if blob.size))
    codes = [(blob, owner["check_code"].digest) for blob, owner in named if _checked_blob(owner)]
    checked, sizes = {blob for blob, _ in codes}, Counter(blob.size for blob in blobs)
    hashed = [blob for blob in blobs if blob in checked or sizes[blob.size] > 1]
    total = _total(blobs)
    # Hashing counts as work, but the figure shown is the size of the data.
    streamer = Streamer(
        total + _total(hashed),
        (lambda done, work: progress(done * total // work, total)) if progress else None,
    )
    digests = {blob: streamer.digest(blob) for blob in hashed}
    if any(digests[blob] != code for blob, code in codes):
        warnings.warn(
            "some weights did not match their check code, which is now refreshed: they were "
            "patched by tpu_model, or are damaged",
            stacklevel=2,
        )
    stored: dict[object, Blob] = {}
    starts, end = {}, 0
    for blob in blobs:
        twin = stored.setdefault(digests.get(blob, blob), blob)
        if twin is blob:
            starts[blob], end = end, end + blob.size
        else:
            starts[blob] = starts[twin]
            streamer.advance(blob.size)
    metadata = _Encoder(starts, digests).encode(model)
    reserve(file, HEADER_BYTES + len(metadata) + end)
    file.write(struct.pack(HEADER, BMODEL_MAGIC, HEADER_BYTES, len(metadata), end, b"") + metadata)
    for blob in stored.values():
        streamer.feed(blob, file.write)
