"""Decodes and checks a bmodel's header and metadata. Blobs stay views of the file."""

import re
import struct
from typing import Any, NamedTuple

from pyloader.base.errors import FormatError, UnsupportedError, quoted
from pyloader.base.flatbuffer import FlatBuffer, Table
from pyloader.base.kinds import BMODEL_MAGIC
from pyloader.bmodel.schema import (
    HEADER,
    HEADER_BYTES,
    RELOCATION,
    SCALARS,
    SCHEMA,
    STRUCTS,
    VERSION,
    Blob,
    CheckCode,
    Field,
    Record,
    record,
)

_MOST_DIMENSIONS = 64
# Distinct blobs do not overlap in real files. Each is copied on its own, so overlap is bounded.
_MOST_OVERLAP = 4


class Decoded(NamedTuple):
    model: Record
    payload_start: int
    payload: memoryview
    unknown: frozenset[str]
    """The fields that `model` leaves out."""


class _Decoder:
    def __init__(self, metadata: memoryview, payload: memoryview) -> None:
        self._metadata, self._payload = metadata, payload
        self._blobs: dict[tuple[int, int], Blob] = {}
        self._blob_bytes_left = _MOST_OVERLAP * len(payload)
        # Tables may be shared, so without a limit a small file could describe a vast tree.
        self._values_left = len(metadata) + (1 << 16)
        self.unknown: set[str] = set()

    def _spend(self, values: int) -> None:
        self._values_left -= values
        if self._values_left < 0:
            raise FormatError("the bmodel is damaged: it refers to the same parts far too often")

    def _blob(self, start: int, size: int) -> Blob:
        if (start, size) not in self._blobs:
            if start + size > len(self._payload):
                raise FormatError(
                    f"the bmodel is damaged: a blob of {size} bytes at {start} lies outside the "
                    f"{len(self._payload)} bytes of its binary section"
                )
            self._blob_bytes_left -= size
            if self._blob_bytes_left < 0:
                raise FormatError("the bmodel is damaged: its blobs overlap far too often")
            self._blobs[start, size] = Blob(start, (self._payload[start : start + size],))
        return self._blobs[start, size]

    def _struct(self, kind: str, members: Any) -> Any:
        if kind == "Binary":
            return self._blob(*members)
        return dict(zip(RELOCATION, members, strict=True))

    def _list(self, table: Table, index: int, kind: str) -> list[Any]:
        if kind in SCHEMA:
            return [self.table(item, kind) for item in table.tables(index)]
        if kind in SCALARS:
            numbers = table.numbers(index, SCALARS[kind])
            self._spend(len(numbers))
            return list(numbers)
        codes = f"<{STRUCTS[kind]}"
        items = table.array(index, f"V{struct.calcsize(codes)}")
        self._spend(items.nbytes // 4)
        return [self._struct(kind, item) for item in struct.iter_unpack(codes, items.tobytes())]

    def _value(self, table: Table, index: int, field: Field) -> Any:
        if field.is_list:
            return self._list(table, index, field.kind)
        if field.kind in SCHEMA:
            return self.table(table.table(index), field.kind)
        if field.kind in STRUCTS:
            return self._struct(field.kind, table.struct(index, STRUCTS[field.kind]))
        place, data = table.raw(index)
        self._spend(len(data) // 8)
        if field.kind == "CheckCode":
            return CheckCode(bytes(data), place)
        if bytes(self._metadata[place + len(data) :][:1]) != b"\0":
            raise FormatError(f"the bmodel is damaged: a {quoted(field.name)} has no end")
        return bytes(data).decode(errors="surrogateescape")

    def table(self, table: Table, kind: str) -> Record:
        fields, values = SCHEMA[kind], {}
        self._spend(4 + max(len(fields), table.field_count))
        for index, field in enumerate(fields):
            if field.kind in SCALARS and not field.is_list:
                values[field.name] = table.scalar(index, SCALARS[field.kind], field.default)
            elif table.has(index):
                values[field.name] = self._value(table, index, field)
            elif field.required:
                raise FormatError(f"the bmodel is damaged: a {kind} has no {quoted(field.name)}")
        for index in range(len(fields), table.field_count):
            if table.has(index):
                self.unknown.add(f"field {index} of {kind}")
        _check(kind, values)
        return values


def _check(kind: str, values: Record) -> None:
    if kind == "Shape" and len(values.get("dim", ())) > _MOST_DIMENSIONS:
        raise FormatError(f"the bmodel is damaged: a shape has {len(values['dim'])} dimensions")
    if kind != "CoeffMem":
        return
    if values["encrypt_mode"]:
        raise UnsupportedError("the bmodel's weights are encrypted")
    size = values.get("binary_coeff", Blob(0)).size
    for weight in values.get("location", ()):
        if weight["offset"] + weight["size"] > size:
            raise FormatError(
                f"the bmodel is damaged: the weight {quoted(weight['name'])} at "
                f"{weight['offset']:#x} lies outside the {size} bytes of its stage's weights"
            )


def _modernise(net: Record, unknown: set[str]) -> Record:
    """Old files keep their stages in two tables of other kinds."""
    old = [
        record("NetParameter", **stage, is_dynamic=dynamic)
        for dynamic, name in enumerate(("net_static", "net_dynamic"))
        for stage in net.pop(name, ())
    ]
    if old and net.get("parameter"):
        unknown.add("obsolete stage tables beside the current ones")
    stages = net.get("parameter") or old
    if not stages:
        raise FormatError(f"the bmodel is damaged: the network {quoted(net['name'])} has no stage")
    return record("Net", **{**net, "parameter": stages})


def _check_version(text: str) -> None:
    numbers = re.match(r"(\d{1,9})\.(\d{1,9})", text)
    if numbers and (int(numbers[1]), int(numbers[2])) > VERSION:
        raise UnsupportedError(
            f"the bmodel has format version {quoted(text)}, which is newer than the "
            f"{VERSION[0]}.{VERSION[1]} that packrt reads"
        )


def decode(data: memoryview) -> Decoded:
    if data[: len(BMODEL_MAGIC)] != BMODEL_MAGIC:
        raise FormatError("this is not a bmodel")
    if len(data) <= HEADER_BYTES:
        raise FormatError(f"the bmodel is truncated: it has only {len(data)} bytes")
    _, header_size, metadata_size, payload_size, reserved = struct.unpack_from(HEADER, data)
    if header_size != HEADER_BYTES or any(reserved):
        raise UnsupportedError("the bmodel is encrypted, or its header is damaged")
    start = header_size + metadata_size
    if start + payload_size > len(data):
        raise FormatError(
            f"the bmodel is truncated: it has {len(data)} of its {start + payload_size} bytes"
        )
    metadata, payload = data[header_size:start], data[start : start + payload_size]
    root = FlatBuffer(metadata).root
    _check_version(root.string(1))
    decoder = _Decoder(metadata, payload)
    model = decoder.table(root, "Model")
    model["net"] = [_modernise(net, decoder.unknown) for net in model["net"]]
    if not model["net"]:
        raise FormatError("the bmodel is damaged: it has no network")
    if len({net["name"] for net in model["net"]}) < len(model["net"]):
        raise FormatError("the bmodel is damaged: two of its networks have one name")
    return Decoded(model, start, payload, frozenset(decoder.unknown))
