"""CSV files, as programs and spreadsheets write them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import FormatError, InputError, listing, printable, quoted
from pyloader.datasets.columns import Column, in_blocks

SUFFIXES = (".csv", ".tsv", ".txt")
_LINES_STUDIED = 64
# A comma comes after the others, since beside them it is a decimal comma.
_DELIMITERS = ";\t|, "
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# What pandas calls the row numbers that it writes before the values.
_INDEX_NAMES = ("", "Unnamed: 0")


class _Row(NamedTuple):
    line: int
    cells: list[str]


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def _rows(path: str, delimiter: str) -> Iterator[_Row]:
    """Without empty rows, and without the empty cells at the end of each."""
    with open(path, encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        try:
            for cells in reader:
                while cells and not cells[-1].strip():
                    cells.pop()
                if cells:
                    yield _Row(reader.line_num, cells)
        except UnicodeDecodeError:
            raise FormatError(f"{printable(path)}: it is not UTF-8; save it as CSV UTF-8") from None
        except csv.Error as error:
            raise FormatError(f"{printable(path)}, line {reader.line_num}: {error}") from None


def _delimiter(path: str) -> str:
    """The first that splits most rows with a number among the pieces, or else every row."""
    splitting_words = []
    for delimiter in _DELIMITERS:
        rows = [row.cells for row in islice(_rows(path, delimiter), _LINES_STUDIED)]
        split = [len(cells) > 1 and any(_number(c) is not None for c in cells) for cells in rows]
        if split and (2 * sum(split) > len(split) or split[-1]):
            return delimiter
        if delimiter != " " and len(rows) > 1 and all(len(cells) > 1 for cells in rows[1:]):
            splitting_words.append(delimiter)
    return [*splitting_words, ","][0]


class Table:
    """Rows of one width, perhaps under a title and a header.

    `header` says whether the first full row names the columns. By default it does if it has
    no number. `label_names` are the headers that a table of nothing but words may have.
    """

    def __init__(self, path: str, header: bool | None, label_names: Sequence[str]) -> None:
        self.path, self.origin, self.delimiter = path, printable(path), _delimiter(path)
        start = list(islice(_rows(path, self.delimiter), _LINES_STUDIED))
        # Where widths are equally common, the later rows are the data.
        widths = Counter(len(row.cells) for row in reversed(start))
        self.width = widths.most_common(1)[0][0] if start else 0
        self.names: list[str] = []
        self._skipped = 0
        if any(_number(cell) is not None for row in start for cell in row.cells):
            self._skip_preamble(start, header)
        elif start:
            self._skip_preamble_of_words(start, header, label_names)
        self.rows = sum(1 for _ in self.data_rows())
        if not self.rows:
            raise InputError(f"{self.origin}: it has no rows of numbers, so the set is empty")

    def _take_header(self, row: _Row) -> None:
        self._skipped += 1
        if not self.names or self.width == 1:
            self.names = [cell.removeprefix("#").strip() for cell in row.cells]

    def _skip_preamble(self, start: Sequence[_Row], header: bool | None) -> None:
        for row in start:
            words = sum(_number(cell) is None for cell in row.cells)
            is_full = len(row.cells) == self.width
            is_title = len(row.cells) <= max(2, self.width // 2) and _number(row.cells[0]) is None
            if is_full and not self.names and header is not None:
                if not header:
                    return
                self._take_header(row)
            elif words == len(row.cells) and is_full:
                self._take_header(row)
            elif not is_full and (words == len(row.cells) or is_title):
                self._skipped += 1
            elif is_full and not self.names and self._numbers_the_columns(row, start[-1]):
                self._take_header(row)
            else:
                return

    def _skip_preamble_of_words(
        self, start: Sequence[_Row], header: bool | None, label_names: Sequence[str]
    ) -> None:
        self._skipped = next(at for at, row in enumerate(start) if len(row.cells) == self.width)
        first = start[self._skipped]
        if header is None:
            header = self.width > 1 or first.cells[0].lower() in label_names
        if header:
            self._take_header(first)

    def _numbers_the_columns(self, row: _Row, later: _Row) -> bool:
        """pandas names columns 0, 1, 2 and so on, unless it is given names."""
        numbers = [cell.strip() for cell in row.cells if _number(cell) is not None]
        if row is later or len(numbers) < 2 or numbers != list(map(str, range(len(numbers)))):
            return False
        if len(numbers) > 2 and len(numbers) == sum(_number(c) is not None for c in later.cells):
            raise InputError(
                f"{self.origin}, line {row.line}: 0, 1, 2 and so on may be a header or a sample; "
                "say which with --header or --no-header"
            )
        return len(numbers) < sum(_number(cell) is not None for cell in later.cells)

    def data_rows(self) -> Iterator[_Row]:
        for row in islice(_rows(self.path, self.delimiter), self._skipped, None):
            if len(row.cells) != self.width:
                raise InputError(
                    f"{self.origin}, line {row.line}: it has {len(row.cells)} values, and the "
                    f"other rows have {self.width}"
                )
            yield row

    @property
    def _columns(self) -> str:
        return f"they are {listing(self.names) if self.names else f'numbered 1 to {self.width}'}"

    def position(self, name: str) -> int | None:
        """Of the column with this name, or else with this number, which counts from 1."""
        if self.names.count(name) > 1:
            raise InputError(f"{self.origin}: several columns are named {quoted(name)}")
        if name in self.names:
            return self.names.index(name)
        return int(name) - 1 if name.isdecimal() and 1 <= int(name) <= self.width else None

    def positions(self, key: str) -> list[int]:
        """`key` is as in "x,y,z" or "2..65"."""
        found: list[int] = []
        for part in [key] if key in self.names else key.split(","):
            ends = [self.position(end) for end in part.split("..", 1)]
            if ends[0] is None or ends[-1] is None or ends[0] > ends[-1]:
                raise InputError(f"{self.origin}: it has no column {quoted(part)}; {self._columns}")
            found += range(ends[0], ends[-1] + 1)
        return found

    def value_positions(self, taken: Sequence[int] = ()) -> list[int]:
        """All but a column of row numbers, and those `taken`."""
        first = 1 if self.width > 1 and self.names and self.names[0] in _INDEX_NAMES else 0
        return [position for position in range(first, self.width) if position not in taken]

    def column(self, positions: Sequence[int], *, may_be_words: bool = False) -> Column:
        cells = next(self.data_rows()).cells
        if not may_be_words or all(_number(cells[at]) is not None for at in positions):
            return _Numbers(self, positions)
        if len(positions) > 1:
            raise InputError(
                f"{self.origin}: name the column of the labels, as in FILE:2; {self._columns}"
            )
        return _Words(self, positions)


class _TableColumn(Column):
    def __init__(self, table: Table, positions: Sequence[int], dtype: type) -> None:
        super().__init__(table.origin, (table.rows, len(positions)), np.dtype(dtype))
        self._table, self._positions = table, positions

    def place(self, row: int) -> str:
        return f"{self.origin}, line {next(islice(self._table.data_rows(), row, None)).line}"


class _Words(_TableColumn):
    def __init__(self, table: Table, positions: Sequence[int]) -> None:
        super().__init__(table, positions, str)

    def blocks(self, rows: int) -> Iterator[Array]:
        cells = (row.cells[self._positions[0]].strip() for row in self._table.data_rows())
        return in_blocks((np.array([cell]) for cell in cells), rows)


class _Numbers(_TableColumn):
    def __init__(self, table: Table, positions: Sequence[int]) -> None:
        super().__init__(table, positions, np.float64)

    def blocks(self, rows: int) -> Iterator[Array]:
        return in_blocks(self._parsed_rows(), rows)

    def _fault(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.origin}, line {line}: {problem}")

    def _parsed_rows(self) -> Iterator[Array]:
        has_points = has_commas = False
        # A semicolon between cells, or a number such as 0,5, shows that commas are decimal.
        commas_are_decimal = self._table.delimiter == ";"
        doubtful: InputError | None = None
        for line, all_cells in self._table.data_rows():
            cells = [all_cells[position] for position in self._positions]
            text = "".join(cells)
            has_points, has_commas = has_points or "." in text, has_commas or "," in text
            if has_points and has_commas:
                raise self._fault(
                    line, "the numbers have both points and commas; remove those between thousands"
                )
            if "," in text and not commas_are_decimal:
                with_commas = [cell.strip() for cell in cells if "," in cell]
                commas_are_decimal = not all(map(_COULD_BE_THOUSANDS.fullmatch, with_commas))
                doubtful = doubtful or self._fault(
                    line,
                    f"the comma in {quoted(with_commas[0])} may be decimal or mark thousands; "
                    "write the numbers without commas",
                )
            yield self._parsed(line, cells)
        if doubtful and not commas_are_decimal:
            raise doubtful

    def _parsed(self, line: int, cells: Sequence[str]) -> Array:
        numbers = list(map(_number, cells))
        if None in numbers:
            at = numbers.index(None)
            found = f"has {quoted(cells[at][:40])}" if cells[at].strip() else "is empty"
            raise self._fault(line, f"column {self._positions[at] + 1} {found}, not a number")
        return np.array(numbers)
