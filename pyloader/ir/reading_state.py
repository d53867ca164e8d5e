"""The variables and loops of built graph JSON, as the operators that they came from."""

from collections.abc import Sequence

import numpy as np

from pyloader.base.errors import FormatError
from pyloader.ir.ops import carried, constant, repeat, reshape, results, variable
from pyloader.ir.values import Value
from pyloader.package.graph_json import CARRIED, REPEAT, VARIABLE, VIEW


def _whole_initial(cell: Value) -> Value:
    (initial,) = cell.inputs
    if initial.data is not None and initial.data.size == 1:
        return constant(np.broadcast_to(initial.data.reshape(()), cell.shape), name=initial.name)
    return _shaped_as(initial, cell)


def _shaped_as(value: Value, other: Value) -> Value:
    return value if value.shape == other.shape else reshape(value, other.shape)


class StateReader:
    """Sees every node in order. A cell is the memory of a variable or of a carried value."""

    def __init__(self) -> None:
        self._cells: dict[int, Value] = {}
        self._following: dict[Value, Value] = {}
        self._left_by_loops: dict[Value, Value] = {}

    @property
    def updates(self) -> dict[Value, Value]:
        return {cell: value for cell, value in self._following.items() if cell.op == "variable"}

    def current(self, value: Value) -> Value:
        """Once its loop has ended, a carried value's tensor holds what the loop left."""
        return self._left_by_loops.get(value, value)

    def read(self, function: str, outputs: list[Value], storage: Sequence[int]) -> list[Value]:
        """Takes a node as a plain call, and returns what its outputs really are."""
        node = outputs[0]
        if function in (VARIABLE, CARRIED):
            make = variable if function == VARIABLE else carried
            self._cells[storage[0]] = make(_whole_initial(node)).named(node.name)
            return [self._cells[storage[0]]]
        if function == REPEAT:
            self._end_loop(*node.inputs)
        elif function != VIEW:
            for value, place in zip(outputs, storage, strict=False):
                if cell := self._cells.get(place):
                    self._following[cell] = _shaped_as(value, cell)
        return outputs

    def _end_loop(self, *inputs: Value) -> None:
        *cells, count = inputs
        if count.data is None:
            raise FormatError("the params lack the count of a loop")
        following = (self._following.get(cell, cell) for cell in cells)
        loop = repeat(*cells, *following, count=count.data.item())
        self._left_by_loops.update(zip(cells, results(loop), strict=True))
