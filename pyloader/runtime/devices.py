"""What every kind of device shares: its C driver, and taking turns to use it."""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeAlias, TypeVar

from pyloader.base.errors import InputError, UnsupportedError
from pyloader.runtime.callbacks import raise_held
from pyloader.runtime.native import CData, Outcome, ffi, lib

_T = TypeVar("_T")


class _Turns:
    """A driver serves one thread at a time. A fork waits, so that no queue is copied half run."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._in_use = False
        self._postponed: list[Callable[[], object]] = []
        if sys.platform != "win32":
            os.register_at_fork(
                before=self._lock.acquire,
                after_in_parent=self._lock.release,
                after_in_child=self._lock.release,
            )

    def take(self, action: Callable[..., _T], *args: object) -> _T:
        """Calls `action`. Ctrl-C could strike inside an `__exit__`, and leave the lock held."""
        with self._lock:
            nested = self._in_use
            try:
                self._in_use = True
                return action(*args)
            finally:
                try:
                    while not nested and self._postponed:
                        self._postponed.pop(0)()
                finally:
                    self._in_use = nested
                # Logging and releasing have no status with which to report an interruption.
                raise_held()

    def when_free(self, action: Callable[[], object]) -> None:
        """For the garbage collector, which may strike inside a driver and must not wait."""
        self._postponed.append(action)
        if self._lock.acquire(blocking=False):
            try:
                if not self._in_use:
                    self.take(lambda: None)
            finally:
                self._lock.release()


TURNS = _Turns()


class Device:
    """The base of everything that `pyloader.load(devices=)` takes."""

    device_type: int = lib.PACKRT_DEVICE_EXTERNAL
    """The DLPack device type that it serves."""

    def _driver(self, keep: list[object]) -> CData:
        """A packrt_driver that is valid while `keep` and this object are."""
        raise InputError("to write a driver in Python, subclass pyloader.devices.Driver")

    def _check_usable(self) -> None:
        """Raises an error if this process may not use the device."""


Devices: TypeAlias = tuple[Device, ...]


def checked_type(device_type: object) -> int:
    if not isinstance(device_type, int) or not lib.PACKRT_DEVICE_CPU < device_type < 2**31:
        raise InputError(f"a device type must be a whole number above 1, not {device_type!r}")
    return device_type


def checked_devices(devices: Iterable[Device]) -> Devices:
    if not isinstance(devices, Iterable):
        raise InputError(f"devices must be a list, not {type(devices).__name__}")
    listed = tuple(devices)
    for device in listed:
        if not isinstance(device, Device):
            raise InputError(f"expected a device from pyloader.devices, not {device!r}")
        checked_type(device.device_type)
        device._check_usable()
    return listed


class Attachment:
    """One executor's packrt_devices, which gives the devices' memory back when it is dropped.

    That calls a driver's Python code, so it has to happen in a finalizer. It frees nothing of the
    host's, and an executor that a later finalizer finds is merely no longer `started`.
    """

    def __init__(self, devices: Devices) -> None:
        self.pointer = ffi.new("packrt_devices *")
        self._devices = devices
        self._keep: list[object] = []
        self._drivers = ffi.new("packrt_driver[]", [each._driver(self._keep) for each in devices])
        lib.packrt_devices_init(self.pointer, self._drivers, len(devices))

    def _release(self) -> None:
        with suppress(UnsupportedError):
            checked_devices(self._devices)
            lib.packrt_devices_release(self.pointer)

    def __del__(self, at_exit: Callable[[], bool] = sys.is_finalizing) -> None:
        # By then, a driver's code and this module's globals may be gone.
        if not at_exit() and hasattr(self, "_drivers"):
            TURNS.when_free(self._release)


def check_driver(device: Device) -> None:
    """The conformance test. Raises an error that names the first rule that the driver breaks."""
    keep: list[object] = []
    (device,), outcome = checked_devices([device]), Outcome()
    driver = ffi.new("packrt_driver *", device._driver(keep))
    outcome.check(TURNS.take(lib.packrt_check_driver, driver, outcome.error))
