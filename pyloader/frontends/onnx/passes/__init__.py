"""From a graph as ONNX has it to one that suits the built-in kernels."""

from pyloader.frontends.constants import Constants
from pyloader.frontends.onnx.passes.integers import on_integer_kernels
from pyloader.frontends.onnx.passes.layout import without_transposes
from pyloader.frontends.onnx.passes.naming import (
    named_after_layers,
    noting_float_layers,
    with_quantized_outputs,
)
from pyloader.ir.passes.folding import fold_graph
from pyloader.ir.values import Graph


def optimised(graph: Graph, constants: Constants) -> Graph:
    graph = without_transposes(graph, constants)
    graph, reasons = on_integer_kernels(graph, constants)
    graph = named_after_layers(with_quantized_outputs(fold_graph(graph)))
    return noting_float_layers(graph, reasons)
