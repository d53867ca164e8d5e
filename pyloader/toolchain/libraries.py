"""Kernel files, and building the sources and objects among them into a library."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pyloader.base.errors import Error, UnsupportedError, printable, quoted
from pyloader.base.files import c_sources, write_file
from pyloader.runtime.library import Library, inspect_library
from pyloader.runtime.native import lib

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


def kernel_alignment(kernels: Sequence[KernelFile]) -> int:
    if any(kernel.kind != "source" for kernel in kernels):
        return int(lib.PACKRT_TVM_ALIGNMENT)
    # C output assumes none, and Model Library Format states its scratch for 16.
    return 16 if kernels else 64


def stand_in_headers() -> Path:
    return c_sources() / "abi" / "include"


def compiler_failure(what: str, output: str) -> Error:
    lines = output.strip().splitlines()
    errors = [line for line in lines if "error" in line or "undefined" in line] or lines
    return Error("\n".join([f"{what} failed:", *(printable(line[:300]) for line in errors[:8])]))


def _cache_folder() -> Path | None:
    """None if there is no folder that only this user can write, since its files are run."""
    with suppress(OSError, RuntimeError):
        base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = Path(os.environ.get("PACKRT_CACHE_DIR") or base / "packrt")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        facts = folder.stat()
        if facts.st_uid == os.geteuid() and not facts.st_mode & 0o022:
            return folder
    return None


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
        done = subprocess.run(
            command, cwd=work, capture_output=True, text=True, errors="replace", check=False
        )
        if done.returncode:
            raise compiler_failure("building the kernels", done.stderr)
        return Path(work, "built.so").read_bytes()


def build_library(kernels: Sequence[KernelFile]) -> bytes:
    for kernel in kernels:
        if kernel.kind == "object" and not (info := inspect_library(kernel.data)).native:
            raise UnsupportedError(
                f"the kernels are for {info.cpu}, but this machine is {platform.machine()}"
            )
    compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
    digest = hashlib.sha256(repr((compiler, _HOST_FLAGS, platform.machine())).encode())
    headers = [path.read_bytes() for path in sorted(stand_in_headers().rglob("*.h"))]
    for data in headers + [kernel.data for kernel in kernels]:
        digest.update(hashlib.sha256(data).digest())
    folder = _cache_folder()
    cached = folder / f"{digest.hexdigest()}.so" if folder else None
    if cached:
        # A checksum follows the library, so one that is damaged is built again instead of run.
        with suppress(OSError):
            stored = cached.read_bytes()
            if hashlib.sha256(stored[:-32]).digest() == stored[-32:]:
                return stored[:-32]
    found = shutil.which(compiler[0])
    if not found:
        raise UnsupportedError(
            f"these kernels need a C compiler, and {quoted(compiler[0])} was not found: "
            "install gcc or set CC"
        )
    built = _compile([os.path.abspath(found), *compiler[1:]], kernels)
    if cached:
        with suppress(Error):
            write_file(cached, built + hashlib.sha256(built).digest())
    return built


def cross_link(kernels: Sequence[KernelFile]) -> bytes:
    compiler = shlex.split(os.environ.get("CC", ""))
    if not (found := compiler and shutil.which(compiler[0])):
        raise UnsupportedError(
            "a library for another CPU needs its compiler: set CC, or ask for an object"
        )
    return _compile([os.path.abspath(found), *compiler[1:]], kernels)


def load_kernels(kernels: Sequence[KernelFile]) -> list[Library]:
    images = [kernel.data for kernel in kernels if kernel.kind == "library"]
    if unbuilt := [kernel for kernel in kernels if kernel.kind != "library"]:
        images.append(build_library(unbuilt))
    return [Library(image) for image in images]
