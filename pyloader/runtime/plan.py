"""A model as the C runtime holds it: checked, planned and read-only. Making one runs no kernel."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count, takewhile

import numpy as np

from pyloader.base.arrays import (
    Array,
    DType,
    Shape,
    aligned_copy,
    is_aligned,
    is_immutable,
    type_text,
)
from pyloader.base.errors import Error, InputError, quoted
from pyloader.runtime.functions import Table
from pyloader.runtime.memory import view_of
from pyloader.runtime.native import CData, Outcome, decode, encode, ffi, lib
from pyloader.runtime.tensors import code_of, describe, numpy_type, type_name

_allocate = ffi.new_allocator(should_clear_after_alloc=False)


@dataclass(frozen=True)
class TensorSpec:
    name: str
    shape: Shape
    dtype: DType
    scale: float | None = None
    """For a quantized tensor: real value = scale * (stored value - zero_point)."""
    zero_point: int | None = None

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def __str__(self) -> str:
        return f"{quoted(self.name)} {type_text(self.dtype, self.shape)}"


@dataclass(frozen=True)
class Node:
    index: int
    name: str
    function: str
    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    scratch_bytes: int | None
    """None if it is unknown."""


@dataclass(frozen=True)
class Placement:
    spec: TensorSpec
    device: int
    offset: int | None
    """In the device's arena. None for a weight that is used where it is."""
    constant: bool


def memory_block(size: int) -> CData:
    try:
        return _allocate("char[]", size)
    except (MemoryError, OverflowError):
        raise Error(f"cannot allocate {size:,} bytes") from None


def _names(getter: Callable[[CData, int], CData], graph: CData) -> list[str]:
    return [decode(name) for name in takewhile(bool, (getter(graph, i) for i in count()))]


def _stored_shape(info: CData) -> Shape:
    return tuple(lib.packrt_tensor_dim(info, axis) for axis in range(info.rank))


class ParsedGraph:
    def __init__(self, graph_json: bytes) -> None:
        self.pointer, outcome = ffi.new("packrt_graph *"), Outcome()
        outcome.check(
            lib.packrt_graph_open(self.pointer, graph_json, len(graph_json), outcome.error)
        )
        self._memory = memory_block(lib.packrt_graph_bytes(self.pointer))
        outcome.check(
            lib.packrt_graph_read(self.pointer, self._memory, len(self._memory), outcome.error)
        )
        self.arguments = _names(lib.packrt_graph_argument, self.pointer)
        self.functions = _names(lib.packrt_graph_function, self.pointer)


class Plan:
    """Holds a packrt_model, and in `keep` everything that it points to."""

    def __init__(self, pointer: CData, keep: object) -> None:
        self.pointer, self._keep = pointer, keep

    def count(self, which: int) -> int:
        return int(lib.packrt_model_count(self.pointer, which))

    def _infos(self, which: int) -> Iterator[CData]:
        info = ffi.new("packrt_tensor_info *")
        for index in range(self.count(which)):
            lib.packrt_model_tensor(self.pointer, which, index, info)
            yield info

    @staticmethod
    def _spec(info: CData) -> TensorSpec:
        dtype, shape = numpy_type(code_of(info.dtype), _stored_shape(info))
        return TensorSpec(decode(info.name), shape, dtype)

    def indices(self, which: int) -> list[int]:
        return [info.index for info in self._infos(which)]

    def specs(self, which: int) -> list[TensorSpec]:
        return [self._spec(info) for info in self._infos(which)]

    @cached_property
    def inputs(self) -> list[TensorSpec]:
        return self.specs(lib.PACKRT_INPUTS)

    @cached_property
    def outputs(self) -> list[TensorSpec]:
        return self.specs(lib.PACKRT_OUTPUTS)

    @cached_property
    def tensors(self) -> list[Placement]:
        return [
            Placement(
                self._spec(info),
                info.device,
                info.offset if info.in_arena else None,
                bool(info.weight),
            )
            for info in self._infos(lib.PACKRT_TENSORS)
        ]

    def stored_types(self, which: int = lib.PACKRT_TENSORS) -> list[tuple[str, Shape]]:
        """As graph JSON has them, where lanes are part of the type."""
        return [(type_name(code_of(i.dtype)), _stored_shape(i)) for i in self._infos(which)]

    @cached_property
    def input_types(self) -> list[tuple[str, Shape]]:
        return self.stored_types(lib.PACKRT_INPUTS)

    def stored(self) -> memoryview:
        """The plan as a bundle holds it."""
        size = ffi.new("size_t *")
        return view_of(lib.packrt_model_plan(self.pointer, size), size[0], self)

    @property
    def reuses_inputs(self) -> bool:
        return bool(self.stored()[4] & 1)

    def weight_data(self) -> list[memoryview]:
        return [view_of(info.weight, info.bytes, self) for info in self._infos(lib.PACKRT_WEIGHTS)]

    def weights(self) -> dict[str, Array]:
        """Read-only arrays that keep the plan alive."""
        return {
            spec.name: np.frombuffer(data, spec.dtype).reshape(spec.shape)
            for spec, data in zip(self.specs(lib.PACKRT_WEIGHTS), self.weight_data(), strict=True)
        }

    def arguments(self, node: int) -> list[int]:
        found = (lib.packrt_model_argument(self.pointer, node, i) for i in count())
        return list(takewhile(lambda tensor: tensor != 0xFFFFFFFF, found))

    def scratch_offset(self, node: int) -> int:
        """In the CPU's arena. It has a meaning only if the node has scratch."""
        info = ffi.new("packrt_node_info *")
        lib.packrt_model_node(self.pointer, node, info)
        return int(info.scratch_offset)

    @cached_property
    def nodes(self) -> list[Node]:
        nodes, info = [], ffi.new("packrt_node_info *")
        for index in range(self.count(lib.PACKRT_NODES)):
            lib.packrt_model_node(self.pointer, index, info)
            specs = tuple(self.tensors[tensor].spec for tensor in self.arguments(index))
            inputs, outputs = specs[: info.input_count], specs[info.input_count :]
            scratch = info.scratch_bytes if info.scratch_known else None
            nodes.append(
                Node(index, decode(info.name), decode(info.function), inputs, outputs, scratch)
            )
        return nodes

    @cached_property
    def functions(self) -> dict[str, str]:
        """Each function's name, and the vendor backend that must supply it, or ""."""
        functions, info = {}, ffi.new("packrt_function_info *")
        for index in range(self.count(lib.PACKRT_FUNCTIONS)):
            lib.packrt_model_function(self.pointer, index, info)
            functions[decode(info.name)] = decode(info.compiler)
        return functions

    @property
    def arenas(self) -> dict[int, int]:
        """The bytes of tensors and known scratch, by device type."""
        arenas, info = {}, ffi.new("packrt_arena_info *")
        for index in range(self.count(lib.PACKRT_ARENAS)):
            lib.packrt_model_arena(self.pointer, index, info)
            arenas[info.device] = info.bytes
        return arenas

    def ram_bytes(self, pointer_bytes: int = ffi.sizeof("void *"), big_endian: bool = False) -> int:
        return int(lib.packrt_executor_bytes_for(self.pointer, pointer_bytes, big_endian))


def build_plan(
    graph: ParsedGraph,
    weights: Mapping[str, Array],
    table: Table | None,
    scratch: Mapping[str, int],
    alignment: int,
    reuse_inputs: bool = False,
) -> Plan:
    outcome = Outcome()
    # Linked weights lie in the libraries. The Python functions are left out: one may refer to the
    # model, and the collector cannot see a cycle that passes through a weight.
    keep: list[object] = [table.libraries if table else ()]
    functions = table.pointer if table else ffi.NULL
    for name in dict.fromkeys(graph.arguments):
        if (array := weights.get(name)) is None:
            continue
        if not (is_immutable(array) and is_aligned(array, alignment)):
            array = aligned_copy(array, alignment)
        value = describe(array, keep)
        outcome.check(
            lib.packrt_graph_bind_weight(graph.pointer, encode(name), value, outcome.error)
        )
    outcome.check(lib.packrt_graph_bind_linked(graph.pointer, functions, outcome.error))
    for name in scratch.keys() & set(graph.functions):
        if not 0 <= scratch[name] < 2**40:
            raise InputError(f"{scratch[name]} is not a valid scratch size for {quoted(name)}")
        outcome.check(
            lib.packrt_graph_set_scratch(graph.pointer, encode(name), scratch[name], outcome.error)
        )
    options = ffi.new(
        "packrt_build_options *",
        {"alignment": alignment, "reuse_inputs": reuse_inputs, "functions": functions},
    )
    model, memory = (
        ffi.new("packrt_model *"),
        memory_block(lib.packrt_model_bytes(graph.pointer, options)),
    )
    outcome.check(
        lib.packrt_model_build(model, graph.pointer, options, memory, len(memory), outcome.error)
    )
    return Plan(model, (keep, memory))


def argument_types(graph_json: bytes) -> dict[str, DType]:
    plan = build_plan(ParsedGraph(graph_json), {}, None, {}, 8)
    return {spec.name: spec.dtype for spec in plan.inputs}
