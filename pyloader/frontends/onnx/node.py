"""What a converter is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import FormatError, UnsupportedError, listing
from pyloader.frontends.constants import Constants
from pyloader.ir import ops
from pyloader.ir.checks import axis_of
from pyloader.ir.values import Value

_T = TypeVar("_T")
_FURTHEST_SEARCH = 200


@dataclass(frozen=True)
class Node:
    """A node whose inputs have become values. They are laid out as the file has them."""

    op_type: str
    inputs: Sequence[Value | None]
    attrs: SimpleNamespace
    """Each that the converter declares, by name."""
    opset: int
    wanted: Sequence[bool]
    """For each output, whether the node names it. A converter may give None for one that it does
    not."""
    constants: Constants
    """Call its `spend` before making an array whose size the file chose."""

    def optional(self, index: int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def input(self, index: int = 0) -> Value:
        if (value := self.optional(index)) is None:
            raise FormatError(f"input {index} is missing")
        return value

    def all_inputs(self) -> list[Value]:
        return [self.input(index) for index in range(max(len(self.inputs), 1))]

    def wants(self, output: int) -> bool:
        return output < len(self.wanted) and self.wanted[output]

    def known(self, index: int) -> Array | None:
        """The contents of an input, if it is there and depends on no input of the model."""
        value = self.optional(index)
        return None if value is None else self.constants.known(value)

    def fixed(self, index: int) -> Array:
        """The contents of an input that must be known on the host."""
        contents = self.constants.known(self.input(index))
        if contents is None:
            advice = advice_to_fix(self.input(index))
            raise UnsupportedError(f"input {index} is not constant; {advice}")
        return contents

    def integers(self, index: int) -> list[int]:
        if self.input(index).dtype.kind not in "iu":
            raise FormatError(f"input {index} must hold integers, but is {self.input(index).type}")
        return list(self.fixed(index).reshape(-1).tolist())

    def optional_integers(self, index: int) -> list[int] | None:
        return None if self.optional(index) is None else self.integers(index)

    def number(self, index: int, default: Any = None) -> Any:
        """The one element of a fixed input."""
        if self.optional(index) is None and default is not None:
            return default
        if (contents := self.fixed(index)).size != 1:
            raise FormatError(f"input {index} must be one number, but is {self.input(index).type}")
        return contents.item()

    def _attribute_instead(self, name: str, index: int) -> Any:
        attribute = getattr(self.attrs, name)
        if attribute is not None and self.optional(index) is not None:
            raise FormatError(f"it has {name} both as an attribute and as an input")
        return attribute

    def attribute_or_input(self, name: str, index: int) -> list[int] | None:
        """Integers that older opsets have as an attribute, and newer ones as an input."""
        attribute: list[int] | None = self._attribute_instead(name, index)
        return self.optional_integers(index) if attribute is None else attribute

    def attribute_or_number(self, name: str, index: int) -> Any:
        """The same for one number."""
        attribute = self._attribute_instead(name, index)
        return attribute if self.optional(index) is None else self.number(index)


def advice_to_fix(value: Value) -> str:
    """How to make it constant. This names the inputs that it comes from, if those are near."""
    found, pending = {value}, [value]
    while pending and len(found) < _FURTHEST_SEARCH:
        sources = set(pending.pop().inputs) - found
        found |= sources
        pending += sources
    names = sorted(each.name for each in found if each.op == "input")
    source = listing(names) if names and not pending else "what it comes from"
    return f"fix {source} with params= or --fix"


def required(given: _T | None, name: str) -> _T:
    if given is None:
        raise FormatError(f"it lacks {name}")
    return given


def distinct_axes(axes: Sequence[int], rank: int) -> list[int]:
    """Counted from the start, in the order given."""
    counted = [axis_of(axis, rank) for axis in axes]
    if len(set(counted)) < len(counted):
        raise FormatError(f"the axes {counted[:32]} repeat")
    return counted


def sliced(x: Value, places: Mapping[int, range]) -> Value:
    """The elements at these places along some axes, and all along the others."""
    spans = [places.get(axis, range(size)) for axis, size in enumerate(x.shape)]
    if spans == [range(size) for size in x.shape]:
        return x
    return ops.strided_slice(
        x,
        [span.start if span else 0 for span in spans],
        [len(span) for span in spans],
        [span.step if len(span) > 1 else 1 for span in spans],
    )


def scalar(number: float, like: Value) -> Value:
    """A constant of the type that `like` has."""
    return ops.constant(np.array(number, like.dtype))


def channels_last(x: Value) -> Value:
    """[N, C, ...] as [N, ..., C]. The layout pass cancels these where it can."""
    return ops.transpose(x, [0, *range(2, len(x.shape)), 1])


def channels_first(x: Value) -> Value:
    return ops.transpose(x, [0, len(x.shape) - 1, *range(1, len(x.shape) - 1)])
