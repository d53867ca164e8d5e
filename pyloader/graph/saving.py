"""Graphs as graph JSON and params: built into kernel calls, or with their primitives kept."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import count, islice
from typing import Any

import numpy as np

from pyloader._arrays import Array, DType, dtype_named, raw_bytes
from pyloader._errors import FormatError, UnsupportedError, about, printable, quoted
from pyloader._files import PathLike, parse_json
from pyloader.formats.package import Package
from pyloader.formats.packagings import PRIMITIVE_PREFIX, read_unbuilt
from pyloader.graph.checks import OPERATORS
from pyloader.graph.fusion import fuse
from pyloader.graph.ops_basic import call, constant, input, result
from pyloader.graph.ops_shape import VIEWS, reinterpret, reshape
from pyloader.graph.values import Graph, Quantization, TensorType, Value
from pyloader.runtime.plan import Node, ParsedGraph, TensorSpec


def _name_weights(graph: Graph, share: bool) -> tuple[dict[Value, str], dict[str, Array]]:
    """Each constant's name in the params, and the params. With `share`, equal ones get one."""
    constants = [(value, value.data) for value in graph.values if value.data is not None]
    taken = {value.name for value in graph.inputs}
    reserved = taken | {value.name for value, _ in constants}
    spare_names: dict[str, Iterator[int]] = {}
    names: dict[Value, str] = {}
    params: dict[str, Array] = {}
    stored: dict[object, str] = {}
    repeated = Counter(value.name for value, _ in constants)
    for value, data in constants:
        key: object = value
        if share and (not value.name or repeated[value.name] > 1):
            key = (value.name, data.dtype, data.shape, raw_bytes(data).tobytes())
        if key not in stored:
            name = value.name
            if not name or name in taken:
                stem = f"{name}." if name else "p"
                numbers = spare_names.setdefault(stem, count())
                name = next(f"{stem}{n}" for n in numbers if f"{stem}{n}" not in reserved)
            taken.add(name)
            reserved.add(name)
            stored[key], params[name] = name, data
        names[value] = stored[key]
    return names, params


def _port(name: str, value: Value) -> dict[str, Any]:
    quantization = value.quantization
    if quantization is None or quantization.axis is not None:
        return {"name": name}
    return {"name": name, "scale": quantization.scale, "zero_point": quantization.zero_point}


def _encode(item: object) -> object:
    if isinstance(item, Quantization):
        return {"scale": item.scales, "zero_point": item.zero_point, "axis": item.axis}
    if isinstance(item, TensorType):
        return {"shape": item.shape, "type": item.dtype.name, "quantization": item.quantization}
    if isinstance(item, np.generic):
        return item.item()
    raise UnsupportedError(f"an attribute of the type {type(item).__name__} cannot be saved")


def _decode(item: dict[str, Any]) -> object:
    if "scale" in item:
        return Quantization(**item)
    if "type" in item:
        return TensorType(item["shape"], dtype_named(item["type"]), item["quantization"])
    return item


def _primitive_attrs(value: Value) -> dict[str, str]:
    """As text, since TVM's attributes are strings, and JSON proper has no infinity."""
    attrs = dict(value.attrs) if value.op in OPERATORS else {"quantization": value.quantization}
    text = json.dumps([value.name, attrs], default=_encode, separators=(",", ":"))
    return {"primitive": text}


class _Writer:
    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = []
        self.types: list[TensorType] = []
        self.storage: list[int] = []
        self.devices: list[int] = []
        self.rows = [0]

    def _add(self, node: dict[str, Any], types: Sequence[TensorType]) -> list[int]:
        self.nodes.append(node)
        self.storage += range(len(self.types), len(self.types) + len(types))
        self.types += types
        self.rows.append(len(self.types))
        return [len(self.nodes) - 1, 0, 0]

    def argument(self, name: str, value: Value, attrs: dict[str, str]) -> list[int]:
        node = {"op": "null", "name": name, "inputs": [], **({"attrs": attrs} if attrs else {})}
        return self._add(node, [value.type])

    def call(
        self,
        name: str,
        function: str,
        inputs: list[list[int]],
        types: Sequence[TensorType],
        extra: dict[str, str],
    ) -> list[int]:
        attrs = {
            "func_name": function,
            "num_inputs": str(len(inputs)),
            "num_outputs": str(len(types)),
            "flatten_data": "0",
            **extra,
        }
        made = self._add({"op": "tvm_op", "name": name, "inputs": inputs, "attrs": attrs}, types)
        if function == "__nop" and inputs:
            self.storage[-1] = self.storage[self.rows[inputs[0][0]] + inputs[0][1]]
        return made

    def place(self, device: int | None) -> None:
        """Sets the device of the latest node's tensors."""
        if device is not None:
            self.devices += [device] * (len(self.types) - len(self.devices))

    def json(self, graph: Graph, heads: list[list[int]]) -> bytes:
        document = {
            "nodes": self.nodes,
            "arg_nodes": [i for i, node in enumerate(self.nodes) if node["op"] == "null"],
            "heads": heads,
            "attrs": {
                "dltype": ["list_str", [_type_name(each.dtype) for each in self.types]],
                "shape": ["list_shape", [each.shape for each in self.types]],
                "storage_id": ["list_int", self.storage],
                **({"device_index": ["list_int", self.devices]} if self.devices else {}),
            },
            "node_row_ptr": self.rows,
            # TVM's executor refuses a key that it does not know, but stops reading at this one.
            "metadata": {},
            "packrt": {
                "inputs": [_port(value.name, value) for value in graph.inputs],
                "outputs": list(map(_port, graph.output_names, graph.outputs)),
            },
        }
        return json.dumps(document, separators=(",", ":")).encode()


@cache
def _type_name(dtype: DType) -> str:
    """NumPy works a name out anew each time, which is slow."""
    return dtype.name


def _write(graph: Graph, primitive: bool, devices: Mapping[Value, int]) -> Package:
    names, params = _name_weights(graph, share=not primitive)
    writer = _Writer()
    arguments: dict[tuple[str, int | None], list[int]] = {}
    places: dict[Value, list[int]] = {}
    for value in graph.values:
        inputs = [places[source] for source in value.inputs]
        extra = _primitive_attrs(value) if primitive else {}
        if value.op in ("input", "constant"):
            # A weight that two devices read is listed for each, and stored once.
            name, device = key = names.get(value, value.name), devices.get(value)
            if key not in arguments:
                arguments[key] = writer.argument(name, value, extra)
                writer.place(device)
            places[value] = arguments[key]
            continue
        types = [value.type]
        if primitive:
            function = PRIMITIVE_PREFIX + value.op
        elif value.op == "result":
            places[value] = [inputs[0][0], value.attrs["index"], 0]
            continue
        elif value.op in VIEWS:
            function = "__nop"
        else:
            function, types = value.attrs["function"], value.attrs["types"]
            if value.attrs["flatten_data"]:
                extra["flatten_data"] = "1"
            if value.attrs["compiler"]:
                extra["Compiler"] = value.attrs["compiler"]
        name = value.name or (function if value.op == "call" else value.op)
        places[value] = writer.call(name, function, inputs, types, extra)
        writer.place(devices.get(value))
    return Package(writer.json(graph, [places[value] for value in graph.outputs]), params)


def write_calls(graph: Graph, devices: Mapping[Value, int] | None = None) -> Package:
    """For a graph that holds only what `fuse` leaves. `devices` places every value, or none."""
    return _write(graph, primitive=False, devices=devices or {})


def build(graph: Graph, *, merge: bool = True) -> Package:
    """Fuses the graph into calls of kernels. Without `merge`, each primitive is lowered alone."""
    return write_calls(fuse(graph, merge=merge))


def to_package(graph: Graph) -> Package:
    """The graph as it is, for `from_package` to read back. `pyloader.load` builds it first."""
    return _write(graph, primitive=True, devices={})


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
        value = OPERATORS[op](*inputs, **arguments).named(name)
        if types != [TensorType(value.shape, value.dtype)]:
            stored = ", ".join(map(str, types))
            raise FormatError(f"{op} gives {value.type}, but the file says {stored}")
        return [value]
    if node.function == "__nop" and len(inputs) == len(types) == 1:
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


def from_package(source: PathLike | Package) -> Graph:
    """Reads what `to_package` wrote as it was, and any other model as calls and views."""
    package = read_unbuilt(source)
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
    for stored in document["nodes"]:
        attrs = stored.get("attrs") or stored.get("attr") or {}
        if stored["op"] == "null":
            spec = next(specs)
            with _reading(spec.name):
                data = package.params.get(spec.name)
                value = _read_argument(labelled.get(spec.name, spec), attrs, data)
            made.append([arguments.setdefault(spec.name, value)])
            continue
        node = next(calls)
        with _reading(node.name):
            sources = [made[index][output] for index, output, *_ in stored.get("inputs", ())]
            made.append(_read_node(node, attrs, sources, list(islice(specs, len(node.outputs)))))

    heads = []
    for spec, (index, output, *_) in zip(outputs, document["heads"], strict=True):
        head, quantization = made[index][output], _port_quantization(spec)
        if quantization and head.quantization != quantization:
            head = reinterpret(head, quantization)
        heads.append(head)
    ports = [arguments[name] for name in dict.fromkeys(spec.name for spec in inputs)]
    return Graph(heads, ports, [spec.name for spec in outputs])


def build_saved(package: Package) -> Package:
    """Builds a package of primitives. Params that it does not use stay, to be reported."""
    built = build(from_package(package))
    unused = package._unused_params(ParsedGraph(package.graph_json).arguments)
    params = {name: package.params[name] for name in unused} | dict(built.params)
    return replace(package, graph_json=built.graph_json, params=params)
