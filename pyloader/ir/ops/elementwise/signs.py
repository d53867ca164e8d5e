"""Between int8 and uint8, keeping the real values."""

from dataclasses import replace

import numpy as np

from pyloader.base.arrays import Array
from pyloader.ir import kernels
from pyloader.ir.checks import EIGHT_BITS, quantization_of
from pyloader.ir.operator import Built, operator
from pyloader.ir.values import Quantization, Value

_SIGN_BIT = 128


def shifted(quantization: Quantization, steps: int) -> Quantization:
    zero_point = quantization.zero_point + steps
    return Quantization(list(quantization.scales), zero_point, quantization.axis)


def _lower(value: Value) -> Value:
    flipped = np.arange(256, dtype=np.uint8) ^ np.uint8(_SIGN_BIT)
    return kernels.kernel("lookup", value.type, value.inputs[0], kernels.table(flipped))


def _flipped(value: Value, x: Array) -> Array:
    return np.asarray(x.view(np.uint8) ^ np.uint8(_SIGN_BIT)).view(value.dtype)


@operator(types=EIGHT_BITS, lower=_lower, rearrange=_flipped)
def flip_sign(x: Value) -> Built:
    """int8 for uint8, or the reverse. The stored values and the zero point move by 128."""
    dtype, steps = (np.int8, -_SIGN_BIT) if x.dtype == np.uint8 else (np.uint8, _SIGN_BIT)
    quantization = shifted(quantization_of(x), steps)
    return [x], replace(x.type, dtype=np.dtype(dtype), quantization=quantization), {}
