"""A package as a list of kernel calls, with views resolved to the tensors that own the memory."""

import math
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from pyloader.base.arrays import Array, DType, Shape
from pyloader.base.json_text import parse_json
from pyloader.package.graph_json import CARRIED, REPEAT, VARIABLE, VIEW
from pyloader.package.package import Package
from pyloader.runtime.plan import Plan


@dataclass(eq=False)
class Storage:
    """The memory of a tensor and its views."""

    name: str
    dtype: DType
    shape: Shape
    entry: tuple[int, int] | None = None
    """Its node in the graph JSON, and which output. None if only a chain has it."""
    data: Array | None = None
    """For a constant."""
    writer: int = -1
    """The call that makes it."""
    readers: list[int] = field(default_factory=list)
    is_output: bool = False
    is_state: bool = False

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


@dataclass(frozen=True)
class Part:
    """Consecutive elements of some storage, as a kernel's argument."""

    storage: Storage
    dtype: DType
    shape: Shape
    start: int = 0
    """In bytes."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def end(self) -> int:
        return self.start + self.size * self.dtype.itemsize

    def cut(self, first_element: int, shape: Shape) -> "Part":
        return Part(self.storage, self.dtype, shape, first_element * self.dtype.itemsize)


def whole(storage: Storage) -> Part:
    return Part(storage, storage.dtype, storage.shape)


@dataclass(frozen=True)
class KernelCall:
    node: int
    """In the graph JSON."""
    name: str
    function: str
    inputs: list[Part]
    outputs: list[Part]
    scratch_bytes: int
    may_fuse: bool


class CallGraph:
    def __init__(self, package: Package) -> None:
        self.package = package
        self.document: dict[str, Any] = parse_json(package.graph_json, "the graph")
        self.calls: list[KernelCall] = []
        self.storages: list[Storage] = []
        self.parts: list[list[Part]] = []
        """The outputs of each node of the JSON."""
        # Planning shows that the graph is sound, and gives each kernel's scratch.
        self._read_nodes(package._plan())
        self.first_tensors = list(accumulate(map(len, self.parts), initial=0))
        for node, output, *_ in self.document["heads"]:
            self.parts[node][output].storage.is_output = True

    def _new_storage(self, storage: Storage) -> Part:
        self.storages.append(storage)
        return whole(storage)

    def _read_nodes(self, plan: Plan) -> None:
        _, storage_ids = self.document["attrs"].get("storage_id", ("list_int", ()))
        planned_nodes, specs = iter(plan.nodes), [tensor.spec for tensor in plan.tensors]
        functions = [node.function for node in plan.nodes]
        loops = [index for index, name in enumerate(functions) if name in (CARRIED, REPEAT)]
        cells: set[int] = set()
        tensor = 0
        for index, node in enumerate(self.document["nodes"]):
            if node["op"] == "null":
                spec, data = specs[tensor], self.package.params.get(specs[tensor].name)
                storage = Storage(spec.name, spec.dtype, spec.shape, (index, 0), data)
                self.parts.append([self._new_storage(storage)])
                tensor += 1
                continue
            planned = next(planned_nodes)
            inputs = [self.parts[source][output] for source, output, *_ in node.get("inputs", ())]
            own = range(tensor, tensor + len(planned.outputs))
            tensor = own.stop
            if planned.function == VIEW:
                self.parts.append(
                    [Part(inputs[0].storage, specs[i].dtype, specs[i].shape) for i in own]
                )
                continue
            if planned.function in (VARIABLE, CARRIED):
                cells.update(own)
            outputs = []
            for i in own:
                storage = Storage(specs[i].name, specs[i].dtype, specs[i].shape)
                storage.entry, storage.writer = (index, i - own.start), len(self.calls)
                storage.is_state = bool(cells) and storage_ids[i] in cells
                outputs.append(self._new_storage(storage))
            self.parts.append(outputs)
            for part in inputs:
                part.storage.readers.append(len(self.calls))
            attrs = node.get("attrs") or node["attr"]
            may_fuse = (
                len(outputs) == 1
                and not outputs[0].storage.is_state
                and outputs[0].size > 0
                and not (loops and loops[0] <= planned.index <= loops[-1])
                and str(attrs.get("flatten_data", 0)) == "0"
                and all(part.dtype.itemsize == part.storage.dtype.itemsize for part in inputs)
            )
            scratch = planned.scratch_bytes or 0
            self.calls.append(
                KernelCall(
                    index, planned.name, planned.function, inputs, outputs, scratch, may_fuse
                )
            )
