"""Reading files, and remembering which were read, so that no writer replaces one."""

import errno
import io
import mmap
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TypeAlias

from pyloader.base.errors import Error, FormatError, quoted

PathLike: TypeAlias = str | os.PathLike[str]
Buffer: TypeAlias = bytes | bytearray | memoryview | mmap.mmap

# A smaller file is read, which is as quick and is safe if something then rewrites it in place.
# Windows lets nobody replace a file that is mapped, as an edit or an update does.
MAP_FROM_BYTES = sys.maxsize if sys.platform == "win32" else 16 << 20
CHUNK_BYTES = 8 << 20

if sys.platform == "win32":
    _READING = os.O_RDONLY | os.O_BINARY
else:
    # Without O_NONBLOCK, opening a named pipe would wait for a writer.
    _READING = os.O_RDONLY | os.O_NONBLOCK


class ReadOnlyMap(mmap.mmap):
    """Nothing in this process can change it, so its pages can be dropped at any time."""


_Identity: TypeAlias = tuple[int, int, int]
_inputs: ContextVar[set[_Identity] | None] = ContextVar("inputs", default=None)


def _identity(facts: os.stat_result) -> _Identity:
    """The same through any link. The time tells apart two files that had one inode in turn."""
    return facts.st_dev, facts.st_ino, facts.st_mtime_ns


@contextmanager
def _recording(inputs: set[_Identity] | None) -> Iterator[None]:
    token = _inputs.set(inputs)
    try:
        yield
    finally:
        _inputs.reset(token)


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Surrounds a command, or a call that reads and then writes: what it reads is not replaced."""
    outer = _inputs.get()
    with _recording(set() if outer is None else outer):
        yield


@contextmanager
def only_looking() -> Iterator[None]:
    """A file that is read here does not count as an input."""
    with _recording(None):
        yield


def note_input(file: PathLike | int) -> None:
    """For a path or a descriptor that is read without `read_file`."""
    if (inputs := _inputs.get()) is not None:
        with suppress(OSError):
            inputs.add(_identity(os.stat(file)))


def allow_edit(path: PathLike) -> None:
    """Lets this input be replaced, by an operation whose purpose is to change it."""
    if inputs := _inputs.get():
        with suppress(OSError):
            inputs.discard(_identity(os.stat(path)))


def is_input(path: PathLike) -> bool:
    return os.path.isfile(path) and _identity(os.stat(path)) in (_inputs.get() or ())


def open_to_read(path: PathLike) -> io.FileIO:
    """Unbuffered, and at once, whatever kind of file it is."""
    try:
        return io.FileIO(path, opener=lambda name, _: os.open(name, _READING))
    except PermissionError:
        # Windows' only word for a folder.
        if os.path.isdir(path):
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR)) from None
        raise


def read_file(path: PathLike, *, writable: bool = False) -> memoryview:
    """With `writable`, changes go to a private copy, never to the file."""
    try:
        with open_to_read(path) as file:
            facts = os.fstat(file.fileno())
            if not stat.S_ISREG(facts.st_mode):
                raise FormatError(f"{quoted(path)} is not a regular file")
            note_input(file.fileno())
            if facts.st_size < MAP_FROM_BYTES:
                return memoryview(bytearray(file.read()) if writable else file.read())
            if writable:
                return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
            return memoryview(ReadOnlyMap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {quoted(path)}: {getattr(error, 'strerror', error)}") from None


def read_start(path: PathLike, size: int) -> bytes:
    """Enough of a regular file to recognise it."""
    try:
        descriptor = os.open(path, _READING)
        try:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                return os.read(descriptor, size)
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        pass
    # This says what is wrong.
    return bytes(read_file(path)[:size])


def as_bytes(data: Buffer) -> bytes:
    """Without a copy, if this is a view of the whole of some bytes."""
    if isinstance(data, memoryview) and isinstance(data.obj, bytes) and len(data.obj) == len(data):
        return data.obj
    return bytes(data)


def refuse_lfs_pointer(data: Buffer, what: str = "this") -> None:
    """For a file with no signature of its own, whose reader would blame its size or take it."""
    if bytes(data[:23]) == b"version https://git-lfs":
        raise FormatError(f"{what} is a Git LFS pointer (run 'git lfs pull')")


def c_sources() -> Path:
    """The runtime's C sources: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "_csrc" if (package / "_csrc").is_dir() else package.parent / "csrc"
