"""Reading files whole, and writing them so that nothing of the user's is lost.

Every writer keeps one rule: it replaces no input of its own, and no file that the user did not
name. A failure, a kill or a power cut leaves the old file or the new one.
"""

import errno
import filecmp
import json
import mmap
import os
import secrets
import stat
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from pyloader.base.errors import Error, FormatError, InputError, listing, quoted

PathLike: TypeAlias = str | os.PathLike[str]
Buffer: TypeAlias = bytes | bytearray | memoryview | mmap.mmap

# A smaller file is read, which is as quick and is safe if something then rewrites it in place.
MAP_FROM_BYTES = 16 << 20
_RESERVE_FROM_BYTES = 16 << 20
CHUNK_BYTES = 8 << 20
MOST_JSON_BYTES = 1 << 30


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


def _refuse_input(path: PathLike) -> None:
    if is_input(path):
        raise InputError(f"{quoted(path)} is an input, so name another output")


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


def as_bytes(data: Buffer) -> bytes:
    """Without a copy, if this is a view of the whole of some bytes."""
    if isinstance(data, memoryview) and isinstance(data.obj, bytes) and len(data.obj) == len(data):
        return data.obj
    return bytes(data)


def as_utf8(text: Buffer) -> bytes:
    """JSON text as UTF-8, from whichever Unicode encoding an editor saved it in."""
    if len(text) > MOST_JSON_BYTES:
        raise FormatError("the JSON is over 1 GiB")
    data = as_bytes(text)
    encoding = json.detect_encoding(data)
    if not encoding.startswith("utf-8"):
        with suppress(UnicodeError):
            decoded = data.decode(encoding)
            if decoded.lstrip().startswith("{"):
                return decoded.encode()
    return data


def refuse_lfs_pointer(data: Buffer, what: str = "this") -> None:
    """For a file with no signature of its own, whose reader would blame its size or take it."""
    if bytes(data[:23]) == b"version https://git-lfs":
        raise FormatError(f"{what} is a Git LFS pointer (run 'git lfs pull')")


def parse_json(text: Buffer, what: str) -> Any:
    refuse_lfs_pointer(text, what)
    try:
        return json.loads(as_utf8(text).rstrip(b"\0"))
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{what} is not valid JSON: {error}") from None


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"cannot write {quoted(path)}: {error.strerror or error}") from error


def _sync_folder(folder: Path) -> None:
    """Makes the folder's new names last."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_CLOEXEC)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # A folder may be writable but not readable, and some file systems cannot sync one.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


class _Draft:
    """A file beside `path`, which takes its place only when it is committed."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.target = Path(os.path.realpath(path))
        self._partial = self.target.parent / f".packrt-{secrets.token_hex(6)}.partial"

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        with _writing(self.path), open(self._partial, "xb") as file:
            with suppress(FileNotFoundError):
                self._partial.chmod(stat.S_IMODE(self.target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())

    def changes_nothing(self) -> bool:
        try:
            return filecmp.cmp(self._partial, self.target, shallow=False)
        except OSError:
            return False

    def commit(self) -> None:
        with _writing(self.path):
            self._partial.replace(self.target)

    def discard(self) -> None:
        with suppress(OSError):
            self._partial.unlink()


@contextmanager
def atomic_file(path: PathLike) -> Iterator[BinaryIO]:
    """For a file that the user named."""
    _refuse_input(path)
    if os.path.exists(path) and not os.path.isfile(path):
        # A device or a pipe, such as /dev/stdout, must not be replaced.
        with _writing(path), open(path, "wb") as stream:
            yield stream
        return
    draft = _Draft(path)
    try:
        with draft.open() as file:
            yield file
        draft.commit()
        with _writing(path):
            _sync_folder(draft.target.parent)
    finally:
        draft.discard()


def reserve(file: BinaryIO, size: int) -> None:
    """Speeds up a large write, where the file system can. At least `size` bytes must follow."""
    if size >= _RESERVE_FROM_BYTES:
        with suppress(OSError):
            os.posix_fallocate(file.fileno(), file.tell(), size)


def write_file(path: PathLike, data: Buffer) -> None:
    with atomic_file(path) as file:
        file.write(data)


Contents: TypeAlias = Buffer | Callable[[BinaryIO], object]


def _make_folder(folder: Path) -> list[Path]:
    """Returns the folders that are new, outermost first."""
    new = [each for each in (*reversed(folder.parents), folder) if not os.path.lexists(each)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Error(f"cannot create {quoted(folder)}: {error.strerror}") from None
    return new


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def write_files(
    folder: PathLike,
    files: Mapping[str, Contents],
    replaceable: Collection[str] = (),
    advice: str = "remove what is in the way, or name another output",
) -> None:
    """For files whose names packrt chooses. All are whole before the first takes its place.

    One that is there already must have the same bytes, or be `replaceable`: the caller knows it
    for an earlier result. A link never is, since it leads to a file that the user did not name.
    """
    with ExitStack() as cleanup:
        drafts, new_folders, taken = [], [], []
        for name, contents in files.items():
            path = Path(folder, name)
            for made in _make_folder(path.parent):
                new_folders.append(made)
                cleanup.callback(_remove_if_empty, made)
            if os.path.lexists(path) and not os.path.isfile(path):
                raise Error(f"cannot write {quoted(path)}: what is there is not a file")
            draft = _Draft(path)
            cleanup.callback(draft.discard)
            with draft.open() as file:
                if callable(contents):
                    contents(file)
                else:
                    file.write(contents)
            if draft.changes_nothing():
                continue
            _refuse_input(path)
            if path.exists() and (name not in replaceable or path.is_symlink()):
                taken.append(path)
            drafts.append(draft)
        if taken:
            raise InputError(f"this would replace {listing(taken, 5)}: {advice}")
        for draft in drafts:
            draft.commit()
        with _writing(folder):
            for changed in {each.parent for each in (*new_folders, *(d.target for d in drafts))}:
                _sync_folder(changed)


def c_sources() -> Path:
    """The runtime's C sources: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "_csrc" if (package / "_csrc").is_dir() else package.parent / "csrc"
