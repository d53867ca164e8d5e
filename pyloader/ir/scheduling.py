"""Variables and loops as a list of calls, some of which overwrite memory.

A *cell* is the memory of a variable or of a carried value. The call that computes its next value
writes there if nothing later needs the old one. Otherwise a copy does, once the run or step ends.
"""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from pyloader.base.errors import InputError
from pyloader.ir.kernels import IN_PLACE, kernel, table
from pyloader.ir.nesting import bodies
from pyloader.ir.operator import is_view
from pyloader.ir.ops import call
from pyloader.ir.ops.control import carried_by
from pyloader.ir.values import Graph, TensorType, Value
from pyloader.package.graph_json import COPY

Memory: TypeAlias = tuple[Value, int]
"""What a value is stored in: an input, a constant or a call, and the index of the output."""

_NOTHING = TensorType((0,), np.dtype(np.int8))


def needs_schedule(graph: Graph) -> bool:
    return any(value.op in ("variable", "carried") for value in graph.values)


def _memory(value: Value) -> Memory:
    while is_view(value):
        value = value.inputs[0]
    return (value.inputs[0], value.attrs["index"]) if value.op == "result" else (value, 0)


def _shortened(initial: Value) -> Value:
    """A constant whose elements are all the same needs only one."""
    data = _memory(initial)[0].data
    if data is None or data.size < 2:
        return initial
    elements = data.reshape(-1).view(np.uint8).reshape(data.size, -1)
    return table(data.reshape(-1)[:1].copy()) if (elements == elements[0]).all() else initial


class Schedule:
    """Of a graph that holds only what `fuse` leaves.

    Attributes:
        steps: inputs, constants, views, calls and their results, in the order in which they run.
        cells: for each output of a call that overwrites a cell, the call that made the cell.
        origins: the graph's value that a step computes. Steps that only keep state have none.
    """

    def __init__(self, graph: Graph) -> None:
        self.steps: list[Value] = []
        self.cells: dict[Memory, Value] = {}
        self.origins: dict[Value, Value] = {}
        self._bodies = bodies(graph)
        self._new: dict[Value, Value] = {}
        self._positions: dict[Value, int] = {}
        self._last_reads: dict[Memory, int] = {}
        for value in graph.inputs:
            self._add_value(value)
        for value in graph.values:
            if value.op == "variable":
                self._add_variable(value)
        calls = self._add_body(None)
        updates = {self._new[old]: self._new[value] for old, value in graph.updates.items()}
        self.outputs = [self._unchanging(self._new[value], updates) for value in graph.outputs]
        for value in self.outputs:
            self._read(value)
        self._update(updates, calls)

    def _read(self, value: Value) -> None:
        """By the next step. A constant becomes a step only once something reads it."""
        if value not in self._positions:
            self._add(value)
        self._last_reads[_memory(value)] = len(self.steps)

    def _add(self, step: Value) -> Value:
        for source in step.inputs:
            if source not in self._positions:
                self._add(source)
        if step.op == "call":
            for source in step.inputs:
                self._read(source)
        self._positions[step] = len(self.steps)
        self.steps.append(step)
        return step

    def _add_value(self, value: Value) -> Value:
        step = self._new[value] = value._with_inputs(tuple(self._new[v] for v in value.inputs))
        self.origins[step] = value
        return step if value.op == "constant" else self._add(step)

    def _add_cell(self, value: Value, initial: Value) -> None:
        cell = kernel(value.op, value.type, _shortened(initial)).named(value.name or value.op)
        self._new[value] = self._add(cell)

    def _add_variable(self, value: Value) -> None:
        initial = _memory(value.inputs[0])[0]
        if initial.data is None:
            raise InputError(
                f"the initial value of {value} is not a constant: call bind_params or "
                "fold_constants"
            )
        self._add_cell(value, initial)

    def _add_body(self, loop: Value | None) -> set[Value]:
        """Returns the steps that compute its values, but for those of inner loops."""
        steps = set()
        for value in self._bodies[loop]:
            if value.op == "repeat":
                self._add_loop(value)
            elif value.op == "result" and value.inputs[0].op == "repeat":
                self._new[value] = self._new[value.inputs[0].inputs[value.attrs["index"]]]
            elif value.op not in ("input", "variable", "carried"):
                steps.add(self._add_value(value))
        return steps

    def _add_loop(self, loop: Value) -> None:
        carried = carried_by(loop)
        for value in carried:
            self._add_cell(value, self._new[value.inputs[0]])
        calls = self._add_body(loop)
        cells = [self._new[value] for value in carried]
        following = (self._new[value] for value in loop.inputs[len(carried) :])
        self._update(dict(zip(cells, following, strict=True)), calls)
        count = table(np.array([loop.attrs["count"]], np.int32))
        self._add(kernel("repeat", _NOTHING, *cells, count).named("repeat"))
        # What a loop leaves stays in its cells.
        self._new[loop] = cells[0]

    def _copy(self, value: Value, name: str) -> Value:
        return self._add(call(value, function=COPY, types=[value.type]).named(name))

    def _unchanging(self, value: Value, updates: Mapping[Value, Value]) -> Value:
        """The value, or a copy if the updates would overwrite it."""
        cell = _memory(value)[0]
        return self._copy(value, value.name or cell.name) if cell in updates else value

    def _update(self, updates: Mapping[Value, Value], calls: set[Value]) -> None:
        """Leaves each cell's next value in it, as if all at once."""
        changing = {cell: value for cell, value in updates.items() if _memory(value)[0] is not cell}
        sources = {cell: self._unchanging(value, changing) for cell, value in changing.items()}
        for value in sources.values():
            self._read(value)
        for cell, value in sources.items():
            if writers := self._writers(cell, _memory(value), calls):
                self.cells.update(dict.fromkeys(writers, cell))
            else:
                self.cells[self._copy(value, f"{cell.name}.next"), 0] = cell

    def _overwritable(self, output: Memory) -> Memory | None:
        """The input that this output may replace: its kernel says so, and nothing else needs it."""
        step, index = output
        position = IN_PLACE.get((step.attrs["function"], index))
        if position is None or position >= len(step.inputs):
            return None
        reads = [_memory(source) for source in step.inputs]
        is_last_read = self._last_reads[reads[position]] == self._positions[step]
        return reads[position] if is_last_read and reads.count(reads[position]) == 1 else None

    def _writers(self, cell: Value, last: Memory, calls: set[Value]) -> Sequence[Memory]:
        """The longest chain of outputs, ending at `last`, that can each be in the cell in turn."""
        chain: list[Memory] = []
        safe = 0
        output: Memory | None = last
        while output and output[0] in calls and output[0].op == "call" and output not in self.cells:
            chain.append(output)
            is_free = self._last_reads.get((cell, 0), -1) < self._positions[output[0]]
            output = self._overwritable(output)
            if is_free or output == (cell, 0):
                safe = len(chain)
        return chain[:safe]
