"""A folder of samples, one in each file, perhaps with a subfolder for each class."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import Error, InputError, listing, printable, quoted
from pyloader.datasets import media
from pyloader.datasets.columns import Column, in_blocks, squeezed
from pyloader.datasets.files import SAMPLE_SUFFIXES, DataFile, suffix_of
from pyloader.datasets.options import DataOptions
from pyloader.datasets.tables import Table
from pyloader.runtime.plan import TensorSpec

_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")


def _with_padded_numbers(name: str) -> tuple[str, str]:
    """Sorts 2.png before 10.png."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name), name


def _entries(folder: str) -> list[str]:
    try:
        names = sorted(os.listdir(folder), key=_with_padded_numbers)
    except OSError as error:
        raise Error(f"cannot read {printable(folder)}: {error.strerror}") from None
    shown = (name for name in names if name[0] != "." and name.lower() not in _SYSTEM_FILES)
    return [os.path.join(folder, name) for name in shown]


def _is_sample(path: str) -> bool:
    return suffix_of(path) in SAMPLE_SUFFIXES


def _samples(entries: Sequence[str]) -> list[str]:
    """A CSV file beside samples of another kind is about them, as their labels are."""
    samples = list(filter(_is_sample, entries))
    return [path for path in samples if suffix_of(path) != ".csv"] or samples


class Folder:
    """Samples come in the order of their paths, unless a table lists them.

    One subfolder is read at a time.
    """

    def __init__(self, path: str) -> None:
        self.path, self.origin = path, printable(path)
        entries = _entries(path)
        self._subfolders = list(filter(os.path.isdir, entries))
        self.classes = [os.path.basename(subfolder) for subfolder in self._subfolders]
        self.counts: list[int] = []
        self._listing: tuple[Table, int] | None = None
        self._left_out = list(filter(_is_sample, entries)) if self.classes else []
        for folder in self._subfolders or [path]:
            inside = _entries(folder)
            samples = set(_samples(inside))
            self.counts.append(len(samples))
            self._left_out += (entry for entry in inside if entry not in samples)
        if not sum(self.counts):
            raise InputError(f"{self.origin}: {self._why_empty()}")

    def _why_empty(self) -> str:
        if deeper := next(filter(os.path.isdir, self._left_out), None):
            return (
                "its subfolders hold folders, not samples; give the one that has a subfolder for "
                f"each class, such as {quoted(os.path.dirname(deeper))}"
            )
        return f"the set is empty, with no file that ends in {', '.join(SAMPLE_SUFFIXES)}"

    def note_labels(self, path: str) -> None:
        """That file may lie among the samples."""
        labels = os.path.realpath(path)
        self._left_out = [each for each in self._left_out if os.path.realpath(each) != labels]

    def warn_of_files_left_out(self) -> None:
        if self._left_out:
            warnings.warn(f"not taken as samples: {listing(self._left_out, 3)}", stacklevel=2)

    def _in_order_of_paths(self) -> Iterator[str]:
        for folder in self._subfolders or [self.path]:
            yield from _samples(_entries(folder))

    def _file_named(self, cell: str) -> str | None:
        """By its path in the folder, with or without the suffix."""
        stem = os.path.join(self.path, cell.strip().replace("\\", "/"))
        paths = (stem, *(stem + suffix for suffix in SAMPLE_SUFFIXES))
        return next((path for path in paths if _is_sample(path) and os.path.isfile(path)), None)

    def _as_listed(self, table: Table, position: int) -> Iterator[str]:
        for line, cells in table.data_rows():
            if (path := self._file_named(cells[position])) is None:
                raise InputError(
                    f"{table.origin}, line {line}: {self.origin} has no {quoted(cells[position])}"
                )
            yield path

    def follow(self, table: Table, positions: Sequence[int]) -> bool:
        """Takes the order of a table of labels, if one of these columns names the files."""
        cells = next(table.data_rows()).cells
        position = next((at for at in positions if self._file_named(cells[at])), None)
        if position is None:
            return False
        if (listed := sum(1 for _ in self._as_listed(table, position))) != sum(self.counts):
            under = f" under the header {listing(table.names)}" if table.names else ""
            named = set(map(os.path.normpath, self._as_listed(table, position)))
            others = [p for p in self._in_order_of_paths() if os.path.normpath(p) not in named]
            lacking = f"; no row has a label for {listing(others, 3)}" if others else ""
            raise InputError(
                f"{table.origin}: it lists {listed:,} files{under}, and {self.origin} has "
                f"{sum(self.counts):,}{lacking}"
            )
        self._listing = table, position
        return True

    def warn_of_another_order(self) -> None:
        """Labels that name no files may be in either order."""
        for first, second in pairwise(self._in_order_of_paths()):
            if first.split(os.sep) > second.split(os.sep):
                warnings.warn(
                    f"the labels are taken to have {quoted(first)} before {quoted(second)}: to be "
                    "sure, give a CSV of labels with a column that names the files",
                    stacklevel=2,
                )
                return

    def files(self) -> Iterator[str]:
        return self._as_listed(*self._listing) if self._listing else self._in_order_of_paths()

    def file_at(self, row: int) -> str:
        return printable(next(islice(self.files(), row, None)))


class FolderSamples(Column):
    """Every file must be like the first, in the shape and type of its values and in its rate."""

    def __init__(self, folder: Folder, spec: TensorSpec, options: DataOptions) -> None:
        folder.warn_of_files_left_out()
        path = next(folder.files())
        if suffix_of(path) in media.SOUND_SUFFIXES and options.sample_rate is None:
            options = replace(options, sample_rate=media.sample_rate_of(path))
        if options.resize == "split":
            raise InputError("--resize split takes one sound, not a folder")
        self._folder, self._spec, self._options = folder, spec, options
        self._first = first = self._sample(path)
        super().__init__(folder.origin, (sum(folder.counts), *squeezed(first.shape)), first.dtype)

    def _sample(self, path: str) -> Column:
        return DataFile(path, self._options).values(None, self._spec)

    def _checked(self, path: str) -> Array:
        sample = self._sample(path)
        if (squeezed(sample.shape), sample.dtype.name) != (self.shape[1:], self.dtype.name):
            raise InputError(
                f"{sample.origin}: it is {sample}, and {self._first.origin} is {self._first}"
            )
        return sample.whole().reshape(self.shape[1:])

    def blocks(self, rows: int) -> Iterator[Array]:
        return in_blocks(map(self._checked, self._folder.files()), rows)

    def place(self, row: int) -> str:
        return self._folder.file_at(row)


class FolderLabels(Column):
    """The name of each sample's subfolder."""

    def __init__(self, folder: Folder) -> None:
        self.classes = np.array(folder.classes)
        super().__init__(folder.origin, (sum(folder.counts),), self.classes.dtype)
        self._folder = folder

    def warn_if_cut(self, count: int) -> None:
        """The first `count` samples come class by class, so they are no fair sample of the set."""
        if count < self.rows and len(self.classes) > 1:
            reached = int(np.searchsorted(np.cumsum(self._folder.counts), count)) + 1
            warnings.warn(
                f"{self.origin} is read class by class, so its first {count:,} samples reach only "
                f"class {reached} of {len(self.classes)}, and do not stand for the whole set",
                stacklevel=2,
            )

    def blocks(self, rows: int) -> Iterator[Array]:
        ends = np.cumsum(self._folder.counts)
        for first in range(0, self.rows, rows):
            indices = np.arange(first, min(first + rows, self.rows))
            yield self.classes[np.searchsorted(ends, indices, side="right")]

    def place(self, row: int) -> str:
        return self._folder.file_at(row)
