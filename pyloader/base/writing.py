"""Writing files so that nothing of the user's is lost.

Every writer keeps one rule: it replaces no input of its own, and no file that the user did not
name. A failure, a kill or a power cut leaves the old file or the new one.
"""

import errno
import filecmp
import os
import secrets
import stat
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from pyloader.base.errors import Error, InputError, listing, quoted
from pyloader.base.files import Buffer, PathLike, is_input

_RESERVE_FROM_BYTES = 16 << 20


def _refuse_input(path: PathLike) -> None:
    if is_input(path):
        raise InputError(f"{quoted(path)} is an input, so name another output")


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"cannot write {quoted(path)}: {error.strerror or error}") from error


def _sync_folder(folder: Path) -> None:
    """Makes the folder's new names last."""
    if sys.platform == "win32":
        # A folder cannot be opened there.
        return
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
            # Windows' one mode is read-only, which would keep the draft from being discarded.
            if sys.platform != "win32":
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
    if sys.platform == "linux" and size >= _RESERVE_FROM_BYTES:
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
