"""Between kernel files and the one blob that a stage keeps them in."""

import io
import tarfile
from collections.abc import Sequence

from pyloader.archives.reading import is_tar, read_tar
from pyloader.base.errors import FormatError, InputError, UnsupportedError, printable
from pyloader.base.files import Buffer
from pyloader.runtime.library import inspect_library
from pyloader.runtime.native import identify
from pyloader.targets.cpus import ANY, target_named, target_of_cpu, this_machine
from pyloader.toolchain.libraries import KernelFile, KernelKind, build_library, kernel_files


def _kind(data: Buffer) -> KernelKind:
    if bytes(data[:4]) == b"\x7fELF":
        return "library" if inspect_library(data).shared else "object"
    if b"\0" in bytes(data[:4096]) or not any(mark in bytes(data) for mark in (b";", b"#")):
        raise FormatError(
            f"expected a kernel library, object or C source, but this is {identify(data)}"
        )
    return "source"


def module_kernels(*modules: memoryview) -> tuple[KernelFile, ...]:
    files: list[memoryview] = []
    for module in filter(len, modules):
        files += read_tar(module).values() if is_tar(module) else [module]
    return kernel_files([(_kind(data), bytes(data)) for data in files])


def _cpus(kernels: Sequence[KernelFile]) -> list[str]:
    return [inspect_library(kernel.data).cpu for kernel in kernels if kernel.kind != "source"]


def default_target(kernels: Sequence[KernelFile]) -> str:
    if cpus := _cpus(kernels):
        return target_of_cpu(cpus[0])
    return this_machine() if kernels else ANY


def as_module(kernels: Sequence[KernelFile], target: str) -> tuple[str, bytes]:
    """A name to show, and the blob. For this machine it is a library, which C can load."""
    for cpu in _cpus(kernels):
        if cpu != target_named(target).cpu:
            raise UnsupportedError(
                f"the kernels are for {cpu}, but the target is {printable(target)}"
            )
    has_library = any(kernel.kind == "library" for kernel in kernels)
    if has_library and len(kernels) > 1:
        raise InputError("a stage holds one kernel library: link the kernels into one")
    if kernels and not has_library and target == this_machine():
        return "lib.so", build_library(kernels)
    if len(kernels) < 2:
        return (kernels[0].name, kernels[0].data) if kernels else ("", b"")
    stored = io.BytesIO()
    with tarfile.open(fileobj=stored, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for kernel in kernels:
            member = tarfile.TarInfo(kernel.name)
            member.size = len(kernel.data)
            archive.addfile(member, io.BytesIO(kernel.data))
    return "kernels.tar", stored.getvalue()


def as_custom_module(kernels: Sequence[KernelFile], target: str) -> bytes:
    data = as_module(kernels, target)[1]
    if [kernel.kind for kernel in module_kernels(memoryview(data))] != ["library"]:
        raise InputError(f"a custom-operator module for {printable(target)} must be a library")
    return data
