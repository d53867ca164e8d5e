"""A plan's records, as docs/bundle-format.md lays them out."""

import struct

import numpy as np

from pyloader.base.arrays import Array

VARIABLE_HOME = 4

_HEADER = struct.Struct("<16s10I")
_INDEX = np.dtype("<u4")
_SIZE = np.dtype("<u8")
_ARENA = np.dtype(
    [("device", _INDEX), ("fast_bytes", _INDEX), ("bytes", _SIZE), ("weight_bytes", _SIZE)]
)
_TENSOR = np.dtype(
    [
        ("type", "V4"),
        ("name", _INDEX),
        ("first_dim", _INDEX),
        ("slot", _INDEX),
        ("rank", "u1"),
        ("home", "u1"),
        ("arena", "V6"),
        ("offset", _SIZE),
    ]
)
_NODE = np.dtype(
    [("name", _INDEX), ("call", "V12"), ("scratch_offset", _SIZE), ("scratch_bytes", _SIZE)]
)
_SECTIONS = {
    "arenas": _ARENA,
    "tensors": _TENSOR,
    "nodes": _NODE,
    "functions": np.dtype([("name", _INDEX), ("compiler", _INDEX)]),
    "inputs": _INDEX,
    "outputs": _INDEX,
    "weights": _INDEX,
    "arguments": _INDEX,
    "dims": np.dtype("<i8"),
    "strings": np.dtype("u1"),
}


class StoredPlan:
    """The sections of a plan that the C runtime has accepted, as arrays that can be changed."""

    def __init__(self, data: memoryview) -> None:
        self._fields, *counts = _HEADER.unpack_from(data)
        self.sections: dict[str, Array] = {}
        at = _HEADER.size
        for (name, record), length in zip(_SECTIONS.items(), counts, strict=True):
            self.sections[name] = section = np.frombuffer(data, record, length, at).copy()
            at += section.nbytes + -section.nbytes % 8
        self._strings = self.sections["strings"].tobytes()

    def string(self, offset: int) -> bytes:
        return self._strings[offset : self._strings.index(0, offset)]

    def to_bytes(self) -> bytes:
        header = _HEADER.pack(self._fields, *map(len, self.sections.values()))
        return header + b"".join(s.tobytes() + bytes(-s.nbytes % 8) for s in self.sections.values())
