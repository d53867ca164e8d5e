"""Keeping weights as int8 or float16 under float activations, where folding would widen them."""

from collections.abc import Mapping

import numpy as np

from pyloader.ir import ops
from pyloader.ir.ops.layers.products import takes_compact_weights
from pyloader.ir.values import Graph, Value


def _stored_weights(value: Value) -> Value | None:
    """What a value dequantizes, if that is a constant."""
    is_widened = value.op == "dequantize" and value.inputs[0].op == "constant"
    return value.inputs[0] if is_widened else None


def _change(old: Value, current: Value, new: Mapping[Value, Value]) -> Value:
    if len(current.inputs) != 2:
        return current
    first, second = current.inputs
    if (w := _stored_weights(second)) and takes_compact_weights(current, w):
        return current._with_inputs((first, ops.flip_sign(w) if w.dtype == np.uint8 else w))
    if current.op == "gather" and (table := _stored_weights(first)):
        has_one_scale = table.quantization is None or table.quantization.axis is None
        if has_one_scale:
            return ops.dequantize(ops.gather(table, second, **current.attrs)).named(current.name)
    return current


def with_compact_weights(graph: Graph) -> Graph:
    """Call it before folding. The outputs stay the same to the bit."""
    return graph._transformed(_change) if any(map(_stored_weights, graph.values)) else graph
