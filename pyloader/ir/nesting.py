"""Which loop each value of a flat graph belongs to."""

from collections import defaultdict

from pyloader.base.errors import InputError, UnsupportedError
from pyloader.ir.ops.control import MOST_DEPTH, MOST_STEPS, carried_by
from pyloader.ir.values import Graph, Value


def _loops_of_carried(graph: Graph) -> dict[Value, Value]:
    loops: dict[Value, Value] = {}
    for loop in (value for value in graph.values if value.op == "repeat"):
        for value in carried_by(loop):
            if value in loops:
                raise InputError(f"{value} is carried twice")
            loops[value] = loop
    return loops


def _surrounding_loops(graph: Graph) -> dict[Value, frozenset[Value]]:
    """For each value, the loops from whose steps it changes."""
    loop_of = _loops_of_carried(graph)
    around: dict[Value, frozenset[Value]] = {}
    for value in graph.values:
        loops = frozenset[Value]().union(*(around[source] for source in value.inputs))
        if value.op == "carried":
            if value not in loop_of:
                raise InputError(f"{value} is used outside the loop that carries it")
            if loop_of[value] in loops:
                raise InputError(f"the initial value of {value} comes from its own loop")
            loops |= {loop_of[value]}
        around[value] = loops - {value}
        if len(around[value]) > MOST_DEPTH:
            raise UnsupportedError(f"loops may nest {MOST_DEPTH} deep")
    for value in (*graph.outputs, *graph.updates.values()):
        if around[value]:
            raise InputError(f"{value} depends on a carried value, outside its loop")
    return around


def bodies(graph: Graph) -> dict[Value | None, list[Value]]:
    """What each `repeat` computes at every step, and under None the rest, in order.

    A value is in the innermost loop that changes it, so what no step changes is computed once.
    """
    position = {value: index for index, value in enumerate(graph.values)}
    around = _surrounding_loops(graph)
    # An outer loop uses what an inner one leaves, so it comes later.
    innermost = {
        value: min(loops, key=position.__getitem__, default=None) for value, loops in around.items()
    }
    steps: dict[Value | None, int] = {None: 1}
    depths: dict[Value | None, int] = {None: 0}
    for loop in (value for value in reversed(graph.values) if value.op == "repeat"):
        steps[loop] = steps[innermost[loop]] * loop.attrs["count"]
        depths[loop] = depths[innermost[loop]] + 1
        if steps[loop] > MOST_STEPS or depths[loop] > MOST_DEPTH:
            raise UnsupportedError(
                f"loops may nest {MOST_DEPTH} deep and take {MOST_STEPS:,} steps in all, but "
                f"{loop} is {depths[loop]} deep and takes {steps[loop]:,}"
            )
    found: dict[Value | None, list[Value]] = defaultdict(list)
    for value in graph.values:
        found[innermost[value]].append(value)
    return found
