"""TFLite Micro's fixed-point approximations of functions, to make tables that equal its
results to the bit. Each factor is worked out in double.

A curve takes the input's steps from its zero point, the input's scale and the operator. It gives
the output's steps from its zero point.
"""

import math
from collections.abc import Callable

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import UnsupportedError
from pyloader.ir.checks import quantization_of
from pyloader.ir.fixed_point import (
    high_product,
    rescaled,
    rounding_shift,
    saturating_shift,
    split_factor,
)
from pyloader.ir.values import Value

_ONE = 2**31 - 1


def _fixed(real: float, fraction_bits: int = 31) -> int:
    return round(math.ldexp(real, fraction_bits))


def _exp_of_negative(x: Array, integer_bits: int) -> Array:
    """exp(x) for x <= 0, with 31 fractional bits: a series around -1/8 for what is left of x after
    whole quarters, times a factor for each bit of those quarters."""
    quarter = 1 << (29 - integer_bits)
    rest = x % quarter - quarter
    offset = (rest << integer_bits) + _fixed(1 / 8)
    square = high_product(offset, offset)
    higher = high_product(square, offset) + rounding_shift(high_product(square, square), 2)
    series = offset + rounding_shift(square + high_product(higher, _fixed(1 / 3)), 1)
    centre = _fixed(math.exp(-1 / 8))
    result = centre + high_product(series, centre)
    for bit in range(integer_bits + 2):
        factor = _fixed(math.exp(-(2**bit) / 4))
        result = np.where((rest - x) & (quarter << bit), high_product(result, factor), result)
    return np.where(x == 0, _ONE, result)


def _two_over_one_plus(x: Array) -> Array:
    """By three steps of Newton's method. x has 31 fractional bits, and the result 29."""
    half = (x + _ONE + 1) >> 1
    estimate = _fixed(48 / 17, 29) + high_product(half, _fixed(-32 / 17, 29))
    for _ in range(3):
        miss = (1 << 29) - high_product(half, estimate)
        estimate += saturating_shift(high_product(estimate, miss), 2)
    return estimate


def steps_that_fit(factor: float, integer_bits: int) -> int:
    """How many steps are sure to fit a number with `integer_bits`, once scaled by `factor`."""
    largest = ((1 << integer_bits) - 1) << (31 - integer_bits)
    return math.floor(math.ldexp(largest, -split_factor(factor)[1]))


def _s_curve(
    steps: Array, scale: float, curve: Callable[[Array], Array], low: int, high: int
) -> Array:
    """`curve` takes numbers with 27 fractional bits. Beyond their range it is `low` or `high`."""
    factor = float(np.float32(scale)) * 2**27
    radius = min(steps_that_fit(factor, 4), 256)
    inside = curve(rescaled(np.clip(steps, -radius, radius), factor))
    return np.select([steps <= -radius, steps >= radius], [low, high], inside)


def logistic(steps: Array, scale: float, value: Value) -> Array:
    def curve(x: Array) -> Array:
        upper = saturating_shift(_two_over_one_plus(_exp_of_negative(-np.abs(x), 4)), 1)
        return rounding_shift(np.select([x > 0, x < 0], [upper, _ONE - upper], 1 << 30), 23)

    return _s_curve(steps, scale, curve, 0, 255)


def tanh(steps: Array, scale: float, value: Value) -> Array:
    def curve(x: Array) -> Array:
        # Reading x with one more integer bit doubles it.
        upper = _two_over_one_plus(_exp_of_negative(-np.abs(x), 5)) - (1 << 29)
        return rounding_shift(np.sign(x) * saturating_shift(upper, 2), 24)

    return _s_curve(steps, scale, curve, -128, 127)


def s_curve_gain(scale: float, function: str) -> tuple[int, int]:
    """A multiplier of 15 bits and a shift to the right, which take int16 steps to 1/12288."""
    exponent = math.log2(scale)
    shortcuts = (-12, -11) if function == "tanh" else (-12,)
    if round(exponent) in shortcuts and abs(exponent - round(exponent)) < 1e-3:
        return 3 << (round(exponent) + 12), 0
    multiplier, shift = scale * 4096 * 3, 0
    while multiplier <= 32767 / 2 and shift <= 30:
        multiplier, shift = multiplier * 2, shift + 1
    # The curves are flat from one step of this on.
    return min(int(multiplier), 2**17), shift


def absolute(steps: Array, scale: float, value: Value) -> Array:
    return requantize(np.abs(steps), scale, value)


def rsqrt_factor(scale: float, value: Value) -> float:
    """From 2**20 over the root of the input's steps, to the output's steps."""
    return 1 / (math.sqrt(scale) * quantization_of(value).scale) / 2**20


def rsqrt(steps: Array, scale: float, value: Value) -> Array:
    """As `prt_reciprocal_root` does it for int16."""
    positive = np.maximum(steps, 1)
    doublings = (29 - np.frexp(positive)[1]) // 2
    quarter = (positive << 2 * doublings) >> 2
    estimate = np.full_like(positive, 1 << 28)
    for _ in range(5):
        cube = saturating_shift(high_product(high_product(estimate, estimate), estimate), 6)
        excess = high_product(quarter, cube)
        estimate = saturating_shift(high_product(estimate, 3 << 27) - excess, 3)
    root = high_product(1 << (9 + doublings), high_product(estimate, _fixed(math.sqrt(0.5))))
    scaled = rescaled(np.where(steps == 1, 1 << 20, root), rsqrt_factor(scale, value))
    return np.where(steps > 0, scaled, 255)


def relu(steps: Array, scale: float, value: Value) -> Array:
    return rescaled(np.maximum(steps, 0), scale / quantization_of(value).scale)


def leaky_relu(steps: Array, scale: float, value: Value) -> Array:
    slope = scale * float(np.float32(value.attrs["alpha"])) / quantization_of(value).scale
    below = rescaled(steps, abs(slope)) * (-1 if slope < 0 else 1)
    return np.where(steps < 0, below, relu(steps, scale, value))


def _short_factor(real: float) -> tuple[int, int]:
    """A multiplier with 15 fractional bits, and its shift."""
    multiplier, shift = split_factor(real)
    return min((multiplier + (1 << 15)) >> 16, 2**15 - 1), shift


def hard_swish(steps: Array, scale: float, value: Value) -> Array:
    """In 16 bits: the input, times a gate that rises from 0 at -3 to 1 at 3."""
    fine = steps << 7
    multiplier, shift = _short_factor(scale / 128 / (3 / 2**15))
    if shift > 0:
        widened = saturating_shift(fine, min(shift - 1, 16), 16)
        gate = saturating_shift(high_product(widened, multiplier, 15), 1, 16)
    else:
        gate = rounding_shift(high_product(fine, multiplier, 15), -shift)
    multiplier, shift = _short_factor(scale / 128 / quantization_of(value).scale)
    if shift > 0:
        raise UnsupportedError("hard_swish needs an input scale under 128 times its output's")
    product = ((gate + (1 << 15)) >> 1) * high_product(fine, multiplier, 15)
    return rounding_shift(np.sign(product) * (np.abs(product) >> 15), -shift)


def requantize(steps: Array, scale: float, value: Value) -> Array:
    return rescaled(steps, scale / quantization_of(value).scale)


def softmax_table(scale: float, beta: float) -> Array:
    """Entry d is exp(-d * scale * beta) with 31 fractional bits. Trailing zeros are left out."""
    factor = min(float(np.float32(beta)) * float(np.float32(scale)) * 2**26, _ONE)
    distances = np.arange(min(steps_that_fit(factor, 5), 255) + 1, dtype=np.int64)
    powers = _exp_of_negative(rescaled(-distances, factor), 5)
    return np.asarray(np.trim_zeros(powers, "b"), np.int32)


def logistic_points() -> Array:
    """The `curve` of loops/gates.h, as the bits of uint16. Each point is raised by half the gap
    that a straight line to the next would leave halfway."""
    halves = 2**16 / (1 + np.exp(-np.arange(2 * 256 + 1) / 48))
    points, middles, following = halves[:-1:2], halves[1::2], halves[2::2]
    raised = np.round(points + (middles - (points + following) / 2) / 2)
    raised[-1] = 2**16 - 1
    return np.asarray(raised, np.uint16).view(np.int16)
