"""Kernel libraries: inspected as data, or loaded."""

from dataclasses import dataclass

from pyloader.base.files import Buffer
from pyloader.runtime.memory import owned, pointer_to
from pyloader.runtime.native import CData, Outcome, decode, ffi, lib


@dataclass(frozen=True)
class LibraryInfo:
    cpu: str
    native: bool
    shared: bool
    has_kernels: bool
    blob: memoryview


def inspect_library(data: Buffer) -> LibraryInfo:
    start = pointer_to(data)
    info, outcome = ffi.new("packrt_library_info *"), Outcome()
    outcome.check(lib.packrt_library_inspect(start, len(data), info, outcome.error))
    at = ffi.cast("char *", info.blob.data) - start if info.blob.size else 0
    blob = memoryview(data)[at : at + info.blob.size]
    return LibraryInfo(decode(info.cpu), info.native, info.shared, info.has_kernels, blob)


class Library:
    """A private instance of a library. It is unloaded when the last reference goes."""

    def __init__(self, data: Buffer) -> None:
        opened, outcome = ffi.new("packrt_library **"), Outcome()
        outcome.check(
            lib.packrt_library_open_bytes(opened, pointer_to(data), len(data), outcome.error)
        )
        self._handle = owned(opened[0], lib.packrt_library_close)

    def find(self, name: CData, entry: CData) -> bool:
        return bool(lib.packrt_library_find(self._handle, name, entry))
