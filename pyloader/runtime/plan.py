"""A model as the C runtime holds it: checked, planned and read-only. Making one runs no kernel."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, takewhile

import numpy as np

from pyloader.base.arrays import (
    Array,
    DType,
    Shape,
    type_text,
)
from pyloader.base.errors import Error, quoted
from pyloader.runtime.memory import view_of
from pyloader.runtime.native import CData, decode, ffi, lib
from pyloader.runtime.tensors import code_of, numpy_type, type_name

_allocate = ffi.new_allocator(should_clear_after_alloc=False)


_HAS_STATE, _OVERLAPS = 2, 4
VERSION_2_FLAGS = _HAS_STATE | _OVERLAPS
"""The flags of a plan that a bundle of version 1 cannot have."""


@dataclass(frozen=True)
class TensorSpec:
    name: str
    shape: Shape
    dtype: DType
    scale: float | None = None
    """For a quantized tensor: real value = scale * (stored value - zero_point)."""
    zero_point: int | None = None
    alias: str | None = field(default=None, compare=False)
    """A second name: the one in a TFLite model's signature."""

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


def _stored_shape(info: CData) -> Shape:
    return tuple(lib.packrt_tensor_dim(info, axis) for axis in range(info.rank))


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
        return bool(lib.pyloader_reuses_inputs(self.pointer))

    @property
    def has_state(self) -> bool:
        """Whether it has variables or loops, which need a bundle of version 2."""
        return bool(self.stored()[4] & _HAS_STATE)

    @property
    def overlaps(self) -> bool:
        """Whether outputs overwrite inputs. They do not where that would save nothing."""
        return bool(self.stored()[4] & _OVERLAPS)

    @cached_property
    def variables(self) -> list[TensorSpec]:
        """The tensors that last from one run to the next."""
        variables: list[TensorSpec] = []
        info = ffi.new("packrt_tensor_info *")
        while self.has_state and lib.packrt_model_variable(self.pointer, len(variables), info):
            variables.append(self._spec(info))
        return variables

    @property
    def variable_bytes(self) -> int:
        """Their part of `ram_bytes`."""
        return int(lib.packrt_variable_bytes(self.pointer))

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
        """The bytes of tensors, known scratch and variables, by device type."""
        arenas, info = {}, ffi.new("packrt_arena_info *")
        for index in range(self.count(lib.PACKRT_ARENAS)):
            lib.packrt_model_arena(self.pointer, index, info)
            arenas[info.device] = info.bytes
        return arenas

    def ram_bytes(self, pointer_bytes: int = ffi.sizeof("void *"), big_endian: bool = False) -> int:
        return int(lib.packrt_executor_bytes_for(self.pointer, pointer_bytes, big_endian))
