"""What a TFLite file stores: the tensors and operators of its main subgraph."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from pyloader.archives.wrappers import is_tflite
from pyloader.base.arrays import Shape
from pyloader.base.errors import FormatError, InputError, UnsupportedError, quoted
from pyloader.base.flatbuffer import FlatBuffer
from pyloader.frontends.tflite import schema
from pyloader.frontends.tflite.records import Record, RecordReader
from pyloader.ir.values import Quantization, TensorType, Value, frozen
from pyloader.runtime.native import identify

_T = TypeVar("_T")
_QUANTIZED_TYPES = ("int8", "uint8", "int16")
_SMALLEST_SCALE = float(np.finfo(np.float32).tiny)
_NO_BUFFER = schema.Buffer.empty()


@dataclass(eq=False)
class Tensor:
    name: str
    dtype: str
    stored_shape: Shape
    """Right for weights, and the default for inputs. For any other tensor it may be stale."""
    data: memoryview
    stored_quantization: Record
    unsupported_storage: str
    _quantization: Quantization | None = None

    @property
    def quantization(self) -> Quantization | None:
        """None for a bias, whose scale follows from the operator's other arguments."""
        if self._quantization is None and self.dtype in _QUANTIZED_TYPES:
            self._quantization = self._read_quantization()
        return self._quantization

    def _read_quantization(self) -> Quantization | None:
        stored = self.stored_quantization
        if not any(stored.scale):
            return None
        if len(set(stored.zero_point)) > 1:
            raise UnsupportedError(f"{quoted(self.name)} has a zero point for each channel")
        # A channel whose weights are all zero may have the scale 0.
        scales = [scale or _SMALLEST_SCALE for scale in stored.scale]
        axis = 0 if len(self.stored_shape) == 1 else stored.quantized_dimension
        try:
            return Quantization(scales, stored.zero_point[0] if stored.zero_point else 0, axis)
        except InputError as error:
            raise FormatError(f"{quoted(self.name)}: {error}") from None

    def type(self, shape: Sequence[int] | None = None) -> TensorType:
        if shape is None:
            shape = [1 if dim == -1 else dim for dim in self.stored_shape]
        return TensorType(tuple(shape), np.dtype(self.dtype), self.quantization)

    @property
    def is_stored(self) -> bool:
        return len(self.data) > 0 or 0 in self.stored_shape

    def constant(self) -> Value:
        """A view of the file's bytes, unless they could change."""
        stored = self.type()
        needed = math.prod(stored.shape) * stored.dtype.itemsize
        if needed != len(self.data):
            raise FormatError(
                f"{quoted(self.name)} is {stored}, which takes {needed} bytes, but has "
                f"{len(self.data)}"
            )
        array = np.ndarray(stored.shape, stored.dtype.newbyteorder("<"), self.data)
        return Value("constant", (), stored, name=self.name, data=frozen(array))


@dataclass
class Operator:
    index: int
    name: str
    is_custom: bool
    inputs: tuple[Tensor | None, ...]
    """None stands for an optional input that is left out."""
    outputs: tuple[Tensor, ...]
    custom_options: memoryview
    _stored: Record
    _reader: RecordReader

    def options(self, layout: schema.Options) -> Record:
        stored = self._stored
        # TFLite ignores options that are meant for another operator.
        if stored.builtin_options_type != layout.code or stored.builtin_options is None:
            return layout.empty()
        return self._reader.record(layout, stored.builtin_options)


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


def _payload(file: FlatBuffer, inline: memoryview, offset: int, size: int) -> memoryview:
    """Large models keep data after the flatbuffer, by offset and size. Offset 1 means none."""
    return file.span(offset, size) if offset > 1 else inline


def _unsupported_storage(tensor: Record) -> str:
    if tensor.is_variable:
        return "variable"
    if tensor.sparsity is not None:
        return "sparse"
    if tensor.external_buffer:
        return "externally stored"
    return "specially quantized" if tensor.quantization.details_type else ""


def _tensors(
    file: FlatBuffer, records: Sequence[Record], buffers: Sequence[Record]
) -> list[Tensor]:
    tensors: dict[str, Tensor] = {}
    for index, stored in enumerate(records):
        name = stored.name.replace("\0", "") or f"tensor{index}"
        while name in tensors:
            name += f"_{index}"
        buffer = _item(buffers, stored.buffer, "buffer") if stored.buffer else _NO_BUFFER
        tensors[name] = Tensor(
            name,
            schema.TYPE_NAMES.get(stored.type) or f"type {stored.type}",
            stored.shape,
            _payload(file, buffer.data, buffer.offset, buffer.size),
            stored.quantization,
            _unsupported_storage(stored),
        )
    return list(tensors.values())


def _operator_name(code: Record) -> tuple[str, bool]:
    """The name, and whether it is a custom operator's."""
    # Old files have only the one-byte code. In new ones, that stops at 127.
    number = max(code.deprecated_builtin_code, code.builtin_code)
    name = schema.OPERATOR_NAMES.get(number, f"operator {number}")
    return (code.custom_code, True) if name == "CUSTOM" else (name, False)


def read_subgraph(data: memoryview) -> Subgraph:
    if not is_tflite(data):
        raise FormatError(f"expected a TFLite model, but this is {identify(data)}")
    file = FlatBuffer(data)
    reader = RecordReader(file)
    model = reader.root(schema.Model)
    if model.version != schema.VERSION:
        raise UnsupportedError(
            f"the TFLite schema version is {model.version}, not {schema.VERSION}"
        )
    main = _item(model.subgraphs, 0, "subgraph")
    names = [_operator_name(code) for code in model.operator_codes]
    tensors = _tensors(file, main.tensors, model.buffers)

    def listed(indices: Sequence[int]) -> tuple[Tensor, ...]:
        return tuple([_item(tensors, index, "tensor") for index in indices])

    def operator(index: int, stored: Record) -> Operator:
        name, is_custom = _item(names, stored.opcode_index, "operator code")
        inputs = [None if at == -1 else _item(tensors, at, "tensor") for at in stored.inputs]
        large = stored.large_custom_options_offset, stored.large_custom_options_size
        custom_options = _payload(file, stored.custom_options, *large)
        outputs = listed(stored.outputs)
        return Operator(
            index, name, is_custom, tuple(inputs), outputs, custom_options, stored, reader
        )

    operators = tuple(operator(index, stored) for index, stored in enumerate(main.operators))
    return Subgraph(listed(main.inputs), listed(main.outputs), operators, len(data))
