"""The safetensors format: a length, a JSON header, then the data with no gaps."""

import json
import math
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from pyloader.base.arrays import Array, chunks, dtype_named
from pyloader.base.errors import FormatError, InputError, UnsupportedError, about, quoted
from pyloader.base.files import Buffer
from pyloader.weights.params.blob import Params
from pyloader.weights.records import Place, bytes_at, checked_shape, member, typed_view

_METADATA = "__metadata__"
_MOST_HEADER_BYTES = 100_000_000
_TYPES = {
    "BOOL": "bool",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "F4": "float4_e2m1fn",
}
_LABELS = {name: label for label, name in _TYPES.items()}


def is_safetensors(data: Buffer) -> bool:
    return data[8:9] == b"{" and data[4:8] == bytes(4)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = {}
    for key, value in pairs:
        if key in members:
            raise FormatError(f"safetensors: duplicate name {quoted(key)}")
        members[key] = value
    return members


def _read_header(data: memoryview) -> tuple[dict[str, Any], int]:
    end = 8 + int.from_bytes(data[:8], "little")
    if end > len(data):
        raise FormatError(
            f"the safetensors header is truncated: {end} bytes are needed and there are {len(data)}"
        )
    if end > _MOST_HEADER_BYTES:
        raise FormatError(f"the safetensors header has over {_MOST_HEADER_BYTES:,} bytes")
    try:
        return json.loads(bytes(data[8:end]), object_pairs_hook=_unique), end
    except (ValueError, RecursionError) as error:
        raise FormatError(f"the safetensors header is not valid JSON: {error}") from None


def _read_tensor(record: object, data: memoryview, start: int) -> tuple[Array, Place]:
    label, span = member(record, "dtype", str), member(record, "data_offsets", list)
    shape = checked_shape(member(record, "shape", list))
    if label not in _TYPES:
        raise UnsupportedError(f"the safetensors type {quoted(label)} is not supported")
    if list(map(type, span)) != [int, int] or not 0 <= span[0] <= span[1]:
        raise FormatError("'data_offsets' must be a start and an end, in that order")
    place = Place(start + span[0], span[1] - span[0])
    payload = bytes_at(data, place, "the file")
    if label == "F4":
        if payload.size * 2 != math.prod(shape):
            raise FormatError(f"{math.prod(shape)} float4 values do not fill {payload.size} bytes")
        # Unlike in TVM, the low half of a byte comes first.
        payload = np.stack([payload & 15, payload >> 4], axis=1).reshape(-1)
    return typed_view(payload, dtype_named(_TYPES[label]), shape), place


def read_safetensors(data: memoryview) -> Params:
    """In the order of the data."""
    header, end = _read_header(data)
    header.pop(_METADATA, None)
    found = []
    for name, record in header.items():
        with about(quoted(name)):
            found.append((name, *_read_tensor(record, data, end)))
    params = Params()
    for name, array, place in sorted(found, key=lambda item: (item[2].offset, item[2].nbytes)):
        if place.offset != end:
            fault = "overlaps another tensor" if place.offset < end else "follows a gap"
            raise FormatError(f"{quoted(name)} {fault}, at byte {place.offset}")
        params._add(name, array, place)
        end += place.nbytes
    if end != len(data):
        raise FormatError(f"no tensor owns the {len(data) - end} bytes from byte {end}")
    return params


def write_safetensors(file: BinaryIO, tensors: Mapping[str, Array]) -> None:
    header, end = {}, 0
    for name, array in tensors.items():
        label = _LABELS.get(array.dtype.name)
        if name == _METADATA:
            raise InputError(f"safetensors reserves the name {quoted(name)}")
        if not label:
            raise UnsupportedError(f"{quoted(name)}: safetensors cannot hold {array.dtype.name}")
        if label == "F4" and array.size % 2:
            raise UnsupportedError(f"{quoted(name)}: safetensors holds float4 only in pairs")
        start, end = end, end + (array.size // 2 if label == "F4" else array.nbytes)
        header[name] = {"dtype": label, "shape": array.shape, "data_offsets": (start, end)}
    try:
        text = json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode()
    except UnicodeEncodeError:
        raise UnsupportedError("safetensors cannot hold a name that is not UTF-8") from None
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for name, array in tensors.items():
        for piece in chunks(array):
            if header[name]["dtype"] == "F4":
                file.write((piece[::2] & 15 | piece[1::2] << 4).data)
            else:
                file.write(piece.data)
