"""Drivers that are written in C: the simulator, the recording stub, and a vendor's own."""

import ctypes
import os
from collections.abc import Mapping
from typing import Any

from pyloader.base.errors import InputError, UnsupportedError, listing, printable, quoted
from pyloader.base.files import PathLike
from pyloader.runtime.callbacks import define_callback
from pyloader.runtime.devices import TURNS, Device, checked_type
from pyloader.runtime.functions import FunctionTable, PythonFunction
from pyloader.runtime.memory import owned
from pyloader.runtime.native import CData, decode, encode, ffi, lib

_OPERATIONS = ("alloc", "copy_in", "copy_out", "call", "sync")


class Simulator(Device):
    """An accelerator with its own addresses, a limited memory and a queue.

    Args:
        functions: by name, a Python kernel or the name of a built-in one. The model's own
            functions run on it too.
        cpu_kernels: whether the TVM kernels that it runs were built for the CPU.
    """

    def __init__(
        self,
        functions: Mapping[str, PythonFunction | str] | None = None,
        *,
        memory_bytes: int = 1 << 28,
        device_type: int = lib.PACKRT_DEVICE_EXTERNAL,
        cpu_kernels: bool = False,
    ) -> None:
        if not isinstance(memory_bytes, int) or not 0 <= memory_bytes < 2**60:
            raise InputError(f"{memory_bytes!r} is not a size of memory")
        self.device_type = checked_type(device_type)
        self._functions = dict(functions or {})
        self._options = {
            "memory_bytes": memory_bytes,
            "device_type": device_type,
            "cpu_kernels": bool(cpu_kernels),
        }
        self._python = FunctionTable(
            {n: f for n, f in self._functions.items() if not isinstance(f, str)}
        )
        self._names = [ffi.new("char[]", encode(name)) for name in self._functions]
        self._entries = ffi.new("packrt_function[]", len(self._names))
        for index, (name, function) in enumerate(self._functions.items()):
            known = function if isinstance(function, str) else name
            if not (found := lib.packrt_table_find(self._python.pointer, encode(known))):
                raise InputError(f"there is no built-in kernel {quoted(known)}")
            self._entries[index] = found[0]
            self._entries[index].name = self._names[index]
        self._table = ffi.new("packrt_table *", (self._entries, len(self._entries), ffi.NULL))
        made = lib.packrt_simulator_new(
            ffi.new("packrt_simulator_options *", {**self._options, "functions": self._table})
        )
        if not made:
            raise MemoryError
        self._pointer = owned(made, lib.packrt_simulator_free)
        lib.pyloader_watch_simulator(self._pointer)

    def _driver(self, keep: list[object]) -> CData:
        return lib.packrt_simulator_driver(self._pointer)

    @property
    def used_bytes(self) -> int:
        return int(TURNS.take(lib.packrt_simulator_used_bytes, self._pointer))

    def fail(self, operation: str, *, after: int = 0) -> None:
        """One alloc, copy_in, copy_out, call or sync fails, once `after` more have succeeded."""
        if operation not in _OPERATIONS:
            raise InputError(f"{quoted(operation)} is not one of {listing(_OPERATIONS)}")
        if not isinstance(after, int) or not 0 <= after < 2**32:
            raise InputError(f"after must be a count, not {after!r}")
        TURNS.take(lib.packrt_simulator_fail, self._pointer, _OPERATIONS.index(operation), after)

    def __reduce__(self) -> tuple[Any, ...]:
        return _new_simulator, (self._functions, self._options)


def _new_simulator(functions: Any, options: Any) -> Simulator:
    return Simulator(functions, **options)


class Recorder(Device):
    """Adds a line to `log` for each call. It needs no kernels, and its results are zeros."""

    def __init__(self, device_type: int = lib.PACKRT_DEVICE_EXTERNAL) -> None:
        self.device_type = checked_type(device_type)
        self.log: list[str] = []
        self._context = ffi.new_handle(self.log)
        self._pointer = ffi.new("packrt_recorder *", (lib.pyloader_log, self._context))

    def _driver(self, keep: list[object]) -> CData:
        return lib.packrt_recording_driver(self._pointer, self.device_type)

    def __reduce__(self) -> tuple[Any, ...]:
        return Recorder, (self.device_type,)


define_callback("log", lambda context, line: ffi.from_handle(context).append(decode(line)), None)


class NativeDriver(Device):
    """A driver in a shared library, where `void symbol(packrt_driver *)` fills one in.

    It is native code, so load only what you trust. It serves only the process that loaded it.
    """

    def __init__(self, path: PathLike, symbol: str) -> None:
        try:
            fill = ctypes.CDLL(os.path.abspath(os.fsdecode(path)))[symbol]
        except (OSError, AttributeError) as error:
            raise InputError(f"the driver cannot be loaded: {printable(error)}") from None
        self._pointer, self._process = ffi.new("packrt_driver *"), os.getpid()
        fill(ctypes.c_void_p(int(ffi.cast("uintptr_t", self._pointer))))
        self.device_type = checked_type(self._pointer.device_type)

    def _driver(self, keep: list[object]) -> CData:
        return self._pointer[0]

    def _check_usable(self) -> None:
        if os.getpid() != self._process:
            raise UnsupportedError("a native driver does not survive a fork: load it again")

    def __reduce__(self) -> tuple[Any, ...]:
        raise UnsupportedError("a native driver cannot be pickled: load it in the other process")
