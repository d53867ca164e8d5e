"""Fixed-point factors, worked out on the host so that a device needs no floating point."""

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
