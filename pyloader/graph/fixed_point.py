"""Fixed-point factors, worked out on the host so that a device needs no floating point."""

import math
from typing import Any

import numpy as np

from pyloader._arrays import Array
from pyloader._errors import UnsupportedError


def scales_of(reals: Any) -> Array:
    """Rows of (multiplier, shift), each meaning multiplier * 2**(shift - 31), rounded as TFLite
    does."""
    fractions, shifts = np.frexp(np.asarray(reals, np.float64).reshape(-1))
    if not np.isfinite(fractions).all() or (shifts > 29).any():
        raise UnsupportedError(
            "the scales of an operator's input and output differ by 2**29 or more"
        )
    multipliers = (np.sign(fractions) * np.floor(np.abs(fractions) * 2**31 + 0.5)).astype(np.int64)
    carried = multipliers == 2**31
    rows = np.stack([multipliers >> carried, shifts + carried], axis=1)
    rows[rows[:, 1] < -31] = 0
    return rows.astype(np.int32)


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


def split_factor(real: float) -> tuple[int, int]:
    """One row of `scales_of`, but for a factor of any size."""
    fraction, exponent = math.frexp(real)
    multiplier, carry = scales_of(fraction)[0].tolist()
    return (multiplier, exponent + carry) if exponent + carry >= -31 else (0, 0)


def rescaled(values: Array, real: float) -> Array:
    """values * real, rounded twice as TFLite Micro does."""
    multiplier, shift = split_factor(real)
    widened = saturating_shift(values, min(max(shift, 0), 31))
    return rounding_shift(high_product(widened, multiplier), max(-shift, 0))
