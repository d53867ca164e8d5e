"""What the operators' builders share."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import TypeAlias

from pyloader.base.arrays import Shape
from pyloader.base.errors import InputError, UnsupportedError
from pyloader.ir.values import Quantization, Value

Pair: TypeAlias = int | Sequence[int]
REAL = ("float32", "int8")
"""The types that stand for real numbers."""
REAL_OR_INT16 = (*REAL, "int16")
EIGHT_BITS = ("int8", "uint8")


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def of_rank(value: Value, rank: int, what: str = "the input") -> tuple[int, ...]:
    if len(value.shape) != rank:
        raise InputError(f"{what} must have rank {rank}, but is {value.type}")
    return value.shape


def of_dtype(value: Value, *names: str) -> None:
    if value.type.dtype_name not in names:
        raise UnsupportedError(f"takes {' or '.join(names)}, not {value.dtype.name}")


def same_dtype(first: Value, *others: Value) -> None:
    for other in others:
        if other.dtype != first.dtype:
            raise InputError(f"the types {first.dtype.name} and {other.dtype.name} differ")


def quantization_of(value: Value) -> Quantization:
    if value.quantization is None:
        raise InputError(f"{value.type} has no quantization")
    return value.quantization


def is_quantized(value: Value) -> bool:
    """8 bits always stand for real numbers. int16 does when it has a quantization."""
    name = value.type.dtype_name
    return name in EIGHT_BITS or (name == "int16" and value.quantization is not None)


def output_quantization(given: Quantization | None, *inputs: Value) -> Quantization | None:
    """For an operator on real numbers: none for floats; otherwise by default the first input's."""
    if not is_quantized(inputs[0]):
        if given is not None:
            raise InputError(f"a result of {inputs[0].dtype.name} cannot be quantized")
        return None
    result = given or quantization_of(inputs[0])
    per_channel = any(q.axis is not None for q in (result, *map(quantization_of, inputs)))
    require(not per_channel, "needs one scale for each tensor, not one for each channel")
    return result


def pair(value: Pair, what: str) -> tuple[int, int]:
    items = tuple(map(int, value)) if isinstance(value, Sequence) else (int(value),) * 2
    if len(items) != 2 or not (0 < items[0] < 2**24 and 0 < items[1] < 2**24):
        raise InputError(f"{what} must be one or two positive integers, not {value}")
    return items[0], items[1]


def axis_of(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"axis {axis} is outside rank {rank}")
    return int(axis) % rank


def axes_of(axes: int | Sequence[int], rank: int) -> tuple[int, ...]:
    return tuple(
        sorted({axis_of(axis, rank) for axis in (axes if isinstance(axes, Sequence) else (axes,))})
    )


def broadcast_shape(a: Shape, b: Shape) -> Shape:
    if a == b:
        return a
    pairs = list(zip_longest(reversed(a), reversed(b), fillvalue=1))
    if not all(x == y or 1 in (x, y) for x, y in pairs):
        raise InputError(f"the shapes {list(a)} and {list(b)} do not broadcast")
    return tuple(y if x == 1 else x for x, y in reversed(pairs))
