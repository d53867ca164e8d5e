"""A params blob field by field, for `packrt params explain`. The C reader decides what is bad."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

from pyloader.base.errors import Error, quoted
from pyloader.base.kinds import PARAMS_MAGIC
from pyloader.weights.params.blob import TENSOR_MAGIC, read_stored_blob
from pyloader.weights.params.types import Version, possible_names

_NAME_BYTES_SHOWN = 200


@dataclass(frozen=True)
class Field:
    offset: int
    size: int
    meaning: str
    value: int | str = ""
    fixed: bytes = b""
    """The only bytes that may stand here, if there is no choice."""


@dataclass(frozen=True)
class Fault:
    offset: int
    """Of the first byte that is wrong or missing."""
    field: Field
    found: bytes
    message: str


class _Walk:
    """Follows the file's own counts, so it must not be resumed past a bad field."""

    def __init__(self, data: memoryview, version: Version | None) -> None:
        self._data, self._version, self._at = data, version, 0

    def _take(self, size: int, meaning: str, value: int | str = "", fixed: bytes = b"") -> Field:
        self._at += size
        return Field(self._at - size, size, meaning, value, fixed)

    def _peek(self, size: int) -> bytes:
        return bytes(self._data[self._at : self._at + size])

    def _number(self, kind: str, meaning: str, fixed: bytes = b"") -> Field:
        size = int(kind[1:]) // 8
        value = int.from_bytes(self._peek(size), "little", signed=kind[0] == "i")
        return self._take(size, f"{meaning} ({kind})", value, fixed)

    def _magic(self, meaning: str, magic: bytes) -> Field:
        return self._take(8, f"{meaning} (u64)", f"0x{magic[::-1].hex().upper()}", magic)

    def _tensor(self, name: str) -> Iterator[Field]:
        yield self._magic(f"{name}: tensor magic", TENSOR_MAGIC)
        yield self._number("u64", f"{name}: reserved")
        yield self._number("i32", f"{name}: device type")
        yield self._number("i32", f"{name}: device id")
        yield (rank := self._number("i32", f"{name}: rank"))
        code = struct.unpack("<BBH", self._peek(4).ljust(4, b"\0"))
        value = f"{'/'.join(map(str, code))}: {possible_names(code, self._version)}"
        yield self._take(4, f"{name}: type (u8 code, u8 bits, u16 lanes)", value)
        for axis in range(int(rank.value)):
            yield self._number("i64", f"{name}: dimension {axis}")
        yield (size := self._number("u64", f"{name}: byte count"))
        yield self._take(int(size.value), f"{name}: data")

    def fields(self) -> Iterator[Field]:
        yield self._magic("magic", PARAMS_MAGIC)
        yield self._number("u64", "reserved")
        yield (count := self._number("u64", "count of names"))
        names = []
        for index in range(int(count.value)):
            yield (length := self._number("u64", f"length of name {index}"))
            text = self._peek(min(int(length.value), _NAME_BYTES_SHOWN))
            names.append(quoted(text.decode(errors="surrogateescape")))
            yield self._take(int(length.value), f"name {index}", names[-1])
        yield self._number("u64", "count of tensors", len(names).to_bytes(8, "little"))
        for name in names:
            yield from self._tensor(name)
        if self._at < len(self._data):
            yield self._take(len(self._data) - self._at, "trailing bytes, which TVM ignores")


def explain(data: memoryview, version: Version | None) -> tuple[list[Field], Fault | None]:
    """The good fields, and what stands where the next one belongs."""
    layout, fields = read_stored_blob(data), list[Field]()
    good_bytes = len(data)
    if isinstance(layout.fault, Error) and not layout.truncated:
        good_bytes = layout.fault.offset or 0
    for field in _Walk(data, version).fields():
        if field.offset + field.size > good_bytes:
            found = bytes(data[field.offset : field.offset + min(field.size, 16)])
            pairs = enumerate(zip(found, field.fixed, strict=False))
            wrong = next((field.offset + i for i, (a, b) in pairs if a != b), good_bytes)
            return fields, Fault(wrong, field, found, str(layout.fault))
        fields.append(field)
    if layout.fault:
        raise layout.fault
    return fields, None
