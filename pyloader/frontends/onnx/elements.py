"""What the converters of arithmetic share: element types, and computing with plain constants."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from pyloader.frontends.onnx.node import Node, scalar
from pyloader.ir import ops
from pyloader.ir.checks import broadcast_shape, same_dtype
from pyloader.ir.values import Value

NUMBERS = ("float32", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64")
NUMBERS_OR_BOOL = (*NUMBERS, "bool")


def as_type(x: Value, dtype: np.dtype[Any] | str) -> Value:
    if x.dtype == dtype:
        return x
    if x.data is not None and x.dtype.kind != "f":
        return ops.constant(x.data.astype(dtype))
    return ops.cast(x, np.dtype(dtype).name)


def widened(x: Value) -> Value:
    """The kernels compute with plain integers in int32 and int64. Narrowing a result wraps it."""
    if x.dtype.kind in "iu" and x.dtype.itemsize < 4:
        return as_type(x, "int32")
    return as_type(x, "int64") if x.dtype == np.uint32 else x


def on_host(node: Node, function: Callable[..., Any], *values: Value) -> Value | None:
    """The result of an elementwise function, if its arguments are plain constants. This keeps
    arithmetic on shapes quick, and lets it use float64 and uint64, which have no kernels."""
    same_dtype(*values)
    if any(value.data is None for value in values):
        return None
    node.constants.spend(reduce(broadcast_shape, (value.shape for value in values)))
    return ops.constant(np.asarray(function(*(value.data for value in values))))


def times(x: Value, factor: float) -> Value:
    return x if factor == 1 else ops.multiply(x, scalar(factor, x))


def plus(x: Value, term: float) -> Value:
    return x if term == 0 else ops.add(x, scalar(term, x))


def one_over(x: Value) -> Value:
    return ops.divide(scalar(1, x), x)


def magnitude(x: Value) -> Value:
    """Of float32, int32 or int64."""
    return ops.absolute(x) if x.dtype.kind == "f" else ops.maximum(x, times(x, -1))


def if_above(x: Value, limit: float, then: Value, otherwise: Value) -> Value:
    return ops.select(ops.greater(x, scalar(limit, x)), then, otherwise)
