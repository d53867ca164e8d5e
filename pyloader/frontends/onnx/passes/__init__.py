"""From a graph as ONNX has it to one that suits the built-in kernels."""

from pyloader.frontends.constants import Constants
from pyloader.ir.passes.folding import fold_graph
from pyloader.ir.values import Graph


def optimised(graph: Graph, constants: Constants) -> Graph:
    return fold_graph(graph)
