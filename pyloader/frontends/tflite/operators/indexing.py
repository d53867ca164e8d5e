"""Operators that read or write at places that a tensor gives."""

import numpy as np

from pyloader.frontends.tflite.converter import ANY, converts
from pyloader.frontends.tflite.node import Node
from pyloader.frontends.tflite.records import INT32
from pyloader.frontends.tflite.schema import Options
from pyloader.ir import ops
from pyloader.ir.checks import of_rank, quantization_of, require
from pyloader.ir.values import Quantization, Value


@converts("GATHER", Options("GatherOptions", 23, axis=INT32, batch_dims=INT32), types=ANY)
def _gather(node: Node) -> Value:
    return ops.gather(node.input(0), node.input(1), node.options.axis, node.options.batch_dims)


@converts("GATHER_ND", types=ANY)
def _gather_nd(node: Node) -> Value:
    return ops.gather_nd(node.input(0), node.input(1), counts_from_end=False)


@converts("DYNAMIC_UPDATE_SLICE", types=ANY)
def _dynamic_update_slice(node: Node) -> Value:
    return ops.update_slice(node.input(0), node.input(1), node.input(2))


@converts("EMBEDDING_LOOKUP", types=ANY, data_input=1)
def _embedding_lookup(node: Node) -> Value:
    """An int8 table under a float32 output stays int8, with one scale or one for each row."""
    rows, table = node.input(0), node.input(1)
    of_rank(rows, 1, "the indices")
    if node.dtype != "float32" or table.dtype != np.int8:
        return ops.gather(table, rows)
    scaling = quantization_of(table)
    if scaling.axis is None:
        return ops.dequantize(ops.gather(table, rows))
    require(scaling.axis == 0, "the table needs one scale, or one for each row")
    steps = ops.gather(ops.reinterpret(table, Quantization(1, scaling.zero_point)), rows)
    scales = np.array(scaling.scales, np.float32).reshape(-1, *(1 for _ in table.shape[1:]))
    return ops.multiply(ops.dequantize(steps), ops.gather(ops.constant(scales), rows))
