"""Graph JSON from a plan, for a stage whose own was stripped."""

from collections.abc import Mapping, Sequence
from typing import Any

from pyloader.base.errors import FormatError
from pyloader.package.graph_json import (
    CARRIED,
    REPEAT,
    VARIABLE,
    VIEW,
    Entry,
    GraphWriter,
    output_of,
)
from pyloader.runtime.native import lib
from pyloader.runtime.plan import Node, Plan


class _PlanReader:
    """A plan numbers its tensors as the graph did, and the flat aliases that `flatten_data` makes
    come after them."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._types = plan, plan.stored_types()
        self._arguments = [*plan.indices(lib.PACKRT_INPUTS), *plan.indices(lib.PACKRT_WEIGHTS)]
        self._is_argument = set(self._arguments)
        self._first_alias = len(self._arguments) + sum(len(node.outputs) for node in plan.nodes)
        self._has_devices = len(plan.arenas) > 1
        self._writer = GraphWriter()
        self._entries: list[Entry] = []
        self._storage: list[int] = []
        self._storage_ids: dict[object, int] = {}
        self._latest: dict[object, int] = {}
        # By offset: the variables, and the carried values whose loops have not ended.
        self._cells: dict[int | None, Entry] = {}

    def _identity(self, tensor: int) -> object:
        """What a flat alias has in common with its tensor."""
        place = self._plan.tensors[tensor]
        type_name, _ = self._types[tensor]
        return place.spec.name, place.spec.nbytes, type_name, place.device, place.offset

    def _device(self, tensor: int) -> int | None:
        return self._plan.tensors[tensor].device if self._has_devices else None

    def _add_tensor(self, entry: Entry, viewed: int | None = None) -> None:
        tensor = len(self._entries)
        place = self._plan.tensors[tensor]
        if viewed is None:
            # Tensors that the planner put at one offset never live at once.
            shares = tensor not in self._is_argument and place.spec.nbytes
            key = (place.device, place.offset) if shares else tensor
            self._storage.append(self._storage_ids.setdefault(key, len(self._storage_ids)))
        else:
            self._storage.append(self._storage[viewed])
        self._entries.append(entry)
        self._latest[self._identity(tensor)] = tensor

    def _add_arguments(self) -> None:
        while (tensor := len(self._entries)) in self._is_argument:
            name, device = self._plan.tensors[tensor].spec.name, self._device(tensor)
            self._add_tensor(self._writer.argument(name, self._types[tensor], device=device))

    def _add_call(self, node: Node, function: str) -> None:
        tensors = self._plan.arguments(node.index)
        reads, attrs = tensors[: len(node.inputs)], {}
        if any(tensor >= self._first_alias for tensor in tensors):
            reads = [self._latest[self._identity(alias)] for alias in reads]
            attrs["flatten_data"] = "1"
        if compiler := self._plan.functions.get(node.function):
            attrs["Compiler"] = compiler
        first = len(self._entries)
        types = self._types[first : first + len(node.outputs)]
        inputs = [self._entries[tensor] for tensor in reads]
        device = self._device(first) if types else None
        call = self._writer.call(node.name, function, inputs, types, attrs, device)
        for output in range(len(node.outputs)):
            self._add_tensor(output_of(call, output), reads[0] if function == VIEW else None)
        if function != VIEW and self._plan.has_state:
            self._follow_cells(function, reads, range(first, len(self._entries)))

    def _follow_cells(self, function: str, reads: Sequence[int], writes: Sequence[int]) -> None:
        """An output at the offset of a variable or a carried value overwrites that."""
        places = self._plan.tensors
        for tensor in reads[:-1] if function == REPEAT else ():
            if self._cells.get(places[tensor].offset) == self._entries[tensor]:
                del self._cells[places[tensor].offset]
        for tensor in writes:
            place = places[tensor]
            if place.device != lib.PACKRT_DEVICE_CPU or not place.spec.nbytes:
                continue
            if function in (VARIABLE, CARRIED):
                self._cells[place.offset] = self._entries[tensor]
            elif cell := self._cells.get(place.offset):
                self._writer.share_storage(self._entries[tensor], cell)

    def json(self, labels: Any, functions: Mapping[int, str]) -> bytes:
        for node in self._plan.nodes:
            self._add_arguments()
            self._add_call(node, functions.get(node.index, node.function))
        self._add_arguments()
        is_plain = not self._plan.has_state and not self._plan.overlaps
        return self._writer.json(
            [self._entries[tensor] for tensor in self._plan.indices(lib.PACKRT_OUTPUTS)],
            labels,
            arguments=[self._entries[tensor] for tensor in self._arguments],
            storage=self._storage if is_plain else None,
        )


def graph_of(plan: Plan, labels: Any, functions: Mapping[int, str]) -> bytes:
    """`functions` are called in place of the plan's, by the index of the node."""
    try:
        return _PlanReader(plan).json(labels, functions)
    except LookupError:
        raise FormatError("the stage has no graph, and its plan does not follow one") from None
