"""Tensors that an index describes by type and shape, and that lie somewhere in a file."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyloader.base.arrays import Array, DType, Shape, type_text
from pyloader.base.errors import FormatError, quoted

_MOST_DIMENSIONS = 32
_MOST_ELEMENTS = 1 << 59


@dataclass(frozen=True)
class Place:
    """Where a tensor's data is stored."""

    offset: int
    nbytes: int
    file: str | None = None


def member(record: object, key: str, kind: type) -> Any:
    """A member of a JSON object, which must be there and be of that kind."""
    if not isinstance(record, dict):
        raise FormatError(f"expected an object with {quoted(key)}, not {type(record).__name__}")
    if key not in record:
        raise FormatError(f"{quoted(key)} is missing")
    value = record[key]
    if type(value) is not kind:
        raise FormatError(f"{quoted(key)} must be {kind.__name__}, not {type(value).__name__}")
    if isinstance(value, int) and value < 0:
        raise FormatError(f"{quoted(key)} is negative: {value}")
    return value


def checked_shape(dimensions: list[Any] | Shape) -> Shape:
    if len(dimensions) > _MOST_DIMENSIONS:
        raise FormatError(f"rank {len(dimensions)} is not from 0 to {_MOST_DIMENSIONS}")
    for size in dimensions:
        if type(size) is not int:
            raise FormatError(f"the dimension {quoted(size)} is not a whole number")
        if size < 0:
            raise FormatError(f"negative dimension {size}")
    if math.prod(filter(None, dimensions)) >= _MOST_ELEMENTS:
        raise FormatError("the dimensions overflow the largest tensor size")
    return tuple(dimensions)


def bytes_at(data: memoryview, place: Place, container: str) -> Array:
    end = place.offset + place.nbytes
    if end > len(data):
        raise FormatError(
            f"bytes {place.offset} to {end} lie past the end of {container}, which has {len(data)}"
        )
    return np.frombuffer(data, np.uint8)[place.offset : end]


def typed_view(payload: Array, dtype: DType, shape: Shape) -> Array:
    wanted = math.prod(shape) * dtype.itemsize
    if payload.size != wanted:
        raise FormatError(
            f"{type_text(dtype, shape)} makes {wanted} bytes, but the byte count is {payload.size}"
        )
    return payload.view(dtype).reshape(shape)
