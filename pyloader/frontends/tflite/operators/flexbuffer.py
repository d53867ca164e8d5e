"""Reading the numbers of a FlexBuffer map, in which custom operators keep their options."""

import struct

from pyloader.base.errors import FormatError

_MAP = 9
_MOST_KEY_BYTES = 256
_SIGNED = {1: "b", 2: "h", 4: "i", 8: "q"}
_UNSIGNED = {width: code.upper() for width, code in _SIGNED.items()}
_FLOATS = {4: "f", 8: "d"}
# The `struct` code for each width, by the type's number.
_INLINE_TYPES = {1: _SIGNED, 2: _UNSIGNED, 3: _FLOATS, 26: _UNSIGNED}
_INDIRECT_TYPES = {6: _SIGNED, 7: _UNSIGNED, 8: _FLOATS}


def _damaged() -> FormatError:
    return FormatError("its options are not a whole FlexBuffer map")


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data = data

    def number(self, at: int, width: int, codes: dict[int, str]) -> float:
        if width not in codes or not 0 <= at <= len(self.data) - width:
            raise _damaged()
        value: float = struct.unpack_from(f"<{codes[width]}", self.data, at)[0]
        return value

    def unsigned(self, at: int, width: int) -> int:
        return int(self.number(at, width, _UNSIGNED))

    def follow(self, at: int, width: int) -> int:
        """Offsets lead backwards."""
        return at - self.unsigned(at, width)

    def type_and_width(self, at: int) -> tuple[int, int]:
        packed = self.unsigned(at, 1)
        return packed >> 2, 1 << (packed & 3)

    def key(self, at: int) -> str:
        end = self.data.find(b"\0", at, at + _MOST_KEY_BYTES)
        if at < 0 or end < 0:
            raise _damaged()
        return self.data[at:end].decode(errors="replace")


def read_numbers(options: bytes) -> dict[str, float]:
    """Booleans are 0 or 1. Entries that are not numbers are left out."""
    reader, end = _Reader(options), len(options)
    root_width = reader.unsigned(end - 1, 1)
    root_type, width = reader.type_and_width(end - 2)
    if root_type != _MAP:
        raise _damaged()
    values = reader.follow(end - 2 - root_width, root_width)
    keys = reader.follow(values - 3 * width, width)
    key_width, count = (reader.unsigned(values - back * width, width) for back in (2, 1))
    numbers = {}
    for index in range(count):
        kind, indirect_width = reader.type_and_width(values + count * width + index)
        name = reader.key(reader.follow(keys + index * key_width, key_width))
        at = values + index * width
        if kind in _INLINE_TYPES:
            numbers[name] = reader.number(at, width, _INLINE_TYPES[kind])
        elif kind in _INDIRECT_TYPES:
            at = reader.follow(at, width)
            numbers[name] = reader.number(at, indirect_width, _INDIRECT_TYPES[kind])
    return numbers
