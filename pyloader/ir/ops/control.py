"""State and loops. The graph stays flat and pure, so every pass works on their insides too."""

import math
from collections.abc import Sequence

from pyloader.base.errors import InputError
from pyloader.ir.checks import axis_of, require, same_dtype
from pyloader.ir.kernels import attributes, kernel
from pyloader.ir.operator import Built, operator
from pyloader.ir.values import TensorType, Value

MOST_STEPS = 1 << 20
"""Of a loop, times those of the loops around it."""
MOST_DEPTH = 8


@operator(varies=True)
def variable(initial: Value) -> Built:
    """What the run before left, or at first the constant `initial`. `Graph(updates=)` says what
    this run leaves."""
    return [initial], initial.type, {}


@operator(varies=True)
def carried(initial: Value) -> Built:
    """Inside a loop, what the step before left, or at first `initial`. Whatever depends on this is
    the body of the one `repeat` that lists it."""
    return [initial], initial.type, {}


def carried_by(loop: Value) -> Sequence[Value]:
    return loop.inputs[: len(loop.inputs) // 2]


def _carried_types(loop: Value) -> Sequence[TensorType]:
    return [value.type for value in carried_by(loop)]


@operator(varies=True, outputs=_carried_types)
def repeat(*values: Value, count: int) -> Built:
    """Takes some `carried` values, and then what a step leaves in each. Its outputs are what the
    last of `count` steps leaves."""
    half = len(values) // 2
    require(half and len(values) == 2 * half, "needs carried values, and the next value of each")
    require(1 <= count <= MOST_STEPS, f"takes from 1 to {MOST_STEPS} steps, not {count}")
    for current, following in zip(values[:half], values[half:], strict=True):
        require(current.op == "carried", f"{current} is not a carried value")
        if (current.shape, current.dtype) != (following.shape, following.dtype):
            raise InputError(f"a step turns {current.type} into {following.type}")
    return values, values[0].type, {"count": int(count)}


def _lower_shift(value: Value) -> Value:
    rows = math.prod(value.shape[: value.attrs["axis"]]) if all(value.shape) else 1
    return kernel("shift_window", value.type, *value.inputs, attributes("concatenate", rows=rows))


@operator(lower=_lower_shift)
def shift_window(window: Value, newest: Value, axis: int) -> Built:
    """Appends `newest` along the axis, and drops as much from the start."""
    same_dtype(window, newest)
    at = axis_of(axis, len(window.shape))
    others = {(len(x.shape), x.shape[:at], x.shape[at + 1 :]) for x in (window, newest)}
    require(
        len(others) == 1 and newest.shape[at] <= window.shape[at],
        f"{newest.type} does not fit at the end of axis {at} of {window.type}",
    )
    return [window, newest], window.type, {"axis": at}
