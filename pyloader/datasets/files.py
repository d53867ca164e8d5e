"""Opening a data file of any kind."""

import math
import os
from pathlib import Path

import numpy as np

from pyloader.archives.reading import is_numpy
from pyloader.base.arrays import dtype_named
from pyloader.base.errors import FormatError, InputError, listing, printable, quoted
from pyloader.base.files import note_input, read_start, refuse_lfs_pointer
from pyloader.base.kinds import START_BYTES
from pyloader.datasets import media, tables
from pyloader.datasets.binary import Npz, npy_column, raw_column
from pyloader.datasets.columns import ArrayColumn, Column, Regrouped, squeezed
from pyloader.datasets.options import DataOptions
from pyloader.datasets.tables import Table
from pyloader.runtime.native import identify
from pyloader.runtime.plan import TensorSpec

LABEL_NAMES = ("labels", "label", "y", "targets", "target", "class")
"""An array or a column with such a name holds the labels, unless the user names another."""
RAW_SUFFIXES = (".bin", ".raw", ".dat")
SAMPLE_SUFFIXES = (".npy", ".csv", *RAW_SUFFIXES, *media.IMAGE_SUFFIXES, *media.SOUND_SUFFIXES)
"""Those of the files in a folder that are samples."""
DATA_SUFFIXES = (".npz", *tables.SUFFIXES, *SAMPLE_SUFFIXES)


def suffix_of(path: str) -> str:
    return Path(path).suffix.lower()


def split_key(given: str) -> tuple[str, str | None]:
    """FILE or FILE:KEY. Either part may have colons of its own."""
    if not os.path.exists(given):
        for at, letter in enumerate(given):
            if letter == ":" and os.path.isfile(given[:at]):
                return given[:at], given[at + 1 :]
    return given, None


class DataFile:
    """NumPy's files are known by their content, and the others by their suffix."""

    def __init__(self, path: str, options: DataOptions) -> None:
        self.path, self._options = path, options
        self._start = read_start(path, START_BYTES)
        note_input(path)
        refuse_lfs_pointer(self._start, quoted(path))
        self._is_numpy = is_numpy(self._start)
        self.npz = Npz(path) if self._is_numpy and self._start.startswith(b"PK") else None
        is_table = not self._is_numpy and suffix_of(path) in tables.SUFFIXES
        self.table = Table(path, options.header, LABEL_NAMES) if is_table else None
        self._label_positions: list[int] = []

    @property
    def names(self) -> list[str]:
        """Of its arrays, or its columns."""
        holder = self.npz or self.table
        return holder.names if holder else []

    def has(self, key: str) -> bool:
        return key in self.names or bool(self.table and self.table.position(key) is not None)

    def _array(self, key: str | None) -> Column:
        if self.npz is None:
            if key is not None:
                raise InputError(f"{printable(self.path)}: it has no parts, such as {quoted(key)}")
            return npy_column(self.path)
        if key is None and len(self.names) == 1:
            return self.npz.column(self.names[0])
        if key is None or key not in self.names:
            problem = "name one as FILE:KEY" if key is None else f"none is {quoted(key)}"
            raise InputError(
                f"{printable(self.path)}: its arrays are {listing(self.names)}; {problem}"
            )
        return self.npz.column(key)

    def labels(self, key: str | None) -> Column:
        """A table's labels are then no part of its `values`."""
        if key is None and (usual := [n for n in self.names if n.lower() in LABEL_NAMES]):
            key = usual[0]
        if self.table:
            self._label_positions = (
                self.table.value_positions() if key is None else self.table.positions(key)
            )
            return self.table.column(self._label_positions, may_be_words=True)
        if not self._is_numpy:
            raise FormatError(f"{printable(self.path)}: labels come in .npy, .npz, .csv or .txt")
        return self._array(key)

    @property
    def other_positions(self) -> list[int]:
        """Of a table's columns that are not its labels."""
        return self.table.value_positions(self._label_positions) if self.table else []

    def _table_values(self, table: Table, key: str | None, spec: TensorSpec) -> Column:
        """A row is a sample, or else one step of a sample, such as a reading of three axes."""
        size = math.prod(spec.shape)
        if key is not None:
            positions = table.positions(key)
        elif len(positions := self.other_positions) != size:
            labels = {at for at, name in enumerate(table.names) if name.lower() in LABEL_NAMES}
            positions = [at for at in positions if at not in labels]
        column, width = table.column(positions), len(positions)
        step_widths = spec.shape[-1:] + squeezed(spec.shape)[-1:]
        if width != size and width in step_widths and size and not column.size % size:
            return Regrouped(column, size // width)
        if width not in (size, math.prod(spec.shape[1:])):
            raise column.fault(
                0,
                f"it has {width} values, and {spec} takes {size}; choose columns as in "
                "FILE:2..65, and that of the labels with --labels",
            )
        return column

    def values(self, key: str | None, spec: TensorSpec) -> Column:
        suffix, options = suffix_of(self.path), self._options
        if self.table:
            return self._table_values(self.table, key, spec)
        if self._is_numpy or key is not None:
            return self._array(key)
        if suffix in RAW_SUFFIXES:
            dtype = dtype_named(options.dtype) if options.dtype else spec.dtype
            return raw_column(self.path, spec, dtype)
        if suffix in media.SOUND_SUFFIXES:
            return media.Sound(self.path, spec, options)
        if suffix in media.IMAGE_SUFFIXES:
            pixels = media.read_image(self.path, spec, options)
            return ArrayColumn(printable(self.path), pixels[np.newaxis])
        raise FormatError(
            f"{printable(self.path)}: expected a NumPy .npz or .npy file, a .csv, a .bin, a sound, "
            f"an image or a folder, but this is {identify(self._start)}"
        )
