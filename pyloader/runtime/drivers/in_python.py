"""Drivers that are written in Python."""

import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import prod
from types import MappingProxyType
from typing import Any

from pyloader.base.arrays import DType, Shape
from pyloader.base.errors import Error, InputError, UnsupportedError, quoted
from pyloader.runtime.callbacks import define_callback
from pyloader.runtime.devices import Device
from pyloader.runtime.native import (
    CData,
    decode,
    encode,
    ffi,
    lib,
    send_cause_through_c,
    send_through_c,
)
from pyloader.runtime.tensors import borrow, code_of, numpy_type


@dataclass(frozen=True)
class DeviceTensor:
    """An argument of a driver's function."""

    address: int
    shape: Shape
    dtype: DType

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize


class Driver(Device):
    """Subclass it. As it stands it is the stub: everything is unsupported.

    Copies and functions may be queued, but must take effect in order, by the end of `sync`.
    """

    @property
    def functions(self) -> Mapping[str, Callable[..., object]]:
        """By name. Each gets a DeviceTensor for each input, and then for each output."""
        return MappingProxyType({})

    def alloc(self, size: int, alignment: int) -> int:
        """Returns an address."""
        raise UnsupportedError("the driver's alloc is unsupported")

    def release(self, address: int) -> None:
        raise UnsupportedError("the driver's release is unsupported")

    def copy_in(self, address: int, data: bytes) -> None:
        raise UnsupportedError("the driver's copy_in is unsupported")

    def copy_out(self, address: int, buffer: memoryview) -> None:
        """Fills `buffer`, which is read after the next `sync`."""
        raise UnsupportedError("the driver's copy_out is unsupported")

    def sync(self) -> None:
        raise UnsupportedError("the driver's sync is unsupported")

    def _driver(self, keep: list[object]) -> CData:
        functions = dict(self.functions)
        entries = ffi.new("packrt_function[]", len(functions))
        for entry, (name, function) in zip(entries, functions.items(), strict=True):
            if not callable(function):
                raise InputError(f"the function {quoted(name)} is not callable")
            text, handle = ffi.new("char[]", encode(name)), ffi.new_handle(function)
            entry.name, entry.context, entry.run = text, handle, lib.pyloader_device_function
            keep += (text, handle)
        table = ffi.new("packrt_table *", (entries, len(entries), ffi.NULL))
        context = ffi.new_handle(_Bridge(self))
        fields = {"device_type": self.device_type, "context": context, "functions": table}
        for name in ("alloc", "release", "copy_in", "copy_out", "sync"):
            fields[name] = getattr(lib, f"pyloader_{name}")
        driver = ffi.new("packrt_driver *", fields)
        keep += (entries, table, context, driver)
        return driver[0]


class _Bridge:
    """Gives the driver buffers of its own, so that one that it keeps cannot outlive C's memory."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self._awaited: list[tuple[CData, memoryview]] = []

    def alloc(self, size: int, alignment: int, address: CData) -> None:
        given = self.driver.alloc(size, alignment)
        try:
            address[0] = given
        except (TypeError, OverflowError):
            raise InputError(f"the driver's alloc returned {given!r}, not an address") from None

    def copy_in(self, address: int, source: CData, size: int) -> None:
        self.driver.copy_in(address, bytes(ffi.buffer(source, size)))

    def copy_out(self, target: CData, address: int, size: int) -> None:
        buffer = memoryview(bytearray(ffi.buffer(target, size)))
        self.driver.copy_out(address, buffer)
        self._awaited.append((target, buffer))

    def sync(self) -> None:
        awaited, self._awaited = self._awaited, []
        self.driver.sync()
        for target, buffer in awaited:
            ffi.memmove(target, buffer, len(buffer))


def _reported(action: Callable[[], object], error: CData) -> int:
    try:
        action()
    except BaseException as exception:
        if not isinstance(exception, Exception):
            return send_through_c(exception, error)
        return send_cause_through_c(exception, error)
    return int(lib.PACKRT_OK)


def _forward(method: Callable[..., None]) -> None:
    def entry(context: CData, *args: Any) -> int:
        return _reported(lambda: method(ffi.from_handle(context), *args[:-1]), args[-1])

    define_callback(method.__name__, entry)


def _argument(tensor: CData) -> object:
    if tensor.device.type == lib.PACKRT_DEVICE_CPU:
        return borrow(tensor).copy()
    dtype, shape = numpy_type(code_of(tensor.dtype), tuple(tensor.shape[0 : tensor.rank]))
    return DeviceTensor(int(ffi.cast("uintptr_t", tensor.data)), shape, dtype)


def _call(call: CData) -> None:
    values = call.args[0 : call.count]
    if any(value.type != lib.PACKRT_TYPE_TENSOR for value in values):
        raise Error(f"the driver's {quoted(decode(call.function.name))} takes only tensors")
    ffi.from_handle(call.function.context)(*(_argument(getattr(v, "as").tensor) for v in values))


def _release(context: CData, address: int) -> None:
    try:
        ffi.from_handle(context).driver.release(address)
    except Exception:
        # As in any finalizer, there is no caller to tell.
        traceback.print_exc()


for _method in (_Bridge.alloc, _Bridge.copy_in, _Bridge.copy_out, _Bridge.sync):
    _forward(_method)
define_callback("release", _release, None)
define_callback("device_function", lambda call: _reported(lambda: _call(call), call.error))
