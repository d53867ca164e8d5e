"""Reading a FlatBuffer's tables whole, with their fields by name."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any, TypeAlias

from pyloader.base.flatbuffer import FlatBuffer, damaged

Record: TypeAlias = SimpleNamespace
ReadAs: TypeAlias = Callable[["Layout"], Record]
_Follow: TypeAlias = Callable[["RecordReader", int], Any]
_SIGNED_AT, _OFFSET_AT = struct.Struct("<i").unpack_from, struct.Struct("<I").unpack_from


@dataclass(frozen=True)
class Field:
    code: str
    """The `struct` code of what the table itself holds."""
    default: Any
    follow: _Follow | None = None
    """If that is an offset: what reads the place that it leads to."""

    def defaulting_to(self, default: Any) -> "Field":
        return replace(self, default=default)


class Layout:
    """A table's fields in the order of their ids. One that is None is never read."""

    def __init__(self, **fields: Field | None) -> None:
        self.fields = fields
        self.defaults = {name: field.default for name, field in fields.items() if field}

    def empty(self) -> Record:
        return Record(**self.defaults)


@dataclass(frozen=True)
class _Unpacker:
    """For the tables that have the same fields in the same places."""

    unpack: Callable[[memoryview, int], tuple[Any, ...]]
    names: tuple[str, ...]
    offsets: tuple[tuple[str, int, _Follow], ...]


@lru_cache(maxsize=1024)
def _unpacker(layout: Layout, places: tuple[int, ...]) -> _Unpacker:
    present = [
        (place, name, field)
        for place, (name, field) in zip(places, layout.fields.items(), strict=False)
        if place and field
    ]
    present.sort(key=lambda item: item[0])
    codes = "<"
    for place, _, field in present:
        # Overlapping fields make the count of padding negative, which `struct` refuses.
        codes += f"{place - struct.calcsize(codes)}x{field.code}"
    offsets = tuple((name, place, field.follow) for place, name, field in present if field.follow)
    return _Unpacker(struct.Struct(codes).unpack_from, tuple(n for _, n, _ in present), offsets)


class RecordReader:
    def __init__(self, file: FlatBuffer) -> None:
        self.file, self._data = file, file.data
        self._unpackers: dict[tuple[Layout, int], _Unpacker] = {}

    def root(self, layout: Layout) -> Record:
        return self.record(layout, self.file.follow(0))

    def _new_unpacker(self, layout: Layout, vtable: int) -> _Unpacker:
        count = min(self.file.field_count(vtable), len(layout.fields))
        places = struct.unpack(f"<{count}H", self.file.span(vtable + 4, 2 * count))
        unpacker = self._unpackers[layout, vtable] = _unpacker(layout, places)
        return unpacker

    def record(self, layout: Layout, at: int) -> Record:
        try:
            vtable = at - _SIGNED_AT(self._data, at)[0]
            unpacker = self._unpackers.get((layout, vtable)) or self._new_unpacker(layout, vtable)
            record = Record(**layout.defaults)
            fields = vars(record)
            fields.update(zip(unpacker.names, unpacker.unpack(self._data, at), strict=False))
            for name, place, follow in unpacker.offsets:
                fields[name] = follow(self, at + place + fields[name])
        except struct.error:
            raise damaged("a table's fields overlap, or lead outside the data", at) from None
        return record

    def numbers(self, code: str, at: int) -> tuple[Any, ...]:
        (count,) = _OFFSET_AT(self._data, at)
        self.file.spend(4 * count + 4, at)
        return struct.unpack_from(f"<{count}{code}", self._data, at + 4)

    def raw(self, at: int) -> memoryview:
        return self.file.span(at + 4, _OFFSET_AT(self._data, at)[0])

    def text(self, at: int) -> str:
        data = self.raw(at)
        self.file.spend(len(data), at)
        return str(data, errors="replace")

    def records(self, layout: Layout, at: int) -> list[Record]:
        offsets = enumerate(self.numbers("I", at), 1)
        return [self.record(layout, at + 4 * position + offset) for position, offset in offsets]


BOOL, INT8, UINT8 = Field("?", False), Field("b", 0), Field("B", 0)
INT32, UINT32, UINT64, FLOAT = Field("i", 0), Field("I", 0), Field("Q", 0), Field("f", 0.0)
TEXT = Field("I", "", RecordReader.text)
BYTES = Field("I", memoryview(b""), RecordReader.raw)
PLACE = Field("I", None, lambda _, at: at)
"""Where a table is, to read it once its layout is known."""
UNION = Field("I", None, lambda reader, at: partial(reader.record, at=at))
"""A table of one of several layouts, as a `ReadAs`."""


def numbers(code: str) -> Field:
    return Field("I", (), lambda reader, at: reader.numbers(code, at))


def table(layout: Layout) -> Field:
    """An absent table has the defaults."""
    return Field("I", layout.empty(), lambda reader, at: reader.record(layout, at))


def tables(layout: Layout) -> Field:
    return Field("I", (), lambda reader, at: reader.records(layout, at))
