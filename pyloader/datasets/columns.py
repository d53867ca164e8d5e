"""Column: an array of any size, whose rows are read in order."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np

from pyloader.base.arrays import Array, DType, Shape, type_text
from pyloader.base.errors import InputError


class Column(ABC):
    """The values of one input, one output or the labels, for every sample."""

    def __init__(self, origin: str, shape: Shape, dtype: DType) -> None:
        self.origin = origin
        """The file, and the array in it, for messages."""
        self.shape, self.dtype = shape, dtype

    @abstractmethod
    def blocks(self, rows: int) -> Iterator[Array]:
        """Along the first axis. Each but the last has `rows` rows. A scalar is one row."""

    def place(self, row: int) -> str:
        """Where a user finds this row."""
        return f"{self.origin}, row {row}"

    def fault(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.place(row)}: {problem}")

    @property
    def rows(self) -> int:
        return self.shape[0] if self.shape else 1

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def whole(self) -> Array:
        if not self.size:
            return np.zeros(self.shape, self.dtype)
        (block,) = self.blocks(self.rows)
        return block.reshape(self.shape)

    def __str__(self) -> str:
        return type_text(self.dtype, self.shape)


class ArrayColumn(Column):
    def __init__(self, origin: str, array: Array) -> None:
        super().__init__(origin, array.shape, array.dtype)
        self._array = np.atleast_1d(array)

    def blocks(self, rows: int) -> Iterator[Array]:
        for start in range(0, self.rows, rows):
            yield self._array[start : start + rows]


class Regrouped(Column):
    """Each of its rows is several consecutive rows of another column."""

    def __init__(self, column: Column, group: int) -> None:
        shape = (column.rows // group, group, *column.shape[1:])
        super().__init__(column.origin, shape, column.dtype)
        self._column, self._group = column, group

    def blocks(self, rows: int) -> Iterator[Array]:
        for block in self._column.blocks(rows * self._group):
            yield block.reshape(-1, *self.shape[1:])

    def place(self, row: int) -> str:
        return self._column.place(row * self._group)


def in_blocks(rows: Iterable[Array], count: int) -> Iterator[Array]:
    """For a column that reads one row at a time."""
    block = []
    for row in rows:
        block.append(row)
        if len(block) == count:
            yield np.stack(block)
            block = []
    if block:
        yield np.stack(block)


def squeezed(shape: Shape) -> Shape:
    """Axes of length 1 do not change the order of the values."""
    return tuple(size for size in shape if size != 1)


def first_row(faulty: Array) -> int | None:
    """The first along the first axis in which anything is true."""
    return int(np.argwhere(faulty)[0][0]) if faulty.any() else None
