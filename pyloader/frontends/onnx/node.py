"""What a converter is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import FormatError, UnsupportedError
from pyloader.frontends.constants import Constants
from pyloader.ir import ops
from pyloader.ir.values import Value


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
            raise UnsupportedError(
                f"input {index} is not constant; if it comes from an input of the model, fix that "
                "with params="
            )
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


def scalar(number: float, like: Value) -> Value:
    """A constant of the type that `like` has."""
    return ops.constant(np.array(number, like.dtype))


def channels_last(x: Value) -> Value:
    """[N, C, ...] as [N, ..., C]. The layout pass cancels these where it can."""
    return ops.transpose(x, [0, *range(2, len(x.shape)), 1])


def channels_first(x: Value) -> Value:
    return ops.transpose(x, [0, len(x.shape) - 1, *range(1, len(x.shape) - 1)])
