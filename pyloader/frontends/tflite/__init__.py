"""From a TFLite file to a host-side graph, and on to a Package."""

import os
from collections.abc import Container, Iterator
from contextlib import contextmanager

from pyloader.archives.wrappers import unwrapped_tflite
from pyloader.base.arrays import Array
from pyloader.base.errors import InputError, about
from pyloader.base.errors import listing as listing
from pyloader.base.files import Buffer, PathLike, read_file
from pyloader.frontends.importing import Imported, Shapes, collector_paused
from pyloader.frontends.tflite.file import read_tflite
from pyloader.frontends.tflite.importer import import_network
from pyloader.ir import ops as ops
from pyloader.ir.passes.binding import bind_params as bind_params
from pyloader.ir.passes.folding import fold_graph
from pyloader.ir.passes.fusion import build
from pyloader.ir.values import Graph
from pyloader.ir.values import Value as Value
from pyloader.package.package import Package
from pyloader.runtime.functions import registered_functions
from pyloader.weights.storage import ParamsSource
from pyloader.weights.storage import load_params as load_params
from pyloader.weights.storage import read_weights as read_weights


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


def _imported(
    data: memoryview,
    shapes: Shapes | None,
    network: str | None,
    own_functions: Container[str] | None = None,
) -> Imported:
    file = read_tflite(data)
    functions = registered_functions() if own_functions is None else own_functions
    return import_network(file, file.network(network), shapes, functions)


@collector_paused()
def from_tflite(
    path_or_bytes: PathLike | Buffer,
    *,
    shapes: Shapes | None = None,
    bind: bool = True,
    network: str | None = None,
) -> Graph:
    """Imports a TFLite model.

    Args:
        shapes: the shapes of inputs by name, in place of the stored ones.
        bind: whether the weights become constants, which are then folded. If not, they are named
            inputs after the model's own, and `tflite_weights` gives their values.
        network: the signature to import. By default it is the first subgraph.
    """
    with _opened(path_or_bytes) as data:
        imported = _imported(data, shapes, network)
        return fold_graph(imported.graph) if bind else imported.unbound(imported.weights)


def tflite_weights(
    path_or_bytes: PathLike | Buffer, *, shapes: Shapes | None = None, network: str | None = None
) -> dict[str, Array]:
    """Read-only values for the inputs that `from_tflite(bind=False)` adds, by name."""
    with _opened(path_or_bytes) as data:
        weights = _imported(data, shapes, network).weights
        return {weight.name: weight.data for weight in weights if weight.data is not None}


def tflite_signatures(data: memoryview) -> list[str]:
    return list(read_tflite(data).signatures)


@collector_paused()
def tflite_package(
    data: memoryview,
    shapes: Shapes | None,
    params: ParamsSource | None = None,
    network: str | None = None,
    own_functions: Container[str] | None = None,
) -> Package:
    """`params` replace some of the file's weights. `own_functions` names the user's, which come
    before our own versions of custom operators; by default they are the registered ones."""
    return build(fold_graph(_imported(data, shapes, network, own_functions).with_weights(params)))
