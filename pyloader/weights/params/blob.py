"""TVM's params format, read and written by the C runtime."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np

from pyloader.base.arrays import Array, DType, chunks
from pyloader.base.errors import Error, FormatError, InputError, UnsupportedError, about, quoted
from pyloader.base.json_text import parse_json
from pyloader.base.writing import reserve
from pyloader.runtime.callbacks import define_callback
from pyloader.runtime.memory import pointer_to
from pyloader.runtime.native import CData, Outcome, ffi, lib
from pyloader.runtime.planning import argument_types
from pyloader.runtime.tensors import TypeCode, as_array, code_of, numpy_type, type_name
from pyloader.weights.params.types import (
    GraphTypes,
    StoredTensor,
    Version,
    current_codes,
    pack_bits,
    stored_code,
    unpack_bits,
)
from pyloader.weights.records import Place, checked_shape, typed_view

TENSOR_MAGIC = bytes.fromhex("3fa1b496f0405edd")
_FIXED_FILE_BYTES, _FIXED_TENSOR_BYTES = 32, 48
# A last tensor of this name holds JSON that says which tensors make up which lists.
LISTS = "__packrt_lists__"


@dataclass(frozen=True)
class _Encoding:
    """What a tensor's array does not say about how it was stored."""

    dtype: DType
    code: TypeCode
    reserved: int
    device: tuple[int, int]
    stray: bytes


class Params(dict[str, Any]):
    """Arrays, or lists of arrays, by name. It remembers its file's encoding, and saves the same."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._names: dict[str, list[str]] = {}
        self._encodings: dict[str, _Encoding] = {}
        self._places: dict[str, Place] = {}
        self._version: Version | None = None
        self._reserved = 0
        self._trailer = b""

    def _add(self, name: str, array: Array, place: Place) -> None:
        if name in self:
            raise FormatError(f"duplicate name {quoted(name)}, with data at byte {place.offset}")
        self[name], self._places[name] = array, place

    def flat(self) -> dict[str, Array]:
        """Every tensor by the name that it has in the file, as TVM sees them."""
        return flatten(self)[0]

    def copy(self) -> "Params":
        duplicate = Params(self)
        vars(duplicate).update(vars(self))
        return duplicate


def is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def flatten(
    params: Mapping[str, Any], names: Mapping[str, Sequence[str]] | None = None
) -> tuple[dict[str, Array], dict[str, list[str]]]:
    """The tensors by name, and the names that make up each list."""
    if not isinstance(params, Mapping):
        raise InputError(
            f"params must be a dict of tensors, or of lists of them, not {type(params).__name__}"
        )
    names = names or (params._names if isinstance(params, Params) else {})
    tensors, lists = {}, {}
    for key, value in params.items():
        if not isinstance(key, str):
            raise InputError(f"a name in the params must be text, not {key!r}")
        if type(value) is np.ndarray and value.dtype.kind in "iuf":
            # The usual case, of which a model may have many thousands.
            tensors[key] = value
            continue
        if not is_list(value):
            tensors[key] = as_array(value, quoted(key))
            continue
        known = names.get(key, ())
        members = lists[key] = list[str]()
        for index, item in enumerate(value):
            if isinstance(item, int | float | list | tuple):
                raise InputError(
                    f"{quoted(key)} is a list of plain numbers, not of tensors; make it an array"
                )
            name = known[index] if len(known) == len(value) else f"{key}/{index}"
            while name in tensors or name in params:
                name = f"{key}/{name}"
            tensors[name] = as_array(item, f"item {index} of {quoted(key)}")
            members.append(name)
    return tensors, lists


def _stored_tensors(cursor: CData, data: memoryview) -> Iterator[StoredTensor]:
    whole, param = np.frombuffer(data, np.uint8), ffi.new("packrt_param *")
    while lib.packrt_params_next(cursor, param):
        yield StoredTensor(
            ffi.unpack(param.name, param.name_bytes).decode(errors="surrogateescape"),
            code_of(param.dtype),
            tuple(param.shape[0 : param.rank]),
            whole[param.data_offset : param.data_offset + param.bytes],
            param.data_offset,
            param.reserved,
            (param.device.type, param.device.id),
            param.name_offset,
        )


@dataclass(frozen=True)
class StoredBlob:
    """A blob's tensors as they are stored, up to the first fault if there is one."""

    tensors: list[StoredTensor]
    reserved: int
    end: int
    fault: BaseException | None
    truncated: bool


def _duplicate_name(tensors: Sequence[StoredTensor]) -> FormatError | None:
    seen = set()
    for tensor in tensors:
        if tensor.name in seen:
            fault = FormatError(
                f"params: duplicate name {quoted(tensor.name)} at byte {tensor.name_offset}"
            )
            fault.offset = tensor.name_offset
            return fault
        seen.add(tensor.name)
    return None


def read_stored_blob(data: memoryview) -> StoredBlob:
    cursor, outcome, start = ffi.new("packrt_params *"), Outcome(), pointer_to(data)
    status = lib.packrt_params_open(cursor, start, len(data), outcome.error)
    tensors = list(_stored_tensors(cursor, data))
    fault = outcome.exception(status) if status else _duplicate_name(tensors)
    return StoredBlob(tensors, cursor.reserved, cursor.end, fault, status == lib.PACKRT_TRUNCATED)


def _decode(tensor: StoredTensor, code: TypeCode) -> tuple[Array, bytes]:
    dtype, shape = numpy_type(code, checked_shape(tensor.shape))
    count, bits = math.prod(shape), code[1]
    if code[2] > 1 and tensor.data.size < count * dtype.itemsize:
        raise UnsupportedError(
            f"TVM saved only {tensor.data.size} of the {count * dtype.itemsize} bytes of this "
            f"{type_name(code)} tensor, as it does for every vector type"
        )
    stored = typed_view(tensor.data, dtype, shape)
    if bits >= 8 or code[2] > 1:
        return stored, b""
    values = unpack_bits(tensor.data, bits, count).view(dtype).reshape(shape)
    return values, tensor.data[count * bits // 8 :].tobytes()


def _restore_lists(params: Params) -> None:
    manifest = parse_json(params.pop(LISTS).tobytes(), quoted(LISTS))
    tensors = dict(params)
    params.clear()
    try:
        for key, names in manifest.items():
            params[key] = (
                tensors.pop(key) if names is None else [tensors.pop(name) for name in names]
            )
            params._names[key] = names or []
    except (AttributeError, KeyError, TypeError):
        raise FormatError(f"{quoted(LISTS)} does not match the tensors of the file") from None
    if clash := next((name for name in tensors if name in params), None):
        raise FormatError(f"duplicate name {quoted(clash)}, for a list and for a tensor")
    params.update(tensors)


def decode_tensors(
    tensors: Sequence[StoredTensor], version: Version | None, graph_types: GraphTypes | None
) -> Params:
    params = Params()
    for tensor, code in zip(tensors, current_codes(tensors, version, graph_types), strict=True):
        try:
            array, stray = _decode(tensor, code)
        except Error:
            with about(quoted(tensor.name)):
                raise
        params._add(tensor.name, array, Place(tensor.offset, tensor.data.size))
        params._encodings[tensor.name] = _Encoding(
            array.dtype, tensor.code, tensor.reserved, tensor.device, stray
        )
        if code != tensor.code:
            # So that tensors added later are written for the same TVM.
            is_bool = code[0] == lib.PACKRT_BOOL
            params._version = (params._version or (0, 22)) if is_bool else (0, 20)
    params._version = version or params._version
    if LISTS in params:
        _restore_lists(params)
    return params


def read_params(
    data: memoryview, version: Version | None = None, graph_types: GraphTypes | None = None
) -> Params:
    layout = read_stored_blob(data)
    if layout.fault:
        raise layout.fault
    params = decode_tensors(layout.tensors, version, graph_types)
    params._reserved, params._trailer = layout.reserved, bytes(data[layout.end :])
    return params


def read_embedded(blob: memoryview) -> tuple[bytes, Params] | None:
    """The graph and weights in a library's `__tvm_dev_mblob`, if it has them."""
    graph, cursor, outcome = ffi.new("packrt_bytes *"), ffi.new("packrt_params *"), Outcome()
    start = pointer_to(blob)
    outcome.check(lib.packrt_tvm_blob_open(start, len(blob), graph, cursor, outcome.error))
    if not graph.data:
        return None
    graph_json = bytes(ffi.buffer(graph.data, graph.size))
    return graph_json, decode_tensors(
        list(_stored_tensors(cursor, blob)), None, lambda: argument_types(graph_json)
    )


def _collect(context: CData, data: CData, size: int) -> bool:
    ffi.from_handle(context).extend(ffi.buffer(data, size))
    return True


define_callback("write", _collect, False)


def _describe(
    name: str, array: Array, origin: Params, version: Version | None, param: CData
) -> bytes:
    """Fills in all but the name. Returns the stray bytes that followed sub-byte values."""
    if array.ndim > lib.PACKRT_MAX_RANK:
        raise InputError(f"{quoted(name)} has over {lib.PACKRT_MAX_RANK} dimensions")
    known = origin._encodings.get(name)
    shape = array.shape
    if known and known.code[2] > 1 and shape[-1:] != numpy_type(known.code, ())[1]:
        known = None
    if known and known.dtype != array.dtype:
        known = None
    if known:
        param.dtype, param.reserved, param.device = known.code, known.reserved, known.device
    if known and known.code[2] > 1:
        shape = shape[:-1]
    elif version or not known:
        with about(quoted(name)):
            param.dtype = stored_code(array.dtype, version or origin._version)
    param.rank, param.shape, param.bytes = len(shape), shape, array.nbytes
    return known.stray if known else b""


def _packed_payload(array: Array, bits: int, stray: bytes) -> Array:
    payload = np.zeros(array.size, np.uint8)
    whole_bytes, spare_bits = divmod(array.size * bits, 8)
    if len(stray) == array.size - whole_bytes:
        payload[whole_bytes:] = np.frombuffer(stray, np.uint8)
        payload[whole_bytes : whole_bytes + 1] &= 0xFF >> spare_bits
    packed = pack_bits(array, bits)
    payload[: packed.size] |= packed
    return payload


def write_params(
    file: BinaryIO,
    params: Mapping[str, Any],
    version: Version | None = None,
    names: Mapping[str, Sequence[str]] | None = None,
) -> None:
    tensors, lists = flatten(params, names)
    if LISTS in tensors:
        raise InputError(f"the name {quoted(LISTS)} is reserved")
    if lists:
        manifest = json.dumps({key: lists.get(key) for key in params}, separators=(",", ":"))
        tensors[LISTS] = np.frombuffer(manifest.encode(), np.uint8)
    origin = params if isinstance(params, Params) else Params()
    described = ffi.new("packrt_param[]", len(tensors))
    try:
        texts = [pointer_to(name.encode(errors="surrogateescape")) for name in tensors]
    except UnicodeEncodeError as error:
        raise InputError(f"the name {quoted(error.object)} is not valid Unicode") from None
    strays = []
    for param, text, (name, array) in zip(described, texts, tensors.items(), strict=True):
        param.name, param.name_bytes = text, len(text)
        strays.append(_describe(name, array, origin, version, param))

    sizes = (_FIXED_TENSOR_BYTES + p.name_bytes + 8 * p.rank + p.bytes for p in described)
    reserve(file, _FIXED_FILE_BYTES + sum(sizes) + len(origin._trailer))
    header, outcome = bytearray(), Outcome()
    sink = (lib.pyloader_write, ffi.new_handle(header))
    outcome.check(
        lib.packrt_params_write_names(
            sink, described, len(tensors), origin._reserved, outcome.error
        )
    )
    for index, array in enumerate(tensors.values()):
        outcome.check(lib.packrt_params_write_header(sink, described + index, outcome.error))
        file.write(header)
        header.clear()
        bits, lanes = described[index].dtype.bits, described[index].dtype.lanes
        if bits < 8 and lanes == 1 and array.dtype != np.bool_:
            array = _packed_payload(array, bits, strays[index])
        for piece in chunks(array):
            file.write(piece.data)
    file.write(header + origin._trailer)
