"""TVM's tensor cache: a JSON index, and shards that hold the data end to end."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pyloader.base.arrays import Array, chunks, dtype_named
from pyloader.base.errors import Error, FormatError, UnsupportedError, about, quoted
from pyloader.base.files import Buffer, PathLike, only_looking, read_file, refuse_lfs_pointer
from pyloader.base.json_text import parse_json
from pyloader.base.writing import Contents, write_files
from pyloader.runtime.tensors import code_named, numpy_type
from pyloader.weights.params.blob import Params
from pyloader.weights.records import Place, bytes_at, checked_shape, member, typed_view

INDEX_NAMES = ("tensor-cache.json", "ndarray-cache.json")
SHARD_BYTES = 32 << 20
_RAW, _NARROWED = "raw", "f32-to-bf16"
_LARGEST_BFLOAT16 = float.fromhex("0x1.fep127")


def find_index(folder: PathLike) -> Path | None:
    return next((Path(folder, name) for name in INDEX_NAMES if Path(folder, name).is_file()), None)


def is_index(data: Buffer) -> bool:
    if not bytes(data[:4096]).lstrip(b"\0\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"{"):
        return False
    # Dropping NULs makes the keys of UTF-16 text searchable too.
    start = bytes(data[: 1 << 20]).replace(b"\0", b"")
    return bool(re.search(rb'"records"\s*:', start)) and not re.search(rb'"arg_nodes"\s*:', start)


def _shard_path(index: Path, name: str) -> Path:
    path = index.parent / name
    # A model hub's cache links the index and the shards alike to one other folder.
    homes = (os.path.realpath(index.parent), os.path.dirname(os.path.realpath(index)))
    if (
        "\0" in name
        or os.path.isabs(name)
        or ".." in Path(name).parts
        or not any(map(Path(os.path.realpath(path)).is_relative_to, homes))
    ):
        raise FormatError("the path leads outside the cache's folder")
    return path


def _check_shard(shard: dict[str, Any], data: memoryview) -> None:
    refuse_lfs_pointer(data)
    if shard.get("format", "raw-shard") != "raw-shard":
        raise UnsupportedError(f"the shard format {quoted(shard['format'])} is unknown")
    if "nbytes" in shard and member(shard, "nbytes", int) != len(data):
        raise FormatError(f"the shard has {len(data)} bytes, but the index says {shard['nbytes']}")
    if "md5sum" in shard:
        found = hashlib.md5(usedforsecurity=False)
        for piece in chunks(np.frombuffer(data, np.uint8)):
            found.update(piece.data)
        if found.hexdigest() != member(shard, "md5sum", str).lower():
            raise FormatError(
                f"bad checksum: the MD5 is {found.hexdigest()}, but the index says "
                f"{quoted(shard['md5sum'])}"
            )


def _decode(record: dict[str, Any], payload: Array) -> Array:
    dtype, shape = numpy_type(
        code_named(member(record, "dtype", str)), checked_shape(member(record, "shape", list))
    )
    encoding = record.get("format", _RAW)
    if encoding not in (_RAW, _NARROWED):
        raise UnsupportedError(f"the encoding {quoted(encoding)} is unknown")
    # TVM gives every tensor the label, but narrows only float32.
    if encoding == _NARROWED and dtype == np.float32:
        return typed_view(payload, dtype_named("bfloat16"), shape).astype(np.float32)
    return typed_view(payload, dtype, shape)


def _read_shard(shard: dict[str, Any], data: memoryview, params: Params) -> None:
    _check_shard(shard, data)
    unclaimed = len(data)
    for record in member(shard, "records", list):
        name = member(record, "name", str)
        with about(quoted(name)):
            offset, size = member(record, "byteOffset", int), member(record, "nbytes", int)
            place = Place(offset, size, shard["dataPath"])
            payload = bytes_at(data, place, "the shard")
            unclaimed -= size
            if unclaimed < 0:
                raise FormatError("the records overlap: they claim more bytes than the shard has")
            array = _decode(record, payload)
        params._add(name, array, place)


def read_tensor_cache(index: Path, writable: bool) -> Params:
    params, seen = Params(), set()
    for shard in member(parse_json(read_file(index), "the index"), "records", list):
        name = member(shard, "dataPath", str)
        with about(f"shard {quoted(name)}"):
            try:
                path = _shard_path(index, name)
            except UnicodeError:
                raise FormatError("this is not a file name") from None
            if path in seen:
                raise FormatError("the index lists it twice")
            seen.add(path)
            _read_shard(shard, read_file(path, writable=writable), params)
    return params


def _narrowed_chunks(array: Array) -> Iterator[Array]:
    """Rounds to the nearest even. As in TVM, no finite value becomes infinite."""
    for piece in chunks(array):
        values = piece.view(np.float32)
        bounded = np.clip(values, -_LARGEST_BFLOAT16, _LARGEST_BFLOAT16)
        yield np.where(np.isinf(values), values, bounded).astype(dtype_named("bfloat16"))


def _plan_shards(
    tensors: Mapping[str, Array], narrow: bool, shard_bytes: int
) -> list[dict[str, Any]]:
    shards: list[dict[str, Any]] = []
    for name, array in tensors.items():
        narrowed = narrow and array.dtype.name == "float32"
        size = array.nbytes // 2 if narrowed else array.nbytes
        if not shards or (shards[-1]["nbytes"] and shards[-1]["nbytes"] + size > shard_bytes):
            path = f"params_shard_{len(shards)}.bin"
            shards.append({"dataPath": path, "format": "raw-shard", "nbytes": 0, "records": []})
        shard = shards[-1]
        shard["records"].append(
            {
                "name": name,
                "shape": array.shape,
                "dtype": array.dtype.name,
                "format": _NARROWED if narrowed else _RAW,
                "nbytes": size,
                "byteOffset": shard["nbytes"],
            }
        )
        shard["nbytes"] += size
    return shards


def _write_shard(shard: dict[str, Any], tensors: Mapping[str, Array], file: BinaryIO) -> None:
    checksum = hashlib.md5(usedforsecurity=False)
    for record in shard["records"]:
        encode = _narrowed_chunks if record["format"] == _NARROWED else chunks
        for piece in encode(tensors[record["name"]]):
            data = piece.view(np.uint8).data
            checksum.update(data)
            file.write(data)
    shard["md5sum"] = checksum.hexdigest()


def _listed_shards(index: Path) -> list[str]:
    """Those of the cache that is being replaced. Any other shard is another cache's."""
    try:
        with only_looking():
            shards = member(parse_json(read_file(index), "the index"), "records", list)
        return [member(shard, "dataPath", str) for shard in shards]
    except Error:
        return []


def write_tensor_cache(
    index: Path, tensors: Mapping[str, Array], narrow: bool = False, shard_bytes: int = SHARD_BYTES
) -> None:
    shards = _plan_shards(tensors, narrow, shard_bytes)
    files: dict[str, Contents] = {
        shard["dataPath"]: partial(_write_shard, shard, tensors) for shard in shards
    }
    # Last, once the shards have their checksums.
    contents = {"metadata": {"ParamSize": len(tensors)}, "records": shards}
    files[index.name] = lambda file: file.write(json.dumps(contents, indent=2).encode())
    write_files(index.parent, files, [index.name, *_listed_shards(index)])
