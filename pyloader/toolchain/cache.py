"""The build cache, for libraries of kernels and for firmware's objects."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from pyloader.base.errors import Error
from pyloader.base.writing import write_file

_CHECKSUM_BYTES = 32
_WRITABLE_BY_OTHERS = 0o022


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _folder() -> Path | None:
    """None if there is no folder that only this user can write, since its files are run."""
    import platformdirs

    with suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("PACKRT_CACHE_DIR") or platformdirs.user_cache_dir("packrt"))
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if sys.platform == "win32":
            # Its access lists do not show in a file's mode, and a user's own folders are private.
            return folder
        facts = folder.stat()
        if facts.st_uid == os.geteuid() and not facts.st_mode & _WRITABLE_BY_OTHERS:
            return folder
    return None


def cached_build(
    build: Callable[[], bytes], settings: Sequence[str], inputs: Iterable[bytes], suffix: str
) -> bytes:
    """What `build` returns, which must depend only on the settings and the inputs."""
    if not (folder := _folder()):
        return build()
    key = _checksum(repr(list(settings)).encode() + b"".join(map(_checksum, inputs)))
    path = folder / (key.hex() + suffix)
    # A checksum follows the contents, so a damaged file is built again instead of run.
    with suppress(OSError):
        stored = path.read_bytes()
        contents, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
        if _checksum(contents) == checksum:
            return contents
    built = build()
    with suppress(Error):
        write_file(path, built + _checksum(built))
    return built
