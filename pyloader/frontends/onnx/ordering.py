"""ONNX wants nodes in running order. Edited files may have another, and other runtimes cope."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from onnx import NodeProto

from pyloader.base.errors import FormatError


def _reads(node: NodeProto) -> list[str]:
    """Its inputs, and whatever its branches read."""
    names = list(node.input)
    for attribute in node.attribute:
        names += (name for inner in attribute.g.node for name in _reads(inner))
        names += (output.name for output in attribute.g.output)
    return names


def running_order(nodes: Sequence[NodeProto]) -> Sequence[int]:
    makers = {output: index for index, node in enumerate(nodes) for output in node.output if output}
    needs = {
        index: [makers[name] for name in _reads(node) if makers.get(name, index) != index]
        for index, node in enumerate(nodes)
    }
    if all(maker < index for index, earlier in needs.items() for maker in earlier):
        return range(len(nodes))
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError:
        raise FormatError("its nodes depend on each other in a circle") from None
