"""The multiply-adds of a node, from its kernel's name and its shapes."""

import math
import re

from pyloader.ir.kernels import BUILT_IN_PREFIX
from pyloader.package.graph_json import COPY, VIEW
from pyloader.runtime.plan import Node, TensorSpec


def kernel_family(function: str) -> str:
    """A built-in kernel's name, less its type and its variant: "conv2d" for any convolution."""
    return re.sub(r"_[sf]\d+.*", "", function.removeprefix(BUILT_IN_PREFIX))


def _size(spec: TensorSpec) -> int:
    return math.prod(spec.shape)


def _rows(spec: TensorSpec) -> int:
    return math.prod(spec.shape[:-1])


def multiply_adds(node: Node) -> int | None:
    """Of one call, with taps on padding counted. None for a kernel that is not built in.

    Only sums of products count, so pooling and elementwise arithmetic have 0.
    """
    if not node.function.startswith(BUILT_IN_PREFIX):
        return 0 if node.function in (VIEW, COPY) else None
    match kernel_family(node.function), node.inputs, node.outputs:
        case "conv2d" | "depthwise_conv2d", [_, weights, *_], [result]:
            return _rows(result) * _size(weights)
        case "transpose_conv2d", [x, weights, *_], _:
            return _rows(x) * _size(weights)
        case "batch_matmul", [a, *_], [result]:
            return _size(result) * math.prod(a.shape[-1:])
        case "lstm" | "gru" | "rnn" | "svdf", [x, weights, state_weights, *_], _:
            return _rows(x) * (_size(weights) + _size(state_weights))
        case "chain", _, _:
            return None
    return 0
