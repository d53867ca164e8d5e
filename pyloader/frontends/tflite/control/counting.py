"""Counting the steps of a loop on the host, by running just what its condition depends on."""

import math
from collections.abc import Iterable, Mapping, Sequence

from pyloader.base.arrays import Array
from pyloader.base.errors import FormatError, UnsupportedError
from pyloader.frontends.constants import Constants
from pyloader.frontends.tflite.control.lists import ItemUpdate
from pyloader.ir import ops
from pyloader.ir.operator import varies
from pyloader.ir.passes.fusion import build
from pyloader.ir.values import Graph, Value, in_order
from pyloader.model.model import Model

MOST_STEPS = 65_536
_WORK_OF_A_STEP = 1 << 10
_WORK_FOR_A_FILE = 1 << 28
"""In elements computed, so that no file keeps the host counting for more than a few seconds."""


def carried_for(values: Iterable[Value], following: Mapping[Value, Value]) -> list[Value]:
    """Those of a loop's carried values that `values` depend on, in this step or through earlier
    ones. `following` gives what a step leaves in each."""
    seen: set[Value] = set()
    pending = list(values)
    while pending:
        if (value := pending.pop()) not in seen:
            seen.add(value)
            pending += [following[value]] if value in following else value.inputs
    return [value for value in following if value in seen]


def _on_counters(outputs: Sequence[Value], counters: Sequence[Value]) -> Graph:
    """A graph whose inputs stand for the counters."""
    new = {
        counter: ops.input(str(index), counter.shape, counter.dtype, counter.quantization)
        for index, counter in enumerate(counters)
    }
    inputs = list(new.values())
    for value in in_order(outputs, known=counters)[len(counters) :]:
        if varies(value) or value.op == "call":
            raise _depends_on_data()
        new[value] = value._with_inputs(tuple(new[source] for source in value.inputs))
    return Graph([new[value] for value in outputs], inputs)


def _depends_on_data() -> UnsupportedError:
    return UnsupportedError(
        "this loop depends on data, but its steps must be known on the host; convert the model "
        "with a fixed sequence length"
    )


class StepCounter:
    def __init__(self, constants: Constants) -> None:
        self._constants = constants
        self._work_left = _WORK_FOR_A_FILE

    def _first_value(self, counter: Value) -> Array:
        first = self._constants.known(counter.inputs[0])
        if first is None:
            raise _depends_on_data()
        return first

    def count(
        self, condition: Value, following: Mapping[Value, Value], updates: Sequence[ItemUpdate]
    ) -> int:
        """Also checks the bounds of each of `updates`, in every step."""
        if condition.dtype.name != "bool" or math.prod(condition.shape) != 1:
            raise FormatError(f"its condition is {condition.type}, not one bool")
        bounds = [value for update in updates for value in update.bounds]
        counters = carried_for([condition, *bounds], following)
        current = [self._first_value(counter) for counter in counters]
        test = _on_counters([condition], counters)
        step = _on_counters([*(following[each] for each in counters), *bounds, condition], counters)
        work = _WORK_OF_A_STEP + sum(math.prod(value.shape) + 16 for value in step.values)
        self._spend(work)
        with Model(build(test), 1, {}) as tester, Model(build(step), 1, {}) as stepper:
            for count in range(MOST_STEPS + 1):
                if not tester.run(current)[0].item():
                    return count
                self._spend(work)
                results = iter(stepper.run(current))
                current = [next(results) for _ in counters]
                for update in updates:
                    update.check([next(results) for _ in update.bounds])
        raise UnsupportedError(f"this loop takes more than {MOST_STEPS:,} steps")

    def _spend(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise UnsupportedError("counting the steps of the model's loops takes too much work")
