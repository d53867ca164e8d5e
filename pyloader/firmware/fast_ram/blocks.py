"""What a plan keeps in its arena, as groups that can each move as a whole."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pyloader.firmware.fast_ram.traffic import Traffic, loops_in
from pyloader.runtime.native import lib
from pyloader.runtime.plan import Plan


@dataclass(frozen=True)
class Block:
    """A tensor, or a node's scratch. It lives from the node `first` to the node `last`."""

    is_scratch: bool
    index: int
    start: int
    end: int
    first: int
    last: int
    reach: int
    """As `end`, but past the start of an empty block, which must not begin the next part."""


@dataclass(eq=False)
class Group:
    """Blocks that share bytes while they live, as views and layers that work in place do."""

    blocks: list[Block] = field(default_factory=list)
    traffic: int = 0

    @cached_property
    def start(self) -> int:
        return min(block.start for block in self.blocks)

    @cached_property
    def height(self) -> int:
        return max(block.reach for block in self.blocks) - self.start

    @property
    def duration(self) -> int:
        return max(b.last for b in self.blocks) - min(b.first for b in self.blocks) + 1


def _lifetimes(plan: Plan) -> dict[int, tuple[int, int]]:
    """By tensor, its first and last node."""
    end = len(plan.nodes)
    inputs = plan.indices(lib.PACKRT_INPUTS)
    lives = dict.fromkeys(inputs, (0, 0 if plan.reuses_inputs else end))
    loops = loops_in(plan)
    for node in plan.nodes:
        for position, tensor in enumerate(plan.arguments(node.index)):
            is_output = position >= len(node.inputs)
            first, last = lives.get(tensor, (node.index if is_output else 0, node.index))
            # What comes from before a loop is read again at each of its steps.
            ends = [loop.last for loop in loops if first < loop.first <= node.index <= loop.last]
            lives[tensor] = first, max(last, node.index, *ends)
    for tensor in plan.indices(lib.PACKRT_OUTPUTS):
        lives[tensor] = lives.get(tensor, (0, end))[0], end
    return lives


def _blocks(
    plan: Plan, alignment: int, variables_start: int
) -> tuple[list[Block], list[list[int]]]:
    """Also the places in that list of each scratch that must stay with a tensor, and the tensor."""

    def aligned(size: int) -> int:
        return size + -size % alignment

    blocks: list[Block] = []
    places, lives = {}, _lifetimes(plan)
    for index, tensor in enumerate(plan.tensors):
        if tensor.offset is not None and tensor.offset < variables_start and tensor.spec.nbytes:
            places[index] = len(blocks)
            end = tensor.offset + aligned(tensor.spec.nbytes)
            blocks.append(Block(False, index, tensor.offset, end, *lives.get(index, (0, 0)), end))
    ties = []
    for node in plan.nodes:
        arguments, start = plan.arguments(node.index), plan.scratch_offset(node.index)
        ends = [blocks[places[i]] for i in (arguments[0], arguments[-1]) if i in places]
        in_place = len(arguments) > 1 and len(ends) == 2 and ends[0].start == ends[1].start
        # A layer that moves its input up finds the room by its scratch, even if that is empty.
        slides = in_place and start == max(block.end for block in ends)
        if not node.scratch_bytes and not slides:
            continue
        if in_place:
            ties.append([places[arguments[0]], len(blocks)])
        end = start + aligned(node.scratch_bytes or 0)
        blocks.append(
            Block(True, node.index, start, end, node.index, node.index, max(end, start + alignment))
        )
    return blocks, ties


def _overlapping(blocks: Sequence[Block]) -> list[list[int]]:
    start, end, first, last = (
        np.array([getattr(block, name) for block in blocks], np.int64)
        for name in ("start", "end", "first", "last")
    )
    return [
        np.flatnonzero(
            (start < block.end)
            & (block.start < end)
            & (first <= block.last)
            & (block.first <= last)
        ).tolist()
        for block in blocks
    ]


def groups_of(plan: Plan, alignment: int, traffic: Traffic) -> list[Group]:
    """Without the variables, which end the arena."""
    variables_start = plan.arenas[lib.PACKRT_DEVICE_CPU] - plan.variable_bytes
    blocks, ties = _blocks(plan, alignment, variables_start)
    leaders = list(range(len(blocks)))

    def leader_of(place: int) -> int:
        while leaders[place] != place:
            leaders[place] = leaders[leaders[place]]
            place = leaders[place]
        return place

    for together in (*ties, *_overlapping(blocks)):
        for place in together[1:]:
            leaders[leader_of(place)] = leader_of(together[0])
    groups: dict[int, Group] = {}
    for place, block in enumerate(blocks):
        group = groups.setdefault(leader_of(place), Group())
        group.blocks.append(block)
        group.traffic += (traffic.by_node if block.is_scratch else traffic.by_tensor)[block.index]
    return list(groups.values())
