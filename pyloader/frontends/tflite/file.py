"""What a TFLite file stores: subgraphs of tensors and operators, and signatures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from pyloader.base.errors import FormatError, InputError, UnsupportedError, listing, quoted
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


@dataclass(frozen=True, eq=False)
class Subgraph:
    index: int
    tensors: Sequence[Tensor]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    operators: tuple[Operator, ...]

    @cached_property
    def read_tensors(self) -> set[Tensor | None]:
        return {*self.outputs, *(tensor for op in self.operators for tensor in op.inputs)}


@dataclass(frozen=True)
class Network:
    """A subgraph that a user can run, with the names that a signature gives its ports."""

    subgraph: Subgraph
    input_names: Mapping[Tensor, str]
    output_names: Mapping[int, str]
    """By position."""


@dataclass(frozen=True)
class File:
    subgraphs: Sequence[Subgraph]
    signatures: Mapping[str, Record]
    size: int

    def subgraph(self, index: int) -> Subgraph:
        return _item(self.subgraphs, index, "subgraph")

    def network(self, key: str | None) -> Network:
        """The signature `key`, or by default the first subgraph."""
        if key is None:
            of_first = (each for each in self.signatures.values() if each.subgraph_index == 0)
            signature = next(of_first, schema.SignatureDef.empty())
        elif key in self.signatures:
            signature = self.signatures[key]
        else:
            raise InputError(
                f"there is no signature {quoted(key)}; the file has {listing(self.signatures)}"
            )
        subgraph = self.subgraph(signature.subgraph_index)
        tensors = dict(enumerate(subgraph.tensors))
        named_inputs = {tensors.get(each.tensor_index): each.name for each in signature.inputs}
        inputs = {each: named_inputs[each] for each in subgraph.inputs if named_inputs.get(each)}
        # One tensor may be several outputs, with a name for each.
        named_outputs: dict[Tensor | None, list[str]] = {}
        for each in signature.outputs:
            named_outputs.setdefault(tensors.get(each.tensor_index), []).append(each.name)
        outputs = {
            position: named_outputs[tensor].pop(0)
            for position, tensor in enumerate(subgraph.outputs)
            if named_outputs.get(tensor)
        }
        return Network(subgraph, inputs, outputs)


def _item(items: Sequence[_T], index: int, what: str) -> _T:
    if not 0 <= index < len(items):
        raise FormatError(f"the model refers to {what} {index}, but has {len(items)}")
    return items[index]


def _listed(tensors: Sequence[Tensor], indices: Sequence[int]) -> tuple[Tensor, ...]:
    return tuple([_item(tensors, index, "tensor") for index in indices])


def _payload(file: FlatBuffer, inline: memoryview, offset: int, size: int) -> memoryview:
    """Large models keep data after the flatbuffer, by offset and size. Offset 1 means none."""
    return file.span(offset, size) if offset > 1 else inline


def _operator_name(code: Record) -> tuple[str, bool]:
    """The name, and whether it is a custom operator's."""
    # Old files have only the one-byte code. In new ones, that stops at 127.
    number = max(code.deprecated_builtin_code, code.builtin_code)
    name = schema.OPERATOR_NAMES.get(number, f"operator {number}")
    return (code.custom_code, True) if name == "CUSTOM" else (name, False)


class _SubgraphReader:
    def __init__(self, reader: RecordReader, model: Record) -> None:
        self._reader, self._model = reader, model
        self._operator_names = [_operator_name(code) for code in model.operator_codes]
        self._tensor_names: set[str] = set()

    def _tensor(self, index: int, stored: Record) -> Tensor:
        name = stored.name.replace("\0", "") or f"tensor{index}"
        if name in self._tensor_names:
            name += f"_{index}"
        while name in self._tensor_names:
            name += f"_{len(self._tensor_names)}"
        self._tensor_names.add(name)
        buffer = (
            _item(self._model.buffers, stored.buffer, "buffer") if stored.buffer else _NO_BUFFER
        )
        data = _payload(self._reader.file, buffer.data, buffer.offset, buffer.size)
        return read_tensor(stored, name, data)

    def _operator(self, index: int, stored: Record, tensors: Sequence[Tensor]) -> Operator:
        name, is_custom = _item(self._operator_names, stored.opcode_index, "operator code")
        large = stored.large_custom_options_offset, stored.large_custom_options_size
        return Operator(
            index,
            name,
            is_custom,
            tuple([None if at == -1 else _item(tensors, at, "tensor") for at in stored.inputs]),
            _listed(tensors, stored.outputs),
            _listed(tensors, stored.intermediates),
            _payload(self._reader.file, stored.custom_options, *large),
            stored,
            self._reader,
        )

    def subgraph(self, index: int, stored: Record) -> Subgraph:
        tensors = [self._tensor(*each) for each in enumerate(stored.tensors)]
        operators = [self._operator(*each, tensors) for each in enumerate(stored.operators)]
        inputs, outputs = _listed(tensors, stored.inputs), _listed(tensors, stored.outputs)
        return Subgraph(index, tensors, inputs, outputs, tuple(operators))


def read_tflite(data: memoryview) -> File:
    if kind_of(data) is not FileKind.TFLITE:
        raise FormatError(f"expected a TFLite model, but this is {identify(data)}")
    reader = RecordReader(FlatBuffer(data))
    model = reader.root(schema.Model)
    if model.version != schema.VERSION:
        raise UnsupportedError(
            f"the TFLite schema version is {model.version}, not {schema.VERSION}"
        )
    subgraphs = _SubgraphReader(reader, model)
    return File(
        [subgraphs.subgraph(*each) for each in enumerate(model.subgraphs)],
        {each.signature_key: each for each in model.signature_defs},
        len(data),
    )
