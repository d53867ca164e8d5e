"""Element types in params files, whose codes changed between TVM versions that they do not
record."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pyloader.base.arrays import Array, DType, Shape, chunks, raw_bytes
from pyloader.base.errors import FormatError, InputError, UnsupportedError, listing
from pyloader.runtime.native import lib
from pyloader.runtime.tensors import TypeCode, type_code, type_name

_BOOL, _OLD_BOOL = (6, 8), (1, 1)
_FROM_OLD_FLOAT8 = {6: 10, 7: 12}
_NEW_FLOAT8_FROM, _NEW_BOOL_FROM = (0, 21), (0, 23)

Version = tuple[int, int]
GraphTypes = Callable[[], Mapping[str, DType]]


@dataclass(frozen=True)
class StoredTensor:
    name: str
    code: TypeCode
    shape: Shape
    data: Array
    """The payload's bytes."""
    offset: int
    reserved: int = 0
    device: tuple[int, int] = (1, 0)
    name_offset: int = 0


def parse_version(version: str | None) -> Version | None:
    if version is None:
        return None
    match = re.match(r"v?(\d+)\.(\d+)", version) if isinstance(version, str) else None
    if not match:
        raise InputError(f"tvm_version must be text such as '0.18' or '0.27', not {version!r}")
    return int(match[1]), int(match[2])


def is_ambiguous(code: TypeCode) -> bool:
    return code[0] in _FROM_OLD_FLOAT8 and code[1] == 8


def _current_code(code: TypeCode, old_float8: bool) -> TypeCode:
    kind, bits, lanes = code
    if (kind, bits) == _OLD_BOOL:
        return (*_BOOL, lanes)
    return (_FROM_OLD_FLOAT8[kind], bits, lanes) if old_float8 and is_ambiguous(code) else code


def possible_names(code: TypeCode, version: Version | None = None) -> str:
    """What a stored type can mean, judging by nothing else in its file."""
    readings = [version < _NEW_FLOAT8_FROM] if version else [False, True]
    return " or ".join(dict.fromkeys(type_name(_current_code(code, old)) for old in readings))


def _has_old_float8(tensors: Sequence[StoredTensor], graph_types: GraphTypes | None) -> bool:
    """Works out what codes 6 and 7 mean from the strongest evidence that there is."""
    ambiguous = [tensor for tensor in tensors if is_ambiguous(tensor.code)]
    if not ambiguous:
        return False
    wanted = graph_types() if graph_types else {}
    for tensor in ambiguous:
        if tensor.name in wanted:
            return type_code(wanted[tensor.name])[0] == _FROM_OLD_FLOAT8[tensor.code[0]]
    if any(7 < tensor.code[0] < 18 for tensor in tensors):
        return False
    sixes = [tensor for tensor in ambiguous if tensor.code[0] == 6]
    largest = max(
        (int(piece.max()) for tensor in sixes for piece in chunks(tensor.data)), default=0
    )
    has_old_bool = any(tensor.code[:2] == _OLD_BOOL for tensor in tensors)
    if sixes and (largest or has_old_bool):
        return largest > 1 or has_old_bool
    names = listing(tensor.name for tensor in ambiguous)
    if has_old_bool:
        warnings.warn(
            f"reading {names} as float8_e5m2, as TVM up to 0.20 means code 7; pass "
            "tvm_version to be sure",
            stacklevel=2,
        )
        return True
    if len(sixes) == len(ambiguous):
        warnings.warn(
            f"reading the zeros of {names} as bool, as TVM from 0.23 means code 6; pass "
            "tvm_version to be sure",
            stacklevel=2,
        )
        return False
    raise FormatError(
        f"the type of {listing(t.name for t in ambiguous if t.code[0] == 7)} is code 7, which "
        "is float8_e5m2 up to TVM 0.20 and "
        "float8_e3m4 since, and the file does not say which TVM wrote it: pass tvm_version "
        "(--tvm-version)"
    )


def current_codes(
    tensors: Sequence[StoredTensor], version: Version | None, graph_types: GraphTypes | None
) -> list[TypeCode]:
    """What each stored type is called today."""
    old = version < _NEW_FLOAT8_FROM if version else _has_old_float8(tensors, graph_types)
    return [_current_code(tensor.code, old) for tensor in tensors]


def stored_code(dtype: DType, version: Version | None) -> TypeCode:
    kind, bits, lanes = type_code(dtype)
    if version and kind == lib.PACKRT_BOOL and version < _NEW_BOOL_FROM:
        return (*_OLD_BOOL, lanes)
    if not version or version >= _NEW_FLOAT8_FROM or kind < lib.PACKRT_BOOL:
        return kind, bits, lanes
    for old, new in _FROM_OLD_FLOAT8.items():
        if kind == new:
            return old, bits, lanes
    raise UnsupportedError(f"TVM {version[0]}.{version[1]} does not have {dtype.name}")


# TVM counts a byte for each sub-byte value, but fills only the first bytes, with the values packed
# from the high bit down. The rest is stray memory.


def unpack_bits(data: Array, bits: int, count: int) -> Array:
    digits = np.unpackbits(data, count=count * bits).reshape(count, bits)
    return np.packbits(digits, axis=1).reshape(count) >> (8 - bits)


def pack_bits(array: Array, bits: int) -> Array:
    return np.packbits(np.unpackbits(raw_bytes(array)[:, None], axis=1)[:, 8 - bits :])
