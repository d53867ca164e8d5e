"""Dividing a plan's arena between a small fast RAM and a large slow one.

The result is still a plan for one arena, whose start has what a run uses most. Its arena's record
says how long that part is.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pyloader.bundle.bundle import Bundle, read_bundle
from pyloader.bundle.file import Blob
from pyloader.bundle.stage import BundleStage
from pyloader.bundle.stored_plan import VARIABLE_HOME, StoredPlan
from pyloader.firmware.fast_ram.blocks import Group, groups_of
from pyloader.firmware.fast_ram.traffic import traffic_of
from pyloader.runtime.native import lib
from pyloader.targets.cpus import ANY, Target

_ADDRESS_BYTES = 32
"""As in csrc/control/two_parts.c."""
_WORTH_MORE_RAM = 0.02
"""The gain in the fast part's share of the traffic for which a larger plan is taken."""

Places = Mapping[Group, int]
"""Where each group starts in its part."""


class Divided(NamedTuple):
    stage: BundleStage
    fast_share: float
    """Of a run's reads and writes of the arena, as estimated."""


class PartSizes(NamedTuple):
    fast: int
    slow: int


def _first_fit(groups: Iterable[Group], room: float = np.inf) -> Places:
    """Gives each group in turn the lowest place that is free while it lives, if there is one."""
    places: dict[Group, int] = {}
    taken = np.empty((0, 4), np.int64)
    for group in groups:
        if group.height > room:
            continue
        own = np.array([(b.start, b.end, b.first, b.last) for b in group.blocks], np.int64)
        own[:, :2] -= group.start
        # The open ranges of places at which one of its blocks would hit another.
        barred: list[tuple[int, int]] = []
        for start, end, first, last in own.tolist():
            rivals = taken[(taken[:, 2] <= last) & (first <= taken[:, 3])]
            barred += zip(
                (rivals[:, 0] - end).tolist(), (rivals[:, 1] - start).tolist(), strict=True
            )
        place = 0
        for low, high in sorted(barred):
            if low < place < high:
                place = high
        if place + group.height <= room:
            places[group] = place
            own[:, :2] += place
            taken = np.concatenate([taken, own])
    return places


def _height(places: Places) -> int:
    return max((place + group.height for group, place in places.items()), default=0)


def _traffic(groups: Iterable[Group]) -> int:
    return sum(group.traffic for group in groups)


def _as_planned(groups: Sequence[Group]) -> Places:
    lowest = min((group.start for group in groups), default=0)
    return {group: group.start - lowest for group in groups}


def _hottest(groups: Sequence[Group], room: int) -> Places:
    if _height(everything := _as_planned(groups)) <= room:
        return everything
    orders = (
        sorted(groups, key=lambda group: -group.traffic / (group.height * group.duration)),
        sorted(groups, key=lambda group: -group.traffic / group.height),
        sorted(groups, key=lambda group: -group.traffic),
    )
    return max((_first_fit(order, room) for order in orders), key=_traffic)


def _tightest(groups: Sequence[Group]) -> Places:
    by_size = sorted(groups, key=lambda group: -group.height)
    by_place = sorted(groups, key=lambda group: group.start)
    return min(_as_planned(groups), _first_fit(by_size), _first_fit(by_place), key=_height)


def _widest(column_sizes: Iterable[int], room: int) -> int:
    return max((size for size in column_sizes if size <= room), default=0)


def _moved(stage: BundleStage, fast: Places, slow: Places) -> BundleStage:
    plan, stored = stage.plan, StoredPlan(stage.parts.plan.data)
    tensors, nodes, arenas = (stored.sections[name] for name in ("tensors", "nodes", "arenas"))
    fast_bytes = _height(fast)
    old_end = plan.arenas[lib.PACKRT_DEVICE_CPU] - plan.variable_bytes
    new_end = fast_bytes + _height(slow)
    for index, tensor in enumerate(plan.tensors):
        if tensor.offset is not None:
            is_variable = tensors["home"][index] == VARIABLE_HOME
            tensors["offset"][index] = tensor.offset - old_end + new_end if is_variable else 0
    nodes["scratch_offset"] = 0
    for base, places in ((0, fast), (fast_bytes, slow)):
        for group, place in places.items():
            shift = base + place - group.start
            for block in group.blocks:
                offsets = nodes["scratch_offset"] if block.is_scratch else tensors["offset"]
                offsets[block.index] = block.start + shift
    arenas["fast_bytes"][0], arenas["bytes"][0] = fast_bytes, new_end + plan.variable_bytes
    # Reading it back has the C runtime check the new places.
    changed = stage.changed(plan=Blob(stored.to_bytes()))
    return read_bundle(Bundle(ANY, [changed]).payload).stages[0]


def divided(stage: BundleStage, target: Target, fast_ram: int, with_variables: bool) -> Divided:
    """`fast_ram` may be at any address. The variables may go in it only `with_variables`."""
    plan, alignment = stage.plan, stage.parts.alignment
    traffic = traffic_of(plan, target)
    groups = groups_of(plan, alignment, traffic)
    homes = StoredPlan(stage.parts.plan.data).sections["tensors"]["home"]
    of_variables = sum(
        traffic.by_tensor[i] for i in np.flatnonzero(homes == VARIABLE_HOME).tolist()
    )
    room = fast_ram - (alignment - 1)

    variables = plan.variable_bytes * with_variables
    everything = _traffic(groups) + of_variables + traffic.by_columns.total()

    def served(places: Places) -> int:
        left, total = room - _height(places), _traffic(places)
        if with_variables and variables <= left:
            left, total = left - variables, total + of_variables
        if len(places) == len(groups):
            return total + traffic.by_columns.total()
        return total + sum(uses for size, uses in traffic.by_columns.items() if size <= left)

    columns = _widest(traffic.by_columns, room)
    rooms = dict.fromkeys(room - kept for kept in (0, variables, columns, columns + variables))
    fast = max((_hottest(groups, max(each, 0)) for each in rooms), key=served)
    slow = _tightest([group for group in groups if group not in fast])
    return Divided(_moved(stage, fast, slow), served(fast) / (everything or 1))


def best_division(plans: Sequence[Divided], pointer_bytes: int, limit: int | None) -> Divided:
    """`plans` are of one stage, with the smallest first."""
    best = plans[0]
    for other in plans[1:]:
        fits = limit is None or other.stage.plan.ram_bytes(pointer_bytes) <= limit
        if fits and other.fast_share > best.fast_share + _WORTH_MORE_RAM:
            best = other
    return best


def part_sizes(
    stage: BundleStage, target: Target, arena: int, fast_ram: int, with_variables: bool
) -> PartSizes:
    """What csrc/control/two_parts.c needs, given what the stage needs as one `arena`."""
    padding, variables = stage.parts.alignment - 1, stage.plan.variable_bytes
    fast = int(StoredPlan(stage.parts.plan.data).sections["arenas"]["fast_bytes"][0])
    has_slow_tensors = fast + variables < stage.plan.arenas[lib.PACKRT_DEVICE_CPU]
    if with_variables and padding + fast + variables <= fast_ram:
        fast += variables
    columns = _widest(traffic_of(stage.plan, target).by_columns, fast_ram - padding - fast)
    return PartSizes(
        padding + fast + columns * has_slow_tensors, padding + _ADDRESS_BYTES + arena - fast
    )
