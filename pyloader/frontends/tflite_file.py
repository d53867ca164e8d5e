"""What a TFLite file stores: the tensors and operators of its main subgraph."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from pyloader._arrays import Array, Shape
from pyloader._errors import FormatError, InputError, UnsupportedError, quoted
from pyloader.formats.flatbuffer import FlatBuffer, Table
from pyloader.formats.wrappers import is_tflite
from pyloader.frontends.tflite_names import OPERATOR_NAMES, TYPE_NAMES
from pyloader.graph.values import Quantization, TensorType
from pyloader.runtime.native import identify

_T = TypeVar("_T")
_SCHEMA_VERSION = 3
_QUANTIZED_TYPES = ("int8", "uint8", "int16")
_SMALLEST_SCALE = float(np.finfo(np.float32).tiny)


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    dtype: str
    stored_shape: Shape
    """Right for weights, and the default for inputs. For any other tensor it may be stale."""
    data: memoryview
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    channel_axis: int
    unsupported_storage: str

    @cached_property
    def quantization(self) -> Quantization | None:
        """None for a bias, whose scale follows from the operator's other arguments."""
        if self.dtype not in _QUANTIZED_TYPES or not any(self.scales):
            return None
        if len(set(self.zero_points)) > 1:
            raise UnsupportedError(f"{quoted(self.name)} has a zero point for each channel")
        # A channel whose weights are all zero may have the scale 0.
        scales = [scale or _SMALLEST_SCALE for scale in self.scales]
        axis = 0 if len(self.stored_shape) == 1 else self.channel_axis
        try:
            return Quantization(scales, self.zero_points[0] if self.zero_points else 0, axis)
        except InputError as error:
            raise FormatError(f"{quoted(self.name)}: {error}") from None

    def type(self, shape: Sequence[int] | None = None) -> TensorType:
        if shape is None:
            shape = [1 if dim == -1 else dim for dim in self.stored_shape]
        return TensorType(tuple(shape), np.dtype(self.dtype), self.quantization)

    @property
    def is_stored(self) -> bool:
        return len(self.data) > 0 or 0 in self.stored_shape

    def array(self) -> Array:
        stored = self.type()
        needed = math.prod(stored.shape) * stored.dtype.itemsize
        if needed != len(self.data):
            raise FormatError(
                f"{quoted(self.name)} is {stored}, which takes {needed} bytes, but has "
                f"{len(self.data)}"
            )
        return np.frombuffer(self.data, stored.dtype.newbyteorder("<")).reshape(stored.shape)


@dataclass(frozen=True)
class Operator:
    index: int
    name: str
    is_custom: bool
    inputs: tuple[Tensor | None, ...]
    """None stands for an optional input that is left out."""
    outputs: tuple[Tensor, ...]
    options_type: int
    options: Table
    custom_options: memoryview


@dataclass(frozen=True)
class Subgraph:
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    operators: tuple[Operator, ...]
    file_bytes: int


def _item(items: Sequence[_T], index: int, what: str) -> _T:
    if not 0 <= index < len(items):
        raise FormatError(f"the model refers to {what} {index}, but has {len(items)}")
    return items[index]


def _payload(file: FlatBuffer, table: Table, inline_field: int, offset_field: int) -> memoryview:
    """Large models keep data after the flatbuffer, by offset and size. Offset 1 means none."""
    offset = table.scalar(offset_field, "Q")
    if offset > 1:
        return file.span(offset, table.scalar(offset_field + 1, "Q"))
    return table.array(inline_field, np.uint8).data


def _unsupported_storage(tensor: Table) -> str:
    kinds = {
        "variable": tensor.scalar(5, "?"),
        "sparse": tensor.has(6),
        "externally stored": tensor.scalar(10, "I"),
        "specially quantized": tensor.table(4).scalar(4, "B"),
    }
    return next((kind for kind, found in kinds.items() if found), "")


def _tensors(file: FlatBuffer, tables: Sequence[Table], buffers: Sequence[Table]) -> list[Tensor]:
    tensors: dict[str, Tensor] = {}
    for index, table in enumerate(tables):
        name = table.string(3).replace("\0", "") or f"tensor{index}"
        while name in tensors:
            name += f"_{index}"
        type_code, buffer, quantization = table.scalar(1, "b"), table.scalar(2, "I"), table.table(4)
        tensors[name] = Tensor(
            name,
            TYPE_NAMES.get(type_code, f"type {type_code}"),
            table.numbers(0, "i"),
            _payload(file, _item(buffers, buffer, "buffer"), 0, 1) if buffer else memoryview(b""),
            scales=quantization.numbers(2, "f"),
            zero_points=quantization.numbers(3, "q"),
            channel_axis=quantization.scalar(6, "i"),
            unsupported_storage=_unsupported_storage(table),
        )
    return list(tensors.values())


def _operator_name(table: Table) -> tuple[str, bool]:
    """The name, and whether it is a custom operator's."""
    # Old files have only the one-byte code. In new ones, that stops at 127.
    code = max(table.scalar(0, "b"), table.scalar(3, "i"))
    name = OPERATOR_NAMES.get(code, f"operator {code}")
    return (table.string(1), True) if name == "CUSTOM" else (name, False)


def read_subgraph(data: memoryview) -> Subgraph:
    if not is_tflite(data):
        raise FormatError(f"expected a TFLite model, but this is {identify(data)}")
    file = FlatBuffer(data)
    model = file.root
    if (version := model.scalar(0, "I")) != _SCHEMA_VERSION:
        raise UnsupportedError(f"the TFLite schema version is {version}, not {_SCHEMA_VERSION}")
    main = _item(model.tables(2), 0, "subgraph")
    names = [_operator_name(table) for table in model.tables(1)]
    tensors = _tensors(file, main.tables(0), model.tables(4))

    def listed(table: Table, field: int) -> tuple[Tensor, ...]:
        return tuple(_item(tensors, index, "tensor") for index in table.numbers(field, "i"))

    operators = tuple(
        Operator(
            index,
            *_item(names, table.scalar(0, "I"), "operator code"),
            inputs=tuple(
                None if at == -1 else _item(tensors, at, "tensor") for at in table.numbers(1, "i")
            ),
            outputs=listed(table, 2),
            options_type=table.scalar(3, "B"),
            options=table.table(4),
            custom_options=_payload(file, table, 5, 9),
        )
        for index, table in enumerate(main.tables(3))
    )
    return Subgraph(listed(main, 1), listed(main, 2), operators, len(data))
