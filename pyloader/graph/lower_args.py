"""The arguments of built-in kernels, as csrc/ops reads them."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from pyloader._arrays import Shape
from pyloader._errors import UnsupportedError
from pyloader.graph.ops_basic import call, constant
from pyloader.graph.values import TensorType, Value

UNIT_SCALE = (1 << 30, 1)


def kernel(name: str, result: TensorType, *arguments: Value) -> Value:
    return call(*arguments, function=f"packrt.{name}", types=[result])


def suffix(value: Value) -> str:
    return {"int8": "s8", "float32": "f32", "int32": "s32"}[value.dtype.name]


def integers(*values: int) -> Value:
    if not all(-(2**31) <= value < 2**31 for value in values):
        raise UnsupportedError("the built-in kernels take sizes below 2**31")
    return constant(np.array(values, np.int32))


def absent(like: Value) -> Value:
    return constant(np.zeros(0, like.dtype))


def float_bits(value: float) -> int:
    with np.errstate(over="ignore"):
        return int(np.float32(value).view(np.int32))


def zero_point(value: Value) -> int:
    return value.quantization.zero_point if value.quantization else 0


def scale(value: Value) -> float:
    return value.quantization.scale if value.quantization else 1.0


def bounds(result: Value, activation: Value | None) -> tuple[int, int]:
    """What a `clip`, a float `relu` or nothing allows of the result. Floats come as their bits."""
    low, high = -math.inf, math.inf
    if activation and activation.op == "relu":
        low = 0
    elif activation:
        low = low if activation.attrs["low"] is None else activation.attrs["low"]
        high = high if activation.attrs["high"] is None else activation.attrs["high"]
    if result.dtype.kind == "f":
        return float_bits(low), float_bits(high)
    limits = np.iinfo(result.dtype)
    low, high = (min(max(bound, limits.min), limits.max) for bound in (low, high))
    return int(low), int(high)


def strides_of(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def broadcast_strides(shape: Shape, rank: int) -> list[int]:
    full = (1,) * (rank - len(shape)) + shape
    return [0 if dim == 1 else stride for dim, stride in zip(full, strides_of(full), strict=True)]


def walk(
    lengths: Sequence[int],
    first: Iterable[int],
    second: Iterable[int],
    offsets: tuple[int, int] = (0, 0),
) -> Value:
    """Nested loops with two strides each, merged wherever one continues the next."""
    loops: list[tuple[int, int, int]] = []
    for length, a, b in zip(lengths, first, second, strict=True):
        if loops and loops[-1][1:] == (a * length, b * length) and length != 1:
            loops[-1] = (loops[-1][0] * length, a, b)
        elif length != 1:
            loops.append((length, a, b))
    if 0 in lengths:
        loops, offsets = [(0, 0, 0)], (0, 0)
    if any(abs(number) >= 2**31 for row in (offsets, *loops) for number in row):
        raise UnsupportedError("the built-in kernels take tensors of under 2**31 elements")
    return constant(np.array([(0, *offsets), *(loops or [(1, 0, 0)])], np.int32))


def broadcast_walk(result: Shape, a: Shape, b: Shape) -> Value:
    return walk(result, broadcast_strides(a, len(result)), broadcast_strides(b, len(result)))
