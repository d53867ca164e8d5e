"""ELF files: the memory that a program takes, and the symbols of an object."""

import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from pyloader.base.errors import FormatError
from pyloader.toolchain.symbols import Symbols

_SYMBOL_TABLE, _NO_BITS, _CONSTRUCTORS = 2, 8, 14
_WRITABLE, _ALLOCATED = 1, 2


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
            self.wide, self.order = data[4] == 2, "<" if data[5] == 1 else ">"
            (table,) = self.read("Q", 40) if self.wide else self.read("I", 32)
            step, count = self.read("HH", 58 if self.wide else 46)
            self.places = [table + index * step for index in range(count)]
            layout = "IIQQQQIIQ" if self.wide else "9I"
            self.sections = [_Section(*self.read(layout, at)) for at in self.places]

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
            self._names_place = self.places[table.link] + (24 if self.wide else 16)
            self._globals = list(self._read_globals(table))

    def _read_globals(self, table: _Section) -> Iterator[tuple[int, str, bool]]:
        for at in range(table.offset, table.offset + table.size, 24 if self.wide else 16):
            name, info, section = self.read("IBxH" if self.wide else "I8xBxH", at)
            if info >> 4:
                text = self._names[name : self._names.index(0, name)].decode("latin-1")
                yield at, text, section != 0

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
        layout = self.order + ("QQ" if self.wide else "II")
        struct.pack_into(layout, data, self._names_place, len(data), len(strings))
        return bytes(data + strings)
