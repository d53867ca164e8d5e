"""The ranges of a plan's nodes that are repeated."""

from dataclasses import dataclass

from pyloader.base.errors import FormatError
from pyloader.runtime.plan import Plan

_REPEAT = "packrt.repeat"


@dataclass(frozen=True)
class Repetition:
    nodes: range
    """It ends with the `repeat`."""
    count: int


def repetitions(plan: Plan) -> list[Repetition]:
    """An inner one comes before the one around it."""
    repeats = [node for node in plan.nodes if node.function == _REPEAT] if plan.has_state else []
    if not repeats:
        return []
    weights, found = plan.weights(), []
    writers = {plan.arguments(node.index)[-1]: node.index for node in plan.nodes if node.outputs}
    try:
        for node in repeats:
            *_, last_carried, count, _ = plan.arguments(node.index)
            nodes = range(writers[last_carried] + 1, node.index + 1)
            found.append(Repetition(nodes, int(weights[plan.tensors[count].spec.name].item())))
    except (LookupError, OverflowError, TypeError, ValueError):
        raise FormatError("the plan is damaged: a loop has no start or no count") from None
    return found


def running_order(plan: Plan) -> list[int]:
    """The node that each call of a hook is for, in a plan that an executor has accepted."""
    ending_at = {each.nodes[-1]: each for each in repetitions(plan)}
    order: list[int] = []
    starts: list[int] = []
    for index in range(len(plan.nodes)):
        starts.append(len(order))
        order.append(index)
        if repetition := ending_at.get(index):
            order += order[starts[repetition.nodes.start] :] * (repetition.count - 1)
    return order
