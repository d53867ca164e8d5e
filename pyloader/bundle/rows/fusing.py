"""A package whose chains are single calls."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pyloader.base.arrays import Array
from pyloader.bundle.rows.calls import CallGraph, Storage
from pyloader.bundle.rows.layers import ByRows
from pyloader.bundle.rows.program import CHAIN, PREFIX, Pools, Program, program_of
from pyloader.bundle.rows.schedule import Schedule
from pyloader.package.graph_json import VIEW, Entry, GraphWriter, StoredType, output_of
from pyloader.package.package import Package, port_labels


def _type_of(tensor: Storage | Array) -> StoredType:
    return tensor.dtype.name, tensor.shape


class _Rewriter:
    def __init__(self, graph: CallGraph, schedules: Sequence[Schedule]) -> None:
        self._graph, self._nodes = graph, graph.document["nodes"]
        self.pools = Pools()
        self._chains: dict[int, tuple[Schedule, Program]] = {
            schedule.layers[-1].call.node: (schedule, program_of(schedule, self.pools))
            for schedule in schedules
        }
        self._fused = {layer.call.node for schedule in schedules for layer in schedule.layers}
        self._note_pooled_weights(schedules)
        self.params: dict[str, Array] = {}
        self._writer = GraphWriter()
        self._entries: dict[tuple[int, int], Entry] = {}
        self._constants: dict[str, Entry] = {}
        self._cells: dict[int, Entry] = {}

    def _note_pooled_weights(self, schedules: Sequence[Schedule]) -> None:
        steps = [step for schedule in schedules for step in schedule.steps]
        by_rows = {
            p.storage.name: p.storage
            for s in steps
            for p in s.args
            if isinstance(p.storage, ByRows)
        }
        for storage in self._graph.storages:
            readers = {self._graph.calls[reader].node for reader in storage.readers}
            if (
                storage.data is not None
                and readers
                and readers <= self._fused
                and not storage.is_output
            ):
                self.pools.keep(by_rows.get(storage.name, storage))

    def _constant(self, name: str, array: Array) -> Entry:
        if name not in self._constants:
            self.params[name] = array
            self._constants[name] = self._writer.argument(name, _type_of(array))
        return self._constants[name]

    def _entry(self, node: int, output: int) -> Entry:
        """A view is written when it is first needed, since a chain may have taken it in."""
        if (node, output) not in self._entries:
            self._copy_call(node)
        return self._entries[node, output]

    def _copy_call(self, index: int) -> None:
        node, parts = self._nodes[index], self._graph.parts[index]
        attrs = node.get("attrs") or node["attr"]
        inputs = [self._entry(source, output) for source, output, *_ in node.get("inputs", ())]
        types = [self._stored_type(index, output) for output in range(len(parts))]
        call = self._writer.call(node["name"], attrs["func_name"], inputs, types, attrs)
        for output, part in enumerate(parts):
            entry = self._entries[index, output] = output_of(call, output)
            if part.storage.is_state and attrs["func_name"] != VIEW:
                cell = self._graph.document["attrs"]["storage_id"][1][self._tensor(index, output)]
                self._writer.share_storage(entry, self._cells.setdefault(cell, entry))

    def _tensor(self, node: int, output: int) -> int:
        return self._graph.first_tensors[node] + output

    def _stored_type(self, node: int, output: int) -> StoredType:
        tensors, tensor = self._graph.document["attrs"], self._tensor(node, output)
        return tensors["dltype"][1][tensor], tensors["shape"][1][tensor]

    def _add_chain(self, schedule: Schedule, program: Program, pools: dict[str, Array]) -> None:
        inputs = [self._entry(*storage.entry) for storage in program.inputs if storage.entry]
        inputs += [self._constant(name, pools[name]) for name in program.pools]
        inputs.append(self._constant(f"{PREFIX}{schedule.layers[0].call.node}", program.words))
        types = list(map(_type_of, schedule.outputs))
        call = self._writer.call(schedule.layers[-1].call.name, CHAIN, inputs, types)
        for output, storage in enumerate(schedule.outputs):
            assert storage.entry
            self._entries[storage.entry] = output_of(call, output)

    def json(self) -> bytes:
        pools, calls = self.pools.arrays(), {call.node for call in self._graph.calls}
        for index, node in enumerate(self._nodes):
            if node["op"] == "null" and node["name"] not in self.pools.places:
                stored_type = self._stored_type(index, 0)
                self._entries[index, 0] = self._writer.argument(node["name"], stored_type)
                if (data := self._graph.parts[index][0].storage.data) is not None:
                    self.params[node["name"]] = data
            elif index in self._chains:
                self._add_chain(*self._chains[index], pools)
            elif index in calls and index not in self._fused:
                self._copy_call(index)
        document = self._graph.document
        outputs = [self._entry(node, output) for node, output, *_ in document["heads"]]
        own = [self._entries[n, 0] for n in document["arg_nodes"] if (n, 0) in self._entries]
        return self._writer.json(
            outputs,
            port_labels(self._graph.package.graph_json),
            arguments=[*own, *self._constants.values()],
        )


def fused(graph: CallGraph, schedules: Sequence[Schedule]) -> tuple[Package, dict[str, Any]]:
    """Also returns where the weights that have been pooled are."""
    rewriter = _Rewriter(graph, schedules)
    graph_json = rewriter.json()
    return replace(
        graph.package, graph_json=graph_json, params=rewriter.params
    ), rewriter.pools.places
