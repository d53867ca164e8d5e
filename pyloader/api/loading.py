"""load: from anything that holds a model to a Model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from pyloader.api.opening import Opened, open_model
from pyloader.base.errors import InputError, about
from pyloader.base.files import PathLike
from pyloader.bundle.bundle import open_bundle
from pyloader.bundle.running import bundle_model, check_target
from pyloader.frontends.importing import ImportOptions
from pyloader.ir.passes.fusion import build
from pyloader.ir.values import Graph
from pyloader.ir.writing import to_package
from pyloader.model.model import Model
from pyloader.package.package import Package
from pyloader.runtime.devices import Device, checked_devices
from pyloader.runtime.functions import PythonFunction
from pyloader.weights.storage import ParamsSource, read_weights

Source: TypeAlias = PathLike | Package | Graph


def _package_of(graph: Graph, params: ParamsSource | None) -> Package:
    if not isinstance(graph, Graph):
        raise InputError(f"expected a path, a Package or a Graph, not {type(graph).__name__}")
    if params is None:
        return build(graph)
    saved = to_package(graph)
    return replace(saved, params={**saved.params, **read_weights(params, saved.graph_json)})


def open_source(
    source: Source,
    options: ImportOptions,
    lib: PathLike | None,
    scratch: Mapping[str, int] | None,
) -> Opened:
    if not isinstance(source, str | bytes | os.PathLike | Package):
        source, options = _package_of(source, options.params), replace(options, params=None)
    opened = open_model(source, options, lib)
    if not scratch:
        return opened
    package = replace(opened.package, scratch={**opened.package.scratch, **scratch})
    return replace(opened, package=package)


def load(
    path: Source,
    params: ParamsSource | None = None,
    lib: PathLike | None = None,
    threads: int = 1,
    *,
    network: str | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    functions: Mapping[str, PythonFunction] | None = None,
    scratch: Mapping[str, int] | None = None,
    devices: Sequence[Device] = (),
    state: Mapping[str, str] | None = None,
) -> Model:
    """Loads a model. Files are recognised by their content, and no kernel runs.

    Args:
        path: a folder, graph JSON, `.so`, `.tar`, `.tflite`, `.onnx` or `.prt`; a Package; a Graph.
        params: the weights, in place of those found at `path`: a path, bytes or a dict. For
            an ONNX model they may also name inputs, which become constants.
        lib: the kernels, in place of those found at `path`: a library, object, C source or `.tar`.
            They are native code, so load only what you trust.
        threads: how many threads one run may use.
        network: the one to run, of a bundle's networks or a TFLite model's signatures.
        shapes: for a TFLite or ONNX model, the shapes of inputs by name.
        functions: Python callables by name, which come before the library's functions.
        scratch: the scratch bytes of functions by name, as `Model.measure_scratch` returns them.
        devices: a driver from `pyloader.devices` for each device type that the model uses.
        state: for an ONNX model, pairs an input with the output that feeds it in the next run.
    """
    drivers = checked_devices(devices)
    if bundle := open_bundle(path):
        with about(path):
            if params is not None or lib is not None or shapes or scratch or state:
                raise InputError(
                    "a bundle runs as it was packed: to change its params, kernels, shapes, "
                    "state or scratch, pack it again"
                )
            check_target(bundle)
            model = bundle_model(bundle, network, threads, functions, drivers)
    else:
        functions = functions or {}
        options = ImportOptions(
            shapes=shapes, params=params, network=network, state=state, functions=functions
        )
        model = Model(open_source(path, options, lib, scratch).package, threads, functions, drivers)
    if isinstance(path, str | os.PathLike) and params is None and lib is None and not scratch:
        keywords = {"network": network, "shapes": shapes, "state": state}
        model._origin = os.path.abspath(path), keywords
    return model
