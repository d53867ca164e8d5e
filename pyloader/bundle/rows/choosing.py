"""Choosing between the plans of a package: without chains, and with more and more of them."""

import base64
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

from pyloader.base.arrays import Array
from pyloader.base.errors import FormatError, InputError
from pyloader.bundle.rows.calls import CallGraph
from pyloader.bundle.rows.fusing import fused
from pyloader.bundle.rows.program import CHAIN, PREFIX, pool_name, pooled_weight
from pyloader.bundle.rows.search import Choice, Search
from pyloader.package.package import Package
from pyloader.runtime.plan import Plan

Optimize: TypeAlias = Literal["speed", "ram"]
OPTIMIZATIONS: tuple[Optimize, ...] = get_args(Optimize)
LAYOUT = "rows"
"""In the "derived" member of a stage's metadata."""
_MOST_SLOWDOWN = 0.12
"""An estimate, so it leaves a margin to the 15% that the manual states."""
_SMALLEST_TRIED = 5


@dataclass(frozen=True)
class MemoryGoal:
    optimize: Optimize | None = None
    arena_limit: int | None = None
    """If the plan is larger, the quickest that is not takes its place, or else the smallest."""
    pointer_bytes: int = 4

    def __post_init__(self) -> None:
        if self.optimize is not None and self.optimize not in OPTIMIZATIONS:
            raise InputError(f"optimize is 'speed' or 'ram', not {self.optimize!r}")

    def arena_of(self, plan: Plan) -> int:
        return plan.ram_bytes(self.pointer_bytes)

    def allows(self, plan: Plan) -> bool:
        return self.arena_limit is None or self.arena_of(plan) <= self.arena_limit


class Chosen(NamedTuple):
    plan: Plan
    derived: dict[str, Any]
    """What `unchained` needs."""


def choose_plan(
    package: Package, plan_of: Callable[[Package], Plan], goal: MemoryGoal, overlaps: bool
) -> Chosen:
    """`overlaps` says whether `plan_of` lets outputs overwrite inputs."""
    best = Chosen(plan_of(package), {})
    if goal.optimize != "ram" and goal.allows(best.plan):
        return best
    if CHAIN in best.plan.functions or len(best.plan.arenas) > 1:
        return best
    graph = CallGraph(package)
    stored_graph = base64.b64encode(zlib.compress(package.graph_json, 9)).decode()
    choices = list(Search(graph, best.plan.reuses_inputs, overlaps).choices())

    def planned(choice: Choice) -> Chosen:
        chained, places = fused(graph, choice.schedules)
        note = {"layout": LAYOUT, "from": places, "graph": stored_graph}
        return Chosen(plan_of(chained), {pool_name(1): note})

    def size(chosen: Chosen) -> int:
        return goal.arena_of(chosen.plan)

    if goal.optimize == "ram":
        quick = list(takewhile(lambda choice: choice.slowdown <= _MOST_SLOWDOWN, choices))
        best = min([best, *map(planned, quick[-_SMALLEST_TRIED:])], key=size)
    for choice in _worth_planning(choices, goal.arena_limit or 0):
        if goal.allows(best.plan):
            break
        best = min(best, planned(choice), key=size)
    return best


def _worth_planning(choices: list[Choice], limit: int) -> Iterator[Choice]:
    """An estimate is seldom much above the plan."""
    for index, choice in enumerate(choices):
        if choice.ram <= 1.1 * limit or index >= len(choices) - _SMALLEST_TRIED:
            yield choice


def unchained(stored: Mapping[str, Array], derived: Any) -> Package | None:
    """The package that the chains were made from, if the metadata tells it."""
    try:
        note = derived.get(pool_name(1))
        if note is None:
            return None
        params = {name: array for name, array in stored.items() if not name.startswith(PREFIX)}
        params |= {name: pooled_weight(stored, place) for name, place in note["from"].items()}
        return Package(zlib.decompress(base64.b64decode(note["graph"])), params)
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError, zlib.error):
        raise FormatError("the 'derived' metadata of a stage is not valid") from None
