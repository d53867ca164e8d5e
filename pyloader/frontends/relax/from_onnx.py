"""ONNX models, imported by TVM and compiled as Relax modules."""

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from pyloader.base.errors import FormatError, InputError, UnsupportedError, listing, quoted
from pyloader.base.files import PathLike
from pyloader.frontends.relax import compile_relax, failing_as, need_extra
from pyloader.package.package import Package
from pyloader.toolchain.libraries import KernelKind

# An initializer no larger than this may be a shape, axes, pads or scales.
_MOST_SHAPE_ELEMENTS = 16


def _input_shapes(graph: Any, given: Mapping[str, Sequence[int]]) -> dict[str, list[Any]]:
    weights = {initializer.name for initializer in graph.initializer}
    inputs = {item.name: item.type.tensor_type for item in graph.input if item.name not in weights}
    if unknown := [name for name in given if name not in inputs]:
        raise InputError(f"the model has no input {listing(unknown)}; it has {listing(inputs)}")
    shapes = {}
    for name, tensor in inputs.items():
        sizes = [
            size.dim_value if size.HasField("dim_value") and size.dim_value >= 0 else None
            for size in tensor.shape.dim
        ]
        declared = [
            size.dim_param or "?" if n is None else n
            for size, n in zip(tensor.shape.dim, sizes, strict=True)
        ]
        if name not in given and (None in sizes or not tensor.HasField("shape")):
            raise UnsupportedError(
                f"the input {quoted(name)} has the dynamic shape {declared or '?'}; "
                "fix it with --shape NAME=SIZE,SIZE,..."
            )
        shape = shapes[name] = list(given.get(name, declared))
        if tensor.HasField("shape") and (
            len(shape) != len(sizes)
            or any(fixed not in (None, size) for fixed, size in zip(sizes, shape, strict=True))
        ):
            raise InputError(f"the input {quoted(name)} has the shape {declared}, not {shape}")
    return shapes


def _remove_named(items: Any, names: set[str]) -> None:
    for index in reversed(range(len(items))):
        if items[index].name in names:
            del items[index]


def _inline_small_initializers(graph: Any, helper: Any) -> bool:
    """Turns them into Constant nodes, which have no weight's name. False if there are none."""
    small = [item for item in graph.initializer if math.prod(item.dims) <= _MOST_SHAPE_ELEMENTS]
    for item in small:
        graph.node.insert(0, helper.make_node("Constant", [], [item.name], value=item))
    _remove_named(graph.initializer, {item.name for item in small})
    return bool(small)


def compile_onnx(
    path: PathLike, shapes: Mapping[str, Sequence[int]], target: Any, output: KernelKind | None
) -> Package:
    need_extra("tvm", "converting an ONNX model")
    onnx = need_extra("onnx", "converting an ONNX model")
    importer = need_extra("tvm.relax.frontend.onnx", "converting an ONNX model")
    with failing_as(FormatError, "the ONNX model cannot be read"):
        model = onnx.load(os.fspath(path), format="protobuf")
    if not model.graph.output:
        raise FormatError("the ONNX model has no outputs, so it may be cut short")
    fixed = _input_shapes(model.graph, shapes)
    # Older files list their weights among the inputs too, which TVM would take for the user's.
    _remove_named(model.graph.input, {item.name for item in model.graph.initializer})

    def compiled() -> Package:
        with failing_as(UnsupportedError, "TVM cannot import the model"), warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            mod = importer.from_onnx(
                model, fixed, keep_params_in_input=True, sanitize_input_names=False
            )
        return compile_relax(mod, None, target, output, [item.name for item in model.graph.output])

    try:
        return compiled()
    except UnsupportedError:
        # Some of TVM's converters find a static shape only from a constant.
        if not _inline_small_initializers(model.graph, onnx.helper):
            raise
        return compiled()
