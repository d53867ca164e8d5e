"""Reading archives into memory. No name in one is ever used as a path."""

import io
import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Mapping
from typing import BinaryIO

import numpy as np

from pyloader._arrays import Array
from pyloader._errors import FormatError, quoted
from pyloader._files import Buffer
from pyloader.runtime.native import identify

_MOST_MEMBERS = 100_000
_FREE_BYTES = 256 << 20
_MOST_EXPANSION = 100
_DAMAGE = (OSError, EOFError, ValueError, OverflowError, RuntimeError, zlib.error, lzma.LZMAError)


def _check_expansion(expanded: int, stored: int, members: int) -> None:
    if expanded > max(_FREE_BYTES, stored * _MOST_EXPANSION):
        raise FormatError(
            f"the archive expands from {stored:,} to {expanded:,} bytes or more; "
            f"the limit is {_FREE_BYTES >> 20} MiB or {_MOST_EXPANSION} times its size"
        )
    if members > _MOST_MEMBERS:
        raise FormatError(f"the archive has over {_MOST_MEMBERS:,} members")


def is_tar(data: Buffer) -> bool:
    return data[257:262] == b"ustar" or bytes(data[:6]).startswith(
        (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ")
    )


def is_numpy(data: Buffer) -> bool:
    return bytes(data[:6]).startswith((b"PK\x03\x04", b"PK\x05\x06", b"\x93NUMPY"))


class _BoundedMember(tarfile.TarInfo):
    """Checks the size before tarfile reads a long name or an extended header of that size."""

    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "_BoundedMember":
        member = super().frombuf(buf, encoding, errors)
        if member.size < 0 or (member.size > 1 << 20 and not member.isreg()):
            raise FormatError("the tar archive has a header of an impossible size")
        return member


def read_tar(data: Buffer) -> dict[str, memoryview]:
    """The regular files, by name."""
    files, expanded = {}, 0
    try:
        with tarfile.open(fileobj=io.BytesIO(data), tarinfo=_BoundedMember) as archive:
            for number, member in enumerate(archive, 1):
                expanded += member.size
                _check_expansion(expanded, len(data), number)
                if member.isreg() and (file := archive.extractfile(member)):
                    files[posixpath.normpath(member.name)] = memoryview(file.read())
            # tarfile takes a cut or damaged header for the end of the archive.
            archive.fileobj.seek(archive.offset)
            if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise tarfile.ReadError(f"no header or end marker at byte {archive.offset}")
    except (tarfile.TarError, *_DAMAGE) as error:
        raise FormatError(
            f"the tar archive is truncated or damaged: {str(error).splitlines()[0]}"
        ) from None
    return files


def _read_npy(data: Buffer) -> Array:
    header = io.BytesIO(data[: 1 << 16])
    formats = np.lib.format
    is_first = formats.read_magic(header) == (1, 0)
    shape, fortran, dtype = (
        formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0
    )(header)
    if dtype.hasobject:
        raise ValueError("it holds Python objects")
    return np.ndarray(shape, dtype, data, header.tell(), order="F" if fortran else "C")


def read_numpy(data: Buffer) -> Array | dict[str, Array]:
    """A .npy or an .npz file. Unlike np.load, it believes no size before it has seen the bytes."""
    if not is_numpy(data):
        raise FormatError(f"expected a NumPy .npz or .npy file, but this is {identify(data)}")
    name = ""
    try:
        if data[:2] != b"PK":
            return _read_npy(data)
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            _check_expansion(sum(member.file_size for member in members), len(data), len(members))
            arrays = {}
            for member in members:
                name = member.filename.removesuffix(".npy")
                arrays[name] = _read_npy(bytearray(archive.read(member)))
            return arrays
    except FormatError:
        raise
    except Exception as error:  # NumPy's header parser lets many kinds through.
        where = f" at {quoted(name)}" if name else ""
        raise FormatError(f"the NumPy file is truncated or damaged{where}: {error}") from None


def write_npz(file: BinaryIO, arrays: Mapping[str, Array]) -> None:
    """Unlike np.savez, takes any name, and gives the same bytes every time."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            # .npy has no names for bfloat16 and the other types that NumPy lacks.
            plain = array.view(f"V{array.itemsize}") if array.dtype.isbuiltin == 2 else array
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, plain, allow_pickle=False)
