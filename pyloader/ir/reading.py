"""Graphs from graph JSON and params."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from pyloader.base.arrays import Array, dtype_named
from pyloader.base.errors import FormatError, UnsupportedError, about, printable, quoted
from pyloader.base.json_text import parse_json
from pyloader.ir.operator import OPERATORS
from pyloader.ir.ops import call, constant, input, reinterpret, reshape, result
from pyloader.ir.reading_state import StateReader
from pyloader.ir.values import Aliases, Graph, Quantization, TensorType, Value
from pyloader.ir.writing import PRIMITIVE_PREFIX, UPDATE
from pyloader.package.graph_json import VIEW
from pyloader.package.package import Package
from pyloader.runtime.plan import Node, TensorSpec


def holds_primitives(package: Package) -> bool:
    """Whether `to_package` wrote this, so that it must be built before it runs."""
    return f'"{PRIMITIVE_PREFIX}'.encode() in package.graph_json and any(
        name.startswith(PRIMITIVE_PREFIX) for name in package._graph.functions
    )


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """The builders expect Python's types to be right, which a file does not promise."""
    with about(f"node {quoted(name)}"):
        try:
            yield
        except (
            ArithmeticError,
            AttributeError,
            LookupError,
            RecursionError,
            TypeError,
            ValueError,
        ) as error:
            raise FormatError(f"its attributes are damaged ({printable(error)})") from None


def _decode(item: dict[str, Any]) -> object:
    if "scale" in item:
        return Quantization(**item)
    if "type" in item:
        return TensorType(item["shape"], dtype_named(item["type"]), item["quantization"])
    return item


def _saved_primitive(attrs: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    name, arguments = json.loads(attrs["primitive"], object_hook=_decode)
    return str(name), arguments


def _port_quantization(spec: TensorSpec) -> Quantization | None:
    return None if spec.scale is None else Quantization(spec.scale, spec.zero_point or 0)


def _read_argument(spec: TensorSpec, attrs: Mapping[str, Any], data: Array | None) -> Value:
    name, quantization = spec.name, _port_quantization(spec)
    if "primitive" in attrs:
        name, saved = _saved_primitive(attrs)
        quantization = saved["quantization"]
    if data is None:
        return input(spec.name, spec.shape, spec.dtype, quantization)
    return constant(data.reshape(spec.shape), quantization, name)


def _read_node(
    node: Node, attrs: Mapping[str, Any], inputs: list[Value], specs: Sequence[TensorSpec]
) -> list[Value]:
    types = [TensorType(spec.shape, spec.dtype) for spec in specs]
    if node.function.startswith(PRIMITIVE_PREFIX):
        op = node.function.removeprefix(PRIMITIVE_PREFIX)
        if op not in OPERATORS:
            raise UnsupportedError(f"there is no operator {quoted(op)}")
        name, arguments = _saved_primitive(attrs)
        value = OPERATORS[op].build(*inputs, **arguments).named(name)
        if types != [TensorType(value.shape, value.dtype)]:
            stored = ", ".join(map(str, types))
            raise FormatError(f"{op} gives {value.type}, but the file says {stored}")
        return [value]
    if node.function == VIEW and len(inputs) == len(types) == 1:
        (source,), (view,) = inputs, types
        if source.dtype == view.dtype and math.prod(source.shape) == math.prod(view.shape):
            return [reshape(source, view.shape).named(node.name)]
    first = call(
        *inputs,
        function=node.function,
        types=types,
        flatten_data=int(attrs.get("flatten_data", 0)) != 0,
        compiler=attrs.get("Compiler"),
    ).named(node.name)
    return [first, *(result(first, index) for index in range(1, len(types)))]


def read_graph(package: Package) -> Graph:
    """Reads what `to_package` wrote as it was, and any other model as calls and views."""
    plan = package._plan()
    inputs, outputs = package._ports(plan)
    document = parse_json(package.graph_json, "the graph")
    if re.search(r"x\d+'", str(document["attrs"]["dltype"])):
        raise UnsupportedError("a Graph cannot hold vector types, such as float32x4")
    # The plan has checked the wiring, but shows a call with flatten_data on views of its own.
    calls, specs = iter(plan.nodes), (tensor.spec for tensor in plan.tensors)
    labelled = {spec.name: spec for spec in inputs}
    arguments: dict[str, Value] = {}
    made: list[list[Value]] = []
    _, storage_ids = document["attrs"].get("storage_id", ("list_int", ()))
    storage, state, updates = map(int, storage_ids), StateReader(), {}
    for stored in document["nodes"]:
        attrs = stored.get("attrs") or stored.get("attr") or {}
        if stored["op"] == "null":
            spec = next(specs)
            next(storage, None)
            with _reading(spec.name):
                data = package.params.get(spec.name)
                value = _read_argument(labelled.get(spec.name, spec), attrs, data)
            made.append([arguments.setdefault(spec.name, value)])
            continue
        node = next(calls)
        with _reading(node.name):
            sources = [state.current(made[i][output]) for i, output, *_ in stored.get("inputs", ())]
            results = list(islice(specs, len(node.outputs)))
            places = list(islice(storage, len(node.outputs)))
            if node.function == UPDATE:
                variable, updates[variable] = sources
                made.append([])
            else:
                values = _read_node(node, attrs, sources, results)
                made.append(state.read(node.function, values, places))

    heads = []
    for spec, (index, output, *_) in zip(outputs, document["heads"], strict=True):
        with _reading(spec.name):
            head = state.current(made[index][output])
        quantization = _port_quantization(spec)
        if quantization and head.quantization != quantization:
            head = reinterpret(head, quantization)
        heads.append(head)
    ports = [arguments[name] for name in dict.fromkeys(spec.name for spec in inputs)]
    aliases = Aliases(
        {spec.name: spec.alias for spec in inputs if spec.alias},
        {index: spec.alias for index, spec in enumerate(outputs) if spec.alias},
    )
    return Graph(
        heads,
        ports,
        [spec.name for spec in outputs],
        aliases=aliases,
        updates=updates | state.updates,
    )
