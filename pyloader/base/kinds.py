"""Recognising a file by its first bytes. For a phrase to put in a message, there is `identify`."""

import re
from enum import Enum, auto

from pyloader.base.files import Buffer

START_BYTES = 4096
"""All that `kind_of` looks at."""
PARAMS_MAGIC = bytes.fromhex("b79c04054f8de5f7")
BUNDLE_MAGIC = b"\x89PRT\r\n\x1a\n"
BMODEL_MAGIC = b"\xee\xaa\x55\xff"
GZIP_MAGIC, BZIP2_MAGIC, XZ_MAGIC = b"\x1f\x8b", b"BZh9", b"\xfd7zXZ"

_ELF_OBJECT_TYPES = (b"\1\0", b"\0\1")  # ET_REL, in either byte order
# An ONNX model opens with its IR version, and then a field of text or its graph.
_ONNX_START = re.compile(rb"\x08[\x00-\x1f][\x12\x1a\x22\x28\x3a].{6}", re.DOTALL)
_TVM_SOURCE = re.compile(rb'#\s*include\s*["<]tvm/|__tvm_dev_mblob\s*\[')


class FileKind(Enum):
    LIBRARY = auto()
    OBJECT = auto()
    SOURCE = auto()
    """C that TVM wrote."""
    PARAMS = auto()
    JSON = auto()
    TFLITE = auto()
    ONNX = auto()
    BUNDLE = auto()
    BMODEL = auto()
    ZIP = auto()
    TAR = auto()
    COMPRESSED = auto()
    """One file, or a tar archive."""
    OTHER = auto()


def kind_of(data: Buffer) -> FileKind:
    start = bytes(data[:START_BYTES])
    if start.startswith(b"\x7fELF"):
        return FileKind.OBJECT if start[16:18] in _ELF_OBJECT_TYPES else FileKind.LIBRARY
    if start.startswith(PARAMS_MAGIC):
        return FileKind.PARAMS
    if start[4:8] == b"TFL3":
        return FileKind.TFLITE
    if start.startswith(BUNDLE_MAGIC):
        return FileKind.BUNDLE
    if start.startswith(BMODEL_MAGIC):
        return FileKind.BMODEL
    # MediaPipe pads the start of a .task file, to align the models in it.
    if start[:64].lstrip(b"\0").startswith(b"PK\x03\x04"):
        return FileKind.ZIP
    if start.startswith((GZIP_MAGIC, BZIP2_MAGIC, XZ_MAGIC)):
        return FileKind.COMPRESSED
    if start[257:262] == b"ustar":
        return FileKind.TAR
    if _ONNX_START.match(start):
        return FileKind.ONNX
    # Without NULs and a byte order mark, UTF-16 and UTF-32 read as ASCII.
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if text.startswith(b"{"):
        return FileKind.JSON
    return FileKind.SOURCE if _TVM_SOURCE.search(text) else FileKind.OTHER
