"""State and loops. The graph stays flat and pure, so every pass works on their insides too."""

from collections.abc import Sequence

from pyloader.base.errors import InputError
from pyloader.ir.checks import require
from pyloader.ir.operator import Built, operator
from pyloader.ir.values import TensorType, Value

MOST_STEPS = 1 << 20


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


def _carried_types(value: Value) -> Sequence[TensorType]:
    return [each.type for each in value.inputs[: len(value.inputs) // 2]]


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
