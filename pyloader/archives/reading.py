"""Reading archives into memory. No name in one is ever used as a path."""

import bz2
import gzip
import io
import lzma
import posixpath
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from types import SimpleNamespace
from typing import IO, Any, BinaryIO

import numpy as np

from pyloader.base.arrays import Array, DType, Shape, chunks, dtype_named
from pyloader.base.errors import FormatError, UnsupportedError, quoted
from pyloader.base.files import Buffer
from pyloader.base.kinds import BZIP2_MAGIC, GZIP_MAGIC, XZ_MAGIC, FileKind, kind_of
from pyloader.runtime.native import identify

_MOST_TAR_MEMBERS = 10_000
_MOST_ZIP_MEMBERS = 100_000
_FREE_BYTES = 256 << 20
_MOST_EXPANSION = 100
_PEEKED_MEMBERS = 256
_PEEKED_BYTES = 16 << 20
_VIEW_FROM_BYTES = 1 << 20
_MOST_NAME_BYTES = 65_000
_DAMAGE = (OSError, EOFError, ValueError, OverflowError, RuntimeError, zlib.error, lzma.LZMAError)
_COMPRESSIONS: dict[bytes, Callable[[Any], io.BufferedIOBase]] = {
    GZIP_MAGIC: gzip.open,
    BZIP2_MAGIC: bz2.open,
    XZ_MAGIC: lzma.open,
}


def _check_expansion(expanded: int, stored: int, members: int, most_members: int) -> None:
    if expanded > max(_FREE_BYTES, stored * _MOST_EXPANSION):
        raise FormatError(
            f"the archive expands from {stored:,} to {expanded:,} bytes or more; "
            f"the limit is {_FREE_BYTES >> 20} MiB or {_MOST_EXPANSION} times its size"
        )
    if members > most_members:
        raise FormatError(f"the archive has over {most_members:,} members")


def _decompressing(data: Buffer) -> io.BufferedIOBase | None:
    for magic, opener in _COMPRESSIONS.items():
        if bytes(data[: len(magic)]) == magic:
            return opener(_BufferFile(data))
    return None


def is_compressed_file(data: Buffer) -> bool:
    """Whether this is one compressed file, as opposed to a compressed tar archive."""
    if not (stream := _decompressing(data)):
        return False
    try:
        with stream:
            start = stream.read(tarfile.BLOCKSIZE)
        tarfile.TarInfo.frombuf(start, "utf-8", "replace")
    except tarfile.TarError:
        return any(start) and start[257:262] != b"ustar"
    except _DAMAGE:
        pass
    return False


def is_tar(data: Buffer) -> bool:
    """True of anything compressed, since its start may be too short to tell."""
    return kind_of(data) in (FileKind.TAR, FileKind.COMPRESSED)


def decompress(data: Buffer) -> memoryview:
    contents, stream = io.BytesIO(), _decompressing(data)
    assert stream
    try:
        with stream:
            while piece := stream.read(_VIEW_FROM_BYTES):
                contents.write(piece)
                _check_expansion(contents.tell(), len(data), 1, 1)
    except _DAMAGE as error:
        raise FormatError(f"the compressed file is truncated or damaged: {error}") from None
    return memoryview(contents.getvalue())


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
        with tarfile.open(fileobj=_BufferFile(data), tarinfo=_BoundedMember) as archive:
            for number, member in enumerate(archive, 1):
                expanded += member.size
                _check_expansion(expanded, len(data), number, _MOST_TAR_MEMBERS)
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


def peek_tar(data: Buffer, size: int) -> dict[str, bytes]:
    """The first `size` bytes of its first files, as far as any damage."""
    starts = {}
    with (
        suppress(FormatError, tarfile.TarError, *_DAMAGE),
        tarfile.open(fileobj=_BufferFile(data), tarinfo=_BoundedMember) as archive,
    ):
        for member in islice(archive, _PEEKED_MEMBERS):
            if member.isreg() and (file := archive.extractfile(member)):
                starts[member.name] = file.read(size)
            if archive.offset > _PEEKED_BYTES:
                break
    return starts


def read_npy_header(file: IO[bytes]) -> tuple[Shape, bool, DType]:
    """The shape, whether the order is Fortran's, and the type."""
    formats = np.lib.format
    is_first = formats.read_magic(file) == (1, 0)
    return (formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0)(file)


def _read_npy(data: Buffer) -> Array:
    header = io.BytesIO(data[: 1 << 16])
    shape, fortran, dtype = read_npy_header(header)
    if dtype.hasobject:
        raise ValueError("it holds Python objects")
    return np.ndarray(shape, dtype, data, header.tell(), order="F" if fortran else "C")


class _BufferFile(io.RawIOBase):
    """Unlike BytesIO, does not copy a mapped file."""

    def __init__(self, data: Buffer) -> None:
        self._data, self._at = memoryview(data), 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, len(self._data))[whence])
        return self._at

    def read(self, size: int = -1) -> bytes:
        piece = bytes(self._data[self._at : None if size < 0 else self._at + size])
        self._at += len(piece)
        return piece


def _member_data(archive: zipfile.ZipFile, member: zipfile.ZipInfo, data: Buffer) -> Buffer:
    """A large member that is not compressed stays where it is."""
    with archive.open(member) as file:
        if member.compress_type != zipfile.ZIP_STORED or member.file_size < _VIEW_FROM_BYTES:
            contents = bytearray()
            while piece := file.read(_VIEW_FROM_BYTES):
                contents += piece
            return contents
    # The local header ends with the lengths of the name and the extra field that follow it.
    lengths = struct.Struct("<26xHH")
    start = (
        member.header_offset + lengths.size + sum(lengths.unpack_from(data, member.header_offset))
    )
    view, checksum = memoryview(data)[start : start + member.file_size], 0
    for chunk in chunks(np.frombuffer(view, np.uint8)):
        checksum = zlib.crc32(chunk.data, checksum)
    if checksum != member.CRC:
        raise ValueError("bad checksum")
    return view


def read_zip(data: Buffer) -> dict[str, memoryview]:
    """The files, by name, less the arrays of an .npz."""
    try:
        with zipfile.ZipFile(_BufferFile(data)) as archive:
            members = archive.infolist()
            expanded = sum(member.file_size for member in members)
            _check_expansion(expanded, len(data), len(members), _MOST_ZIP_MEMBERS)
            files = {}
            for member in members:
                if member.filename in files:
                    raise ValueError(f"it has {quoted(member.filename)} twice")
                if not member.filename.endswith(("/", ".npy")):
                    files[member.filename] = memoryview(bytes(_member_data(archive, member, data)))
            return files
    except (zipfile.BadZipFile, struct.error, *_DAMAGE) as error:
        raise FormatError(f"the zip archive is truncated or damaged: {error}") from None


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, data: Buffer) -> Array:
    array = _read_npy(_member_data(archive, member, data))
    if array.dtype.kind == "V" and member.comment:
        return array.view(dtype_named(member.comment.decode()))
    return array


def read_numpy(data: Buffer) -> Array | dict[str, Array]:
    """A .npy or an .npz file. Unlike np.load, it believes no size before it has seen the bytes."""
    if not is_numpy(data):
        raise FormatError(f"expected a NumPy .npz or .npy file, but this is {identify(data)}")
    name = ""
    try:
        if data[:2] != b"PK":
            return _read_npy(data)
        with zipfile.ZipFile(_BufferFile(data)) as archive:
            members = archive.infolist()
            expanded = sum(member.file_size for member in members)
            _check_expansion(expanded, len(data), len(members), _MOST_ZIP_MEMBERS)
            arrays = {}
            for member in members:
                name = member.filename.removesuffix(".npy")
                if name in arrays:
                    raise FormatError(f"the NumPy file has the duplicate name {quoted(name)}")
                arrays[name] = _read_member(archive, member, data)
            return arrays
    except FormatError:
        raise
    except Exception as error:  # NumPy's header parser lets many kinds through.
        where = f" at {quoted(name)}" if name else ""
        raise FormatError(f"the NumPy file is truncated or damaged{where}: {error}") from None


def write_npy(file: IO[bytes], array: Array) -> None:
    """Given a real file, NumPy would write past Python's buffer, and miss a full disk."""
    sink: Any = SimpleNamespace(write=file.write)
    np.lib.format.write_array(sink, array, allow_pickle=False)


def write_npz(file: BinaryIO, arrays: Mapping[str, Array]) -> None:
    """Unlike np.savez, takes any name, and gives the same bytes every time."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            text = name.encode(errors="replace")
            if "\0" in name or text.decode() != name or len(text) > _MOST_NAME_BYTES:
                raise UnsupportedError(f"an .npz file cannot hold the name {quoted(name)}")
            entry, plain = zipfile.ZipInfo(f"{name}.npy"), array
            if array.dtype.isbuiltin == 2:
                # .npy has no names for bfloat16 and the like, so the zip entry's comment has it.
                entry.comment, plain = array.dtype.name.encode(), array.view(f"V{array.itemsize}")
            with archive.open(entry, "w", force_zip64=True) as member:
                write_npy(member, plain)
