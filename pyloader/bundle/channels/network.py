"""A package's graph as objects that can be changed, and written out again."""

import json
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from pyloader.base.arrays import Array, Shape, dtype_name
from pyloader.base.json_text import parse_json
from pyloader.package.graph_json import CARRIED, VARIABLE
from pyloader.package.package import Package


@dataclass(eq=False)
class Tensor:
    name: str
    dtype: str
    shape: Shape
    storage: int
    data: Array | None = None
    """A weight's."""

    @property
    def channels(self) -> int:
        return self.shape[-1] if self.shape else 1


@dataclass(eq=False)
class Call:
    function: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    node: dict[str, Any]
    """As the JSON has it."""

    @property
    def attrs(self) -> Any:
        return self.node.get("attrs") or self.node["attr"]


class Network:
    """It relies on the C runtime having accepted the graph."""

    def __init__(self, package: Package) -> None:
        self.package, self._document = package, parse_json(package.graph_json, "the graph")
        lists = {key: value[1] for key, value in self._document["attrs"].items()}
        self.devices = set(lists.get("device_index", ())) - {0}
        described = zip(lists["dltype"], lists["shape"], lists["storage_id"], strict=False)
        tensors = [Tensor("", dtype, tuple(shape), storage) for dtype, shape, storage in described]
        self._next_storage = max(lists["storage_id"], default=0) + 1
        self.calls: list[Call] = []
        self._nodes: list[Call | Tensor] = []
        made: list[list[Tensor]] = []
        first = 0
        for node in self._document["nodes"]:
            if node["op"] == "null":
                made.append([self._argument(tensors[first], node.get("name", ""))])
                self._nodes.append(tensors[first])
            else:
                call = Call("", [made[at][i] for at, i, *_ in node.get("inputs", ())], [], node)
                call.function = call.attrs["func_name"]
                call.outputs = tensors[first : first + int(call.attrs.get("num_outputs", 1))]
                made.append(call.outputs)
                self.calls.append(call)
                self._nodes.append(call)
            first += len(made[-1])
        self.arguments = [made[at][0] for at in self._document["arg_nodes"]]
        self.outputs = [made[at][i] for at, i, *_ in self._document["heads"]]
        self._read = self._read_tensors()

    def _argument(self, tensor: Tensor, name: str) -> Tensor:
        tensor.name, data = name, self.package.params.get(name)
        if data is not None and (dtype_name(data.dtype), data.shape) == (
            tensor.dtype,
            tensor.shape,
        ):
            tensor.data = data.astype(data.dtype.newbyteorder("="), copy=False)
        return tensor

    def _read_tensors(self) -> set[Tensor]:
        return {*self.outputs, *(tensor for call in self.calls for tensor in call.inputs)}

    def in_cells(self) -> list[Tensor]:
        """The tensors that are stored in a variable, or in a loop's carried value."""
        cells = {
            tensor.storage
            for call in self.calls
            if call.function in (VARIABLE, CARRIED)
            for tensor in call.outputs
        }
        return [t for call in self.calls for t in call.outputs if t.storage in cells]

    def new_weight(self, name: str, data: Array) -> Tensor:
        """It joins the graph once a call reads it."""
        self._next_storage += 1
        return Tensor(name, dtype_name(data.dtype), data.shape, self._next_storage - 1, data)

    def _in_order(self) -> list[Call | Tensor]:
        """New weights come just before their calls. Those that have lost their readers are gone."""
        unread = self._read - self._read_tensors()
        order: dict[Call | Tensor, None] = {}
        for node in self._nodes:
            if isinstance(node, Call):
                order |= {tensor: None for tensor in node.inputs if tensor.data is not None}
            if node not in unread or isinstance(node, Call) or node.data is None:
                order[node] = None
        return list(order)

    def written(self) -> Package:
        order = self._in_order()
        made = [node.outputs if isinstance(node, Call) else [node] for node in order]
        entries = {t: (at, i, 0) for at, some in enumerate(made) for i, t in enumerate(some)}
        arguments = dict.fromkeys([*self.arguments, *(n for n in order if isinstance(n, Tensor))])
        document = self._document | {
            "nodes": [
                node.node | {"inputs": [entries[tensor] for tensor in node.inputs]}
                if isinstance(node, Call)
                else {"op": "null", "name": node.name, "inputs": ()}
                for node in order
            ],
            "arg_nodes": [entries[tensor][0] for tensor in arguments if tensor in entries],
            "heads": [entries[tensor] for tensor in self.outputs],
            "attrs": {
                "dltype": ["list_str", [tensor.dtype for tensor in entries]],
                "shape": ["list_shape", [tensor.shape for tensor in entries]],
                "storage_id": ["list_int", _renumbered([tensor.storage for tensor in entries])],
            },
            "node_row_ptr": list(accumulate(map(len, made), initial=0)),
        }
        new = {tensor.name: tensor.data for tensor in entries if tensor.data is not None}
        return replace(
            self.package,
            graph_json=json.dumps(document, separators=(",", ":")).encode(),
            params={**self.package.params, **new},
        )


def _renumbered(storage: list[int]) -> list[int]:
    numbers: dict[int, int] = {}
    return [numbers.setdefault(each, len(numbers)) for each in storage]
