"""Reading an ONNX file and its tensors. The file is not trusted."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, numpy_helper

from pyloader.base.arrays import Array, DType
from pyloader.base.errors import FormatError, UnsupportedError, printable, quoted
from pyloader.base.files import read_file, refuse_lfs_pointer
from pyloader.frontends.constants import Constants
from pyloader.runtime.native import identify

INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
ANY = ("float32", "float16", "float64", "bool", *INTEGERS)
"""The types that a tensor may have while a model runs."""
FOUR_BITS = ("int4", "uint4")
"""Only for stored weights, which have an element in each byte once they are read."""


def read_model(data: memoryview) -> onnx.ModelProto:
    try:
        model: onnx.ModelProto = onnx.ModelProto.FromString(bytes(data))
    except DecodeError:
        raise FormatError(
            f"this is {identify(data)}, and cannot be read as an ONNX model: it may be cut short"
        ) from None
    if not model.graph.output:
        raise FormatError("the ONNX model has no outputs, so it may be cut short")
    return model


def text(stored: str | bytes) -> str:
    """Protobuf gives bytes for a name that is not UTF-8."""
    name = stored.decode(errors="replace") if isinstance(stored, bytes) else stored
    return name.replace("\0", "")


def dtype_of(code: int) -> DType:
    """From a number of TensorProto.DataType."""
    if code not in TensorProto.DataType.values() or code == TensorProto.UNDEFINED:
        raise UnsupportedError(f"the element type {code} is unknown")
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code))
    if dtype.name not in (*ANY, *FOUR_BITS):
        raise UnsupportedError(
            f"the type {TensorProto.DataType.Name(code).lower()} is not supported"
        )
    return dtype


class TensorReader:
    def __init__(self, path: str | None, constants: Constants) -> None:
        """External data lies beside the model's `path`. A model that is only bytes has none."""
        self._path = path
        self._constants = constants
        self._files: dict[Path, memoryview] = {}

    def _file(self, location: str) -> memoryview:
        if self._path is None:
            raise UnsupportedError(
                f"its data is in {quoted(location)}, so give the model by its path, in its folder"
            )
        folder = Path(self._path).parent
        # A model hub's cache links both the model and its data into one other folder.
        allowed = folder.resolve(), Path(self._path).resolve().parent
        named = os.path.normpath(location.replace("\\", "/"))
        found = Path(os.path.realpath(folder / named))
        leaves = os.path.isabs(named) or named.split(os.sep)[0] == ".."
        if leaves or not any(found.is_relative_to(each) for each in allowed):
            raise FormatError(f"its data, {quoted(location)}, is outside the model's folder")
        if not os.path.isfile(found):
            raise FormatError(f"its data is in {quoted(location)}, which is not beside the model")
        if found not in self._files:
            self._files[found] = data = read_file(found)
            refuse_lfs_pointer(data, quoted(location))
            self._constants.allow_for(len(data))
        return self._files[found]

    def _external(self, tensor: TensorProto) -> memoryview:
        entries = {entry.key: text(entry.value) for entry in tensor.external_data}
        location = entries.get("location", "")
        data = self._file(location)
        start = int(entries.get("offset", 0))
        size = int(entries.get("length", len(data) - start))
        if start < 0 or size < 0 or start + size > len(data):
            raise FormatError(
                f"{quoted(location)} is truncated: it has {len(data):,} bytes, and this tensor "
                f"ends at {start + size:,}"
            )
        return data[start : start + size]

    def _contents(self, tensor: TensorProto, dtype: DType) -> Any:
        if tensor.data_location != TensorProto.EXTERNAL:
            return numpy_helper.to_array(tensor)
        data = self._external(tensor)
        if dtype.name in FOUR_BITS:
            inline = TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=bytes(data))
            return numpy_helper.to_array(inline)
        return np.frombuffer(data, dtype.newbyteorder("<")).reshape(tensor.dims)

    def array(self, tensor: TensorProto) -> Array:
        dtype, shape = dtype_of(tensor.data_type), list(tensor.dims)
        if len(shape) > 32 or min(shape, default=0) < 0 or math.prod(filter(None, shape)) > 2**40:
            raise FormatError(f"{shape[:40]} is not a valid shape")
        try:
            array = np.asarray(self._contents(tensor, dtype))
        except (ValueError, TypeError, OverflowError) as error:
            raise FormatError(
                f"its data does not fit {dtype.name}{shape} ({printable(error)})"
            ) from None
        # Tensors can share external data, and a function's are read at each call.
        self._constants.spend(shape)
        return np.asarray(array.view(np.uint8) != 0) if dtype == np.bool_ else array
