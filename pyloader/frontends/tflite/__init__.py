"""from_tflite: from a TFLite file to a host-side graph, and on to a Package."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from pyloader.archives.wrappers import unwrapped_tflite
from pyloader.base.arrays import Array
from pyloader.base.errors import InputError, about, listing
from pyloader.base.files import Buffer, PathLike, read_file
from pyloader.frontends.collector import collector_paused
from pyloader.frontends.tflite.file import read_subgraph
from pyloader.frontends.tflite.importer import import_subgraph
from pyloader.ir import ops
from pyloader.ir.passes.binding import bind_params
from pyloader.ir.passes.folding import fold_graph
from pyloader.ir.passes.fusion import build
from pyloader.ir.values import Graph, Value
from pyloader.package.package import Package
from pyloader.weights.storage import ParamsSource, load_params, read_weights

Shapes: TypeAlias = Mapping[str, Sequence[int]]


@contextmanager
def _opened(source: PathLike | Buffer) -> Iterator[memoryview]:
    if isinstance(source, str | os.PathLike):
        data = read_file(source)
        with about(source):
            yield unwrapped_tflite(data)
    elif isinstance(source, Buffer):
        yield unwrapped_tflite(memoryview(source).cast("B"))
    else:
        raise InputError(f"expected a path or bytes, not {type(source).__name__}")


def _imported(data: memoryview, shapes: Shapes | None) -> tuple[Graph, list[Value]]:
    return import_subgraph(read_subgraph(data), {} if shapes is None else shapes)


def _unbound(graph: Graph, weights: Sequence[Value]) -> Graph:
    inputs = {w: ops.input(w.name, w.shape, w.dtype, w.quantization) for w in weights}
    new = dict(inputs)
    for value in graph.values:
        if value.inputs:
            new[value] = value._with_inputs(tuple(new.get(v, v) for v in value.inputs))
    outputs = [new.get(value, value) for value in graph.outputs]
    return Graph(outputs, [*graph.inputs, *inputs.values()], graph.output_names)


@collector_paused()
def from_tflite(
    path_or_bytes: PathLike | Buffer, *, shapes: Shapes | None = None, bind: bool = True
) -> Graph:
    """Imports a TFLite model.

    Args:
        shapes: the shapes of inputs by name, in place of the stored ones.
        bind: whether the weights become constants, which are then folded. If not, they are named
            inputs after the model's own, and `tflite_weights` gives their values.
    """
    with _opened(path_or_bytes) as data:
        graph, weights = _imported(data, shapes)
        return fold_graph(graph) if bind else _unbound(graph, weights)


def tflite_weights(
    path_or_bytes: PathLike | Buffer, *, shapes: Shapes | None = None
) -> dict[str, Array]:
    """Read-only values for the inputs that `from_tflite(bind=False)` adds, by name."""
    with _opened(path_or_bytes) as data:
        return {w.name: w.data for w in _imported(data, shapes)[1] if w.data is not None}


@collector_paused()
def tflite_package(
    data: memoryview, shapes: Shapes | None, params: ParamsSource | None = None
) -> Package:
    """`params` replace some of the file's weights."""
    graph, weights = _imported(data, shapes)
    if params is not None:
        params = read_weights(params if isinstance(params, Mapping) else load_params(params), b"")
        names = {weight.name: weight for weight in weights}
        if unknown := [name for name in params if name not in names]:
            raise InputError(
                f"there is no weight {listing(unknown)}; the weights are {listing(names)}"
            )
        graph = bind_params(_unbound(graph, [names[name] for name in params]), params)
    return build(fold_graph(graph))
