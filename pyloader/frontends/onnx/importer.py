"""From an ONNX graph to a host-side graph, node by node, in the file's own layout."""

import math
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import AttributeProto, GraphProto, NodeProto

from pyloader.base.errors import Error, FormatError, UnsupportedError, about, printable, quoted
from pyloader.frontends.constants import Constants
from pyloader.frontends.onnx import functions
from pyloader.frontends.onnx.attributes import attribute_problems, bound_attributes, read_attributes
from pyloader.frontends.onnx.converter import GRAPH, Converter
from pyloader.frontends.onnx.file import FOUR_BITS, TensorReader, text
from pyloader.frontends.onnx.node import Node, advice_to_fix
from pyloader.frontends.onnx.operators import CONVERTERS
from pyloader.frontends.onnx.opsets import (
    check_input_count,
    checked_opsets,
    domain_of,
    has_changed_since,
)
from pyloader.frontends.onnx.ordering import running_order
from pyloader.frontends.onnx.sequences import TAKE_A_SEQUENCE, is_sequence
from pyloader.frontends.refusals import Refusals
from pyloader.ir import ops
from pyloader.ir.operator import output_types
from pyloader.ir.values import Value, name_if_new

_DEEPEST_NESTING = 32
# A function is imported at each call, so a small file could otherwise ask for a vast graph.
_SPARE_NODES = 30_000
_BYTES_AS_ONE_NODE = 256
# Results no larger than this are computed at once, so that shapes and scalars are plain constants.
_SMALL = 64
_IF_ATTRIBUTES = {"then_branch": GRAPH, "else_branch": GRAPH}
_DAMAGE = (ArithmeticError, LookupError, TypeError, ValueError)


class _Refused(Exception):
    """A node is among the refusals, or follows one that is."""


@dataclass(frozen=True)
class Scope:
    """A graph, a branch, or one call of a function."""

    values: ChainMap[str, Value | None]
    """None stands for an optional input that a function's caller left out."""
    refused: set[str]
    """The outputs of nodes that could not be converted."""
    opsets: Mapping[str, int]
    caller: str = ""
    """Inside a function, the name of the node that called it."""
    attributes: Mapping[str, AttributeProto] | None = None
    depth: int = 0
    active: tuple[functions.Function, ...] = ()
    """The functions whose calls this is inside."""


@contextmanager
def _converting() -> Iterator[None]:
    """A converter expects its attributes to fit its inputs, which a file does not promise."""
    try:
        with np.errstate(all="ignore"):
            yield
    except _DAMAGE as error:
        raise FormatError(f"its attributes do not fit its inputs ({printable(error)})") from None


def _widened(value: Value | None) -> Value | None:
    if value is None or value.dtype != np.float16:
        return value
    if (
        value.op == "cast"
        and value.inputs[0].dtype == np.float32
        and value.inputs[0].name == value.name
    ):
        # The node before computed in float32 too, so nothing needs rounding in between.
        return value.inputs[0]
    return ops.cast(value, "float32") if value.data is None else ops.dequantize(value)


def _narrowed(value: Value | None) -> Value | None:
    return ops.cast(value, "float16") if value and value.dtype == np.float32 else value


def _name_new_values(results: Sequence[Value | None], name: str) -> None:
    pending = [value for value in results if value]
    while pending:
        value = pending.pop()
        if not value.name and value.op != "constant":
            name_if_new(value, name)
            pending += value.inputs


class Importer:
    def __init__(self, model: onnx.ModelProto, path: str | None) -> None:
        """`path` is where the model came from, if external data may lie beside it."""
        file_bytes = model.ByteSize()
        self._functions = functions.local_functions(model)
        self._nodes_left = _SPARE_NODES + file_bytes // 8
        self.constants = Constants(file_bytes)
        self._tensors = TensorReader(path, self.constants)
        self.refusals = Refusals()
        self.weights: dict[str, Value] = {}

    def read_weights(self, graph: GraphProto, scope: Scope) -> None:
        for sparse in graph.sparse_initializer:
            self.refusals.refuse("a sparse initializer", quoted(text(sparse.values.name)))
            scope.refused.add(text(sparse.values.name))
        for stored in graph.initializer:
            name = text(stored.name)
            try:
                with about(f"the initializer {quoted(name)}"):
                    weight = ops.constant(self._tensors.array(stored), name=name)
            except UnsupportedError as error:
                reason = str(error).removeprefix(f"the initializer {quoted(name)}: ")
                self.refusals.refuse(f"an initializer: {reason}", quoted(name))
                scope.refused.add(name)
            else:
                scope.values[name] = self.weights[name] = weight

    def add_nodes(self, nodes: Sequence[NodeProto], scope: Scope) -> None:
        self._nodes_left -= len(nodes) + 1
        if self._nodes_left < 0 or scope.depth > _DEEPEST_NESTING:
            raise FormatError("its functions or branches call each other too often or too deeply")
        for index in running_order(nodes):
            node = nodes[index]
            outputs = [text(output) for output in node.output]
            name = scope.caller or text(node.name) or next(filter(None, outputs), str(index))
            try:
                results = self._results(node, name, None if scope.depth else index, scope)
                for output, result in zip(
                    outputs, [*results, *[None] * len(outputs)], strict=False
                ):
                    if output and result is None:
                        raise UnsupportedError(
                            f"its output {outputs.index(output)} is not supported"
                        )
                    scope.values[output] = result
            except _Refused:
                scope.refused.update(outputs)
            except UnsupportedError as error:
                kind = f"{printable(text(node.op_type))}: {error}"
                self.refusals.refuse(kind, quoted(name), None if scope.depth else index)
                scope.refused.update(outputs)
            except Error as error:
                error.node = index
                with about(f"node {quoted(name)} ({text(node.op_type)})"):
                    raise

    def lookup(self, names: Sequence[str | bytes], scope: Scope) -> list[Value | None]:
        wanted = [text(name) for name in names]
        if not scope.refused.isdisjoint(filter(None, wanted)):
            raise _Refused
        for name in wanted:
            if name and name not in scope.values:
                raise FormatError(f"{quoted(name)} has no data, and nothing computes it first")
        return [scope.values[name] if name else None for name in wanted]

    def _results(
        self, node: NodeProto, name: str, index: int | None, scope: Scope
    ) -> Sequence[Value | None]:
        domain, op_type = domain_of(node.domain), text(node.op_type)
        full_name = f"{domain}.{op_type}" if domain else op_type
        if not domain and domain not in scope.opsets:
            raise FormatError("the model does not say which opset it has")
        opset = scope.opsets.get(domain, 1)
        attributes = bound_attributes(node, scope.attributes or {})

        def refuse(problems: Sequence[str]) -> None:
            for problem in problems:
                self.refusals.refuse(printable(full_name) + problem, quoted(name), index)
            if problems:
                raise _Refused

        function = self._functions.get((domain, op_type, text(node.overload)))
        if not function and not domain:
            refuse([f" of opset {opset}"] if has_changed_since(op_type, opset) else [])
            check_input_count(op_type, opset, len(node.input))
        if converter := None if function else CONVERTERS.get(full_name):
            given = [scope.values.get(text(each)) for each in node.input]
            refuse(
                [
                    *attribute_problems(attributes, converter.attributes),
                    *_type_problems(converter, given),
                ]
            )
            inputs = self.lookup(node.input, scope)
            return self._convert(converter, node, name, inputs, attributes, opset)
        if full_name == "If" and not function:
            refuse(list(attribute_problems(attributes, _IF_ATTRIBUTES)))
            return self._branch(node, name, attributes, scope)
        if not function and not domain and functions.has_standard_body(op_type, opset):
            with _converting():
                inputs = self.lookup(node.input, scope)
                function = functions.standard_function(node, attributes, inputs, opset)
        if function is None:
            refuse([""])
            raise _Refused
        refuse(
            [
                f" with the attribute {quoted(each)}"
                for each in attributes
                if each not in function.attribute_names
            ]
        )
        return self._call(function, node, name, attributes, scope)

    def _convert(
        self,
        converter: Converter,
        stored: NodeProto,
        name: str,
        inputs: Sequence[Value | None],
        attributes: Mapping[str, AttributeProto],
        opset: int,
    ) -> list[Value | None]:
        op_type = text(stored.op_type)
        if op_type != "DequantizeLinear" and any(
            v and v.type.dtype_name in FOUR_BITS for v in inputs
        ):
            raise UnsupportedError("only DequantizeLinear takes 4-bit integers")
        if any(map(is_sequence, inputs[1:] if op_type in TAKE_A_SEQUENCE else inputs)):
            raise UnsupportedError("it cannot take a sequence")
        is_half = bool(inputs and inputs[0] and _is_widened(converter, inputs[0]))
        attrs = read_attributes(attributes, converter.attributes, self._tensors)
        wanted = [bool(output) for output in stored.output]
        given = [_widened(value) for value in inputs] if is_half else inputs
        with _converting():
            made = converter.convert(Node(op_type, given, attrs, opset, wanted, self.constants))
        results = [made] if isinstance(made, Value) else list(made)
        if is_half:
            results = [_narrowed(result) for result in results]
        _name_new_values(results, name)
        return [result and self._settled(result, op_type) for result in results]

    def _settled(self, value: Value, op_type: str) -> Value:
        """A small constant is computed now. Weights stay quantized, for the integer kernels."""
        is_constant = not is_sequence(value) and self.constants.note(value)
        if not is_constant or value.op == "constant" or op_type == "DequantizeLinear":
            return value
        is_small = math.prod(value.shape) <= _SMALL and len(output_types(value)) == 1
        if op_type == "QuantizeLinear" or (is_small and not _from_quantized_weights(value)):
            return ops.constant(self.constants.known(value), value.quantization)
        return value

    def _call(
        self,
        function: functions.Function,
        node: NodeProto,
        name: str,
        attributes: Mapping[str, AttributeProto],
        scope: Scope,
    ) -> Sequence[Value | None]:
        body, arguments = function.body, [text(each) for each in node.input]
        if len(arguments) > len(body.input):
            raise FormatError(f"it takes {len(body.input)} inputs, not {len(arguments)}")
        if any(function is each for each in scope.active):
            raise FormatError("the function calls itself")
        self._nodes_left -= body.ByteSize() // _BYTES_AS_ONE_NODE
        parameters = [text(each) for each in body.input]
        values: dict[str, Value | None] = dict.fromkeys(parameters)
        # The body is looked at even after a refusal, so that what it lacks is listed too.
        refused = set()
        for parameter, argument in zip(parameters, arguments, strict=False):
            if argument and argument in scope.refused:
                refused.add(parameter)
            else:
                (values[parameter],) = self.lookup([argument], scope)
        inner = Scope(
            ChainMap(values),
            refused,
            {**scope.opsets, **checked_opsets(body.opset_import, body.node)},
            name,
            {**function.defaults, **attributes},
            scope.depth + 1,
            (*scope.active, function),
        )
        self.add_nodes(body.node, inner)
        wanted = [
            own if given else "" for own, given in zip(body.output, node.output, strict=False)
        ]
        return self.lookup(wanted, inner)

    def _graph_results(self, graph: GraphProto, scope: Scope) -> list[Value]:
        inner = replace(
            scope,
            values=scope.values.new_child(),
            refused=set(scope.refused),
            depth=scope.depth + 1,
        )
        self.read_weights(graph, inner)
        self.add_nodes(graph.node, inner)
        return self.outputs_of(graph, inner)

    def outputs_of(self, graph: GraphProto, scope: Scope) -> list[Value]:
        results = self.lookup([output.name for output in graph.output], scope)
        if None in results:
            raise FormatError("an output has no name")
        if any(map(is_sequence, results)):
            raise UnsupportedError("an output is a sequence, but only tensors are supported")
        return [result for result in results if result]

    def _branch(
        self, node: NodeProto, name: str, attributes: Mapping[str, AttributeProto], scope: Scope
    ) -> Sequence[Value]:
        """A branch on data computes both sides, and selects."""
        branches = read_attributes(attributes, _IF_ATTRIBUTES, self._tensors)
        if branches.then_branch is None or branches.else_branch is None:
            raise FormatError("it lacks a branch")
        condition = next(iter(self.lookup(node.input, scope)), None)
        is_bool = condition and not is_sequence(condition) and condition.dtype == np.bool_
        if not condition or not is_bool or math.prod(condition.shape) != 1:
            raise FormatError("its input must be one bool")
        if (known := self.constants.known(condition)) is not None:
            taken = branches.then_branch if known.item() else branches.else_branch
            return self._graph_results(taken, scope)
        advice = advice_to_fix(condition)
        try:
            then = None
            # What the other branch lacks is listed too.
            with suppress(_Refused):
                then = self._graph_results(branches.then_branch, scope)
            otherwise = self._graph_results(branches.else_branch, scope)
        except Error as error:
            raise UnsupportedError(
                f"a branch does not fit these inputs ({error}); {advice}"
            ) from None
        if then is None:
            raise _Refused
        if [each.type for each in then] != [each.type for each in otherwise]:
            raise UnsupportedError(f"its branches give different shapes; {advice}")
        flag = ops.reshape(condition, ())
        results = [ops.select(flag, a, b) for a, b in zip(then, otherwise, strict=True)]
        _name_new_values(results, name)
        return results


def _is_widened(converter: Converter, first: Value) -> bool:
    types = converter.types
    return first.dtype == np.float16 and "float16" not in types and "float32" in types


def _type_problems(converter: Converter, inputs: Sequence[Value | None]) -> list[str]:
    first = inputs[0] if inputs else None
    if not first or first.type.dtype_name in converter.types or _is_widened(converter, first):
        return []
    # These have no kernels, but many converters compute with plain constants on the host.
    is_on_host = all(each and each.data is not None for each in inputs)
    if is_on_host and first.type.dtype_name in ("float64", "uint64"):
        return []
    return [f" with {first.type.dtype_name}"]


def _from_quantized_weights(value: Value) -> bool:
    """Whether it is a few steps from a `dequantize`, as weights are that an exporter transposes."""
    for _ in range(4):
        if value.op == "dequantize" and value.inputs[0].quantization:
            return math.prod(value.shape) > 1
        value = value.inputs[0] if value.inputs else value
    return False
