"""Casts, comparisons, functions of truth values, and selection."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from pyloader.base.arrays import DType
from pyloader.base.errors import UnsupportedError
from pyloader.frontends.onnx.converter import FLOAT32, INT, converts, one_of
from pyloader.frontends.onnx.elements import NUMBERS, NUMBERS_OR_BOOL, on_host
from pyloader.frontends.onnx.file import FOUR_BITS, dtype_of
from pyloader.frontends.onnx.node import Node, required, scalar
from pyloader.ir import ops
from pyloader.ir.values import Value

# ---- Casts

_CASTABLE = (*NUMBERS_OR_BOOL, "float16")
# These bear only on 8-bit floats, which are refused.
_ROUNDING = {"saturate": one_of(1, 0), "round_mode": one_of("up", "down", "nearest")}


def _cast_to(node: Node, dtype: DType) -> Value:
    x = node.input()
    if dtype.name in FOUR_BITS:
        raise UnsupportedError(f"only weights can be {dtype.name}")
    if x.dtype == dtype:
        return x
    has_kernel = x.dtype.name in _CASTABLE and dtype.name in _CASTABLE
    # A float that does not fit an integer has no defined result, but it is the same on every host.
    could_differ = x.dtype.kind == "f" and dtype.kind in "iu" and x.data is not None
    if has_kernel and (x.data is None or (could_differ and not (abs(x.data) < 2**31).all())):
        return ops.cast(x, dtype.name)
    if (contents := node.known(0)) is None:
        raise UnsupportedError(f"only a constant can be cast from {x.dtype.name} to {dtype.name}")
    node.constants.spend(x.shape)
    return ops.constant(contents.astype(dtype))


@converts("Cast", _CASTABLE, to=INT, **_ROUNDING)
def _cast(node: Node) -> Value:
    """Only constants can be cast to or from float64 and uint64."""
    return _cast_to(node, dtype_of(required(node.attrs.to, "to")))


@converts("CastLike", _CASTABLE, **_ROUNDING)
def _cast_like(node: Node) -> Value:
    return _cast_to(node, node.input(1).dtype)


# ---- Comparisons and truth values


def _tests(
    name: str,
    types: Sequence[str],
    build: Callable[[Value, Value], Value],
    on_arrays: Callable[..., Any],
) -> None:
    @converts(name, types)
    def convert(node: Node) -> Value:
        a, b = node.input(), node.input(1)
        return on_host(node, on_arrays, a, b) or build(a, b)


_tests("Equal", NUMBERS_OR_BOOL, ops.equal, np.equal)
_tests("Less", NUMBERS, ops.less, np.less)
_tests("LessOrEqual", NUMBERS, ops.less_equal, np.less_equal)
_tests("Greater", NUMBERS, ops.greater, np.greater)
_tests("GreaterOrEqual", NUMBERS, ops.greater_equal, np.greater_equal)
_tests("And", ["bool"], ops.logical_and, np.logical_and)
_tests("Or", ["bool"], ops.logical_or, np.logical_or)
_tests("Xor", ["bool"], ops.logical_xor, np.logical_xor)


@converts("Not", ["bool"])
def _not(node: Node) -> Value:
    return ops.logical_not(node.input())


@converts("IsNaN", FLOAT32)
def _is_nan(node: Node) -> Value:
    return ops.is_nan(node.input())


@converts("IsInf", FLOAT32, detect_negative=1, detect_positive=1)
def _is_inf(node: Node) -> Value:
    x = node.input()
    wanted = {-math.inf: node.attrs.detect_negative, math.inf: node.attrs.detect_positive}
    found = [ops.equal(x, scalar(end, x)) for end, is_wanted in wanted.items() if is_wanted]
    if not found:
        return ops.broadcast_to(ops.constant(np.array(False)), x.shape)
    return reduce(ops.logical_or, found)


@converts("Where", ["bool"])
def _where(node: Node) -> Value:
    return ops.select(node.input(), node.input(1), node.input(2))
