"""Fixed-point factors, worked out on the host so that a device needs no floating point."""

import math
from typing import Any

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import UnsupportedError

_TOO_FAR_APART = "the scales of an operator's input and output differ by 2**29 or more"


def split_factor(real: float) -> tuple[int, int]:
    """(multiplier, shift), meaning multiplier * 2**(shift - 31), rounded as TFLite does."""
    if not math.isfinite(real):
        raise UnsupportedError(_TOO_FAR_APART)
    fraction, shift = math.frexp(real)
    multiplier = int(math.copysign(math.floor(abs(fraction) * 2**31 + 0.5), fraction))
    if multiplier == 2**31:
        multiplier, shift = 2**30, shift + 1
    return (multiplier, shift) if shift >= -31 else (0, 0)


def scale_fields(real: float) -> dict[str, int]:
    """A `prt_scale`."""
    if abs(real) >= 2**29:
        raise UnsupportedError(_TOO_FAR_APART)
    multiplier, shift = split_factor(real)
    return {"multiplier": multiplier, "shift": shift}


def scale_columns(reals: Array) -> tuple[Array, Array]:
    """The multipliers and the shifts of `split_factor`, for many positive factors at once."""
    if not reals.max() < 2**29:
        raise UnsupportedError(_TOO_FAR_APART)
    fractions, shifts = np.frexp(reals)
    multipliers = (fractions * 2**31 + 0.5).astype(np.int64)
    carried = multipliers >> 31
    shifts = shifts + carried
    large_enough = shifts >= -31
    return (multipliers >> carried) * large_enough, shifts * large_enough


# The arithmetic below is the device's, on int64 arrays so that nothing overflows.


def high_product(a: Any, b: Any, bits: int = 31) -> Array:
    """a * b / 2**bits. Halves round up."""
    return np.asarray((np.asarray(a, np.int64) * b + (1 << (bits - 1))) >> bits)


def rounding_shift(values: Array, bits: int) -> Array:
    """values / 2**bits. Halves round away from zero."""
    return np.asarray(np.sign(values) * ((np.abs(values) + (1 << bits >> 1)) >> bits))


def saturating_shift(values: Array, bits: int, width: int = 32) -> Array:
    """values * 2**bits, held within a signed integer of `width` bits."""
    return np.asarray(np.clip(values << bits, -(1 << (width - 1)), (1 << (width - 1)) - 1))


def rescaled(values: Array, real: float) -> Array:
    """values * real, rounded twice as TFLite Micro does."""
    multiplier, shift = split_factor(real)
    widened = saturating_shift(values, min(max(shift, 0), 31))
    return rounding_shift(high_product(widened, multiplier), max(-shift, 0))
