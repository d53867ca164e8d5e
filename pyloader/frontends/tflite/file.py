"""What a TFLite file stores: the tensors and operators of its main subgraph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from pyloader.base.errors import FormatError, UnsupportedError
from pyloader.base.flatbuffer import FlatBuffer
from pyloader.base.kinds import FileKind, kind_of
from pyloader.frontends.tflite import schema
from pyloader.frontends.tflite.records import Record, RecordReader
from pyloader.frontends.tflite.tensor import Tensor, read_tensor
from pyloader.runtime.native import identify

_T = TypeVar("_T")
_NO_BUFFER = schema.Buffer.empty()


@dataclass
class Operator:
    index: int
    name: str
    is_custom: bool
    inputs: tuple[Tensor | None, ...]
    """None stands for an optional input that is left out."""
    outputs: tuple[Tensor, ...]
    intermediates: tuple[Tensor, ...]
    """They give the scales of values inside the operator."""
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


def _tensors(
    file: FlatBuffer, records: Sequence[Record], buffers: Sequence[Record]
) -> list[Tensor]:
    tensors: dict[str, Tensor] = {}
    for index, stored in enumerate(records):
        name = stored.name.replace("\0", "") or f"tensor{index}"
        while name in tensors:
            name += f"_{index}"
        buffer = _item(buffers, stored.buffer, "buffer") if stored.buffer else _NO_BUFFER
        data = _payload(file, buffer.data, buffer.offset, buffer.size)
        tensors[name] = read_tensor(stored, name, data)
    return list(tensors.values())


def _operator_name(code: Record) -> tuple[str, bool]:
    """The name, and whether it is a custom operator's."""
    # Old files have only the one-byte code. In new ones, that stops at 127.
    number = max(code.deprecated_builtin_code, code.builtin_code)
    name = schema.OPERATOR_NAMES.get(number, f"operator {number}")
    return (code.custom_code, True) if name == "CUSTOM" else (name, False)


def read_subgraph(data: memoryview) -> Subgraph:
    if kind_of(data) is not FileKind.TFLITE:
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
            index,
            name,
            is_custom,
            tuple(inputs),
            outputs,
            listed(stored.intermediates),
            custom_options,
            stored,
            reader,
        )

    operators = tuple(operator(index, stored) for index, stored in enumerate(main.operators))
    return Subgraph(listed(main.inputs), listed(main.outputs), operators, len(data))
