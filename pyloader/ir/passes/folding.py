"""Constant folding: computing on the host what depends on constants and shapes alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import InputError, UnsupportedError, listing
from pyloader.ir.kernels import BUILT_IN_PREFIX
from pyloader.ir.operator import OPERATORS, Fuses, is_view, varies
from pyloader.ir.ops import constant
from pyloader.ir.passes.fusion import build
from pyloader.ir.reading import holds_primitives, read_graph
from pyloader.ir.values import Graph, Value, in_order
from pyloader.ir.writing import to_package, write_calls
from pyloader.model.model import Model
from pyloader.package.package import Package
from pyloader.runtime.functions import PythonFunction

_Load: TypeAlias = Callable[[Graph], Model]
_MOST_REPEATED_BYTES = 1024


def _as_constant(value: Value, data: Any) -> Value:
    return constant(np.asarray(data), value.quantization, value.name)


def _sources(values: Sequence[Value]) -> list[Value]:
    """As `in_order`, without what only a `shape_of` uses."""
    order, needed = in_order(values), set(values)
    for value in reversed(order):
        if value in needed and value.op != "shape_of":
            needed.update(value.inputs)
    return [value for value in order if value in needed]


def _without_kernels(value: Value, inputs: tuple[Value, ...]) -> Value:
    """A constant, if the operator needs no kernel for these inputs."""
    if value.op == "shape_of":
        return _as_constant(value, np.array(value.inputs[0].shape, value.dtype))
    on_arrays = OPERATORS[value.op].rearrange or OPERATORS[value.op].compute
    if on_arrays and all(source.data is not None for source in inputs):
        array = on_arrays(value, *(source.data for source in inputs))
        if array is not None:
            return _as_constant(value, array)
    return value._with_inputs(inputs)


def _evaluate(values: Sequence[Value], load: _Load) -> list[Array]:
    order = _sources(values)
    if unbound := [value.name for value in order if value.op == "input"]:
        raise InputError(
            f"this depends on the input {listing(unbound, 5)}; if that is a weight, call "
            "bind_params"
        )
    if state := next((value for value in order if value.op == "variable"), None):
        raise InputError(f"this depends on {state}, which changes from run to run")
    new: dict[Value, Value] = {}
    for value in order:
        inputs = tuple(new.get(source, source) for source in value.inputs)
        new[value] = value if value.op == "constant" else _without_kernels(value, inputs)
    arrays = {value: data for value in values if (data := new[value].data) is not None}
    if rest := [value for value in dict.fromkeys(values) if value not in arrays]:
        with load(Graph([new[value] for value in rest])) as model:
            arrays.update(zip(rest, model.run({}), strict=True))
    return [arrays[value] for value in values]


def _loader(functions: Mapping[str, PythonFunction] | None) -> _Load:
    return lambda graph: Model(build(graph), 1, functions or {})


def evaluate(
    values: Sequence[Value], *, functions: Mapping[str, PythonFunction] | None = None
) -> list[Array]:
    """Computes values that depend only on constants and shapes. The arrays may be read-only."""
    return _evaluate(values, _loader(functions))


def _foldable(graph: Graph, can_call: Callable[[str], bool]) -> set[Value]:
    known: set[Value] = set()
    for value in graph.values:
        if varies(value) or (value.op == "call" and not can_call(value.attrs["function"])):
            continue
        if value.op == "shape_of" or known.issuperset(value.inputs):
            known.add(value)
    return known


def _is_large_broadcast(value: Value) -> bool:
    while is_view(value):
        (value,) = value.inputs
    if value.op != "broadcast_to":
        return False
    added = math.prod(value.shape) - math.prod(value.inputs[0].shape)
    return added * value.dtype.itemsize > _MOST_REPEATED_BYTES


def _wants_constant(user: Value | None) -> bool:
    """A variable's first value must be one, and a layer is quickest with constant weights."""
    if user is None:
        return False
    is_layer = OPERATORS[user.op].fuses is Fuses.LAYER or user.op == "bias_add"
    return is_layer or user.op in ("variable", "call")


def _without_large_broadcasts(graph: Graph, known: set[Value]) -> set[Value]:
    """Repeating a few values as the model runs is quick, and storing the result wastes flash."""
    kept = set(known)
    for value in reversed(graph.values):
        if value in kept and _is_large_broadcast(value):
            users = [user for user in graph.users[value] if user not in kept]
            if users and not any(map(_wants_constant, users)):
                kept.remove(value)
    return kept


def _origins(graph: Graph) -> dict[Value, Value]:
    """Where following each value's first input ends."""
    origins: dict[Value, Value] = {}
    for value in graph.values:
        is_origin = not value.inputs or value.op == "shape_of"
        origins[value] = value if is_origin else origins[value.inputs[0]]
    return origins


def _folded_name(value: Value, source: Value) -> str:
    """Its own, or else one after the weight that it comes from."""
    named = source.op == "constant" and source.name
    if value.name and value.op != "call":
        return value.name
    return f"{source.name}.folded" if named else value.name


def _fold(graph: Graph, can_call: Callable[[str], bool], load: _Load) -> Graph:
    known = _without_large_broadcasts(graph, _foldable(graph, can_call))
    if all(value.op == "constant" for value in known):
        return graph
    # Only what the rest of the graph uses is kept, and only that is computed.
    wanted = [
        value
        for value in _sources([*graph.outputs, *graph.updates.values(), *graph.updates])
        if value in known and value.op != "constant" and not known.issuperset(graph.users[value])
    ]
    origins = _origins(graph)
    folded = {
        value: constant(data, value.quantization, _folded_name(value, origins[value]))
        for value, data in zip(wanted, _evaluate(wanted, load), strict=True)
    }
    return graph._substituted(folded)


def fold_graph(graph: Graph, functions: Mapping[str, PythonFunction] | None = None) -> Graph:
    """A `call` is folded only if it is to a built-in kernel or one of `functions`."""

    def can_call(name: str) -> bool:
        return name in (functions or {}) or name.startswith(BUILT_IN_PREFIX)

    return _fold(graph, can_call, _loader(functions))


def fold_package(package: Package, functions: Mapping[str, PythonFunction]) -> Package:
    """With the package's own kernels, which therefore run."""

    def load(part: Graph) -> Model:
        return Model(replace(write_calls(part), kernels=package.kernels), 1, functions)

    graph = read_graph(package)
    if holds_primitives(package):
        written = to_package(fold_graph(graph, functions))
    else:
        # Loading also refuses other devices, whose placement a Graph does not keep.
        with Model(package, 1, functions) as model:
            if any(weight.name not in package.params for weight in model.weights):
                raise UnsupportedError("weights that are linked into the kernels cannot be folded")
        written = write_calls(_fold(graph, lambda _: True, load))
    return replace(package, graph_json=written.graph_json, params=written.params)
