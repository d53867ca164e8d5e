"""Making weights, which a graph may take as inputs, into constants."""

from collections.abc import Iterable, Mapping

from pyloader.base.arrays import type_text
from pyloader.base.errors import InputError, listing, quoted
from pyloader.ir.operator import varies
from pyloader.ir.ops import constant
from pyloader.ir.values import Graph
from pyloader.ir.writing import write_calls
from pyloader.weights.storage import ParamsSource, read_weights


def _ports_json(graph: Graph) -> bytes:
    """The inputs' types, which settle a params file's ambiguous ones."""
    return write_calls(Graph(graph.inputs, graph.inputs)).graph_json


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
        bound[value] = constant(array, value.quantization, value.name)
    return graph._substituted(bound)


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
        elif not varies(value) and all(source in waiting for source in value.inputs):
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
