"""The attributes of built-in kernels, by field name. The C header `attributes.h` lays them out."""

from functools import cache
from typing import Any

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import UnsupportedError
from pyloader.runtime.native import CData, ffi, lib


def _words(declaration: str, contents: object) -> Array:
    try:
        filled = ffi.new(declaration, contents)
    except OverflowError:
        raise UnsupportedError("the built-in kernels take sizes below 2**31") from None
    return np.frombuffer(bytes(ffi.buffer(filled)), np.int32)


def pack_attributes(struct: str, **fields: Any) -> Array:
    """The int32 tensor that holds a `prt_<struct>_attrs`. An inner struct is a dict, and a field
    that is left out is 0."""
    return _words(f"prt_{struct}_attrs *", fields)


def unpack_attributes(struct: str, array: Array) -> CData | None:
    """A copy whose fields can be read by name, or None if the tensor cannot be such a struct."""
    name = f"prt_{struct}_attrs"
    if array.dtype != np.int32 or array.nbytes != ffi.sizeof(name):
        return None
    fields = ffi.new(f"{name} *")
    ffi.memmove(fields, array.tobytes(), array.nbytes)
    return fields


def pack_rows(struct: str, rows: list[dict[str, Any]]) -> Array:
    """An int32 tensor with a row for each `prt_<struct>`."""
    return _words(f"prt_{struct}[]", rows).reshape(len(rows), -1)


@cache
def _column_names(struct: str) -> list[str]:
    return [name for name, _ in ffi.typeof(f"prt_{struct}").fields]


def pack_columns(struct: str, **columns: Array) -> Array:
    """As `pack_rows`, from an array for each field."""
    names = _column_names(struct)
    rows = np.empty((len(columns[names[0]]), len(names)), np.int32)
    for position, name in enumerate(names):
        rows[:, position] = columns[name]
    return rows


def kind_number(family: str, kind: str) -> int:
    """("unary", "tanh") gives PRT_UNARY_TANH."""
    return int(getattr(lib, f"PRT_{family}_{kind}".upper()))


def kind_name(family: str, number: int) -> str | None:
    """The reverse of `kind_number`."""
    enumerator = ffi.typeof(f"prt_{family}_kind").elements.get(number)
    return enumerator and str(enumerator).lower().removeprefix(f"prt_{family}_")
