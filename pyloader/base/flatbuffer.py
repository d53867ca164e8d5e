"""Reading FlatBuffers without a schema. Every offset is checked, and arrays are views."""

import struct
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pyloader.base.arrays import Array
from pyloader.base.errors import FormatError
from pyloader.base.files import Buffer

# Offsets may be shared, so a small file can describe a vast tree. A reader gets this much work.
_WORK_PER_BYTE = 16
_VIEWED_BYTES_PER_WORK = 64


def damaged(reason: str, offset: int) -> FormatError:
    error = FormatError(f"the flatbuffer is damaged at byte {offset}: {reason}")
    error.offset = offset
    return error


class FlatBuffer:
    """Serves one pass over the data: reading it many times over counts as damage."""

    def __init__(self, data: Buffer) -> None:
        self.data = memoryview(data).cast("B")
        self._work_left = _WORK_PER_BYTE * len(self.data) + (1 << 16)

    @property
    def root(self) -> "Table":
        return Table(self, self.follow(0))

    def span(self, offset: int, size: int) -> memoryview:
        """Bytes by their place in the data."""
        if offset < 0 or offset + size > len(self.data):
            raise damaged(f"{size} bytes there would not lie within its {len(self.data)}", offset)
        self.spend(size // _VIEWED_BYTES_PER_WORK, offset)
        return self.data[offset : offset + size]

    def spend(self, work: int, offset: int) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise damaged("it refers to the same parts far too often", offset)

    def _number(self, code: str, offset: int) -> Any:
        return struct.unpack(f"<{code}", self.span(offset, struct.calcsize(f"<{code}")))[0]

    def follow(self, offset: int) -> int:
        return offset + int(self._number("I", offset))

    def field_count(self, vtable: int) -> int:
        """A vtable lists the places of a table's fields, after its own size and the table's."""
        size: int = self._number("H", vtable)
        if size < 4 or size % 2:
            raise damaged(f"a table's list of fields cannot have {size} bytes", vtable)
        return size // 2 - 2


class Table:
    """Fields go by their ids in the schema, and number types by `struct`'s codes. An absent
    string or vector is empty."""

    def __init__(self, buffer: FlatBuffer, offset: int | None = None) -> None:
        """Without an offset, every field is absent."""
        self._buffer, self._offset = buffer, offset or 0
        self._vtable = self._field_count = 0
        if offset is not None:
            self._vtable = offset - buffer._number("i", offset)
            self._field_count = buffer.field_count(self._vtable)

    def _place(self, field: int) -> int | None:
        if field >= self._field_count:
            return None
        distance: int = self._buffer._number("H", self._vtable + 4 + 2 * field)
        return self._offset + distance if distance else None

    def _vector(self, field: int, item_size: int) -> tuple[int, memoryview]:
        place = self._place(field)
        if place is None:
            return 0, memoryview(b"")
        start = self._buffer.follow(place) + 4
        return start, self._buffer.span(start, self._buffer._number("I", start - 4) * item_size)

    def _targets(self, field: int) -> list[int]:
        start, data = self._vector(field, 4)
        self._buffer.spend(len(data), start)
        return [self._buffer.follow(place) for place in range(start, start + len(data), 4)]

    def _text(self, offset: int) -> str:
        data = self._buffer.span(offset + 4, self._buffer._number("I", offset))
        self._buffer.spend(len(data), offset)
        return bytes(data).decode(errors="replace")

    @property
    def field_count(self) -> int:
        """No field with this id or a higher one is present."""
        return self._field_count

    def raw(self, field: int) -> tuple[int, memoryview]:
        """The place and the bytes of a string or a vector of bytes."""
        return self._vector(field, 1)

    def has(self, field: int) -> bool:
        return self._place(field) is not None

    def scalar(self, field: int, code: str, default: float = 0) -> Any:
        place = self._place(field)
        return default if place is None else self._buffer._number(code, place)

    def struct(self, field: int, codes: str) -> tuple[Any, ...] | None:
        """`codes` must spell out any padding, with "x"."""
        place = self._place(field)
        if place is None:
            return None
        return struct.unpack(f"<{codes}", self._buffer.span(place, struct.calcsize(f"<{codes}")))

    def string(self, field: int) -> str:
        place = self._place(field)
        return "" if place is None else self._text(self._buffer.follow(place))

    def strings(self, field: int) -> list[str]:
        return [self._text(offset) for offset in self._targets(field)]

    def table(self, field: int) -> "Table":
        """An absent table has no fields, so it gives every default."""
        place = self._place(field)
        return Table(self._buffer, None if place is None else self._buffer.follow(place))

    def tables(self, field: int) -> list["Table"]:
        return [Table(self._buffer, offset) for offset in self._targets(field)]

    def array(self, field: int, dtype: DTypeLike) -> Array:
        """A view of a vector of numbers, or of structs if the dtype is structured."""
        stored = np.dtype(dtype).newbyteorder("<")
        return np.frombuffer(self._vector(field, stored.itemsize)[1], stored)

    def numbers(self, field: int, code: str) -> tuple[Any, ...]:
        size = struct.calcsize(f"<{code}")
        start, data = self._vector(field, size)
        self._buffer.spend(len(data), start)
        return struct.unpack(f"<{len(data) // size}{code}", data)
