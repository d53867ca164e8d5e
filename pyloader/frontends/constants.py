"""Which of an importer's values the host can work out, and what they hold."""

import math
from collections.abc import Iterable

from pyloader.base.arrays import Array
from pyloader.base.errors import UnsupportedError
from pyloader.ir.operator import varies
from pyloader.ir.passes.folding import evaluate
from pyloader.ir.values import Value

# Constants are computed on import, so this bounds the memory that a small file can claim.
_VALUES_PER_BYTE = 64
_VALUES_FOR_ANY_FILE = 1 << 24


class Constants:
    """Tell it of each value as it is made, with `note`, so that it never has far to look."""

    def __init__(self, file_bytes: int) -> None:
        self._is_constant: dict[Value, bool] = {}
        self._contents: dict[Value, Array] = {}
        self._room = _VALUES_FOR_ANY_FILE + _VALUES_PER_BYTE * file_bytes

    def allow_for(self, more_bytes: int) -> None:
        """For data in another file."""
        self._room += _VALUES_PER_BYTE * more_bytes

    def spend(self, shape: Iterable[int]) -> None:
        """Call this before making an array whose size the file chose."""
        dims = list(shape)
        self._room -= max(math.prod(dims), 0)
        if self._room < 0:
            raise UnsupportedError(f"a constant of {dims[:32]} is too large to compute")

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
        return True

    def known(self, value: Value) -> Array | None:
        """The contents of a value that does not depend on the model's inputs."""
        if value.data is not None or not self.note(value):
            return value.data
        if value not in self._contents:
            (self._contents[value],) = evaluate([value])
        return self._contents[value]
