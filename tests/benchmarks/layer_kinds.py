"""Instructions for each multiply-add, by kind of layer over the int8 models, beside CMSIS-NN's."""

import math
from collections import Counter

from common import verdict
from microcontrollers import INT8_MODELS, print_heading, print_row, validated

from pyloader.inspection.costs import kernel_family, multiply_adds
from pyloader.inspection.overview import attached_overview

BOARDS = ("cortex-m4", "cortex-m55")
# In the order of BOARDS.
PEER = {
    "KxK convolution": (2.05, 0.30),
    "1x1 convolution": (2.46, 0.53),
    "First convolution": (4.33, 1.21),
    "Transposed convolution": (3.77, 1.28),
    "1x1 with one output channel": (11, 2.9),
    "Depthwise": (7.82, 2.42),
    "Depthwise, Kx1": (13.3, 3.0),
    "Dense": (2.08, 0.24),
    "Add, for each element": (56, 8.4),
}


def kind_of(node, is_first):
    family = kernel_family(node.function)
    if family == "add":
        return "Add, for each element"
    if family == "transpose_conv2d":
        return "Transposed convolution"
    if family not in ("conv2d", "depthwise_conv2d"):
        return None
    channels, *window, _ = node.inputs[1].shape
    if family == "depthwise_conv2d":
        return "Depthwise, Kx1" if 1 in window else "Depthwise"
    if math.prod(node.outputs[0].shape[:-1]) == 1:
        return "Dense"
    if is_first:
        return "First convolution"
    if math.prod(window) > 1:
        return "KxK convolution"
    return "1x1 convolution" if channels > 1 else "1x1 with one output channel"


def costs_by_kind(board):
    instructions, work = Counter(), Counter()
    for model in INT8_MODELS:
        result = validated(model, board)
        nodes = [step.node for step in attached_overview(result).steps if step.node]
        first = next(filter(multiply_adds, nodes))
        for node in nodes:
            if kind := kind_of(node, node is first):
                instructions[kind] += result.nodes[node.index].instructions
                work[kind] += multiply_adds(node) or math.prod(node.outputs[0].shape)
    return {kind: instructions[kind] / work[kind] for kind in PEER}


def main():
    costs = [costs_by_kind(board) for board in BOARDS]
    print_heading("Kind", *BOARDS)
    for kind, peers in PEER.items():
        pairs = zip(costs, peers, strict=True)
        print_row(kind, *(verdict(cost[kind], at_most=peer) for cost, peer in pairs))


if __name__ == "__main__":
    main()
