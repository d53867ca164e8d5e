"""ONNX's Max and Min pass a NaN on from either input. The kernels, as TFLite's, only from the
second. This runs last, so that other passes still see a plain maximum."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pyloader.base.arrays import Array
from pyloader.frontends.onnx.passes.matching import is_float
from pyloader.ir import ops
from pyloader.ir.values import Graph, Value


def _is_constant_with(value: Value, test: Callable[[Array], Any]) -> bool:
    return value.op == "constant" and value.data is not None and bool(np.all(test(value.data)))


def _is_plain_factor(value: Value) -> bool:
    return _is_constant_with(value, lambda data: np.isfinite(data) & (data != 0))


def _is_nan_only_with(value: Value, other: Value) -> bool:
    """As a constant is, or in a leaky ReLU the other's multiple."""
    if value.op == "multiply":
        a, b = value.inputs
        return (a is other and _is_plain_factor(b)) or (b is other and _is_plain_factor(a))
    return _is_constant_with(value, lambda data: ~np.isnan(data))


def keeping_nans(graph: Graph) -> Graph:
    def kept(_old: Value, value: Value, _: Mapping[Value, Value]) -> Value:
        if value.op not in ("maximum", "minimum") or not is_float(value):
            return value
        first, second = value.inputs
        if _is_nan_only_with(first, second):
            return value
        if _is_nan_only_with(second, first):
            return value._with_inputs((second, first))
        return ops.select(ops.is_nan(first), first, value).named(value.name)

    return graph._transformed(kept)
