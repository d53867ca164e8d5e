"""Accelerators, for `pyloader.load(devices=)`. docs/porting.md is the guide."""

from pyloader.runtime.devices import Device, check_driver
from pyloader.runtime.drivers.in_c import NativeDriver, Recorder, Simulator
from pyloader.runtime.drivers.in_python import DeviceTensor, Driver

__all__ = [
    "Device",
    "DeviceTensor",
    "Driver",
    "NativeDriver",
    "Recorder",
    "Simulator",
    "check_driver",
]
