"""Arrays in .npy, .npz and raw files. They are read as streams, so their size does not matter."""

import math
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import IO, TypeAlias

import numpy as np

from pyloader.archives.reading import read_npy_header
from pyloader.base.arrays import Array, DType, Shape, dtype_named
from pyloader.base.errors import Error, FormatError, InputError, printable, quoted
from pyloader.datasets.columns import Column
from pyloader.runtime.plan import TensorSpec

_Opener: TypeAlias = Callable[[], AbstractContextManager[IO[bytes]]]


@contextmanager
def _reading(origin: str) -> Iterator[None]:
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:  # NumPy's header parser and the decompressors raise many kinds.
        raise FormatError(f"{origin}: the file is truncated or damaged: {error}") from None


class _Stream(Column):
    def __init__(self, origin: str, shape: Shape, dtype: DType, opener: _Opener, start: int = 0):
        super().__init__(origin, shape, dtype)
        self._open, self._start = opener, start

    def blocks(self, rows: int) -> Iterator[Array]:
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        with _reading(self.origin), self._open() as file:
            file.read(self._start)
            for first in range(0, self.rows, rows):
                count = min(rows, self.rows - first)
                yield np.ndarray((count, *self.shape[1:]), self.dtype, file.read(count * row_bytes))


class _ColumnMajor(_Stream):
    """As pandas gives its arrays. A row is spread over the whole file, so that is mapped."""

    def blocks(self, rows: int) -> Iterator[Array]:
        with _reading(self.origin), self._open() as file, tempfile.TemporaryFile() as unpacked:
            shutil.copyfileobj(file, unpacked)
            unpacked.flush()
            mapped = partial(np.memmap, unpacked, self.dtype, "r", self._start, self.shape, "F")
            for first in range(0, self.rows, rows):
                # Each block has a mapping of its own, whose pages go when it does.
                yield np.array(mapped()[first : first + rows], order="C")


def _array(origin: str, opener: _Opener, size: int, type_name: bytes = b"") -> Column:
    with _reading(origin), opener() as file:
        shape, is_column_major, dtype = read_npy_header(file)
        start = file.tell()
        if dtype.hasobject:
            raise FormatError(f"{origin}: it holds Python objects; save it as numbers or as str")
        if min(shape, default=0) < 0 or start + math.prod(shape) * dtype.itemsize > size:
            raise ValueError(f"{size:,} bytes cannot hold an array of {list(shape)}")
        if dtype.kind == "V" and type_name:
            dtype = np.empty(0, dtype).view(dtype_named(type_name.decode())).dtype
    kind = _ColumnMajor if is_column_major and len(shape) > 1 else _Stream
    return kind(origin, shape, dtype, opener, start)


def _opener(path: str) -> _Opener:
    return lambda: open(path, "rb")


def npy_column(path: str) -> Column:
    return _array(printable(path), _opener(path), os.path.getsize(path))


class Npz:
    """An array that nothing asks for is never read, so it may be of any kind."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._members: dict[str, zipfile.ZipInfo] = {}
        with _reading(printable(path)), zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if member.filename.endswith(".npy"):
                    name = member.filename.removesuffix(".npy")
                    if name in self._members:
                        raise ValueError(f"it has the duplicate name {quoted(name)}")
                    self._members[name] = member
            has_files = bool(archive.namelist())
        if has_files and not self._members:
            raise FormatError(
                f"{printable(path)}: it is a zip archive with no NumPy array; unpack an archive "
                "of samples, and save a spreadsheet as CSV"
            )
        self.names = list(self._members)

    @contextmanager
    def _open(self, name: str) -> Iterator[IO[bytes]]:
        with zipfile.ZipFile(self.path) as archive, archive.open(self._members[name]) as file:
            yield file

    def column(self, name: str) -> Column:
        member, origin = self._members[name], f"{printable(self.path)}, array {quoted(name)}"
        return _array(origin, partial(self._open, name), member.file_size, member.comment)


def raw_column(path: str, spec: TensorSpec, dtype: DType) -> Column:
    """Little-endian values, one sample after another."""
    size, sample_bytes = os.path.getsize(path), math.prod(spec.shape) * dtype.itemsize
    count, rest = divmod(size, sample_bytes or 1)
    if rest:
        raise InputError(
            f"{printable(path)}, row {count}: it is cut short, since the file has {size:,} bytes "
            f"and a sample of {dtype.name} takes {sample_bytes:,}; --dtype states another type"
        )
    shape = spec.shape if count == 1 else (count, *spec.shape)
    if count > 1 and spec.shape[:1] == (1,):
        shape = (count, *spec.shape[1:])
    return _Stream(printable(path), shape, dtype.newbyteorder("<"), _opener(path))
