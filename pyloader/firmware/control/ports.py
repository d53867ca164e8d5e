"""The inputs and outputs that a device can quantize and dequantize."""

from typing import NamedTuple

import numpy as np

from pyloader.runtime.plan import TensorSpec

_FLOAT32 = np.finfo(np.float32)


class DeviceQuantization(NamedTuple):
    """A packrt_quantization."""

    scale: float
    zero_point: int
    lowest: int
    highest: int


def device_quantization(spec: TensorSpec) -> DeviceQuantization | None:
    if spec.scale is None or spec.dtype.kind not in "iu" or spec.dtype.itemsize > 2:
        return None
    limits, zero_point = np.iinfo(spec.dtype), spec.zero_point or 0
    is_float32 = float(_FLOAT32.tiny) <= spec.scale <= float(_FLOAT32.max)
    if not is_float32 or not limits.min <= zero_point <= limits.max:
        return None
    return DeviceQuantization(float(np.float32(spec.scale)), zero_point, limits.min, limits.max)
