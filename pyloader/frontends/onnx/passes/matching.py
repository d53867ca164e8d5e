"""Patterns of floats and their constants, which need not be folded yet."""

import math

import numpy as np

from pyloader.base.arrays import Array
from pyloader.frontends.constants import Constants
from pyloader.ir import ops
from pyloader.ir.patterns import Match, Pattern, wildcard
from pyloader.ir.values import Value

# Models spell numbers such as sqrt(2) with six digits or more.
_TOLERANCE = 1e-5


def is_float(value: Value) -> bool:
    return value.dtype == np.float32


class Numbers:
    def __init__(self, constants: Constants) -> None:
        self._constants = constants

    def is_constant(self, value: Value) -> bool:
        return is_float(value) and self._constants.note(value)

    def array(self, value: Value) -> Array:
        return np.asarray(self._constants.known(value), np.float64)

    def of(self, value: Value) -> float:
        """NaN, which passes no test, unless it is one constant number."""
        is_number = math.prod(value.shape) == 1 and self.is_constant(value)
        return float(self.array(value).item()) if is_number else math.nan

    def constant(self, name: str | None = None) -> Pattern:
        return wildcard(name).where(self.is_constant)

    def filled_with(self, number: float) -> Pattern:
        return self.constant().where(lambda value: (self.array(value) == number).all())

    def between(self, low: float, high: float, name: str | None = None) -> Pattern:
        return wildcard(name).where(lambda value: low <= self.of(value) <= high)

    def near(self, number: float) -> Pattern:
        margin = abs(number) * _TOLERANCE
        return self.between(number - margin, number + margin)

    def times(self, x: Pattern, factor: float) -> Pattern:
        return x.then("multiply", self.near(factor)) | x.then("divide", self.near(1 / factor))

    def scaled(self, x: Pattern, name: str) -> Pattern:
        """`x`, perhaps multiplied or divided by a positive number. `name` is for `factor`."""
        number = self.between(1e-12, 1e12, f"{name} number")
        return x.optional(("multiply", "divide"), number, name=name)

    def factor(self, match: Match, *names: str) -> float:
        """What these `scaled` patterns multiply by, together."""
        total = 1.0
        for name in names:
            if step := match.get(name):
                number = self.of(match[f"{name} number"])
                total *= number if step.op == "multiply" else 1 / number
        return total


def in_place_of(root: Value, made: Value) -> Value:
    """Under the name of the last ONNX node that it stands for. A constant with more axes than
    the data may have given the root another shape."""
    made = made.named(root.name)
    return made if made.shape == root.shape else ops.reshape(made, root.shape).named(root.name)
