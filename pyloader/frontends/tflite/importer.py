"""From a TFLite subgraph, and those that it calls, to one graph. Every shape is worked out anew."""

from collections.abc import Container, Mapping, Sequence

import numpy as np

from pyloader.base.arrays import Shape
from pyloader.base.errors import Error, FormatError, UnsupportedError, about, quoted
from pyloader.frontends.constants import Constants
from pyloader.frontends.importing import Imported, Shapes, blaming_the_file, given_shapes
from pyloader.frontends.tflite.control.counting import StepCounter
from pyloader.frontends.tflite.control.flow import CONTROL, Operand, Site, tensor_operand
from pyloader.frontends.tflite.control.lists import ItemUpdate, with_items_set
from pyloader.frontends.tflite.control.state import State
from pyloader.frontends.tflite.file import File, Network, Operator, Subgraph
from pyloader.frontends.tflite.node import Node, relabelled
from pyloader.frontends.tflite.support import converter_for, refuse_unsupported
from pyloader.frontends.tflite.tensor import Tensor
from pyloader.frontends.tflite.unsigned.retyping import Retyper
from pyloader.ir import ops
from pyloader.ir.values import Aliases, Graph, Value, name_if_new

# A subgraph is imported at each call, so a small file could otherwise ask for a vast graph.
_SPARE_OPERATORS = 50_000


class _Importer:
    """What all the calls of subgraphs share."""

    def __init__(self, file: File, own_functions: Container[str], resized: bool) -> None:
        self.file, self.own_functions, self.resized = file, own_functions, resized
        self.constants = Constants(file.size)
        self.state = State(self.constants)
        self.counter = StepCounter(self.constants)
        self.retyper = Retyper()
        self.item_updates: list[ItemUpdate] = []
        self.weights: dict[Tensor, Value] = {}
        self._operators_left = _SPARE_OPERATORS + 2 * sum(len(s.operators) for s in file.subgraphs)

    def call(self, subgraph: Subgraph, arguments: Sequence[Operand]) -> list[Operand]:
        with about(f"subgraph {subgraph.index}"):
            return self.run(subgraph, arguments)

    def run(self, subgraph: Subgraph, arguments: Sequence[Operand]) -> list[Operand]:
        if len(arguments) != len(subgraph.inputs):
            raise FormatError(f"it takes {len(subgraph.inputs)} inputs, not {len(arguments)}")
        self._operators_left -= len(subgraph.operators) + 1
        if self._operators_left < 0:
            raise UnsupportedError("the model calls its subgraphs too many times")
        scope = _Scope(self, subgraph)
        for tensor, argument in zip(subgraph.inputs, arguments, strict=True):
            scope.define(tensor, argument)
        for op in with_items_set(subgraph):
            scope.add(op)
        return [scope.operand(tensor) for tensor in subgraph.outputs]


class _Scope:
    """One call of a subgraph."""

    def __init__(self, importer: _Importer, subgraph: Subgraph) -> None:
        self._importer, self._subgraph = importer, subgraph
        self._operands: dict[Tensor, Operand] = {}

    def operand(self, tensor: Tensor) -> Operand:
        if tensor in self._operands:
            return self._operands[tensor]
        if tensor.is_variable:
            return self._importer.state.read(tensor, tensor.type())
        weights = self._importer.weights
        if tensor not in weights:
            if not tensor.is_stored:
                raise FormatError(
                    f"{quoted(tensor.name)} has no data, and nothing computes it first"
                )
            if tensor.is_packed:
                self._importer.constants.spend(tensor.type().shape)
            weights[tensor] = tensor.constant()
        return weights[tensor]

    def _as(self, tensor: Tensor, value: Value) -> Value:
        if value.type.dtype_name != tensor.dtype:
            raise UnsupportedError(f"it gives {value.dtype.name}, not {tensor.dtype}")
        value = relabelled(value, tensor.quantization)
        name_if_new(value, tensor.name)
        self._importer.constants.note(value)
        return value

    def define(self, tensor: Tensor, operand: Operand) -> None:
        self._operands[tensor] = (
            self._as(tensor, operand) if isinstance(operand, Value) else operand
        )

    def _call_function(self, op: Operator, inputs: Sequence[Value | None]) -> list[Value]:
        if not op.name or "\0" in op.name:
            raise FormatError("a custom operator needs a name")
        given = [(t, v) for t, v in zip(op.inputs, inputs, strict=True) if t and v]
        if self._importer.resized and any(t.stored_shape != v.shape for t, v in given):
            raise UnsupportedError("the shapes of a custom operator cannot be changed")
        arguments = [value for _, value in given]
        if len(op.custom_options):
            options = np.frombuffer(op.custom_options, np.uint8)
            arguments.append(ops.constant(options, name=f"{op.outputs[0].name}.options"))
        types = [tensor.type() for tensor in op.outputs]
        call = ops.call(*arguments, function=op.name, types=types)
        return ops.results(call.named(op.outputs[0].name))

    def _control(self, op: Operator) -> Sequence[Operand | None]:
        if None in op.inputs:
            raise FormatError("an input is missing")
        inputs = [self.operand(tensor) for tensor in op.inputs if tensor]
        used = [tensor in self._subgraph.read_tensors for tensor in op.outputs]
        return CONTROL[op.name](self._importer, Site(op, inputs, used))

    def _results(self, op: Operator) -> Sequence[Operand | None]:
        importer = self._importer
        if op.name in CONTROL and not op.is_custom:
            return self._control(op)
        if not op.outputs:
            raise FormatError("it has no output")
        inputs = [tensor_operand(self.operand(each)) if each else None for each in op.inputs]
        if not (converter := converter_for(op, importer.own_functions)):
            return self._call_function(op, inputs)
        options = op.options(converter.options)
        node = Node(op, inputs, options, importer.constants.known, importer.resized)
        made = importer.retyper.convert(converter, node)
        results = [made] if isinstance(made, Value) else made
        for tensor, value in node.updates.items():
            importer.state.assigned[tensor] = relabelled(value, tensor.quantization)
        return results

    def add(self, op: Operator) -> None:
        try:
            results = self._results(op)
            if len(results) != len(op.outputs):
                raise FormatError(f"it has {len(op.outputs)} outputs, not {len(results)}")
            for tensor, result in zip(op.outputs, results, strict=True):
                if result is not None:
                    self.define(tensor, result)
        except Error as error:
            error.node = op.index
            with about(f"node {op.index} ({op.name})"):
                raise


def _input(tensor: Tensor, shapes: Mapping[str, Shape]) -> Value:
    with about(f"the input {quoted(tensor.name)}"):
        port = tensor.type(shapes.get(tensor.name))
    return ops.input(tensor.name, port.shape, port.dtype, port.quantization)


def import_network(
    file: File, network: Network, shapes: Shapes | None, own_functions: Container[str]
) -> Imported:
    """`own_functions` are the user's, which come before our converters of custom operators."""
    main = network.subgraph
    names = {tensor.name: tensor.name for tensor in main.inputs}
    aliases = {tensor.name: alias for tensor, alias in network.input_names.items()}
    given = given_shapes(shapes, names | {a: n for n, a in aliases.items() if a not in names})
    refuse_unsupported(file, main, own_functions)
    if not main.outputs:
        raise FormatError("the model has no outputs")
    with blaming_the_file(unless=given):
        inputs = {tensor: _input(tensor, given) for tensor in main.inputs}
        resized = any(t.name in given and v.shape != t.stored_shape for t, v in inputs.items())
        importer = _Importer(file, own_functions, resized)
        outputs = importer.run(main, [inputs[tensor] for tensor in main.inputs])
        graph = Graph(
            [tensor_operand(output) for output in outputs],
            list(inputs.values()),
            [tensor.name for tensor in main.outputs],
            updates=importer.state.updates(),
            aliases=Aliases(aliases, network.output_names),
        )
    stored = set(importer.weights.values())
    return Imported(graph, [value for value in graph.values if value in stored])
