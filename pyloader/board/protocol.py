"""The agent's frames and values, as docs/firmware/validation.md lays them out."""

import struct
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from pyloader.base.arrays import Array, DType, Shape, raw_bytes
from pyloader.base.errors import Error, InputError
from pyloader.runtime.native import encode, lib
from pyloader.runtime.tensors import as_array, is_tensor, numpy_type, type_code

VERSION = 1
END = b"\xc0"
_PAIR = struct.Struct("<II")
_TENSOR = struct.Struct("<BBHI")


class Kind(IntEnum):
    CALL = 1
    RESULT = 2
    ERROR = 3
    HELLO = 4
    NODE = 5
    DATA = 6
    DAMAGED = 7


@dataclass(frozen=True)
class Frame:
    sequence: int
    kind: Kind
    values: tuple[Any, ...] = ()


def to_wire(array: Array) -> bytes:
    return raw_bytes(array.astype(array.dtype.newbyteorder("<"), order="C")).tobytes()


def from_wire(data: bytes, dtype: DType, shape: Shape) -> Array:
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _typed(value: object) -> tuple[int, bytes]:
    if value is None:
        return lib.PACKRT_TYPE_NONE, bytes(8)
    if isinstance(value, bool | np.bool_):
        return lib.PACKRT_TYPE_BOOL, struct.pack("<q", int(value))
    if isinstance(value, int | np.integer):
        if not -(2**63) <= int(value) < 2**63:
            raise InputError(f"{value} does not fit a signed 64-bit integer")
        return lib.PACKRT_TYPE_INT, struct.pack("<q", int(value))
    if isinstance(value, float | np.floating):
        return lib.PACKRT_TYPE_FLOAT, struct.pack("<d", float(value))
    if isinstance(value, str):
        return lib.PACKRT_TYPE_STRING, encode(value) + b"\0"
    if isinstance(value, bytes | bytearray | memoryview):
        return lib.PACKRT_TYPE_BYTES, bytes(value)
    if not is_tensor(value):
        raise InputError(f"a {type(value).__name__} cannot be sent to a board")
    array = as_array(value, "an argument")
    heading = _TENSOR.pack(*type_code(array.dtype), array.ndim)
    return lib.PACKRT_TYPE_TENSOR, heading + np.array(array.shape, "<i8").tobytes() + to_wire(array)


def _value(kind: int, payload: bytes) -> object:
    match kind:
        case lib.PACKRT_TYPE_NONE:
            return None
        case lib.PACKRT_TYPE_INT:
            return struct.unpack("<q", payload)[0]
        case lib.PACKRT_TYPE_BOOL:
            return any(payload)
        case lib.PACKRT_TYPE_FLOAT:
            return struct.unpack("<d", payload)[0]
        case lib.PACKRT_TYPE_STRING:
            return payload[:-1].decode(errors="surrogateescape")
        case lib.PACKRT_TYPE_BYTES:
            return payload
        case lib.PACKRT_TYPE_TENSOR:
            code, bits, lanes, rank = _TENSOR.unpack_from(payload)
            shape = struct.unpack_from(f"<{rank}q", payload, 8)
            return from_wire(payload[8 + 8 * rank :], *numpy_type((code, bits, lanes), shape))
    raise ValueError(kind)


def packed(sequence: int, kind: Kind, values: Iterable[object]) -> bytes:
    """A frame with its checksum, as it lies in the agent's buffer."""
    body = _PAIR.pack(sequence, kind) + b"".join(
        _PAIR.pack(code, len(payload)) + payload + bytes(-len(payload) % 8)
        for code, payload in map(_typed, values)
    )
    return body + zlib.crc32(body).to_bytes(4, "little")


def delimited(frame: bytes) -> bytes:
    return END + frame.replace(b"\xdb", b"\xdb\xdd").replace(END, b"\xdb\xdc") + END


def unpacked(escaped: bytes) -> Frame | None:
    """From what lay between two delimiters. None if that is not a frame."""
    data = escaped.replace(b"\xdb\xdc", END).replace(b"\xdb\xdd", b"\xdb")
    body, values, at = data[:-4], [], 8
    if zlib.crc32(body).to_bytes(4, "little") != data[-4:]:
        return None
    try:
        sequence, kind = _PAIR.unpack_from(body)
        while at < len(body):
            code, size = _PAIR.unpack_from(body, at)
            values.append(_value(code, body[at + 8 : at + 8 + size]))
            at += 8 + size + -size % 8
        return Frame(sequence, Kind(kind), tuple(values)) if at == len(body) else None
    except (struct.error, ValueError, Error):
        return None
