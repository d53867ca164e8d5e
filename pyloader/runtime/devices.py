"""What every kind of device shares: its C driver, and taking turns to use it."""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeAlias

from pyloader._errors import InputError, UnsupportedError
from pyloader.runtime.native import CData, Outcome, ffi, lib


class _Turns:
    """A driver serves one thread at a time. A fork waits, so that no queue is copied half run."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._depth = 0
        self._postponed: list[Callable[[], object]] = []
        os.register_at_fork(
            before=self._lock.acquire,
            after_in_parent=self._lock.release,
            after_in_child=self._lock.release,
        )

    def __enter__(self) -> None:
        self._lock.acquire()
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        try:
            while self._depth == 1 and self._postponed:
                self._postponed.pop(0)()
        finally:
            self._depth -= 1
            self._lock.release()

    def when_free(self, action: Callable[[], object]) -> None:
        """For the garbage collector, which may strike inside a driver and must not wait."""
        self._postponed.append(action)
        if self._lock.acquire(blocking=False):
            self._depth += 1
            self.__exit__()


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


def attach(devices: Devices) -> CData:
    """A packrt_devices for one executor, which gives the memory back when it is dropped."""
    keep: list[object] = [devices]
    drivers = ffi.new("packrt_driver[]", [device._driver(keep) for device in devices])
    held = ffi.new("packrt_devices *")
    lib.packrt_devices_init(held, drivers, len(devices))
    keep.append(drivers)

    def release(_: object = keep) -> None:
        with suppress(UnsupportedError):
            checked_devices(devices)
            lib.packrt_devices_release(held)

    def dropped(_: CData, at_exit: Callable[[], bool] = sys.is_finalizing) -> None:
        # By then, a driver's code and this module's globals may be gone.
        if not at_exit():
            TURNS.when_free(release)

    return ffi.gc(held, dropped)


def check_driver(device: Device) -> None:
    """The conformance test. Raises an error that names the first rule that the driver breaks."""
    keep: list[object] = []
    (device,), outcome = checked_devices([device]), Outcome()
    driver = ffi.new("packrt_driver *", device._driver(keep))
    with TURNS:
        outcome.check(lib.packrt_check_driver(driver, outcome.error))
