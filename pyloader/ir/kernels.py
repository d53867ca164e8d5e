"""What lowerings share: calls of built-in kernels, and their constant arguments."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from pyloader.base.arrays import Array, DType, Shape
from pyloader.ir.fixed_point import scale_columns, scale_fields
from pyloader.ir.values import TensorType, Value
from pyloader.runtime.attributes import pack_attributes, pack_columns, pack_rows

BUILT_IN_PREFIX = "packrt."
IN_PLACE = {
    ("packrt.shift_window", 0): 0,
    ("packrt.update_slice", 0): 0,
    **{(f"packrt.{name}", 1): 4 for name in ("rnn_f32", "svdf_f32", "svdf_s8")},
    **{(f"packrt.{name}", 1): 5 for name in ("gru_f32", "lstm_f32", "lstm_s8", "lstm_s16")},
    **{(f"packrt.{name}", 2): 6 for name in ("lstm_f32", "lstm_s8", "lstm_s16")},
}
"""By kernel and output: the input whose memory that may be. The kernel's `prepare` says so too."""
_SUFFIXES = {"int8": "s8", "int16": "s16", "int32": "s32", "int64": "s64", "float32": "f32"}


def kernel(name: str, result: TensorType | Sequence[TensorType], *arguments: Value) -> Value:
    """As `ops.call` makes it, without the checks that a user's arguments need."""
    types = (result,) if isinstance(result, TensorType) else tuple(result)
    attrs = {
        "function": BUILT_IN_PREFIX + name,
        "types": types,
        "flatten_data": None,
        "compiler": None,
    }
    return Value("call", arguments, types[0], attrs)


def suffix(value: Value) -> str:
    """How the name of a kernel for this element type ends."""
    return _SUFFIXES[value.type.dtype_name]


@cache
def _plain_type(shape: Shape, dtype: DType) -> TensorType:
    return TensorType(shape, dtype)


def table(array: Array) -> Value:
    """A small constant argument. It takes the array over, where `ops.constant` would copy it."""
    array.flags.writeable = False
    return Value("constant", (), _plain_type(array.shape, array.dtype), data=array)


def attributes(struct: str, **fields: Any) -> Value:
    return table(pack_attributes(struct, **fields))


def scales(reals: Sequence[float], divisor: float) -> Value:
    """A row of `prt_scale` for each real number, divided by `divisor`."""
    if len(reals) == 1:
        return table(pack_rows("scale", [scale_fields(reals[0] / divisor)]))
    multipliers, shifts = scale_columns(np.array(reals) / divisor)
    return table(pack_columns("scale", multiplier=multipliers, shift=shifts))


def absent(like: Value) -> Value:
    """Stands for an optional argument that is left out."""
    return table(np.zeros(0, like.dtype))


def zero_point(value: Value) -> int:
    return value.quantization.zero_point if value.quantization else 0


def scale(value: Value) -> float:
    return value.quantization.scale if value.quantization else 1.0


@cache
def integer_limits(dtype: DType) -> tuple[int, int]:
    limits = np.iinfo(dtype)
    return limits.min, limits.max


def bounds(result: Value, activation: Value | None) -> dict[str, float]:
    """What a `clip`, a float `relu` or nothing allows of the result, as `low` and `high`."""
    low, high = -math.inf, math.inf
    if activation and activation.op == "relu":
        low = 0
    elif activation:
        low = low if activation.attrs["low"] is None else activation.attrs["low"]
        high = high if activation.attrs["high"] is None else activation.attrs["high"]
    if result.dtype.kind == "f":
        return {"low": low, "high": high}
    least, most = integer_limits(result.dtype)
    return {"low": int(min(max(low, least), most)), "high": int(min(max(high, least), most))}


def output_range(result: Value, activation: Value | None = None) -> dict[str, float]:
    """A `prt_range_s8`."""
    return {"zero_point": zero_point(result), **bounds(result, activation)}


def strides_of(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def broadcast_strides(shape: Shape, rank: int) -> list[int]:
    full = (1,) * (rank - len(shape)) + shape
    return [0 if dim == 1 else stride for dim, stride in zip(full, strides_of(full), strict=True)]


def merged_loops(
    lengths: Sequence[int], first: Iterable[int], second: Iterable[int]
) -> list[tuple[int, int, int]]:
    """Nested loops as (length, two strides), merged wherever one continues the next."""
    if 0 in lengths:
        return [(0, 0, 0)]
    loops: list[tuple[int, int, int]] = []
    for length, a, b in zip(lengths, first, second, strict=True):
        if loops and loops[-1][1:] == (a * length, b * length) and length != 1:
            loops[-1] = (loops[-1][0] * length, a, b)
        elif length != 1:
            loops.append((length, a, b))
    return loops or [(1, 0, 0)]


def walk(
    lengths: Sequence[int],
    first: Iterable[int],
    second: Iterable[int],
    offsets: tuple[int, int] = (0, 0),
) -> Value:
    """Nested loops over two tensors, which have the strides `first` and `second`."""
    start = {"length": 0, "strides": (0, 0) if 0 in lengths else offsets}
    loops = merged_loops(lengths, first, second)
    rows = [start, *({"length": length, "strides": (a, b)} for length, a, b in loops)]
    return table(pack_rows("walk_loop", rows))


def broadcast_walk(result: Shape, a: Shape, b: Shape) -> Value:
    return walk(result, broadcast_strides(a, len(result)), broadcast_strides(b, len(result)))
