"""A host-side graph of small typed operators, with passes over it. `__all__` is public."""

from collections.abc import Mapping
from typing import overload

from pyloader.api.opening import read_unbuilt
from pyloader.base.errors import InputError
from pyloader.base.files import PathLike
from pyloader.ir.ops import (
    add,
    arg_max,
    average_pool2d,
    batch_matmul,
    bias_add,
    call,
    carried,
    clip,
    concatenate,
    constant,
    conv2d,
    conv2d_transpose,
    dense,
    depthwise_conv2d,
    dequantize,
    expand_dims,
    gather,
    hard_swish,
    input,
    layout_transform,
    leaky_relu,
    logistic,
    max_pool2d,
    maximum,
    minimum,
    multiply,
    pad,
    prelu,
    quantize,
    reduce_max,
    reduce_mean,
    reduce_sum,
    reinterpret,
    relu,
    repeat,
    requantize,
    reshape,
    resize_bilinear,
    resize_nearest,
    result,
    shape_of,
    softmax,
    sqrt,
    squeeze,
    strided_slice,
    subtract,
    tanh,
    transpose,
    variable,
)
from pyloader.ir.passes.binding import bind_params, explain_folding
from pyloader.ir.passes.folding import evaluate, fold_graph, fold_package
from pyloader.ir.passes.fusion import build, fuse
from pyloader.ir.passes.offload import DeviceRule, Offloaded, offload
from pyloader.ir.patterns import Match, Pattern, is_constant, is_op, rewrite, wildcard
from pyloader.ir.reading import read_graph
from pyloader.ir.values import Graph, Quantization, TensorType, Value
from pyloader.ir.writing import to_package
from pyloader.package.package import Package
from pyloader.runtime.functions import PythonFunction
from pyloader.weights.storage import ParamsSource

__all__ = [
    "DeviceRule",
    "Graph",
    "Match",
    "Offloaded",
    "Pattern",
    "Quantization",
    "TensorType",
    "Value",
    "add",
    "arg_max",
    "average_pool2d",
    "batch_matmul",
    "bias_add",
    "bind_params",
    "build",
    "call",
    "carried",
    "clip",
    "concatenate",
    "constant",
    "conv2d",
    "conv2d_transpose",
    "dense",
    "depthwise_conv2d",
    "dequantize",
    "evaluate",
    "expand_dims",
    "explain_folding",
    "fold_constants",
    "from_package",
    "fuse",
    "gather",
    "hard_swish",
    "input",
    "is_constant",
    "is_op",
    "layout_transform",
    "leaky_relu",
    "logistic",
    "max_pool2d",
    "maximum",
    "minimum",
    "multiply",
    "offload",
    "pad",
    "prelu",
    "quantize",
    "reduce_max",
    "reduce_mean",
    "reduce_sum",
    "reinterpret",
    "relu",
    "repeat",
    "requantize",
    "reshape",
    "resize_bilinear",
    "resize_nearest",
    "result",
    "rewrite",
    "shape_of",
    "softmax",
    "sqrt",
    "squeeze",
    "strided_slice",
    "subtract",
    "tanh",
    "to_package",
    "transpose",
    "variable",
    "wildcard",
]


def from_package(source: PathLike | Package) -> Graph:
    """Reads what `to_package` wrote as it was, and any other model as calls and views."""
    return read_graph(read_unbuilt(source))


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
        return fold_package(read_unbuilt(model, params), given)
    if params is not None:
        raise InputError("a Graph takes its params from bind_params")
    return fold_graph(model, given)
