"""From a TFLite subgraph to a host-side graph, working out every shape anew."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from pyloader.base.arrays import Array, Shape
from pyloader.base.errors import (
    Error,
    FormatError,
    InputError,
    UnsupportedError,
    about,
    listing,
    printable,
    quoted,
)
from pyloader.frontends.tflite.converter import ANY
from pyloader.frontends.tflite.file import Operator, Subgraph
from pyloader.frontends.tflite.node import Node, relabelled
from pyloader.frontends.tflite.operators import CONVERTERS
from pyloader.frontends.tflite.tensor import Tensor
from pyloader.ir import ops
from pyloader.ir.operator import varies
from pyloader.ir.passes.folding import evaluate
from pyloader.ir.values import Graph, Value

_NODES_SHOWN = 12
# Constants are computed on import, so this bounds the memory that a small file can claim.
_FOLDED_VALUES_PER_BYTE = 64
_FOLDED_VALUES_FOR_ANY_FILE = 1 << 24


def _tensor_problems(tensors: Sequence[Tensor | None], types: Sequence[str]) -> Iterator[str]:
    for tensor in filter(None, tensors):
        if tensor.dtype not in types:
            yield f"with {tensor.dtype}"
        elif tensor.unsupported_storage:
            yield f"with {tensor.unsupported_storage} tensors"


def _problem(op: Operator, varying: set[Tensor]) -> str | None:
    """What makes an operator unsupported, in words to follow its name."""
    problems = list(_tensor_problems([*op.inputs, *op.outputs], ANY))
    if not op.is_custom:
        if not (converter := CONVERTERS.get(op.name)):
            return ""
        inputs = dict(enumerate(op.inputs))
        problems += _tensor_problems([inputs.get(converter.data_input)], converter.types)
        if converter.types is not ANY:
            others = [*converter.types, "float32", "float16", "int32", "int64"]
            problems += _tensor_problems([*op.inputs, *op.outputs], others)
            # Only constant int64 can be computed with.
            problems += (
                "with int64" for t in op.inputs if t and t in varying and t.dtype == "int64"
            )
        problems += (
            f"whose input {index} is not constant"
            for index in converter.fixed
            if inputs.get(index) in varying
        )
    return problems[0] if problems else None


def _refuse_unsupported(subgraph: Subgraph) -> None:
    nodes: dict[str, list[int]] = {}
    varying = set(subgraph.inputs)
    for op in subgraph.operators:
        if (problem := _problem(op, varying)) is not None:
            nodes.setdefault(f"{printable(op.name)} {problem}".strip(), []).append(op.index)
        if op.is_custom or (op.name != "SHAPE" and not varying.isdisjoint(op.inputs)):
            varying.update(op.outputs)

    def listed(indices: list[int]) -> str:
        rest = f" and {len(indices) - _NODES_SHOWN} more" if len(indices) > _NODES_SHOWN else ""
        return f"node{'s' * (len(indices) > 1)} {', '.join(map(str, indices[:_NODES_SHOWN]))}{rest}"

    if nodes:
        kinds = "; ".join(f"{kind} ({listed(indices)})" for kind, indices in nodes.items())
        error = UnsupportedError(f"unsupported operators: {kinds}")
        error.node = next(iter(nodes.values()))[0]
        raise error
    for port in (*subgraph.inputs, *subgraph.outputs):
        for problem in _tensor_problems([port], ANY):
            raise UnsupportedError(f"{quoted(port.name)}: a model {problem} is not supported")


def _given_shapes(subgraph: Subgraph, shapes: Mapping[str, Sequence[int]]) -> dict[str, Shape]:
    names = [tensor.name for tensor in subgraph.inputs]
    if not isinstance(shapes, Mapping):
        raise InputError(f"shapes must be a dict by name; the inputs are {listing(names)}")
    given = {}
    for name, shape in shapes.items():
        if name not in names:
            raise InputError(f"there is no input {quoted(name)}; the inputs are {listing(names)}")
        try:
            given[name] = tuple(map(operator.index, shape))
        except TypeError:
            raise InputError(f"the shape of {quoted(name)} must be a list of integers") from None
    return given


class _Importer:
    def __init__(self, subgraph: Subgraph, shapes: Mapping[str, Shape]) -> None:
        self.values: dict[Tensor, Value] = {}
        self.variables: dict[Tensor, Value] = {}
        self.weights: set[Value] = set()
        self._is_constant: dict[Value, bool] = {}
        self._contents: dict[Value, Array] = {}
        self._room = _FOLDED_VALUES_FOR_ANY_FILE + _FOLDED_VALUES_PER_BYTE * subgraph.file_bytes
        for tensor in subgraph.inputs:
            with about(f"the input {quoted(tensor.name)}"):
                port = tensor.type(shapes.get(tensor.name))
            self.values[tensor] = ops.input(tensor.name, port.shape, port.dtype, port.quantization)
        self._resized = any(
            value.shape != tensor.stored_shape and tensor.name in shapes
            for tensor, value in self.values.items()
        )

    def value(self, tensor: Tensor) -> Value:
        if tensor.is_variable and tensor not in self.values:
            start = tensor.quantization.zero_point if tensor.quantization else 0
            zeros = ops.constant(
                np.full(tensor.type().shape, start, tensor.dtype), tensor.quantization
            )
            self.values[tensor] = self.variables[tensor] = ops.variable(zeros).named(tensor.name)
        if tensor not in self.values:
            if not tensor.is_stored:
                raise FormatError(
                    f"{quoted(tensor.name)} has no data, and nothing computes it first"
                )
            self.values[tensor] = tensor.constant()
            self.weights.add(self.values[tensor])
            self._is_constant[self.values[tensor]] = True
        return self.values[tensor]

    def _depends_only_on_constants(self, value: Value) -> bool:
        if value not in self._is_constant:
            sources = list(map(self._depends_only_on_constants, value.inputs))
            self._is_constant[value] = all(sources) and value.op != "call" and not varies(value)
            if self._is_constant[value]:
                self._room -= math.prod(value.shape)
                if self._room < 0:
                    raise UnsupportedError(f"a constant of {value.type} is too large to compute")
        return self._is_constant[value]

    def _known(self, value: Value) -> Array | None:
        if value.data is not None or not self._depends_only_on_constants(value):
            return value.data
        if value not in self._contents:
            (self._contents[value],) = evaluate([value])
        return self._contents[value]

    def _call(self, op: Operator, inputs: Sequence[Value | None]) -> list[Value]:
        if not op.name or "\0" in op.name:
            raise FormatError("a custom operator needs a name")
        given = [(t, v) for t, v in zip(op.inputs, inputs, strict=True) if t and v]
        if self._resized and any(tensor.stored_shape != value.shape for tensor, value in given):
            raise UnsupportedError("the shapes of a custom operator cannot be changed")
        arguments = [value for _, value in given]
        if len(op.custom_options):
            options = np.frombuffer(op.custom_options, np.uint8)
            arguments.append(ops.constant(options, name=f"{op.outputs[0].name}.options"))
        types = [tensor.type() for tensor in op.outputs]
        call = ops.call(*arguments, function=op.name, types=types).named(op.outputs[0].name)
        return [call, *(ops.result(call, index) for index in range(1, len(types)))]

    def _results(self, op: Operator) -> Sequence[Value]:
        if not op.outputs:
            raise FormatError("it has no output")
        inputs = [self.value(tensor) if tensor else None for tensor in op.inputs]
        if op.is_custom:
            return self._call(op, inputs)
        converter = CONVERTERS[op.name]
        node = Node(op, inputs, op.options(converter.options), self._known, self._resized)
        made = converter.convert(node)
        for tensor, value in node.updates.items():
            self._define(tensor, value)
        results = [made] if isinstance(made, Value) else made
        if len(results) != len(op.outputs):
            raise FormatError(f"it has {len(op.outputs)} outputs, not {len(results)}")
        return results

    def _define(self, tensor: Tensor, value: Value) -> None:
        if value.type.dtype_name != tensor.dtype:
            raise UnsupportedError(f"it gives {value.dtype.name}, not {tensor.dtype}")
        value = relabelled(value, tensor.quantization)
        self.values[tensor] = value if value.name == tensor.name else value.named(tensor.name)
        self._depends_only_on_constants(self.values[tensor])

    def add(self, op: Operator) -> None:
        try:
            for tensor, value in zip(op.outputs, self._results(op), strict=True):
                self._define(tensor, value)
        except Error as error:
            error.node = op.index
            with about(f"node {op.index} ({op.name})"):
                raise


def import_subgraph(
    subgraph: Subgraph, shapes: Mapping[str, Sequence[int]]
) -> tuple[Graph, list[Value]]:
    """The graph, and those of its constants that are the file's weights."""
    given = _given_shapes(subgraph, shapes)
    _refuse_unsupported(subgraph)
    if not subgraph.outputs:
        raise FormatError("the model has no outputs")
    try:
        importer = _Importer(subgraph, given)
        inputs = list(importer.values.values())
        for op in subgraph.operators:
            importer.add(op)
        outputs = [importer.value(tensor) for tensor in subgraph.outputs]
        updates = {each: importer.values[tensor] for tensor, each in importer.variables.items()}
        graph = Graph(
            outputs, inputs, [tensor.name for tensor in subgraph.outputs], updates=updates
        )
    except InputError as error:
        if given:
            raise
        # The user gave nothing, so the fault is the file's.
        damaged = FormatError(*error.args)
        damaged.node = error.node
        raise damaged from None
    return graph, [value for value in graph.values if value in importer.weights]
