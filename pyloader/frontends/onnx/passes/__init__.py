"""From a graph as ONNX has it to one that suits the built-in kernels."""

from pyloader.frontends.constants import Constants
from pyloader.frontends.onnx.passes.affine import with_merged_constants
from pyloader.frontends.onnx.passes.composites import with_whole_activations, with_whole_rows
from pyloader.frontends.onnx.passes.integers import on_integer_kernels
from pyloader.frontends.onnx.passes.layout import without_transposes
from pyloader.frontends.onnx.passes.naming import (
    named_after_layers,
    noting_float_layers,
    with_quantized_outputs,
)
from pyloader.frontends.onnx.passes.nans import keeping_nans
from pyloader.ir.passes.compact_weights import with_compact_weights
from pyloader.ir.passes.folding import fold_graph
from pyloader.ir.values import Graph


def optimised(graph: Graph, constants: Constants) -> Graph:
    # Rows are easier to see in the file's layout, but those along the channels only come after it.
    graph = without_transposes(with_whole_rows(graph, constants), constants)
    graph = with_whole_rows(graph, constants)
    graph, reasons = on_integer_kernels(graph, constants)
    graph = with_merged_constants(with_whole_activations(graph, constants), constants)
    graph = keeping_nans(fold_graph(with_compact_weights(graph)))
    graph = named_after_layers(with_quantized_outputs(graph))
    return noting_float_layers(graph, reasons)
