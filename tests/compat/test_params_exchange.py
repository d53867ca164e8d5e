"""Plain Python, C, the public functions and TVM each read the params that the others write."""

import math
import random

import ml_dtypes
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from compat import params_format
from compat.params_format import Record
from pyloader import load_params, save_params
from pyloader._native import ffi, lib
from support import DATA, need_module, shared

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=80)
TODAY = "0.27"

FLOAT8 = ["e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]
WHOLE_BYTE_TYPES = {
    **{(0, bits, 1): f"int{bits}" for bits in (8, 16, 32, 64)},
    **{(1, bits, 1): f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{(2, bits, 1): f"float{bits}" for bits in (16, 32, 64)},
    (4, 16, 1): "bfloat16",
    (6, 8, 1): "bool",
    **{(code, 8, 1): f"float8_{name}" for code, name in enumerate(FLOAT8, 7)},
}
SUB_BYTE_TYPES = {
    **{(0, bits, 1): f"int{bits}" for bits in (2, 4)},
    **{(1, bits, 1): f"uint{bits}" for bits in (2, 4)},
    (15, 6, 1): "float6_e2m3fn",
    (16, 6, 1): "float6_e3m2fn",
    (17, 4, 1): "float4_e2m1fn",
}
TYPES = WHOLE_BYTE_TYPES | SUB_BYTE_TYPES
OLD_TYPES = {(1, 1, 1): "bool", (6, 8, 1): "float8_e4m3fn", (7, 8, 1): "float8_e5m2"}


def random_record(name, dtype, shape, seed, types=TYPES):
    """Any bit patterns, NaNs included. Sub-byte values are packed, and followed by zeros."""
    rng, count, bits = random.Random(seed), math.prod(shape), dtype[1]
    if types[dtype] == "bool":
        data = bytes(rng.getrandbits(1) for _ in range(count))
    elif bits < 8:
        data = (rng.getrandbits(count * bits) << count * (8 - bits)).to_bytes(count, "big")
    else:
        data = rng.randbytes(count * bits // 8)
    return Record(name.encode(), dtype, tuple(shape), data)


def record_lists(types):
    names = st.text(max_size=12) | st.sampled_from(["conv1.weight", "重み/0", "وزن", "🧮" * 90])
    shapes = st.lists(st.integers(0, 5), max_size=4) | st.lists(
        st.sampled_from([1, 1, 1, 1, 2]), max_size=32
    ).filter(lambda shape: math.prod(shape) <= 512)
    dtypes = st.sampled_from(list(types))
    one = st.builds(random_record, names, dtypes, shapes, st.integers(0, 999), st.just(types))
    return st.lists(one, max_size=8, unique_by=lambda record: record.name)


def many(types):
    """Every type in every kind of shape, in over a thousand tensors."""
    shapes = [(), (0,), (7,), (2, 0, 3), (3, 1, 4), (1,) * 32]
    kinds = [(dtype, shape) for dtype in types for shape in shapes]
    return [random_record(f"p{-i}", *kinds[i % len(kinds)], i, types) for i in range(1100)]


def to_arrays(records, types=TYPES):
    arrays = {}
    for name, dtype, shape, data, *_ in records:
        kind, bits = types[dtype], dtype[1]
        if bits < 8 and kind != "bool":
            digits = "".join(f"{byte:08b}" for byte in data)
            data = bytes(int(digits[i * bits :][:bits], 2) for i in range(len(data)))
        arrays[name.decode()] = np.frombuffer(data, getattr(ml_dtypes, kind, kind)).reshape(shape)
    return arrays


def contents(arrays):
    return [(name, a.dtype.name, a.shape, a.tobytes()) for name, a in arrays.items()]


def loadable_by_tvm(records):
    """TVM refuses even its own file if a tensor is empty and its first dimension is not 0."""
    return [record for record in records if record.data or record.shape[0] == 0]


def c_records(cursor, fetch):
    records, param = [], ffi.new("packrt_param *")
    while lib.packrt_params_next(cursor, param):
        name, data = fetch(param)
        dtype = (param.dtype.code, param.dtype.bits, param.dtype.lanes)
        shape, device = tuple(param.shape[0 : param.rank]), (param.device.type, param.device.id)
        records.append(Record(name, dtype, shape, data, device, param.reserved))
    assert (cursor.count, cursor.end) == (len(records), cursor.size)
    return records


def c_read(blob):
    def fetch(param):
        data = ffi.buffer(param.data, param.bytes)[:]
        assert blob[param.data_offset : param.data_offset + param.bytes] == data
        return ffi.unpack(param.name, param.name_bytes), data

    cursor = ffi.new("packrt_params *")
    assert lib.packrt_params_open(cursor, blob, len(blob), ffi.NULL) == lib.PACKRT_OK
    return c_records(cursor, fetch)


def c_read_source(blob):
    @ffi.callback("bool(void *, size_t, void *, size_t)")
    def read(_, offset, buffer, size):
        if offset + size > len(blob):
            return False
        ffi.memmove(buffer, blob[offset : offset + size], size)
        return True

    def fetch(param):
        name, data = ffi.new("char[]", param.name_bytes + 1), ffi.new("char[]", param.bytes)
        assert not lib.packrt_params_read_name(cursor, param, name, len(name), ffi.NULL)
        third = param.bytes // 3
        for start, size in (third, param.bytes - third), (0, third):
            assert not lib.packrt_params_read_data(
                cursor, param, start, data + start, size, ffi.NULL
            )
        return ffi.unpack(name, param.name_bytes), ffi.buffer(data)[:]

    cursor = ffi.new("packrt_params *")
    assert not lib.packrt_params_open_source(cursor, (read, ffi.NULL), len(blob), ffi.NULL)
    return c_records(cursor, fetch)


def c_write(records):
    blob, keep = bytearray(), []

    @ffi.callback("bool(void *, const void *, size_t)")
    def write(_, data, size):
        blob.extend(ffi.buffer(data, size))
        return True

    params = ffi.new("packrt_param[]", len(records))
    for param, record in zip(params, records, strict=True):
        keep += [ffi.from_buffer(record.name), ffi.from_buffer(record.data)]
        param.name, param.data = keep[-2:]
        param.name_bytes, param.bytes = len(record.name), len(record.data)
        param.dtype, param.rank, param.shape = record.dtype, len(record.shape), record.shape
        param.device, param.reserved = record.device, record.reserved
    assert not lib.packrt_params_write((write, ffi.NULL), params, len(records), ffi.NULL)
    return bytes(blob)


READERS = [params_format.read, c_read, c_read_source]


@pytest.fixture(scope="module")
def tvm():
    return need_module("tvm").runtime


@SEEDED
@given(record_lists(TYPES))
@example(many(TYPES))
def test_every_writer_gives_the_same_bytes_and_every_reader_the_same_tensors(records):
    blob, arrays = params_format.write(records), to_arrays(records)
    assert c_write(records) == blob
    assert save_params(arrays) == blob
    for read in READERS:
        assert read(blob) == records
    assert contents(load_params(blob, tvm_version=TODAY)) == contents(arrays)


@SEEDED
@given(record_lists(WHOLE_BYTE_TYPES))
@example(many(WHOLE_BYTE_TYPES))
def test_tvm_writes_our_bytes_and_reads_them(tvm, records):
    arrays = to_arrays(records)
    tensors = {name: tvm.tensor(array) for name, array in arrays.items()}
    theirs = bytes(tvm.save_param_dict(tensors))
    for read in READERS:
        assert read(theirs) == records
    assert contents(load_params(theirs, tvm_version=TODAY)) == contents(arrays)
    for ours in (
        params_format.write(records),
        c_write(records),
        save_params(arrays),
        save_params(tensors),
    ):
        assert ours == theirs
    arrays = to_arrays(loadable_by_tvm(records))
    loaded = tvm.load_param_dict(save_params(arrays))
    assert contents({str(name): tensor.numpy() for name, tensor in loaded.items()}) == contents(
        arrays
    )


@pytest.mark.parametrize("count", [1, 2, 7, 8, 33])
def test_float4_from_tvm_has_the_same_values(tvm, count):
    """TVM saves stray memory after these, and overruns its buffer when it loads them."""
    arrays = to_arrays([random_record("w", (17, 4, 1), (count,), count)])
    theirs = bytes(tvm.save_param_dict({"w": tvm.tensor(arrays["w"])}))
    loaded = load_params(theirs)
    assert contents(loaded) == contents(to_arrays(params_format.read(theirs))) == contents(arrays)
    assert save_params(loaded) == theirs


@SEEDED
@given(record_lists(OLD_TYPES))
def test_the_type_codes_of_older_tvm(records):
    blob, arrays = params_format.write(records), to_arrays(records, OLD_TYPES)
    assert save_params(arrays, tvm_version="0.18") == c_write(records) == blob
    assert contents(load_params(blob, tvm_version="0.18")) == contents(arrays)


@SEEDED
@given(
    record_lists({code: name for code, name in TYPES.items() if code[0] not in (6, 7)}),
    st.integers(1, 2**64 - 1),
    st.integers(0, 2**31 - 1),
)
def test_fields_that_arrays_lack_survive(records, reserved, device_id):
    records = [record._replace(reserved=reserved, device=(1, device_id)) for record in records]
    assert c_write(records) == params_format.write(records)
    blob = params_format.write(records, reserved)
    assert c_read(blob) == c_read_source(blob) == records
    assert save_params(load_params(blob)) == blob


@SEEDED
@given(record_lists(WHOLE_BYTE_TYPES), st.integers(0, 8))
def test_tvm_reads_the_tensors_of_saved_lists(tvm, records, split):
    arrays = list(to_arrays(loadable_by_tvm(records)).values())
    blob = save_params({"main": arrays[:split], "other": arrays[split:]})
    loaded = [tensor.numpy() for tensor in tvm.load_param_dict(blob).values()]
    assert contents(dict(enumerate(loaded[: len(arrays)]))) == contents(dict(enumerate(arrays)))


@pytest.mark.parametrize("folder", [None, "params", "tvm", "wild"], ids=lambda name: name or "data")
def test_recorded_files_are_read_and_written_alike(folder):
    paths = sorted((shared(folder) if folder else DATA).rglob("*.params"))
    assert paths
    for path in paths:
        blob = path.read_bytes()
        records = params_format.read(blob)
        assert c_read(blob) == c_read_source(blob) == records, path
        assert c_write(records) == params_format.write(records) == blob, path
