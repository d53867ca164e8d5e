"""Arithmetic, rounding, and the functions of mathematics."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import UnsupportedError
from pyloader.frontends.onnx.converter import FLOAT32, converts, one_of
from pyloader.frontends.onnx.elements import (
    NUMBERS,
    as_type,
    if_above,
    magnitude,
    on_host,
    one_over,
    plus,
    times,
    widened,
)
from pyloader.frontends.onnx.node import Node, scalar
from pyloader.ir import ops
from pyloader.ir.values import Value

Unary: TypeAlias = Callable[[Value], Value]
Binary: TypeAlias = Callable[[Value, Value], Value]
OnArrays: TypeAlias = Callable[..., Any]

# ---- Of two or more inputs


def _combined(node: Node, build: Binary, on_arrays: OnArrays) -> Value:
    def combine(a: Value, b: Value) -> Value:
        return on_host(node, on_arrays, a, b) or as_type(build(widened(a), widened(b)), a.dtype)

    return reduce(combine, node.all_inputs())


def _combines(name: str, build: Binary, on_arrays: OnArrays) -> None:
    converts(name, NUMBERS)(lambda node: _combined(node, build, on_arrays))


_combines("Add", ops.add, np.add)
_combines("Sum", ops.add, np.add)
_combines("Sub", ops.subtract, np.subtract)
_combines("Mul", ops.multiply, np.multiply)
_combines("Max", ops.maximum, np.maximum)
_combines("Min", ops.minimum, np.minimum)


def _quotient(a: Array, b: Array) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


@converts("Div", NUMBERS)
def _divide(node: Node) -> Value:
    """Integers round towards zero, and one divided by zero gives 0."""
    return _combined(node, ops.divide, _quotient)


@converts("Mod", NUMBERS, fmod=one_of(0, 1))
def _remainder(node: Node) -> Value:
    if node.attrs.fmod:
        return _combined(node, ops.fmod, np.fmod)
    return _combined(node, ops.floor_mod, np.mod)


@converts("Mean", FLOAT32)
def _mean(node: Node) -> Value:
    return times(_combined(node, ops.add, np.add), 1 / len(node.inputs))


def _square(x: Value) -> Value:
    return ops.multiply(x, x)


_CHEAP_POWERS: dict[float, Unary] = {
    1: lambda x: x,
    2: _square,
    3: lambda x: ops.multiply(_square(x), x),
    4: lambda x: _square(_square(x)),
    0.5: ops.sqrt,
    -0.5: ops.rsqrt,
    -1: one_over,
    -2: lambda x: _square(one_over(x)),
}


def _power_of_integers(node: Node, x: Value, exponent: Value) -> Value:
    if exponent.dtype.kind == "f":
        known = node.known(1)
        if known is None or not np.array_equal(known, known.astype(np.int64)):
            raise UnsupportedError("a power of integers needs an exponent of whole numbers")
        exponent = ops.constant(known.astype(np.int64))
    common = x.dtype if x.dtype == exponent.dtype else "int64"
    return as_type(ops.power(as_type(x, common), as_type(exponent, common)), x.dtype)


@converts("Pow", ["float32", "int32", "int64"])
def _power(node: Node) -> Value:
    """A power of integers needs an exponent of integers, or a constant of whole numbers."""
    x, exponent = node.input(), node.input(1)
    if x.dtype.kind != "f":
        return _power_of_integers(node, x, exponent)
    if (known := node.known(1)) is None:
        return ops.power(x, as_type(exponent, x.dtype))
    is_one_number = known.size == 1 and known.ndim <= len(x.shape)
    cheap = _CHEAP_POWERS.get(known.item()) if is_one_number else None
    exponent = ops.constant(known.astype(x.dtype))
    if x.dtype == np.float64 and (result := on_host(node, np.power, x, exponent)):
        return result
    return cheap(x) if cheap else ops.power(x, exponent)


# ---- Of one input, where NumPy's result is exact


def _maps(name: str, types: tuple[str, ...], build: Unary, on_arrays: OnArrays) -> None:
    @converts(name, types)
    def convert(node: Node) -> Value:
        x = node.input()
        return on_host(node, on_arrays, x) or as_type(build(widened(x)), x.dtype)


def _sign(x: Value) -> Value:
    if x.dtype.kind == "f":
        return ops.sign(x)
    return ops.minimum(ops.maximum(x, scalar(-1, x)), scalar(1, x))


_maps("Neg", NUMBERS, ops.negative, np.negative)
_maps("Abs", NUMBERS, magnitude, np.abs)
_maps("Sign", NUMBERS, _sign, np.sign)
_maps("Floor", FLOAT32, ops.floor, np.floor)
_maps("Ceil", FLOAT32, ops.ceil, np.ceil)
_maps("Round", FLOAT32, ops.round_to_even, np.rint)
_maps("Sqrt", FLOAT32, ops.sqrt, np.sqrt)
_maps("Reciprocal", FLOAT32, one_over, np.reciprocal)


# ---- Functions. Those that are rare in models are made of others, and have no kernel.


def _with_sign_of(x: Value, size: Value) -> Value:
    return ops.multiply(ops.sign(x), size)


def _one_minus(x: Value) -> Value:
    return ops.subtract(scalar(1, x), x)


def _expm1(x: Value) -> Value:
    """Below zero this is the ELU, and above it e^x - 1 = -e^x (e^-x - 1)."""
    factor = if_above(x, 0, times(ops.exp(x), -1), scalar(1, x))
    return ops.multiply(ops.elu(times(ops.absolute(x), -1)), factor)


def _log1p(x: Value) -> Value:
    """What rounding takes from 1 + x is put back along the logarithm's slope."""
    rounded = plus(x, 1)
    logarithm, lost = ops.log(rounded), ops.subtract(x, plus(rounded, -1))
    corrected = ops.add(logarithm, ops.divide(lost, rounded))
    return if_above(ops.absolute(x), 0.5, logarithm, corrected)


def _half_exp(x: Value) -> Value:
    """e^x / 2, which is finite a little further than e^x is."""
    root = ops.exp(times(x, 0.5))
    return ops.multiply(times(root, 0.5), root)


def _cosh(x: Value) -> Value:
    half = _half_exp(ops.absolute(x))
    return ops.add(half, ops.divide(scalar(0.25, x), half))


def _sinh(x: Value) -> Value:
    size = ops.absolute(x)
    return _with_sign_of(x, ops.multiply(_half_exp(size), times(ops.elu(times(size, -2)), -1)))


def _log_of_twice_if_large(x: Value, otherwise: Value) -> Value:
    """Where x² + 1 and x² - 1 round to x², or overflow."""
    return if_above(x, 2**14, plus(ops.log(x), math.log(2)), otherwise)


def _asinh(x: Value) -> Value:
    size, square = ops.absolute(x), _square(x)
    root_less_one = ops.divide(square, plus(ops.sqrt(plus(square, 1)), 1))
    return _with_sign_of(x, _log_of_twice_if_large(size, _log1p(ops.add(size, root_less_one))))


def _acosh(x: Value) -> Value:
    less_one = plus(x, -1)
    root = ops.multiply(ops.sqrt(less_one), ops.sqrt(plus(x, 1)))
    return _log_of_twice_if_large(x, _log1p(ops.add(less_one, root)))


def _atanh(x: Value) -> Value:
    size = ops.absolute(x)
    return _with_sign_of(x, times(_log1p(ops.divide(times(size, 2), _one_minus(size))), 0.5))


def _atan(x: Value) -> Value:
    """Up to 1, a guess is within 0.005. The tangent of what is left is as good as that angle."""
    size = ops.absolute(x)
    slope = if_above(size, 1, one_over(size), size)
    guess = ops.divide(slope, plus(times(_square(slope), 0.28), 1))
    guessed_slope = _tan(guess)
    rest = ops.divide(
        ops.subtract(slope, guessed_slope), plus(ops.multiply(slope, guessed_slope), 1)
    )
    angle = ops.add(guess, rest)
    return _with_sign_of(x, if_above(size, 1, ops.subtract(scalar(math.pi / 2, x), angle), angle))


def _tan(x: Value) -> Value:
    return ops.divide(ops.sin(x), ops.cos(x))


def _asin(x: Value) -> Value:
    return _atan(ops.divide(x, ops.sqrt(ops.multiply(_one_minus(x), plus(x, 1)))))


def _acos(x: Value) -> Value:
    return times(_atan(ops.sqrt(ops.divide(_one_minus(x), plus(x, 1)))), 2)


def _function(name: str, build: Unary) -> None:
    converts(name, FLOAT32)(lambda node: build(node.input()))


_function("Exp", ops.exp)
_function("Expm1", _expm1)
_function("Log", ops.log)
_function("Log1p", _log1p)
_function("Erf", ops.erf)
_function("Sin", ops.sin)
_function("Cos", ops.cos)
_function("Tan", _tan)
_function("Asin", _asin)
_function("Acos", _acos)
_function("Atan", _atan)
_function("Sinh", _sinh)
_function("Cosh", _cosh)
_function("Asinh", _asinh)
_function("Acosh", _acosh)
_function("Atanh", _atanh)
