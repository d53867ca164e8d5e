"""Graphs as graph JSON and params: as calls of kernels, or with their primitives kept."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import UnsupportedError
from pyloader.ir.operator import OPERATORS, is_view
from pyloader.ir.scheduling import Schedule, needs_schedule
from pyloader.ir.values import Graph, Quantization, TensorType, Value
from pyloader.package.graph_json import VIEW, Entry, GraphWriter, StoredType, output_of
from pyloader.package.package import Package
from pyloader.runtime.native import lib

PRIMITIVE_PREFIX = "packrt.graph."
UPDATE = PRIMITIVE_PREFIX + "update"
"""A node of a saved graph that takes a variable, and what a run leaves in it."""


def _name_weights(
    values: Sequence[Value], share: bool
) -> tuple[dict[Value, str], dict[str, Array]]:
    """Each constant's name in the params, and the params. With `share`, equal ones get one."""
    constants = [(value, value.data) for value in values if value.data is not None]
    repeated = Counter(value.name for value, _ in constants)
    input_names = {value.name for value in values if value.op == "input"}
    numbers: dict[str, Iterator[int]] = {}
    names: dict[Value, str] = {}
    params: dict[str, Array] = {}
    stored: dict[object, str] = {}

    def free_name(wanted: str) -> str:
        if wanted and wanted not in params and wanted not in input_names:
            return wanted
        stem = f"{wanted}." if wanted else "p"
        for number in numbers.setdefault(stem, count()):
            name = f"{stem}{number}"
            if name not in params and name not in input_names and name not in repeated:
                break
        return name

    for value, data in constants:
        key: object = value
        if share and (not value.name or repeated[value.name] > 1):
            key = (value.name, data.dtype, data.shape, data.tobytes())
        if key not in stored:
            stored[key] = free_name(value.name)
            params[stored[key]] = data
        names[value] = stored[key]
    return names, params


def _port(name: str, value: Value, alias: str | None) -> dict[str, Any]:
    label = {"name": name, "alias": alias} if alias else {"name": name}
    quantization = value.quantization
    if quantization is None or quantization.axis is not None:
        return label
    return {**label, "scale": quantization.scale, "zero_point": quantization.zero_point}


def _encode(item: object) -> object:
    if isinstance(item, Quantization):
        return {"scale": item.scales, "zero_point": item.zero_point, "axis": item.axis}
    if isinstance(item, TensorType):
        return {"shape": item.shape, "type": item.dtype.name, "quantization": item.quantization}
    if isinstance(item, np.generic):
        return item.item()
    raise UnsupportedError(f"an attribute of the type {type(item).__name__} cannot be saved")


def _primitive_attrs(value: Value) -> dict[str, str]:
    """As text, since TVM's attributes are strings, and JSON proper has no infinity."""
    attrs = dict(value.attrs) if value.op in OPERATORS else {"quantization": value.quantization}
    text = json.dumps([value.name, attrs], default=_encode, separators=(",", ":"))
    return {"primitive": text}


def _stored(tensor: TensorType) -> StoredType:
    return tensor.dtype_name, tensor.shape


def _call(value: Value) -> tuple[str, list[StoredType], dict[str, str]]:
    """The function, the outputs and the extra attributes of a node of a built graph."""
    if is_view(value):
        return VIEW, [_stored(value.type)], {}
    extra = {}
    if value.attrs["flatten_data"]:
        extra["flatten_data"] = "1"
    if value.attrs["compiler"]:
        extra["Compiler"] = value.attrs["compiler"]
    return value.attrs["function"], list(map(_stored, value.attrs["types"])), extra


def _primitive(value: Value) -> tuple[str, list[StoredType], dict[str, str]]:
    return PRIMITIVE_PREFIX + value.op, [_stored(value.type)], _primitive_attrs(value)


def _write(graph: Graph, primitive: bool, devices: Mapping[Value, int]) -> Package:
    schedule = Schedule(graph) if not primitive and needs_schedule(graph) else None
    values, outputs = (
        (schedule.steps, schedule.outputs) if schedule else (graph.values, graph.outputs)
    )
    if schedule and devices:
        cpu = lib.PACKRT_DEVICE_CPU
        devices = {step: devices.get(schedule.origins.get(step, step), cpu) for step in values}
    names, params = _name_weights(values, share=not primitive)
    writer = GraphWriter()
    arguments: dict[tuple[str, int | None], Entry] = {}
    entries: dict[Value, Entry] = {}
    scales: dict[tuple[int, int], tuple[float, int]] = {}
    for value in values:
        device = devices.get(value)
        if value.op in ("input", "constant"):
            # A weight that two devices read is listed for each, and stored once.
            name = names.get(value, value.name)
            if (name, device) not in arguments:
                attrs = _primitive_attrs(value) if primitive else None
                arguments[name, device] = writer.argument(name, _stored(value.type), attrs, device)
            entries[value] = arguments[name, device]
        elif value.op == "result" and not primitive:
            entries[value] = output_of(entries[value.inputs[0]], value.attrs["index"])
        else:
            function, types, extra = _primitive(value) if primitive else _call(value)
            name = value.name or (function if value.op == "call" else value.op)
            inputs = [entries[source] for source in value.inputs]
            entries[value] = writer.call(name, function, inputs, types, extra, device)
            node = writer.node_count - len(arguments) - 1
            for position, result in enumerate(value.attrs.get("types", ())):
                if (quantization := result.quantization) and quantization.axis is None:
                    scales[node, position] = quantization.scales[0], quantization.zero_point
    if schedule:
        for (step, index), cell in schedule.cells.items():
            writer.share_storage(output_of(entries[step], index), entries[cell])
    elif primitive:
        for variable, value in graph.updates.items():
            writer.call(
                "update", UPDATE, [entries[variable], entries[value]], [_stored(value.type)]
            )
    labels: dict[str, Any] = {
        "inputs": [_port(x.name, x, graph.aliases.inputs.get(x.name)) for x in graph.inputs],
        "outputs": [
            _port(graph.output_names[index], value, graph.aliases.outputs.get(index))
            for index, value in enumerate(graph.outputs)
        ],
    }
    if graph.aliases.float_layers:
        labels["float_layers"] = graph.aliases.float_layers
    return Package(
        writer.json([entries[value] for value in outputs], labels), params, _scales=scales
    )


def write_calls(graph: Graph, devices: Mapping[Value, int] | None = None) -> Package:
    """For a graph that holds only what `fuse` leaves. `devices` places every value, or none."""
    return _write(graph, primitive=False, devices=devices or {})


def to_package(graph: Graph) -> Package:
    """The graph as it is, for `from_package` to read back. `pyloader.load` builds it first."""
    return _write(graph, primitive=True, devices={})
