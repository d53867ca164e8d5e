"""NumPy arrays: their types by name, their alignment, and reading them in pieces."""

import math
import mmap
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pyloader.base.errors import Error, UnsupportedError, quoted
from pyloader.base.files import CHUNK_BYTES, ReadOnlyMap

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]


@cache
def dtype_named(name: str) -> DType:
    if name.isalnum() and name in np.sctypeDict and np.dtype(name).name == name:
        return np.dtype(name)
    import ml_dtypes

    kind = getattr(ml_dtypes, name, None)
    if not (isinstance(kind, type) and issubclass(kind, np.generic)):
        raise UnsupportedError(f"NumPy has no type for {quoted(name)}")
    return np.dtype(kind)


@cache
def dtype_name(dtype: DType) -> str:
    """NumPy works a name out anew each time, which is slow."""
    return dtype.name


def type_text(dtype: DType, shape: Sequence[int]) -> str:
    return f"{dtype_name(dtype)}[{', '.join(map(str, shape))}]"


def address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def aligned_empty(shape: Sequence[int], dtype: DType, alignment: int) -> Array:
    size = math.prod(shape) * dtype.itemsize
    try:
        block = np.empty(size + alignment, np.uint8)
    except (MemoryError, ValueError):
        raise Error(f"cannot allocate {size:,} bytes") from None
    return np.ndarray(tuple(shape), dtype, block, -address(block) % alignment)


def raw_bytes(array: Array) -> Array:
    """The bytes in row-major order; a view if the array is contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _owner(array: Array) -> object:
    owner: object = array
    while True:
        if isinstance(owner, np.ndarray) and owner.base is not None:
            owner = owner.base
        elif isinstance(owner, memoryview):
            owner = owner.obj
        else:
            return owner


def is_immutable(array: Array) -> bool:
    return isinstance(_owner(array), bytes | ReadOnlyMap)


def _drop_mapped_pages(piece: Array) -> None:
    owner = _owner(piece)
    if sys.platform != "win32" and isinstance(owner, ReadOnlyMap) and piece.size:
        start = address(piece) - address(np.frombuffer(owner, np.uint8))
        slack = start % mmap.PAGESIZE
        owner.madvise(mmap.MADV_DONTNEED, start - slack, piece.nbytes + slack)


def chunks(array: Array) -> Iterator[Array]:
    """The little-endian, row-major bytes in pieces, so that no second copy of the whole is held."""
    dtype = array.dtype.newbyteorder("<") if array.dtype.byteorder == ">" else array.dtype
    step = max(1, CHUNK_BYTES // array.itemsize)
    flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
    for start in range(0, array.size, step):
        piece = flat[start : start + step]
        yield piece.astype(dtype, copy=False).view(np.uint8)
        _drop_mapped_pages(piece)


def aligned_copy(array: Array, alignment: int) -> Array:
    copy = aligned_empty(array.shape, array.dtype.newbyteorder("="), alignment)
    if array.nbytes <= CHUNK_BYTES or not array.dtype.isnative:
        copy[...] = array
        if array.flags.c_contiguous:
            _drop_mapped_pages(array)
        return copy
    target, done = raw_bytes(copy), 0
    for piece in chunks(array):
        target[done : done + piece.size] = piece
        done += piece.size
    return copy


def is_aligned(array: Array, alignment: int) -> bool:
    return array.flags.c_contiguous and array.dtype.isnative and address(array) % alignment == 0
