"""What the operators' builders share."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeAlias

from pyloader._errors import Error, InputError, UnsupportedError, about
from pyloader.graph.values import Quantization, TensorType, Value

_P = ParamSpec("_P")
Pair: TypeAlias = int | Sequence[int]

OPERATORS: dict[str, Callable[..., Value]] = {}
"""Each builder by name. Calling one with a value's inputs and attrs makes that value again."""


def operator(
    build: Callable[_P, tuple[Sequence[Value], TensorType, dict[str, Any]]],
) -> Callable[_P, Value]:
    """Turns a function that gives the inputs, the result's type and the attributes into a
    builder."""

    @wraps(build)
    def builder(*args: _P.args, **kwargs: _P.kwargs) -> Value:
        try:
            inputs, result, attrs = build(*args, **kwargs)
        except Error:
            with about(build.__name__):
                raise
        return Value(build.__name__, tuple(inputs), result, attrs)

    OPERATORS[build.__name__] = builder
    return builder


Built: TypeAlias = tuple[Sequence[Value], TensorType, dict[str, Any]]


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def of_rank(value: Value, rank: int, what: str = "the input") -> tuple[int, ...]:
    if len(value.shape) != rank:
        raise InputError(f"{what} must have rank {rank}, but is {value.type}")
    return value.shape


def of_dtype(value: Value, *names: str) -> None:
    if value.dtype.name not in names:
        raise UnsupportedError(f"takes {' or '.join(names)}, not {value.dtype.name}")


def same_dtype(first: Value, *others: Value) -> None:
    for other in others:
        if other.dtype != first.dtype:
            raise InputError(f"the types {first.dtype.name} and {other.dtype.name} differ")


def quantization_of(value: Value) -> Quantization:
    if value.quantization is None:
        raise InputError(f"{value.type} has no quantization")
    return value.quantization


def output_quantization(given: Quantization | None, *inputs: Value) -> Quantization | None:
    """For an operator on real numbers: none for floats; otherwise by default the first input's."""
    if inputs[0].dtype.name not in ("int8", "uint8"):
        require(given is None, f"a result of {inputs[0].dtype.name} cannot be quantized")
        return None
    result = given or quantization_of(inputs[0])
    per_channel = any(q.axis is not None for q in (result, *map(quantization_of, inputs)))
    require(not per_channel, "needs one scale for each tensor, not one for each channel")
    return result


def pair(value: Pair, what: str) -> tuple[int, int]:
    items = tuple(map(int, value)) if isinstance(value, Sequence) else (int(value),) * 2
    require(
        len(items) == 2 and all(0 < item < 2**24 for item in items),
        f"{what} must be one or two positive integers, not {value}",
    )
    return items[0], items[1]


def axis_of(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"axis {axis} is outside rank {rank}")
    return int(axis) % rank


def axes_of(axes: int | Sequence[int], rank: int) -> tuple[int, ...]:
    return tuple(
        sorted({axis_of(axis, rank) for axis in (axes if isinstance(axes, Sequence) else (axes,))})
    )
