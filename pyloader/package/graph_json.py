"""Writing graph JSON, as TVM's graph executor reads it, and changing what its nodes call."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from pyloader.base.arrays import Shape
from pyloader.base.errors import FormatError
from pyloader.base.json_text import parse_json

VIEW = "__nop"
"""The function of a node whose output is its input's memory."""
COPY = "__copy"
VARIABLE, CARRIED, REPEAT = "packrt.variable", "packrt.carried", "packrt.repeat"
Entry: TypeAlias = tuple[int, int, int]
"""One output of a node: the node's index, the output's, and a version that is always 0."""
StoredType: TypeAlias = tuple[str, Shape]
"""The name of an element type, and a shape."""


class GraphWriter:
    """Takes the nodes in order. Every tensor has storage of its own, unless it is a view
    or is told to share."""

    def __init__(self) -> None:
        self._nodes: list[dict[str, Any]] = []
        self._arguments: list[int] = []
        self._first_tensors = [0]
        self._types: list[StoredType] = []
        self._storage: list[int] = []
        self._devices: list[int] = []

    @property
    def node_count(self) -> int:
        return len(self._nodes)

    def _add(self, node: dict[str, Any], types: Sequence[StoredType], device: int | None) -> Entry:
        first = len(self._types)
        self._nodes.append(node)
        self._types += types
        self._storage += range(first, first + len(types))
        self._first_tensors.append(first + len(types))
        if device is not None:
            self._devices += [device] * len(types)
        return len(self._nodes) - 1, 0, 0

    def argument(
        self,
        name: str,
        stored_type: StoredType,
        attrs: Mapping[str, str] | None = None,
        device: int | None = None,
    ) -> Entry:
        """An input or a weight. Either every node has a `device`, or none."""
        node: dict[str, Any] = {"op": "null", "name": name, "inputs": ()}
        if attrs:
            node["attrs"] = attrs
        self._arguments.append(len(self._nodes))
        return self._add(node, [stored_type], device)

    def call(
        self,
        name: str,
        function: str,
        inputs: Sequence[Entry],
        types: Sequence[StoredType],
        attrs: Mapping[str, str] | None = None,
        device: int | None = None,
    ) -> Entry:
        """Returns the first output. `output_of` gives the others."""
        all_attrs = {
            "func_name": function,
            "num_inputs": str(len(inputs)),
            "num_outputs": str(len(types)),
            "flatten_data": "0",
            **(attrs or {}),
        }
        node = {"op": "tvm_op", "name": name, "inputs": inputs, "attrs": all_attrs}
        first = self._add(node, types, device)
        if function == VIEW and inputs:
            self.share_storage(first, inputs[0])
        return first

    def share_storage(self, entry: Entry, owner: Entry) -> None:
        tensor, owning = (self._first_tensors[node] + output for node, output, _ in (entry, owner))
        self._storage[tensor] = self._storage[owning]

    def json(
        self,
        outputs: Sequence[Entry],
        labels: Mapping[str, Any] | None = None,
        *,
        arguments: Sequence[Entry] | None = None,
        storage: Sequence[int] | None = None,
    ) -> bytes:
        """`labels` become the "packrt" member, which names the ports.

        `arguments` gives them another order, and `storage` gives each tensor another storage id.
        """
        tensors = {
            "dltype": ["list_str", [name for name, _ in self._types]],
            "shape": ["list_shape", [shape for _, shape in self._types]],
            "storage_id": ["list_int", storage or self._storage],
        }
        if self._devices:
            tensors["device_index"] = ["list_int", self._devices]
        document = {
            "nodes": self._nodes,
            "arg_nodes": [node for node, _, _ in arguments] if arguments else self._arguments,
            "heads": outputs,
            "attrs": tensors,
            "node_row_ptr": self._first_tensors,
        }
        if labels:
            # TVM's executor refuses a key that it does not know, but stops reading at "metadata".
            document |= {"metadata": {}, "packrt": labels}
        return json.dumps(document, separators=(",", ":"), check_circular=False).encode()


def output_of(call: Entry, index: int) -> Entry:
    return call[0], index, 0


class Call(NamedTuple):
    function: str
    inputs: list[str]
    argument_positions: set[int]
    """Of the inputs that are arguments of the graph, in their own shape."""


def _attrs_of(node: Mapping[str, Any]) -> Any:
    return node.get("attrs") or node["attr"]


class GraphDocument:
    """Graph JSON from any writer. All but `calling` rely on the C runtime having accepted it."""

    def __init__(self, graph_json: bytes) -> None:
        self._json, self._document = graph_json, parse_json(graph_json, "the graph")

    @property
    def devices(self) -> set[int]:
        _, devices = self._document["attrs"].get("device_index", ("list_int", ()))
        # Some writers leave 0 for the CPU.
        return set(devices) - {0}

    def _call_nodes(self) -> list[dict[str, Any]]:
        return [node for node in self._document["nodes"] if node["op"] != "null"]

    def calls(self) -> list[Call]:
        calls = []
        for node in self._call_nodes():
            attrs = _attrs_of(node)
            sources = [self._document["nodes"][entry[0]] for entry in node.get("inputs", ())]
            arguments = {place for place, source in enumerate(sources) if source["op"] == "null"}
            is_flattened = str(attrs.get("flatten_data", 0)) != "0"
            names = [source.get("name", "") for source in sources]
            calls.append(Call(attrs["func_name"], names, set() if is_flattened else arguments))
        return calls

    def output_names(self) -> list[str]:
        nodes = self._document["nodes"]
        return [nodes[entry[0]].get("name", "") for entry in self._document["heads"]]

    def calling(self, functions: Mapping[int, str]) -> bytes:
        """With these functions, by the index of the call. If it has them, it keeps its bytes."""
        try:
            calls = self._call_nodes()
            for index, function in functions.items():
                attrs = _attrs_of(calls[index])
                if attrs["func_name"] != function:
                    attrs["func_name"], self._json = function, b""
        except (AttributeError, LookupError, TypeError):
            raise FormatError("the stage's graph does not follow its plan") from None
        return self._json or json.dumps(self._document).encode()
