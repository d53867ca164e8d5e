"""Builds imitation.c, and writes TVM's containers without the code under test."""

import io
import struct
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from compat.params_format import Record, string, u64, write, write_names, write_tensors

from support import ROOT, need_tool, run


@cache
def _compile(flags):
    with tempfile.TemporaryDirectory() as folder:
        built, include = Path(folder, "built"), ROOT / "csrc" / "abi" / "include"
        source = Path(__file__).with_suffix(".c")
        strict = ["-Wall", "-Wextra", "-Werror"]
        run(need_tool("cc"), "-fPIC", *strict, f"-I{include}", *flags, source, "-o", built)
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


def _records(weights):
    """Of float32 weights."""
    return [
        Record(name.encode(), (2, 32, 1), array.shape, array.astype("<f4").tobytes())
        for name, array in weights.items()
    ]


def params_blob(weights):
    return write(_records(weights))


def module_blob(graph_json, weights, key="GraphExecutorFactory", imported=None):
    """A `__tvm_dev_mblob`. `imported` is the key of one more module."""
    records = _records(weights)
    factory = string(graph_json) + u64(len(weights)) + write_names(records) + write_tensors(records)
    modules = [string(key.encode()) + factory + string(b"default"), string(b"_lib")]
    if imported:
        modules.append(string(imported.encode()) + string(b"device code"))
    modules.append(string(b"_import_tree") + u64(3, 0, 1, 1) + u64(1, 1))
    return string(u64(len(modules)) + b"".join(modules))


def write_tar(path, files, mode="w"):
    with tarfile.open(path, mode) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path
