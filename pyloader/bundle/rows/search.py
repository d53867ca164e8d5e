"""Which calls to chain: for each budget of RAM, the choice that adds the fewest instructions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from pyloader.bundle.rows.calls import CallGraph, Storage
from pyloader.bundle.rows.layers import Layer, Reduction, Window, layer_of
from pyloader.bundle.rows.schedule import CALL_COST, Schedule, band_rows, kept_whole

_BAND_PIXELS = (1, 4, 8, 16, 64)
_LONGEST_CHAIN = 24
_BUDGET_STEP = 0.985
_MOST_STEPS = 300_000
"""In all the schedules that are tried, which bounds the time that a search takes."""
# What the kernel keeps beside the line buffers, and what each argument of a wide call takes.
_FRAME_BYTES, _ARGUMENT_BYTES = 416, 60
_OTHER_CALL_COST = 10
"""Instructions for each element that a call outside the layers writes."""


class _Span(NamedTuple):
    """The calls from `first` to `last` as a chain, with bands of at least so many pixels."""

    first: int
    last: int
    pixels: int


class _Cost(NamedTuple):
    ram: int
    overhead: float


@dataclass(frozen=True)
class Choice:
    schedules: list[Schedule]
    ram: int
    """An estimate of the peak of live bytes."""
    slowdown: float
    """An estimate of the share of instructions that it adds."""


class Search:
    """A span has a quick estimate that is seldom too high, until it is chosen and scheduled."""

    def __init__(self, graph: CallGraph, reuse_inputs: bool, overlaps: bool) -> None:
        self._calls, self._overlaps = graph.calls, overlaps
        self._layers = [layer_of(call) for call in graph.calls]
        self._instructions = 1 + sum(
            layer.instructions if layer else _OTHER_CALL_COST * sum(p.size for p in call.outputs)
            for call, layer in zip(self._calls, self._layers, strict=True)
        )
        end = len(self._calls)
        self._last_use = {
            storage: end
            if storage.is_output or (storage.writer < 0 and not reuse_inputs)
            else max(storage.readers, default=storage.writer)
            for storage in graph.storages
            if storage.data is None and not storage.is_state
        }
        self._live_before = [0] * (end + 1)
        for storage, last in self._last_use.items():
            for index in range(storage.writer + 1, last + 1):
                self._live_before[index] += storage.nbytes
        self._alone = [self._need_alone(index) for index in range(end)]
        self._schedules: dict[_Span, Schedule] = {}
        self._steps_left = _MOST_STEPS
        self._outside_bytes = cache(self._count_outside_bytes)
        self._costs_by_last = [self._spans_to(last) for last in range(end)]

    def _dies_at(self, storage: Storage, index: int) -> bool:
        return self._last_use.get(storage) == index

    def _need_alone(self, index: int) -> int:
        call, layer = self._calls[index], self._layers[index]
        made = sum(part.storage.nbytes for part in call.outputs if not part.storage.is_state)
        need = self._live_before[index] + made + call.scratch_bytes
        if not self._overlaps or not layer:
            return need
        dying = [part.end for part in call.inputs if self._dies_at(part.storage, index)]
        if layer.is_elementwise and made in dying:
            return need - made
        if isinstance(layer, Window) and dying and "transpose" not in call.function:
            (window,) = layer.reads(layer.rows // 2, 1)
            return need - max(0, min(made, dying[0]) - (window.end - window.start) // 2)
        return need

    def _layers_of(self, first: int, last: int) -> list[Layer]:
        return [layer for layer in self._layers[first : last + 1] if layer]

    def _count_outside_bytes(self, first: int, last: int) -> int:
        layers = self._layers_of(first, last)
        outputs = kept_whole(layers, last)
        read = {part.storage for layer in layers for part in layer.call.inputs}
        inputs = sum(storage.data is None and storage.writer < first for storage in read)
        return (
            self._live_before[first]
            + sum(storage.nbytes for storage in outputs)
            + _FRAME_BYTES
            + _ARGUMENT_BYTES * max(0, inputs + len(outputs) - 2)
        )

    def _spans_to(self, last: int) -> dict[_Span, _Cost]:
        costs = {}
        # By the pixels of a band: the bytes that stay in line buffers, and the overhead.
        held: dict[int, dict[Storage, int]] = {pixels: {} for pixels in _BAND_PIXELS}
        overheads, widest_step = dict.fromkeys(_BAND_PIXELS, 0.0), 0
        for first in range(last, max(last - _LONGEST_CHAIN, -1), -1):
            layer = self._layers[first]
            if not layer or layer.rows == 1 or (layer.reduces and first < last):
                break
            for pixels in _BAND_PIXELS:
                band = band_rows(layer, pixels)
                overheads[pixels] += layer.rows / band * (CALL_COST + layer.overhead(band))
                _note_held_rows(layer, band, held[pixels])
            row_bytes = 0 if first == last else layer.row_bytes
            widest_step = max(widest_step, row_bytes + layer.call.scratch_bytes)
            if first == last:
                continue
            layers = self._layers_of(first, last)
            inner = {layer.output.storage for layer in layers} - set(kept_whole(layers, last))
            if not inner:
                continue
            outside = self._outside_bytes(first, last) + widest_step
            narrowest = min(layer.width for layer in layers)
            # Any band of up to a row's pixels is one row.
            for pixels in (p for p in _BAND_PIXELS if p == 1 or p > narrowest):
                buffers = sum(size for storage, size in held[pixels].items() if storage in inner)
                costs[_Span(first, last, pixels)] = _Cost(outside + buffers, overheads[pixels])
        return costs

    def _schedule(self, span: _Span) -> None:
        schedule = Schedule(self._layers_of(span.first, span.last), span.pixels)
        ram = self._outside_bytes(span.first, span.last) + schedule.buffer_bytes
        self._schedules[span] = schedule
        self._costs_by_last[span.last][span] = _Cost(ram, schedule.overhead)
        self._steps_left -= len(schedule.steps)
        # A longer chain, or one with larger bands, seldom has smaller buffers.
        for costs in self._costs_by_last[span.last : span.first + _LONGEST_CHAIN]:
            for other, cost in costs.items():
                covers = other.first <= span.first and other.pixels >= span.pixels
                if covers and other not in self._schedules:
                    least = self._outside_bytes(other.first, other.last) + schedule.buffer_bytes
                    costs[other] = _Cost(max(cost.ram, least), cost.overhead)

    def _cheapest(self, budget: int) -> tuple[list[_Span], _Cost] | None:
        # For each number of calls from the start: the best way to run them.
        best: list[tuple[list[_Span], _Cost] | None] = [([], _Cost(0, 0))]
        for last, costs in enumerate(self._costs_by_last):
            found, least = None, math.inf
            if (before := best[last]) and self._alone[last] <= budget:
                least = before[1].overhead
                found = before[0], _Cost(max(before[1].ram, self._alone[last]), least)
            for span, cost in costs.items():
                before = best[span.first]
                if cost.ram <= budget and before and before[1].overhead + cost.overhead < least:
                    least = before[1].overhead + cost.overhead
                    found = [*before[0], span], _Cost(max(before[1].ram, cost.ram), least)
            best.append(found)
        return best[-1]

    def choices(self) -> Iterator[Choice]:
        """From the quickest to the smallest. Each has at least one chain."""
        budget = int(max(self._alone, default=0) * _BUDGET_STEP)
        while budget > 0 and self._steps_left > 0 and (found := self._cheapest(budget)):
            spans, cost = found
            if estimated := [span for span in spans if span not in self._schedules]:
                for span in estimated:
                    self._schedule(span)
                continue
            schedules = [self._schedules[span] for span in spans]
            yield Choice(schedules, cost.ram, cost.overhead / self._instructions)
            budget = min(int(cost.ram * _BUDGET_STEP), cost.ram - 1)


def _note_held_rows(layer: Layer, band: int, held: dict[Storage, int]) -> None:
    """The rows that wait for the next band. The rest of a buffer may be shared with others."""
    middle = max(0, min(layer.rows // 2, layer.rows - band - 1))
    following = layer.reads(min(middle + band, layer.rows - 1), 1)
    for part, after in zip(layer.reads(middle, band), following, strict=True):
        if after.start < part.end and not isinstance(layer, Reduction):
            held[part.storage] = max(held.get(part.storage, 0), part.end - after.start)
