"""What a model keeps between runs: resource variables, and variable tensors."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pyloader.base.errors import UnsupportedError, quoted
from pyloader.frontends.constants import Constants
from pyloader.frontends.tflite.node import relabelled
from pyloader.frontends.tflite.tensor import Tensor
from pyloader.ir import ops
from pyloader.ir.values import TensorType, Value


@dataclass(frozen=True)
class Resource:
    """What a VAR_HANDLE gives."""

    container: str
    name: str


Variable: TypeAlias = Resource | Tensor


class State:
    """Follows the variables through one run, so that the graph comes out pure."""

    def __init__(self, constants: Constants) -> None:
        self._constants = constants
        self._initial: dict[Variable, Value] = {}
        self._at_start: dict[Variable, Value] = {}
        self.assigned: dict[Variable, Value] = {}
        """What each variable holds, if this run has changed it so far."""

    def initialise(self, variable: Variable, value: Value) -> None:
        contents = self._constants.known(value)
        if contents is None or variable in self._at_start:
            raise UnsupportedError(
                f"the variable {quoted(variable.name)} must start as a constant, before it is read"
            )
        self._initial[variable] = ops.constant(contents, value.quantization)

    def read(self, variable: Variable, like: TensorType) -> Value:
        """A variable that nothing initialised is real zeros, with the type `like`."""
        if variable in self.assigned:
            return self.assigned[variable]
        if variable not in self._at_start:
            initial = self._initial.get(variable) or self._zeros(like)
            self._at_start[variable] = ops.variable(initial).named(variable.name)
        return self._at_start[variable]

    def _zeros(self, like: TensorType) -> Value:
        self._constants.spend(like.shape)
        stored = like.quantization.zero_point if like.quantization else 0
        return ops.constant(np.full(like.shape, stored, like.dtype), like.quantization)

    def updates(self) -> dict[Value, Value]:
        """For `Graph`. A variable that no run reads before it writes needs no memory."""
        updates = {}
        for variable, before in self._at_start.items():
            after = self.assigned.get(variable, before)
            if (before.shape, before.dtype) != (after.shape, after.dtype):
                raise UnsupportedError(
                    f"the variable {quoted(variable.name)} changes from {before.type} to "
                    f"{after.type}, but shapes must be static"
                )
            updates[before] = relabelled(after, before.quantization)
        return updates
