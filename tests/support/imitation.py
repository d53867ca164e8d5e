"""Builds imitation.c, and writes TVM's containers without the code under test."""

import io
import struct
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from support import ROOT, need_tool, run


@cache
def _compile(flags):
    with tempfile.TemporaryDirectory() as folder:
        built, include = Path(folder, "built"), ROOT / "csrc" / "abi" / "include"
        source = Path(__file__).with_suffix(".c")
        run(need_tool("cc"), "-fPIC", f"-I{include}", *flags, source, "-o", built)
        return built.read_bytes()


def library(path, *, blob=None, link=True, **macros):
    """Writes the library to `path`, or without `link` an object file."""
    if blob:
        macros["BLOB"] = ",".join(map(str, blob))
    defines = (f"-D{name}={value}" for name, value in macros.items())
    path.write_bytes(_compile(("-shared" if link else "-c", *defines)))
    return path


def for_risc_v(path):
    """Relabels an ELF file as one for a CPU that the tests do not run on."""
    data = bytearray(path.read_bytes())
    struct.pack_into("<H", data, 18, 243)
    path.write_bytes(data)
    return path


def _u64(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def _string(data):
    return _u64(len(data)) + data


def _names(weights):
    return _u64(len(weights)) + b"".join(_string(name.encode()) for name in weights)


def _tensors(weights):
    """Of float32 weights."""
    data = b""
    for array in weights.values():
        data += struct.pack("<QQiiiBBH", 0xDD5E40F096B4A13F, 0, 1, 0, array.ndim, 2, 32, 1)
        data += _u64(*array.shape) + _string(array.astype("<f4").tobytes())
    return data


def params_blob(weights):
    return _u64(0xF7E58D4F05049CB7, 0) + _names(weights) + _u64(len(weights)) + _tensors(weights)


def module_blob(graph_json, weights, key="GraphExecutorFactory", imported=None):
    """A `__tvm_dev_mblob`. `imported` is the key of one more module."""
    factory = _string(graph_json) + _u64(len(weights)) + _names(weights) + _tensors(weights)
    modules = [_string(key.encode()) + factory + _string(b"default"), _string(b"_lib")]
    if imported:
        modules.append(_string(imported.encode()) + _string(b"device code"))
    modules.append(_string(b"_import_tree") + _u64(3, 0, 1, 1) + _u64(1, 1))
    return _string(_u64(len(modules)) + b"".join(modules))


def write_tar(path, files, mode="w"):
    with tarfile.open(path, mode) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path
