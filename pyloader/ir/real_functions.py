"""Tables that sample a real function, with the single-precision roundings of TFLite's own.

Each function takes and gives float32. Its core is worked out in double, so that a table does not
depend on the host's libm.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from pyloader.base.arrays import Array
from pyloader.ir.values import Quantization

RealFunction: TypeAlias = Callable[[Array], Array]

_SEGMENTS = 512
# Far beyond any stored value, and small enough to add to itself.
_MOST_STEPS = 2.0**100


def _in_double(function: Callable[[Array], Array], x: Array) -> Array:
    return np.asarray(function(x.astype(np.float64)), np.float32)


def exp(x: Array) -> Array:
    return _in_double(np.exp, x)


def log(x: Array, otherwise: float) -> Array:
    return np.where(x > 0, _in_double(np.log, x), np.float32(otherwise))


def sqrt(x: Array) -> Array:
    return np.asarray(np.sqrt(np.maximum(x, 0)))


def elu(x: Array, alpha: float) -> Array:
    return np.where(x < 0, alpha * (exp(x) - 1), x)


def gelu(x: Array) -> Array:
    return 0.5 * x * _in_double(np.vectorize(math.erfc), x * -math.sqrt(0.5))


def gelu_tanh(x: Array) -> Array:
    gate = math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)
    return np.asarray(0.5 * x * (1 + _in_double(np.tanh, gate)))


def real_values(stored: Array, quantization: Quantization) -> Array:
    return (stored - quantization.zero_point).astype(np.float32) * np.float32(quantization.scale)


def _nearest(values: Array) -> Array:
    """Halves round away from zero."""
    return _in_double(lambda x: np.trunc(x + np.copysign(0.5, x)), values)


def _steps(reals: Array, steps_per_unit: np.float32) -> Array:
    return np.asarray(np.clip(np.nan_to_num(reals * steps_per_unit), -_MOST_STEPS, _MOST_STEPS))


def sampled(
    function: RealFunction, stored: Array, source: Quantization, result: Quantization
) -> Array:
    """The stored result for each stored input, before it is held within its type."""
    with np.errstate(all="ignore"):
        steps = _steps(function(real_values(stored, source)), 1 / np.float32(result.scale))
    return np.asarray(_nearest(steps) + result.zero_point)


def segment_ends(function: RealFunction, source: Quantization, result: Quantization) -> Array:
    """The table of `interpolate_s16`. Each segment starts off the curve by half of what it would
    otherwise miss in its middle."""
    limits = np.array([-(2**15), 2**15 - 1])
    with np.errstate(all="ignore"):
        first, last = real_values(limits, source)
        lowest, highest = real_values(limits, result)
        width, steps_per_unit = (last - first) / _SEGMENTS, 2**16 / (highest - lowest)
        places = first + np.arange(_SEGMENTS + 1, dtype=np.float32) * width
        exact = _steps(function(places), steps_per_unit)
        middles = _nearest(_steps(function(places[:-1] + width / 2), steps_per_unit))
        final = _nearest(_steps(function(np.array([last])), steps_per_unit))
    starts = _nearest(exact[:-1])
    misses = _nearest((starts + exact[1:]) / 2) - middles
    ends = np.concatenate([starts - _nearest(misses / 2), final])
    return np.asarray(np.clip(ends + result.zero_point, *limits), np.int16)
