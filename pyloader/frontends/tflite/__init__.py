"""From a TFLite file to a host-side graph, and on to a Package."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from pyloader.archives.wrappers import unwrapped_tflite
from pyloader.base.arrays import Array
from pyloader.base.errors import InputError, about
from pyloader.base.files import Buffer, PathLike, read_file
from pyloader.frontends.importing import Imported, ImportOptions, Shapes, collector_paused
from pyloader.frontends.tflite.file import read_tflite
from pyloader.frontends.tflite.importer import import_network
from pyloader.ir.passes.compact_weights import with_compact_weights
from pyloader.ir.passes.folding import fold_graph
from pyloader.ir.passes.fusion import build
from pyloader.ir.values import Graph
from pyloader.package.package import Package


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


def _imported(data: memoryview, options: ImportOptions) -> Imported:
    options.refuse_state()
    file = read_tflite(data)
    network = file.network(options.network)
    return import_network(file, network, options.shapes, options.own_functions)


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
        imported = _imported(data, ImportOptions(shapes=shapes, network=network))
        return fold_graph(imported.graph) if bind else imported.unbound(imported.weights)


def tflite_weights(
    path_or_bytes: PathLike | Buffer, *, shapes: Shapes | None = None, network: str | None = None
) -> dict[str, Array]:
    """Read-only values for the inputs that `from_tflite(bind=False)` adds, by name."""
    with _opened(path_or_bytes) as data:
        weights = _imported(data, ImportOptions(shapes=shapes, network=network)).weights
        return {weight.name: weight.data for weight in weights if weight.data is not None}


def tflite_signatures(data: memoryview) -> list[str]:
    return list(read_tflite(data).signatures)


@collector_paused()
def tflite_package(data: memoryview, options: ImportOptions) -> Package:
    graph = _imported(data, options).with_weights(options.params)
    return build(fold_graph(with_compact_weights(graph)))
