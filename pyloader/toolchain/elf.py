"""ELF files: the memory that a program takes, and the symbols of an object."""

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from pyloader.base.errors import FormatError
from pyloader.toolchain.symbols import Symbols

_SYMBOL_TABLE, _NO_BITS, _CONSTRUCTORS = 2, 8, 14
_WRITABLE, _ALLOCATED = 1, 2
_CLASS_AT, _CLASS_64_BITS = 4, 2
_ORDER_AT, _ORDER_LITTLE = 5, 1
_BINDING_SHIFT, _LOCAL = 4, 0
_UNDEFINED_SECTION = 0


class _Layout(NamedTuple):
    """What differs between 32 and 64 bits, as `struct` formats."""

    header: str
    """From the file's start: the section table's offset, the size of a row, and their count."""
    section: str
    """The fields of _Section."""
    before_extent: str
    """The fields of a section before its offset and size."""
    extent: str
    symbol: str
    """A whole symbol, of which the name, the binding and type, and the section are read."""


_LAYOUT_32 = _Layout("32xI10xHH", "IIIIIIIII", "IIII", "II", "I8xBxH")
_LAYOUT_64 = _Layout("40xQ10xHH", "IIQQQQIIQ", "IIQQ", "QQ", "IBxH16x")


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int


@contextmanager
def _checked() -> Iterator[None]:
    try:
        yield
    except (IndexError, StopIteration, ValueError, OverflowError, struct.error):
        raise FormatError("the sections or symbols of an ELF file are damaged") from None


class _Elf:
    def __init__(self, data: bytes) -> None:
        self.data = data
        with _checked():
            self.layout = _LAYOUT_64 if data[_CLASS_AT] == _CLASS_64_BITS else _LAYOUT_32
            self.order = "<" if data[_ORDER_AT] == _ORDER_LITTLE else ">"
            table, row_bytes, count = self.read(self.layout.header, 0)
            self.places = [table + index * row_bytes for index in range(count)]
            self.sections = [_Section(*self.read(self.layout.section, at)) for at in self.places]

    def size_of(self, layout: str) -> int:
        return struct.calcsize(self.order + layout)

    def read(self, layout: str, at: int) -> tuple[int, ...]:
        return struct.unpack_from(self.order + layout, self.data, at)


def memory_use(program: bytes) -> tuple[int, int]:
    """Flash and static RAM, with the padding between sections."""
    flash = ram = end = 0
    for section in sorted(_Elf(program).sections, key=lambda section: section.address):
        if not (section.flags & _ALLOCATED and section.size):
            continue
        gap = section.address - end
        size = section.size + (gap if 0 < gap < section.alignment else 0)
        end = section.address + section.size
        if section.kind != _NO_BITS:
            flash += size
        if section.flags & _WRITABLE and section.kind != _CONSTRUCTORS:
            ram += size
    return flash, ram


class ElfObject(_Elf):
    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        with _checked():
            table = next(section for section in self.sections if section.kind == _SYMBOL_TABLE)
            names = self.sections[table.link]
            self._names = data[names.offset : names.offset + names.size]
            self._names_extent_at = self.places[table.link] + self.size_of(
                self.layout.before_extent
            )
            self._globals = list(self._read_globals(table))

    def _read_globals(self, table: _Section) -> Iterator[tuple[int, str, bool]]:
        for at in range(table.offset, table.offset + table.size, self.size_of(self.layout.symbol)):
            name, info, section = self.read(self.layout.symbol, at)
            if info >> _BINDING_SHIFT != _LOCAL:
                text = self._names[name : self._names.index(0, name)].decode("latin-1")
                yield at, text, section != _UNDEFINED_SECTION

    @property
    def symbols(self) -> Symbols:
        return Symbols(
            frozenset(name for _, name, defined in self._globals if defined),
            frozenset(name for _, name, defined in self._globals if not defined),
        )

    def renamed(self, names: Mapping[str, str]) -> bytes:
        """The longer string table goes at the end of the file."""
        data, strings = bytearray(self.data), bytearray(self._names)
        for at, name, _ in self._globals:
            if name in names:
                struct.pack_into(self.order + "I", data, at, len(strings))
                strings += names[name].encode("latin-1") + b"\0"
        layout = self.order + self.layout.extent
        struct.pack_into(layout, data, self._names_extent_at, len(data), len(strings))
        return bytes(data + strings)
