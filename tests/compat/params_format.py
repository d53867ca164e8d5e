"""TVM's params format in plain Python. It shares no code with the runtime."""

import io
import struct
from typing import NamedTuple

FILE_MAGIC, TENSOR_MAGIC = 0xF7E58D4F05049CB7, 0xDD5E40F096B4A13F
_TENSOR_HEADER = "<QQiiiBBH"


class Record(NamedTuple):
    name: bytes
    dtype: tuple  # code, bits, lanes
    shape: tuple
    data: bytes
    device: tuple = (1, 0)
    reserved: int = 0


def u64(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def string(data):
    return u64(len(data)) + data


def write_names(records):
    return u64(len(records)) + b"".join(string(record.name) for record in records)


def write_tensors(records):
    return b"".join(
        struct.pack(_TENSOR_HEADER, TENSOR_MAGIC, reserved, *device, len(shape), *dtype)
        + u64(*shape)
        + string(data)
        for _, dtype, shape, data, device, reserved in records
    )


def write(records, reserved=0):
    return (
        u64(FILE_MAGIC, reserved)
        + write_names(records)
        + u64(len(records))
        + write_tensors(records)
    )


def read(blob):
    stream = io.BytesIO(blob)

    def take(layout):
        return struct.unpack(layout, stream.read(struct.calcsize(layout)))

    def take_string():
        return take(f"{take('<Q')[0]}s")[0]

    magic, _, count = take("<QQQ")
    assert magic == FILE_MAGIC
    names = [take_string() for _ in range(count)]
    assert take("<Q") == (count,)
    records = []
    for name in names:
        magic, reserved, device, device_id, rank, *dtype = take(_TENSOR_HEADER)
        assert magic == TENSOR_MAGIC
        shape = take(f"<{rank}q")
        records.append(
            Record(name, tuple(dtype), shape, take_string(), (device, device_id), reserved)
        )
    assert not stream.read()
    return records
