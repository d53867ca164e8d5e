"""Comparisons, functions of truth values, and selection, all with broadcasting."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pyloader.base.arrays import Array
from pyloader.ir.checks import broadcast_shape, of_dtype, require, same_dtype
from pyloader.ir.fixed_point import scale_fields
from pyloader.ir.kernels import (
    attributes,
    broadcast_strides,
    broadcast_walk,
    kernel,
    scale,
    suffix,
    table,
    zero_point,
)
from pyloader.ir.operator import Built, lowered, operator
from pyloader.ir.ops.elementwise.casts import CASTABLE, cast_kernels
from pyloader.ir.values import TensorType, Value
from pyloader.runtime.attributes import pack_rows

_BOOL = np.dtype(bool)


def _of_stored_values(function: Callable[..., Any]) -> Callable[..., Array | None]:
    def compute(value: Value, *arrays: Array) -> Array | None:
        is_quantized = any(x.quantization for x in value.inputs)
        return None if is_quantized else np.asarray(function(*arrays))

    return compute


def _truth(a: Value, b: Value) -> Built:
    same_dtype(a, b)
    per_channel = any(x.quantization and x.quantization.axis is not None for x in (a, b))
    require(not per_channel, "needs one scale for each tensor, not one for each channel")
    if a.dtype.itemsize > 2:
        require(a.quantization == b.quantization, f"{a.type} and {b.type} differ in quantization")
    return [a, b], TensorType(broadcast_shape(a.shape, b.shape), _BOOL), {}


# ---- Comparisons. As in TFLite, quantized values are first rounded to 1/256 of a real unit, except
# that int16 values are put in order at their full precision.

_OUTCOMES = {
    "less": {"if_less": 1},
    "less_equal": {"if_less": 1, "if_equal": 1},
    "equal": {"if_equal": 1},
    "not_equal": {"if_equal": 1, "negated": 1},
}
_MIRRORED = {"greater": "less", "greater_equal": "less_equal"}
_COMPARED_AS = {
    "bool": "int8",
    "uint8": "int16",
    "uint16": "int32",
    "uint32": "int64",
    "float16": "float32",
}


def _scaled_comparison(a: Value, b: Value, wanted: dict[str, int]) -> Value:
    # The kernel has no room for a scale of 1 or more, and a shared power of two changes no order.
    divisor = 2 ** max(math.frexp(max(scale(a), scale(b)))[1], 0)
    if a.dtype == np.int16 and "if_less" in wanted:
        divisor = 2 * max(scale(a), scale(b))
    return attributes(
        "scaled_comparison",
        wanted=wanted,
        a_zero_point=zero_point(a),
        b_zero_point=zero_point(b),
        a_scale=scale_fields(scale(a) / divisor),
        b_scale=scale_fields(scale(b) / divisor),
    )


def _lower_comparison(value: Value) -> Value:
    a, b = reversed(value.inputs) if value.op in _MIRRORED else value.inputs
    wanted = _OUTCOMES[_MIRRORED.get(value.op, value.op)]
    dtype = _COMPARED_AS.get(a.type.dtype_name, a.type.dtype_name)
    if dtype in ("int8", "int16"):
        attrs = _scaled_comparison(a, b, wanted)
    else:
        attrs = attributes("comparison", **wanted)
    a, b = cast_kernels(a, dtype), cast_kernels(b, dtype)
    walk = broadcast_walk(value.shape, a.shape, b.shape)
    return kernel(f"compare_{suffix(a)}", value.type, a, b, walk, attrs)


@operator(types=CASTABLE, lower=_lower_comparison, compute=_of_stored_values(np.less))
def less(a: Value, b: Value) -> Built:
    return _truth(a, b)


@operator(types=CASTABLE, lower=_lower_comparison, compute=_of_stored_values(np.less_equal))
def less_equal(a: Value, b: Value) -> Built:
    return _truth(a, b)


@operator(types=CASTABLE, lower=_lower_comparison, compute=_of_stored_values(np.greater))
def greater(a: Value, b: Value) -> Built:
    return _truth(a, b)


@operator(types=CASTABLE, lower=_lower_comparison, compute=_of_stored_values(np.greater_equal))
def greater_equal(a: Value, b: Value) -> Built:
    return _truth(a, b)


@operator(
    types=CASTABLE, lower=_lower_comparison, compute=_of_stored_values(np.equal), commutes=True
)
def equal(a: Value, b: Value) -> Built:
    return _truth(a, b)


@operator(
    types=CASTABLE, lower=_lower_comparison, compute=_of_stored_values(np.not_equal), commutes=True
)
def not_equal(a: Value, b: Value) -> Built:
    return _truth(a, b)


def _lower_is_nan(value: Value) -> Value:
    return lowered(not_equal(value.inputs[0], value.inputs[0]))


@operator(types=("float16", "float32"), lower=_lower_is_nan)
def is_nan(x: Value) -> Built:
    return [x], TensorType(x.shape, _BOOL), {}


# ---- Functions of truth values


def _logical(**truth_table: int) -> Callable[[Value], Value]:
    def lower(value: Value) -> Value:
        a, b = value.inputs[0], value.inputs[-1]
        walk = broadcast_walk(value.shape, a.shape, b.shape)
        return kernel("logical", value.type, a, b, walk, attributes("logical", **truth_table))

    return lower


@operator(
    types=["bool"],
    lower=_logical(if_both=1),
    compute=_of_stored_values(np.logical_and),
    commutes=True,
)
def logical_and(a: Value, b: Value) -> Built:
    return _truth(a, b)


@operator(
    types=["bool"],
    lower=_logical(if_one=1, if_both=1),
    compute=_of_stored_values(np.logical_or),
    commutes=True,
)
def logical_or(a: Value, b: Value) -> Built:
    return _truth(a, b)


@operator(
    types=["bool"],
    lower=_logical(if_one=1),
    compute=_of_stored_values(np.logical_xor),
    commutes=True,
)
def logical_xor(a: Value, b: Value) -> Built:
    return _truth(a, b)


@operator(types=["bool"], lower=_logical(if_neither=1), compute=_of_stored_values(np.logical_not))
def logical_not(x: Value) -> Built:
    return [x], x.type, {}


# ---- Selection


def _loops_in_step(result: Value) -> list[tuple[int, list[int]]]:
    """Nested loops as (length, a stride for each input), merged wherever one continues the next."""
    if 0 in result.shape:
        return [(0, [0, 0, 0])]
    by_input = [broadcast_strides(x.shape, len(result.shape)) for x in result.inputs]
    loops: list[tuple[int, list[int]]] = []
    for length, *strides in zip(result.shape, *by_input, strict=True):
        if length == 1:
            continue
        if loops and loops[-1][1] == [stride * length for stride in strides]:
            length *= loops.pop()[0]
        loops.append((length, strides))
    return loops or [(1, [0, 0, 0])]


def _lower_select(value: Value) -> Value:
    loops = [(0, [0, 0, 0]), *_loops_in_step(value)]
    truths = [{"length": length, "strides": strides[:1]} for length, strides in loops]
    choices = [{"length": length, "strides": strides[1:]} for length, strides in loops]
    walks = (table(pack_rows("walk_loop", rows)) for rows in (truths, choices))
    return kernel("select", value.type, *value.inputs, *walks)


@operator(lower=_lower_select, rearrange=lambda _, *arrays: np.where(*arrays))
def select(condition: Value, a: Value, b: Value) -> Built:
    """`a` where the condition holds, and `b` elsewhere. It keeps stored values, so both should have
    one quantization."""
    of_dtype(condition, "bool")
    same_dtype(a, b)
    shape = broadcast_shape(condition.shape, broadcast_shape(a.shape, b.shape))
    return [condition, a, b], TensorType(shape, a.dtype, a.quantization), {}
