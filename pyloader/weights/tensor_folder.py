"""A folder with a file for each tensor: param_000.bin, param_001.bin, ..."""

import os
import re
import struct
from dataclasses import replace
from pathlib import Path

from pyloader.base.errors import Error, FormatError, about, quoted
from pyloader.base.files import Buffer, PathLike, read_file
from pyloader.weights.params.blob import TENSOR_MAGIC, Params, decode_tensors, read_stored_blob
from pyloader.weights.params.types import GraphTypes, StoredTensor, Version
from pyloader.weights.records import Place, bytes_at, checked_shape

_HEADER = struct.Struct("<8xQiiIBBH")


def is_bare_tensor(data: Buffer) -> bool:
    return data[:8] == TENSOR_MAGIC


def read_bare_tensor(data: memoryview, name: str) -> StoredTensor:
    """A tensor as TVM serializes it, with no names or counts before it."""
    header = bytes_at(data, Place(0, _HEADER.size), "the file")
    reserved, device_type, device_id, rank, kind, bits, lanes = _HEADER.unpack(header.data)
    if not bits or not lanes:
        raise FormatError("a type of no bits or lanes at byte 28")
    sizes = bytes_at(data, Place(_HEADER.size, 8 * rank + 8), "the file")
    shape = checked_shape(sizes[:-8].view("<i8")[:1024].tolist())
    place = Place(_HEADER.size + sizes.size, int(sizes[-8:].view("<u8")[0]))
    payload = bytes_at(data, place, "the file")
    if extra := len(data) - place.offset - place.nbytes:
        raise FormatError(f"{extra} bytes follow the tensor, from byte {len(data) - extra}")
    return StoredTensor(
        name, (kind, bits, lanes), shape, payload, place.offset, reserved, (device_type, device_id)
    )


def numbered_files(folder: PathLike) -> list[tuple[int, str]]:
    try:
        names = os.listdir(folder)
    except OSError as error:
        raise Error(f"cannot read {quoted(folder)}: {error.strerror}") from None
    matches = (re.fullmatch(r"param_([0-9]+)\.bin", name) for name in names)
    return sorted((int(match[1]), match[0]) for match in matches if match)


def _read_one(path: Path, writable: bool) -> StoredTensor:
    data = read_file(path, writable=writable)
    with about(path.name):
        if is_bare_tensor(data):
            return read_bare_tensor(data, path.stem)
        layout = read_stored_blob(data)
        if layout.fault:
            raise layout.fault
        if len(layout.tensors) != 1:
            raise FormatError(f"expected one tensor, but the file has {len(layout.tensors)}")
        return layout.tensors[0]


def read_tensor_folder(
    folder: PathLike, version: Version | None, graph_types: GraphTypes | None, writable: bool
) -> Params:
    """Gives back the list that was split into the files, under "main"."""
    files = numbered_files(folder)
    for position, (number, name) in enumerate(files):
        if number < position:
            raise FormatError(f"{quoted(files[number][1])} and {quoted(name)} have the same number")
        if number > position:
            raise FormatError(f"param_{position:03}.bin is missing, before {quoted(name)}")
    paths = [Path(folder, name) for _, name in files]
    tensors = [_read_one(path, writable) for path in paths]
    if len({tensor.name for tensor in tensors}) < len(tensors):
        tensors = [replace(t, name=path.stem) for t, path in zip(tensors, paths, strict=True)]
    params = decode_tensors(tensors, version, graph_types)
    for tensor, path in zip(tensors, paths, strict=True):
        params._places[tensor.name] = Place(tensor.offset, tensor.data.size, path.name)
    params._names["main"], arrays = list(params), list(params.values())
    params.clear()
    params["main"] = arrays
    return params
