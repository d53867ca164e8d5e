"""Reading files whole, and writing them so that a failure leaves the old one."""

import json
import mmap
import os
import secrets
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from pyloader._errors import Error, FormatError, quoted

PathLike: TypeAlias = str | os.PathLike[str]
Buffer: TypeAlias = bytes | bytearray | memoryview | mmap.mmap

# A smaller file is read, which is as quick and is safe if something then rewrites it in place.
MAP_FROM_BYTES = 16 << 20
_SYNC_BELOW_BYTES = 16 << 20
CHUNK_BYTES = 8 << 20
MOST_JSON_BYTES = 1 << 30


class ReadOnlyMap(mmap.mmap):
    """Nothing in this process can change it, so its pages can be dropped at any time."""


def read_file(path: PathLike, *, writable: bool = False) -> memoryview:
    """With `writable`, changes go to a private copy, never to the file."""
    try:
        # Without O_NONBLOCK, opening a named pipe would wait for a writer.
        with open(
            path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)
        ) as file:
            facts = os.fstat(file.fileno())
            if not stat.S_ISREG(facts.st_mode):
                raise FormatError(f"{quoted(path)} is not a regular file")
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
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_CLOEXEC)
        try:
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                return os.read(descriptor, size)
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        pass
    # This says what is wrong.
    return bytes(read_file(path)[:size])


def as_utf8(text: Buffer) -> bytes:
    """JSON text as UTF-8, from whichever Unicode encoding an editor saved it in."""
    if len(text) > MOST_JSON_BYTES:
        raise FormatError("the JSON is over 1 GiB")
    data = bytes(text)
    encoding = json.detect_encoding(data)
    if not encoding.startswith("utf-8"):
        with suppress(UnicodeError):
            decoded = data.decode(encoding)
            if decoded.lstrip().startswith("{"):
                return decoded.encode()
    return data


def parse_json(text: Buffer, what: str) -> Any:
    try:
        return json.loads(as_utf8(text).rstrip(b"\0"))
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{what} is not valid JSON: {error}") from None


@contextmanager
def _replacement(path: PathLike) -> Iterator[Path]:
    """A name beside `path`, whose file takes its place only once the block has ended well."""
    target = Path(os.path.realpath(path))
    partial = target.parent / f".packrt-{secrets.token_hex(6)}.partial"
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A device or a pipe, such as /dev/stdout, must not be replaced.
            yield Path(path)
            return
        partial.touch(exist_ok=False)
        yield partial
        with suppress(FileNotFoundError):
            partial.chmod(stat.S_IMODE(target.stat().st_mode))
        partial.replace(target)
    except OSError as error:
        raise Error(f"cannot write {quoted(path)}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def _synced(path: Path) -> Iterator[BinaryIO]:
    # Truncating, even an empty file, would make ext4 write the data out when it is closed.
    with open(os.open(path, os.O_WRONLY | os.O_CLOEXEC), "wb") as file:
        yield file
        file.flush()
        # Waiting for the disk would make saving large weights about five times slower than in
        # TVM, which never waits. So they survive a failed process, but perhaps not a power cut.
        facts = os.fstat(file.fileno())
        if stat.S_ISREG(facts.st_mode) and facts.st_size < _SYNC_BELOW_BYTES:
            os.fsync(file.fileno())


@contextmanager
def atomic_file(path: PathLike) -> Iterator[BinaryIO]:
    """A failure, or a kill, leaves the old file whole."""
    with _replacement(path) as partial, _synced(partial) as file:
        yield file


def reserve(file: BinaryIO, size: int) -> None:
    """Speeds up a large write, where the file system can. At least `size` bytes must follow."""
    if size >= _SYNC_BELOW_BYTES:
        with suppress(OSError):
            os.posix_fallocate(file.fileno(), file.tell(), size)


def write_file(path: PathLike, data: Buffer) -> None:
    with atomic_file(path) as file:
        file.write(data)


Contents: TypeAlias = Buffer | Callable[[BinaryIO], object]


def write_files(folder: PathLike, files: Mapping[str, Contents]) -> None:
    """Writes every file in full before any takes its place. Other files in the folder stay."""
    with ExitStack() as pending:
        for name, contents in files.items():
            path = Path(folder, name)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise Error(f"cannot create {quoted(path.parent)}: {error.strerror}") from None
            with _synced(pending.enter_context(_replacement(path))) as file:
                if callable(contents):
                    contents(file)
                else:
                    file.write(contents)


def c_sources() -> Path:
    """The runtime's C sources: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).resolve().parent
    return package / "_csrc" if (package / "_csrc").is_dir() else package.parent / "csrc"
