"""load: from anything that holds a model to a Model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pyloader._errors import InputError
from pyloader._files import PathLike
from pyloader._model import Model
from pyloader.formats.package import Package
from pyloader.formats.packagings import read_package
from pyloader.formats.weights import ParamsSource, read_weights
from pyloader.runtime.functions import PythonFunction

if TYPE_CHECKING:
    from pyloader.graph import Graph


def _package_of(graph: "Graph", params: ParamsSource | None) -> Package:
    from pyloader.graph import Graph, build, to_package

    if not isinstance(graph, Graph):
        raise InputError(f"expected a path, a Package or a Graph, not {type(graph).__name__}")
    if params is None:
        return build(graph)
    saved = to_package(graph)
    return replace(saved, params={**saved.params, **read_weights(params, saved.graph_json)})


def load(
    path: "PathLike | Package | Graph",
    params: ParamsSource | None = None,
    lib: PathLike | None = None,
    threads: int = 1,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    functions: Mapping[str, PythonFunction] | None = None,
    scratch: Mapping[str, int] | None = None,
) -> Model:
    """Loads a model. Files are recognised by their content, and no kernel runs.

    Args:
        path: a folder, graph JSON, `.so`, `.tar` or `.tflite`, a Package or a
        `pyloader.graph.Graph`. params: the weights, in place of those found at `path`: a path,
        bytes or a dict.
        lib: the kernels, in place of those found at `path`: a library, object, C source or `.tar`.
            They are native code, so load only what you trust.
        threads: how many threads one run may use.
        shapes: for a TFLite model, the shapes of inputs by name, in place of the stored ones.
        functions: Python callables by name, which come before the library's functions.
        scratch: the scratch bytes of functions by name, as `Model.measure_scratch` returns them.
    """
    if not isinstance(path, str | bytes | os.PathLike | Package):
        path, params = _package_of(path, params), None
    package = read_package(path, params, lib, shapes)
    if scratch:
        package = replace(package, scratch={**package.scratch, **scratch})
    return Model(package, threads, functions or {})
