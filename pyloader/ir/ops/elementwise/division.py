"""Quotients, remainders and powers, with broadcasting.

Integers wrap on overflow. Dividing one by zero gives 0, and so does the remainder.
"""

import numpy as np

from pyloader.base.arrays import Array
from pyloader.ir.checks import REAL, is_quantized
from pyloader.ir.kernels import scale
from pyloader.ir.operator import Built, Fused, Fuses, lowered, operator
from pyloader.ir.ops.elementwise.binary import (
    INTEGERS,
    multiply,
    on_integers,
    plain_kernel,
    rescaling_pair,
    scaled_kernel,
    stored_pair,
)
from pyloader.ir.values import Quantization, Value

_STORED_NUMBERS = ("float32", "int8", "uint8", *INTEGERS)


def _lower_divide(value: Value, fused: Fused) -> Value:
    a, b = value.inputs
    if is_quantized(a):
        return scaled_kernel(value, fused, factor=scale(a) / (scale(b) * scale(value)))
    return plain_kernel(value, fused.activation)


def _truncated_quotient(a: Array, b: Array) -> Array:
    return np.asarray((a - np.fmod(a, b)) // b)


@operator(
    types=(*REAL, *INTEGERS),
    lower=_lower_divide,
    fuses=Fuses.ACTIVATION,
    compute=on_integers(_truncated_quotient),
)
def divide(a: Value, b: Value, quantization: Quantization | None = None) -> Built:
    """Plain integers round towards zero. A quantized value over zero saturates."""
    return rescaling_pair(a, b, quantization)


@operator(types=_STORED_NUMBERS, lower=plain_kernel, compute=on_integers(np.floor_divide))
def floor_divide(a: Value, b: Value) -> Built:
    """Of stored values."""
    return stored_pair(a, b)


@operator(types=_STORED_NUMBERS, lower=plain_kernel, compute=on_integers(np.mod))
def floor_mod(a: Value, b: Value) -> Built:
    """The remainder of stored values that has the sign of `b`."""
    return stored_pair(a, b)


@operator(types=_STORED_NUMBERS, lower=plain_kernel, compute=on_integers(np.fmod))
def fmod(a: Value, b: Value) -> Built:
    """The remainder of stored values that has the sign of `a`."""
    return stored_pair(a, b)


def _lower_power(value: Value) -> Value:
    base, exponent = value.inputs
    is_square = exponent.data is not None and bool((exponent.data == 2).all())
    if is_square and value.shape == base.shape:
        return lowered(multiply(base, base))
    return plain_kernel(value)


@operator(types=("float32", "int32", "int64"), lower=_lower_power)
def power(base: Value, exponent: Value) -> Built:
    """An integer to a negative power rounds towards zero."""
    return stored_pair(base, exponent)
