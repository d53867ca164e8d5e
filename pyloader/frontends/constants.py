"""Which of an importer's values the host can work out, and what they hold."""

import math
from collections.abc import Iterable

from pyloader.base.arrays import Array
from pyloader.base.errors import UnsupportedError
from pyloader.ir.operator import OPERATORS, Fuses, varies
from pyloader.ir.passes.folding import evaluate
from pyloader.ir.values import Value, in_order

# Constants are computed on import, so this bounds the memory that a small file can claim.
_VALUES_PER_BYTE = 64
_VALUES_FOR_ANY_FILE = 1 << 24
# The same for time, in steps of about one multiplication.
_STEPS_PER_BYTE = 1 << 10
_STEPS_FOR_ANY_FILE = 1 << 30
_STEPS_TO_START_AN_OPERATOR = 1 << 12
_RECURRENT = ("lstm", "gru", "rnn")


def _steps(value: Value) -> int:
    """Roughly the work of computing it from its inputs."""
    sizes = [math.prod(each.shape) for each in value.inputs]
    per_result = math.prod(value.attrs.get("window", ()))
    if value.op == "batch_matmul":
        per_result = value.inputs[0].shape[-1]
    elif value.op in _RECURRENT or (len(sizes) > 1 and OPERATORS[value.op].fuses is Fuses.LAYER):
        per_result = max(sizes[1:]) // max(value.shape[-1], 1)
    return _STEPS_TO_START_AN_OPERATOR + sum(sizes) + math.prod(value.shape) * per_result


class Constants:
    """Tell it of each value as it is made, with `note`, so that it never has far to look."""

    def __init__(self, file_bytes: int) -> None:
        self._is_constant: dict[Value, bool] = {}
        self._contents: dict[Value, Array] = {}
        self._room = _VALUES_FOR_ANY_FILE + _VALUES_PER_BYTE * file_bytes
        self._steps_left = _STEPS_FOR_ANY_FILE + _STEPS_PER_BYTE * file_bytes

    def allow_for(self, more_bytes: int) -> None:
        """For data in another file."""
        self._room += _VALUES_PER_BYTE * more_bytes
        self._steps_left += _STEPS_PER_BYTE * more_bytes

    def spend(self, shape: Iterable[int]) -> None:
        """Call this before making an array whose size the file chose."""
        dims = list(shape)
        count = max(math.prod(dims), 0)
        if count > self._room:
            raise UnsupportedError(f"a constant of {dims[:32]} is too large to compute")
        self._room -= count

    def _work_on(self, values: Iterable[Value]) -> None:
        self._steps_left -= sum(_steps(value) for value in values if value.inputs)
        if self._steps_left < 0:
            raise UnsupportedError("the model's constants take too long to compute")

    def note(self, value: Value) -> bool:
        """Whether it depends on constants alone."""
        known = self._is_constant
        pending = [value]
        while value not in known:
            last = pending[-1]
            if unseen := [each for each in last.inputs if each.inputs and each not in known]:
                pending += unseen
            elif pending.pop() not in known:
                known[last] = self._decide(last)
        return known[value]

    def _decide(self, value: Value) -> bool:
        if value.op == "call" or varies(value):
            return False
        if not all(self._is_constant.get(each, each.op == "constant") for each in value.inputs):
            return False
        if value.op != "constant":
            self.spend(value.shape)
            self._work_on([value])
        return True

    def known(self, value: Value) -> Array | None:
        """The contents of a value that does not depend on the model's inputs."""
        if value.data is not None or not self.note(value):
            return value.data
        if value not in self._contents:
            # What it comes from is computed again, since keeping that would take memory.
            self._work_on(in_order(value.inputs) if self._steps_left >= 0 else ())
            (self._contents[value],) = evaluate([value])
        return self._contents[value]
