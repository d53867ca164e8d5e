"""Graph JSON from a plan, for a stage whose own was stripped."""

import json
from typing import Any

from pyloader.base.errors import FormatError
from pyloader.runtime.native import lib
from pyloader.runtime.plan import Node, Plan


class _GraphWriter:
    """A plan numbers its tensors as the graph did, and the flat aliases that `flatten_data` makes
    come after them."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.types = plan, plan.stored_types()
        self.arguments = [*plan.indices(lib.PACKRT_INPUTS), *plan.indices(lib.PACKRT_WEIGHTS)]
        self._unwritten = set(self.arguments)
        self._count = len(self.arguments) + sum(len(node.outputs) for node in plan.nodes)
        self.nodes: list[dict[str, Any]] = []
        self.rows = [0]
        self.references: list[list[int]] = []
        self.storage: list[int] = []
        self._storage_ids: dict[object, int] = {}
        self._latest: dict[object, int] = {}

    def _identity(self, tensor: int) -> object:
        place = self.plan.tensors[tensor]
        return place.spec.name, place.spec.nbytes, self.types[tensor][0], place.device, place.offset

    def _add(self, node: dict[str, Any], outputs: int, viewed: int | None = None) -> None:
        for output in range(outputs):
            tensor = len(self.references)
            place = self.plan.tensors[tensor]
            # Tensors that the planner put at one offset never live at once.
            shares = node["op"] != "null" and place.spec.nbytes
            key = (place.device, place.offset) if shares else tensor
            self.storage.append(
                self._storage_ids.setdefault(key, len(self._storage_ids))
                if viewed is None
                else self.storage[viewed]
            )
            self.references.append([len(self.nodes), output, 0])
            self._latest[self._identity(tensor)] = tensor
        self.nodes.append(node)
        self.rows.append(len(self.references))

    def add_arguments(self) -> None:
        while (tensor := len(self.references)) in self._unwritten:
            self._add({"op": "null", "name": self.plan.tensors[tensor].spec.name, "inputs": []}, 1)

    def add_call(self, node: Node) -> None:
        tensors = self.plan.arguments(node.index)
        flat = any(tensor >= self._count for tensor in tensors)
        reads = [
            self._latest[self._identity(t)] if flat else t for t in tensors[: len(node.inputs)]
        ]
        attrs = {
            "func_name": node.function,
            "num_inputs": str(len(reads)),
            "num_outputs": str(len(node.outputs)),
            "flatten_data": str(int(flat)),
        }
        if compiler := self.plan.functions.get(node.function):
            attrs["Compiler"] = compiler
        inputs = [self.references[tensor] for tensor in reads]
        self._add(
            {"op": "tvm_op", "name": node.name, "attrs": attrs, "inputs": inputs},
            len(node.outputs),
            reads[0] if node.function == "__nop" else None,
        )

    def document(self) -> dict[str, Any]:
        for node in self.plan.nodes:
            self.add_arguments()
            self.add_call(node)
        self.add_arguments()
        types = self.types[: self._count]
        attrs: dict[str, Any] = {
            "dltype": ["list_str", [name for name, _ in types]],
            "shape": ["list_shape", [shape for _, shape in types]],
            "storage_id": ["list_int", self.storage],
        }
        if len(self.plan.arenas) > 1:
            devices = [place.device for place in self.plan.tensors[: self._count]]
            attrs["device_index"] = ["list_int", devices]
        return {
            "nodes": self.nodes,
            "arg_nodes": [self.references[tensor][0] for tensor in self.arguments],
            "heads": [self.references[t] for t in self.plan.indices(lib.PACKRT_OUTPUTS)],
            "attrs": attrs,
            "node_row_ptr": self.rows,
        }


def graph_of(plan: Plan, labels: Any) -> bytes:
    try:
        document = _GraphWriter(plan).document()
    except LookupError:
        raise FormatError("the stage has no graph, and its plan does not follow one") from None
    return json.dumps({**document, "packrt": labels} if labels else document).encode()
