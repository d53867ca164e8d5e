"""Kernel files, and building the sources and objects among them into a library."""

import os
import platform
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pyloader.base.errors import UnsupportedError, quoted
from pyloader.base.files import c_sources
from pyloader.runtime.library import Library, inspect_library
from pyloader.runtime.native import lib
from pyloader.toolchain.cache import cached_build
from pyloader.toolchain.tools import run_tool

# TVM's C output relies on wrapping integers and on punned pointers. Without contraction, results
# are the same on CPUs with and without a fused multiply-add.
KERNEL_FLAGS = ("-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-w")
_HOST_FLAGS = ("-O3", "-shared", "-fPIC", "-Wl,-Bsymbolic", *KERNEL_FLAGS)
_SUFFIXES = {"library": ".so", "object": ".o", "source": ".c"}

KernelKind = Literal["library", "object", "source"]


@dataclass(frozen=True)
class KernelFile:
    name: str
    """Made by `kernel_files`, never taken from a file, so it is safe as a path."""
    kind: KernelKind
    data: bytes


def kernel_files(contents: Sequence[tuple[KernelKind, bytes]]) -> tuple[KernelFile, ...]:
    return tuple(
        KernelFile(
            f"{'lib' if kind == 'library' else 'kernels'}{index or ''}{_SUFFIXES[kind]}", kind, data
        )
        for index, (kind, data) in enumerate(contents)
    )


def may_define(kernels: Sequence[KernelFile], function: str) -> bool:
    """Whether the name is there at all: a module may be source, or be for another CPU, and may
    register its functions under strings, which no symbol table shows."""
    name = function.removeprefix("packrt.").encode(errors="surrogateescape")
    return any(name in kernel.data for kernel in kernels)


def kernel_alignment(kernels: Sequence[KernelFile]) -> int:
    if any(kernel.kind != "source" for kernel in kernels):
        return int(lib.PACKRT_TVM_ALIGNMENT)
    # C output assumes none, and Model Library Format states its scratch for 16.
    return 16 if kernels else 64


def stand_in_headers() -> Path:
    return c_sources() / "abi" / "include"


def _compile(compiler: list[str], kernels: Sequence[KernelFile]) -> bytes:
    with tempfile.TemporaryDirectory(prefix="packrt-") as work:
        for kernel in kernels:
            Path(work, kernel.name).write_bytes(kernel.data)
        names = [kernel.name for kernel in kernels]
        command = [
            *compiler,
            *_HOST_FLAGS,
            f"-I{stand_in_headers()}",
            *names,
            "-o",
            "built.so",
            "-lm",
        ]
        run_tool("building the kernels", command, work)
        return Path(work, "built.so").read_bytes()


def _require_linux() -> None:
    if sys.platform != "linux":
        raise UnsupportedError(
            "TVM's kernels load only on Linux, as an ELF library: use Linux or WSL, or the model's "
            "TFLite or ONNX file. An export need not load them if it is given their scratch "
            "(--scratch)"
        )


def build_library(kernels: Sequence[KernelFile]) -> bytes:
    _require_linux()
    for kernel in kernels:
        if kernel.kind == "object" and not (info := inspect_library(kernel.data)).native:
            raise UnsupportedError(
                f"the kernels are for {info.cpu}, but this machine is {platform.machine()}"
            )
    compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
    headers = [path.read_bytes() for path in sorted(stand_in_headers().rglob("*.h"))]

    def build() -> bytes:
        if not (found := shutil.which(compiler[0])):
            raise UnsupportedError(
                f"these kernels need a C compiler, and {quoted(compiler[0])} was not found: "
                "install gcc or set CC"
            )
        return _compile([os.path.abspath(found), *compiler[1:]], kernels)

    settings = [*compiler, *_HOST_FLAGS, platform.machine()]
    return cached_build(build, settings, headers + [kernel.data for kernel in kernels], ".so")


def cross_link(kernels: Sequence[KernelFile]) -> bytes:
    compiler = shlex.split(os.environ.get("CC", ""))
    if not (found := compiler and shutil.which(compiler[0])):
        raise UnsupportedError(
            "a library for another CPU needs its compiler: set CC, or ask for an object"
        )
    return _compile([os.path.abspath(found), *compiler[1:]], kernels)


def load_kernels(kernels: Sequence[KernelFile]) -> list[Library]:
    if kernels:
        _require_linux()
    images = [kernel.data for kernel in kernels if kernel.kind == "library"]
    if unbuilt := [kernel for kernel in kernels if kernel.kind != "library"]:
        images.append(build_library(unbuilt))
    return [Library(image) for image in images]
