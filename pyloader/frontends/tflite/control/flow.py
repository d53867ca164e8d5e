"""The operators that call subgraphs or use resource variables, as parts of one pure graph."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeAlias

from pyloader.base.errors import FormatError, UnsupportedError
from pyloader.frontends.constants import Constants
from pyloader.frontends.tflite.control import lists
from pyloader.frontends.tflite.control.calls import called_by
from pyloader.frontends.tflite.control.counting import StepCounter, carried_for
from pyloader.frontends.tflite.control.state import Resource, State, Variable
from pyloader.frontends.tflite.file import File, Operator, Subgraph
from pyloader.frontends.tflite.node import relabelled
from pyloader.frontends.tflite.operators import CONVERTERS
from pyloader.frontends.tflite.records import TEXT
from pyloader.frontends.tflite.schema import Options
from pyloader.ir import ops
from pyloader.ir.values import Value, in_order

Operand: TypeAlias = Value | Resource
VAR_HANDLE = Options("VarHandleOptions", 111, container=TEXT, shared_name=TEXT)


class Caller(Protocol):
    """What these operators need of the importer."""

    file: File
    constants: Constants
    state: State
    counter: StepCounter
    item_updates: list[lists.ItemUpdate]
    """Those of the innermost loop that is being imported."""

    def call(self, subgraph: Subgraph, arguments: Sequence[Operand]) -> list[Operand]: ...


@dataclass(frozen=True)
class Site:
    """One use of an operator."""

    op: Operator
    inputs: Sequence[Operand]
    used: Sequence[bool]
    """Whether anything reads each output."""


def tensor_operand(operand: Operand) -> Value:
    if not isinstance(operand, Value):
        raise FormatError("a resource stands where a tensor must")
    return operand


def _resource_operands(site: Site, count: int) -> tuple[Resource, Sequence[Operand]]:
    if len(site.inputs) != count or not isinstance(site.inputs[0], Resource):
        raise FormatError(f"it takes {count} inputs, of which the first is a resource")
    return site.inputs[0], site.inputs[1:]


def _var_handle(_: Caller, site: Site) -> list[Operand | None]:
    options = site.op.options(VAR_HANDLE)
    return [Resource(options.container, options.shared_name)]


def _read_variable(caller: Caller, site: Site) -> list[Operand | None]:
    resource, _ = _resource_operands(site, 1)
    return [caller.state.read(resource, tensor.type()) for tensor in site.op.outputs[:1]]


def _assign_variable(caller: Caller, site: Site) -> list[Operand | None]:
    resource, (value,) = _resource_operands(site, 2)
    caller.state.assigned[resource] = tensor_operand(value)
    return []


def _call_once(caller: Caller, site: Site) -> list[Operand | None]:
    state = caller.state
    before, state.assigned = state.assigned, {}
    (initialiser,) = called_by(site.op, caller.file)
    caller.call(initialiser, [])
    for variable, value in state.assigned.items():
        state.initialise(variable, value)
    state.assigned = before
    return []


def _either(condition: Value, then: Operand, otherwise: Operand) -> Operand:
    if then == otherwise:
        return then
    a, b = tensor_operand(then), tensor_operand(otherwise)
    if a.shape != b.shape:
        raise UnsupportedError(
            f"its branches give {a.type} and {b.type}, but shapes must be static"
        )
    return ops.select(condition, a, relabelled(b, a.quantization))


def _if(caller: Caller, site: Site) -> list[Operand | None]:
    """A branch on data computes both sides, and selects."""
    condition = tensor_operand(site.inputs[0]) if site.inputs else None
    if condition is None or condition.dtype.name != "bool" or math.prod(condition.shape) != 1:
        raise FormatError("its first input must be one bool")
    (then, otherwise), arguments = called_by(site.op, caller.file), site.inputs[1:]
    if (known := caller.constants.known(condition)) is not None:
        return [*caller.call(then if known.item() else otherwise, arguments)]
    state, condition = caller.state, ops.reshape(condition, ())
    before, sides = state.assigned, []
    for branch in then, otherwise:
        state.assigned = dict(before)
        sides.append((caller.call(branch, arguments), state.assigned))
    (then_results, then_state), (other_results, other_state) = sides
    if len(then_results) != len(other_results):
        raise FormatError("its branches differ in their number of outputs")
    state.assigned = dict(before)
    for variable, value in (then_state | other_state).items():
        a, b = (side.get(variable) or state.read(variable, value.type) for _, side in sides)
        state.assigned[variable] = tensor_operand(_either(condition, a, b))
    return [_either(condition, a, b) for a, b in zip(then_results, other_results, strict=True)]


@dataclass(frozen=True)
class _Step:
    """One step of a loop, imported on carried values."""

    inputs: Sequence[Operand]
    variables: dict[Variable, Value]
    """The carried value of each variable that a step changes."""
    condition: Value
    following: dict[Value, Value]
    item_updates: Sequence[lists.ItemUpdate]


def _import_step(caller: Caller, site: Site) -> _Step:
    test, body = called_by(site.op, caller.file)
    if not len(site.inputs) == len(body.inputs) == len(body.outputs) or len(test.outputs) != 1:
        raise FormatError("its condition and body do not fit its inputs")
    # What the body only passes on, such as weights, is not carried, so constants stay constant.
    inputs = [
        operand if given is left or isinstance(operand, Resource) else ops.carried(operand)
        for operand, given, left in zip(site.inputs, body.inputs, body.outputs, strict=True)
    ]
    state, outer_updates = caller.state, caller.item_updates
    before = state.assigned
    variables: dict[Variable, Value] = {}
    # Only importing the body shows which variables it changes, and then it needs importing again.
    while True:
        at_entry = before | variables
        state.assigned, caller.item_updates = dict(at_entry), []
        condition = tensor_operand(caller.call(test, inputs)[0])
        if state.assigned != at_entry:
            raise UnsupportedError("its condition changes a variable")
        outputs = caller.call(body, inputs)
        after, state.assigned = state.assigned, before
        changed = [each for each in after if after[each] is not at_entry.get(each)]
        if not (new := [each for each in changed if each not in variables]):
            break
        variables |= {each: ops.carried(state.read(each, after[each].type)) for each in new}
    following = {carried: after[variable] for variable, carried in variables.items()}
    for given, carried, left in zip(site.inputs, inputs, outputs, strict=True):
        if carried is not given:
            following[tensor_operand(carried)] = tensor_operand(left)
        elif isinstance(given, Resource) and left != given:
            raise UnsupportedError("it changes which variable a handle stands for")
    for carried, left in following.items():
        if (carried.shape, carried.dtype) != (left.shape, left.dtype):
            raise UnsupportedError(
                f"a step turns {carried.type} into {left.type}, but shapes must be static"
            )
        following[carried] = relabelled(left, carried.quantization)
    updates, caller.item_updates = caller.item_updates, outer_updates
    return _Step(inputs, variables, condition, following, updates)


def _while(caller: Caller, site: Site) -> list[Operand | None]:
    step = _import_step(caller, site)
    count = caller.counter.count(step.condition, step.following, step.item_updates)
    wanted = [
        operand
        for operand, used in zip(step.inputs, site.used, strict=False)
        if used and isinstance(operand, Value) and operand in step.following
    ]
    kept = carried_for([*wanted, *step.variables.values()], step.following)
    if not count or not kept:
        return [*site.inputs]
    loop = ops.repeat(*kept, *(step.following[each] for each in kept), count=count)
    last: dict[Operand, Value] = dict(zip(kept, ops.results(loop), strict=True))
    caller.state.assigned |= {variable: last[each] for variable, each in step.variables.items()}
    return [last.get(each) if each in step.following else each for each in step.inputs]


def _set_item(caller: Caller, site: Site) -> list[Operand | None]:
    axis = site.op.options(CONVERTERS["CONCATENATION"].options).axis
    update = lists.item_update([tensor_operand(each) for each in site.inputs], axis)
    known = [caller.constants.known(each) for each in update.bounds]
    if all(each is not None for each in known):
        update.check([each for each in known if each is not None])
    elif any(each.op == "carried" for each in in_order(update.bounds)):
        caller.item_updates.append(update)
    else:
        raise UnsupportedError("the sizes of its slices depend on data")
    return [update.result()]


CONTROL: dict[str, Callable[[Caller, Site], list[Operand | None]]] = {
    "ASSIGN_VARIABLE": _assign_variable,
    "CALL_ONCE": _call_once,
    "IF": _if,
    "READ_VARIABLE": _read_variable,
    "VAR_HANDLE": _var_handle,
    "WHILE": _while,
    lists.SET_ITEM: _set_item,
}
"""Each gives the operator's outputs, with None for one that nothing reads."""
