"""Writing graph JSON, as TVM's graph executor reads it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from pyloader.base.arrays import Shape

VIEW = "__nop"
"""The function of a node whose output is its input's memory."""
Entry: TypeAlias = tuple[int, int, int]
"""One output of a node: the node's index, the output's, and a version that is always 0."""
StoredType: TypeAlias = tuple[str, Shape]
"""The name of an element type, and a shape."""


class GraphWriter:
    """Takes the nodes in order. Every tensor has storage of its own, but for views."""

    def __init__(self) -> None:
        self._nodes: list[dict[str, Any]] = []
        self._arguments: list[int] = []
        self._first_tensors = [0]
        self._types: list[StoredType] = []
        self._storage: list[int] = []
        self._devices: list[int] = []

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
            source, output, _ = inputs[0]
            self._storage[-1] = self._storage[self._first_tensors[source] + output]
        return first

    def json(self, outputs: Sequence[Entry], labels: Mapping[str, Any] | None = None) -> bytes:
        """`labels` become the "packrt" member, which names the ports."""
        tensors = {
            "dltype": ["list_str", [name for name, _ in self._types]],
            "shape": ["list_shape", [shape for _, shape in self._types]],
            "storage_id": ["list_int", self._storage],
        }
        if self._devices:
            tensors["device_index"] = ["list_int", self._devices]
        document = {
            "nodes": self._nodes,
            "arg_nodes": self._arguments,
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
