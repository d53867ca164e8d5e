"""From an ONNX file to a host-side graph. This imports `onnx`, which can take a second."""

import os
from collections.abc import Mapping

from pyloader.base.errors import InputError, about
from pyloader.base.files import Buffer, PathLike, read_file
from pyloader.frontends.importing import ImportOptions, Shapes
from pyloader.frontends.onnx.graph import import_model
from pyloader.ir.passes.fusion import build
from pyloader.ir.values import Graph
from pyloader.package.package import Package
from pyloader.weights.storage import ParamsSource


def onnx_package(data: memoryview, options: ImportOptions) -> Package:
    if options.network is not None:
        raise InputError("an ONNX model is one network, which has no name")
    return build(import_model(data, options.path, options.shapes, options.params, options.state))


def from_onnx(
    path_or_bytes: PathLike | Buffer,
    *,
    shapes: Shapes | None = None,
    params: ParamsSource | None = None,
    state: Mapping[str, str] | None = None,
) -> Graph:
    """Imports an ONNX model.

    Args:
        shapes: the shapes of inputs by name. A dynamic batch is 1 unless this says otherwise.
        params: values by name, which replace weights, or make inputs into constants.
        state: pairs an input with the output that feeds it in the next run. Both leave the model's
            ports, and become a variable that starts as zeros, or as `params` gives that input.
    """
    if isinstance(path_or_bytes, str | os.PathLike):
        data = read_file(path_or_bytes)
        with about(path_or_bytes):
            return import_model(data, os.fspath(path_or_bytes), shapes, params, state)
    if not isinstance(path_or_bytes, Buffer):
        raise InputError(f"expected a path or bytes, not {type(path_or_bytes).__name__}")
    return import_model(memoryview(path_or_bytes).cast("B"), None, shapes, params, state)
