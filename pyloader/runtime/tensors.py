"""Between NumPy arrays, other libraries' tensors and packrt_tensor."""

import ctypes
import math
from functools import cache
from typing import Any

import numpy as np

from pyloader.base.arrays import Array, DType, Shape, address, dtype_named
from pyloader.base.errors import InputError, UnsupportedError, quoted
from pyloader.runtime.native import CData, decode, ffi, lib

TypeCode = tuple[int, int, int]
"""DLPack's code, bits and lanes."""


@cache
def type_code(dtype: DType) -> TypeCode:
    parsed = ffi.new("packrt_dtype *")
    if not lib.packrt_dtype_parse(dtype.name.encode(), parsed):
        raise InputError(f"a tensor cannot have the type {dtype}")
    return parsed.code, parsed.bits, parsed.lanes


def code_named(name: str) -> TypeCode:
    """For a name in a file, which may be in any of TVM's spellings."""
    parsed = ffi.new("packrt_dtype *")
    if not (
        name.isascii() and name.isprintable() and lib.packrt_dtype_parse(name.encode(), parsed)
    ):
        raise UnsupportedError(f"the type {quoted(name)} is unknown")
    return code_of(parsed)


@cache
def type_name(code: TypeCode) -> str:
    name = ffi.new("char[]", lib.PACKRT_DTYPE_NAME_BYTES)
    return decode(lib.packrt_dtype_name(code, name))


def code_of(dtype: CData) -> TypeCode:
    return dtype.code, dtype.bits, dtype.lanes


def numpy_type(code: TypeCode, shape: Shape) -> tuple[DType, Shape]:
    """The lanes of a vector type become a last axis."""
    kind, bits, lanes = code
    if bits < 8 and lanes > 1:
        return np.dtype(np.uint8), (*shape, (bits * lanes + 7) // 8)
    return dtype_named(type_name((kind, bits, 1))), shape if lanes == 1 else (*shape, lanes)


def borrow(tensor: CData) -> Array:
    """A view that does not keep the memory alive, so it must never reach user code."""
    dtype, shape = numpy_type(
        code_of(tensor.dtype), tuple(ffi.unpack(tensor.shape, tensor.rank)) if tensor.rank else ()
    )
    size = math.prod(shape) * dtype.itemsize
    if tensor.device.type != lib.PACKRT_DEVICE_CPU or not lib.packrt_tensor_is_compact(tensor):
        raise UnsupportedError("only compact tensors on the CPU can be passed to Python")
    if not size:
        return np.empty(shape, dtype)
    start = ffi.cast("char *", tensor.data) + tensor.byte_offset
    return np.ndarray(shape, dtype, ffi.buffer(start, size))


def describe(array: Array, keep: list[object]) -> CData:
    """A descriptor of a contiguous array. It is valid while `keep` is."""
    shape = ffi.new("int64_t[]", array.shape)
    tensor = ffi.new("packrt_tensor *")
    tensor.data = ffi.cast("void *", address(array))
    tensor.device.type = lib.PACKRT_DEVICE_CPU
    tensor.rank = array.ndim
    tensor.dtype = type_code(array.dtype)
    tensor.shape = shape
    keep += (array, shape, tensor)
    return tensor


class _Exported:
    """Shows NumPy a DLPack tensor as raw items, and keeps its capsule alive."""

    def __init__(self, tensor: CData, capsule: object) -> None:
        lanes, rank = tensor.dtype.lanes, tensor.rank
        dtype, shape = numpy_type(
            code_of(tensor.dtype), tuple(tensor.shape[i] for i in range(rank))
        )
        strides = None
        if tensor.strides:
            steps = [tensor.strides[i] * lanes for i in range(rank)] + [1] * (lanes > 1)
            strides = tuple(step * dtype.itemsize for step in steps)
        start = int(ffi.cast("uintptr_t", tensor.data)) + tensor.byte_offset
        self._capsule = capsule
        self.__array_interface__ = {
            "version": 3,
            "shape": shape,
            "strides": strides,
            "typestr": f"|V{dtype.itemsize}",
            "data": (start, False) if math.prod(shape) else bytearray(),
        }


def _from_capsule(value: Any) -> Array:
    """For the types that NumPy's own DLPack import lacks, such as bfloat16."""
    capsule = value.__dlpack__()
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    pointer = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    # The capsule stays unconsumed, so its own destructor releases the tensor.
    tensor = ffi.cast("packrt_tensor *", pointer)
    if tensor.dtype.bits < 8 or tensor.device.type != lib.PACKRT_DEVICE_CPU:
        # Only the producer knows how its values are packed, or how to reach its device.
        dtype = numpy_type(code_of(tensor.dtype), ())[0]
        return np.asarray(value.numpy()).astype(dtype, copy=False)
    return np.asarray(_Exported(tensor, capsule)).view(numpy_type(code_of(tensor.dtype), ())[0])


def is_tensor(value: object) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "__dlpack__")


def as_array(value: Any, what: str) -> Array:
    """A NumPy array from an array, a DLPack tensor or plain numbers, without a copy if it can."""
    try:
        if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
            array = np.asarray(value)
        else:
            if getattr(value, "requires_grad", False):
                value = value.detach()
            try:
                array = np.from_dlpack(value)
            except (BufferError, RuntimeError, TypeError):
                array = _from_capsule(value)
    except (BufferError, RuntimeError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{what} cannot be read as a CPU tensor: {error}") from error
    if array.dtype.kind in "OSUMm":
        raise InputError(
            f"{what} must be a tensor of numbers, not {type(value).__name__} of {array.dtype}"
        )
    return array
