"""How an operator is defined: in one place, with its types, its inference and its lowering."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import wraps
from typing import Any, ParamSpec, TypeAlias

from pyloader.base.arrays import Array
from pyloader.base.errors import Error, about
from pyloader.ir.checks import of_dtype
from pyloader.ir.values import TensorType, Value

_P = ParamSpec("_P")

Built: TypeAlias = tuple[Sequence[Value], TensorType, dict[str, Any]]
"""What inference gives: the inputs, the result's type, and the attributes."""


class Fuses(Enum):
    """What an operator's kernel can do besides. Longer runs of operators come first."""

    LAYER = auto()
    """Padding before it; a bias, a requantization and an activation after it."""
    REQUANTIZATION = auto()
    """A requantization after it, and an activation after that."""
    ACTIVATION = auto()
    NOTHING = auto()


@dataclass
class Fused:
    """The operators around one that its kernel also computes."""

    result: Value
    """The last of them, whose type the kernel's output has."""
    padding: Value | None = None
    bias: Value | None = None
    """The vector, not the `bias_add`."""
    requantize: Value | None = None
    """A `requantize`, or a `narrow_sums`."""
    activation: Value | None = None
    """A `clip`, or a `relu` of floats."""


@dataclass(frozen=True)
class Operator:
    """
    Attributes:
        build: makes a value. Called with a value's inputs and attrs, it makes that value again.
        types: the element types that the first input may have. Empty for any.
        lower: turns a value into calls of kernels. It takes the value, and a `Fused` as well unless
            it `fuses` nothing. Views and calls need none.
        rearrange: gives the result's array from the value and its inputs' arrays. Only what moves
            elements has this.
        compute: the same for arithmetic that NumPy does exactly, as on plain integers, so that
            shapes fold without a model being loaded. It gives None to leave a case to the kernels.
        is_view: whether the result is its input's memory.
        commutes: whether a pattern may match the inputs in either order.
        outputs: for an operator with several, their types. The value is the first, and `result`
            gives the others.
        varies: whether the result can change though the inputs are constants, so it never folds.
    """

    build: Callable[..., Value]
    types: Sequence[str]
    lower: Callable[..., Value] | None
    fuses: Fuses
    rearrange: Callable[..., Array] | None
    compute: Callable[..., Array | None] | None
    is_view: bool
    commutes: bool
    outputs: Callable[[Value], Sequence[TensorType]] | None
    varies: bool


OPERATORS: dict[str, Operator] = {}
"""By name. Importing `pyloader.ir.ops` fills it."""


def operator(
    *,
    types: Sequence[str] = (),
    lower: Callable[..., Value] | None = None,
    fuses: Fuses = Fuses.NOTHING,
    rearrange: Callable[..., Array] | None = None,
    compute: Callable[..., Array | None] | None = None,
    is_view: bool = False,
    commutes: bool = False,
    outputs: Callable[[Value], Sequence[TensorType]] | None = None,
    varies: bool = False,
) -> Callable[[Callable[_P, Built]], Callable[_P, Value]]:
    """Defines an operator by its inference function, and turns that into its builder."""

    def define(infer: Callable[_P, Built]) -> Callable[_P, Value]:
        name, first_parameter = infer.__name__, infer.__code__.co_varnames[0]

        @wraps(infer)
        def build(*args: _P.args, **kwargs: _P.kwargs) -> Value:
            try:
                first: Any = args[0] if args else kwargs.get(first_parameter)
                if types and first is not None:
                    of_dtype(first, *types)
                inputs, result, attrs = infer(*args, **kwargs)
            except Error:
                with about(name):
                    raise
            return Value(name, tuple(inputs), result, attrs)

        OPERATORS[name] = Operator(
            build, types, lower, fuses, rearrange, compute, is_view, commutes, outputs, varies
        )
        return build

    return define


def is_view(value: Value) -> bool:
    return value.op in OPERATORS and OPERATORS[value.op].is_view


def is_elementwise(value: Value) -> bool:
    """Whether it treats every position alike, so that it works in any order of axes."""
    if value.op in ("input", "constant", "bias_add"):
        return False
    family = OPERATORS[value.op].build.__module__
    return value.op == "reinterpret" or family.startswith("pyloader.ir.ops.elementwise.")


def varies(value: Value) -> bool:
    """Whether it is an input, or another source of values that the host cannot know."""
    return value.op == "input" or (value.op != "constant" and OPERATORS[value.op].varies)


def output_types(value: Value) -> Sequence[TensorType]:
    outputs = OPERATORS[value.op].outputs if value.op in OPERATORS else None
    return outputs(value) if outputs else [value.type]


def lowered(value: Value, fused: Fused | None = None) -> Value:
    """The calls of kernels that compute one operator, with whatever is fused to it."""
    definition = OPERATORS[value.op]
    if definition.lower is None:
        return value
    if definition.fuses is Fuses.NOTHING:
        return definition.lower(value)
    return definition.lower(value, fused or Fused(value))
