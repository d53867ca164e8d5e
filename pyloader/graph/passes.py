"""Binding weights, and computing what depends on constants alone."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np

from pyloader._arrays import Array, type_text
from pyloader._errors import InputError, UnsupportedError, listing, quoted
from pyloader._files import PathLike
from pyloader._model import Model
from pyloader.formats.package import Package
from pyloader.formats.packagings import holds_primitives, read_unbuilt
from pyloader.formats.weights import ParamsSource, read_weights
from pyloader.graph.ops_basic import constant
from pyloader.graph.ops_shape import VIEWS
from pyloader.graph.saving import build, from_package, to_package, write_calls
from pyloader.graph.values import Graph, Value, in_order
from pyloader.runtime.functions import PythonFunction


def _view(value: Value, x: Array) -> Array:
    return x.reshape(value.shape)


def _transpose(value: Value, x: Array) -> Array:
    attrs = value.attrs
    if "axes" in attrs:
        return x.transpose(attrs["axes"])
    return x.transpose([attrs["source"].index(letter) for letter in attrs["target"]])


def _slice(value: Value, x: Array) -> Array:
    ranges = zip(value.attrs["begin"], value.attrs["size"], value.attrs["strides"], strict=True)
    return x[np.ix_(*(begin + step * np.arange(size) for begin, size, step in ranges))]


def _pad(value: Value, x: Array) -> Array:
    padded = np.full(value.shape, value.attrs["value"], value.dtype)
    sides = zip(value.attrs["widths"], x.shape, strict=True)
    padded[tuple(slice(before, before + size) for (before, _), size in sides)] = x
    return padded


# These only move values. All arithmetic is left to the kernels, so that it exists once.
_MOVES: dict[str, Callable[..., Array]] = {
    **dict.fromkeys(VIEWS, _view),
    "transpose": _transpose,
    "layout_transform": _transpose,
    "concatenate": lambda value, *parts: np.concatenate(parts, value.attrs["axis"]),
    "strided_slice": _slice,
    "pad": _pad,
}


def _as_constant(value: Value, data: Any) -> Value:
    return constant(np.asarray(data), value.quantization, value.name)


def _sources(values: Sequence[Value]) -> list[Value]:
    """As `in_order`, without what only a `shape_of` uses."""
    order, needed = in_order(values), set(values)
    for value in reversed(order):
        if value in needed and value.op != "shape_of":
            needed.update(value.inputs)
    return [value for value in order if value in needed]


def _evaluate(values: Sequence[Value], load: Callable[[Graph], Model]) -> list[Array]:
    order = _sources(values)
    if unbound := [value.name for value in order if value.op == "input"]:
        raise InputError(
            f"this depends on the input {listing(unbound, 5)}; if that is a weight, call "
            "bind_params"
        )
    new: dict[Value, Value] = {}
    for value in order:
        if value.op == "shape_of":
            new[value] = _as_constant(value, np.array(value.inputs[0].shape, value.dtype))
            continue
        inputs = tuple(new[source] for source in value.inputs)
        if value.op in _MOVES and all(source.data is not None for source in inputs):
            new[value] = _as_constant(value, _MOVES[value.op](value, *(x.data for x in inputs)))
        else:
            new[value] = replace(value, inputs=inputs) if inputs else value
    arrays = {value: data for value in values if (data := new[value].data) is not None}
    if rest := [value for value in dict.fromkeys(values) if value not in arrays]:
        with load(Graph([new[value] for value in rest])) as model:
            arrays.update(zip(rest, model.run({}), strict=True))
    return [arrays[value] for value in values]


def _loader(functions: Mapping[str, PythonFunction] | None) -> Callable[[Graph], Model]:
    return lambda graph: Model(build(graph), 1, functions or {})


def evaluate(
    values: Sequence[Value], *, functions: Mapping[str, PythonFunction] | None = None
) -> list[Array]:
    """Computes values that depend only on constants and shapes. The arrays may be read-only."""
    return _evaluate(values, _loader(functions))


def bind_params(graph: Graph, params: ParamsSource) -> Graph:
    """Makes the inputs that `params` (a dict, a path or bytes) names into constants."""
    weights = read_weights(params, b"" if isinstance(params, Mapping) else _ports_json(graph))
    inputs = {value.name: value for value in graph.inputs}
    if unknown := [name for name in weights if name not in inputs]:
        raise InputError(f"the graph has no input {listing(unknown)}; it has {listing(inputs)}")
    bound = {}
    for name, array in weights.items():
        value = inputs[name]
        if (array.shape, array.dtype.name) != (value.shape, value.dtype.name):
            raise InputError(
                f"the input {quoted(name)} is {type_text(value.dtype, value.shape)}, but the "
                f"params give {type_text(array.dtype, array.shape)}"
            )
        bound[value] = _as_constant(value, array)
    return graph._transformed(lambda old, current, _: bound.get(old, current))


def _ports_json(graph: Graph) -> bytes:
    """The inputs' types, which settle a params file's ambiguous ones."""
    return write_calls(Graph(graph.inputs, graph.inputs)).graph_json


def _foldable(graph: Graph, can_call: Callable[[str], bool]) -> set[Value]:
    known: set[Value] = set()
    for value in graph.values:
        if value.op == "input" or (value.op == "call" and not can_call(value.attrs["function"])):
            continue
        if value.op == "shape_of" or known.issuperset(value.inputs):
            known.add(value)
    return known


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


def _fold(graph: Graph, can_call: Callable[[str], bool], load: Callable[[Graph], Model]) -> Graph:
    known, origins = _foldable(graph, can_call), _origins(graph)
    # Only what the rest of the graph uses is kept, and only that is computed.
    wanted = [
        value
        for value in _sources(graph.outputs)
        if value in known and value.op != "constant" and not known.issuperset(graph.users[value])
    ]
    folded = {
        value: constant(data, value.quantization, _folded_name(value, origins[value]))
        for value, data in zip(wanted, _evaluate(wanted, load), strict=True)
    }
    return graph._transformed(lambda old, current, _: folded.get(old, current))


def _fold_package(package: Package, functions: Mapping[str, PythonFunction]) -> Package:
    def load(part: Graph) -> Model:
        return Model(replace(write_calls(part), kernels=package.kernels), 1, functions)

    graph = from_package(package)
    if holds_primitives(package):
        written = to_package(fold_constants(graph, functions=functions))
    else:
        # Loading also refuses other devices, whose placement a Graph does not keep.
        with Model(package, 1, functions) as model:
            if any(weight.name not in package.params for weight in model.weights):
                raise UnsupportedError("weights that are linked into the kernels cannot be folded")
        written = write_calls(_fold(graph, lambda _: True, load))
    return replace(package, graph_json=written.graph_json, params=written.params)


@overload
def fold_constants(
    model: Graph, *, functions: Mapping[str, PythonFunction] | None = None
) -> Graph: ...
@overload
def fold_constants(
    model: Package | PathLike,
    params: ParamsSource | None = None,
    *,
    functions: Mapping[str, PythonFunction] | None = None,
) -> Package: ...
def fold_constants(
    model: Graph | Package | PathLike,
    params: ParamsSource | None = None,
    *,
    functions: Mapping[str, PythonFunction] | None = None,
) -> Graph | Package:
    """Computes what depends only on constants or shapes, and drops what nothing then uses.

    In a Graph, a `call` is folded only if it is to a built-in kernel or one of `functions`. A
    Package, or a path with its `params`, is folded with its own kernels, which therefore run.
    """
    given = functions or {}
    if not isinstance(model, Graph):
        return _fold_package(read_unbuilt(model, params), given)
    if params is not None:
        raise InputError("a Graph takes its params from bind_params")
    return _fold(model, lambda name: name in given or name.startswith("packrt."), _loader(given))


def explain_folding(graph: Graph, weights: Iterable[str] | None = None) -> str:
    """Says which operators unbound weights keep from folding, and what to call; or gives "".

    `weights` names inputs. By default they are all but the first, which is taken for the data.
    """
    inputs = {value.name: value for value in graph.inputs}
    names = list(inputs)[1:] if weights is None else list(weights)
    if unknown := [name for name in names if name not in inputs]:
        raise InputError(f"the graph has no input {listing(unknown)}; it has {listing(inputs)}")
    waiting = {inputs[name]: {name} for name in names}
    for value in graph.values:
        if value.op == "shape_of":
            waiting[value] = set()
        elif value.op != "input" and all(source in waiting for source in value.inputs):
            waiting[value] = set().union(*(waiting[source] for source in value.inputs))
    blocked = {value: on for value, on in waiting.items() if on and value.op != "input"}
    if not blocked:
        return ""
    lines = [
        f"{graph._labels[value]} ({value.op}) is not folded, as it depends on the input "
        f"{listing(sorted(on), 5)}"
        for value, on in blocked.items()
    ]
    unbound = listing(sorted(set().union(*blocked.values())))
    return "\n".join([*lines, f"call bind_params with {unbound}, and then fold_constants"])
