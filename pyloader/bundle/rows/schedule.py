"""The order of a chain's steps, and the places of its line buffers.

The last layer pulls: each band is computed once, just before it is needed. A line buffer holds
consecutive rows, and those that are still needed move to its start once the others are read.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pyloader.bundle.rows.calls import Part, Storage
from pyloader.bundle.rows.layers import MOVE, Layer, Step

ALIGNMENT = 8
# Instructions on a Cortex-M4.
CALL_COST = 900
_MOVE_COST, _MOVED_BYTE_COST = 150, 1


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def band_rows(layer: Layer, pixels: int) -> int:
    """The rows in a band of at least so many pixels."""
    rows = -(-pixels // layer.width)
    return min(layer.rows, rows + (rows > 1 and rows * layer.width % 2))


def kept_whole(layers: Sequence[Layer], last_call: int) -> list[Storage]:
    """The outputs of a chain."""
    storages = ((layer, layer.output.storage) for layer in layers)
    return [
        storage
        for layer, storage in storages
        if layer.reduces
        or storage.is_output
        or max(storage.readers, default=last_call + 1) > last_call
    ]


class _Block:
    """Memory in the buffers, of which more or less is in use as the steps go by."""

    def __init__(self) -> None:
        self.busy: dict[int, int] = defaultdict(int)
        """For each size, a bit for each step during which that much is in use."""
        self._held = self._since = 0

    @property
    def size(self) -> int:
        return max(self.busy, default=0)

    @property
    def busy_steps(self) -> int:
        return sum(steps.bit_count() for steps in self.busy.values())

    def hold(self, size: int, step: int) -> None:
        """From this step on."""
        if self._held and step > self._since:
            self.busy[self._held] |= (1 << step) - (1 << self._since)
        self._held, self._since = size, step


@dataclass(eq=False)
class _Progress:
    layer: Layer
    band: int
    depth: int = 0
    done: int = 0
    """Rows."""
    buffer_start: int = 0
    """Which byte of its output is the first in its line buffer."""
    readers: list["_Progress"] = field(default_factory=list)

    @property
    def is_finished(self) -> bool:
        return self.done == self.layer.rows

    def first_needed(self) -> int:
        """The first byte of its output that will be read again, or else the next to be written."""
        storage = self.layer.output.storage
        starts = (
            part.start
            for reader in self.readers
            if not reader.is_finished
            for part in reader.layer.reads(reader.done, 1)
            if part.storage is storage
        )
        return min([self.done * self.layer.row_bytes, *starts])


class Schedule:
    """For consecutive calls, of which only the last may reduce."""

    def __init__(self, layers: Sequence[Layer], pixels: int) -> None:
        self.layers = layers
        self.outputs = kept_whole(layers, layers[-1].output.storage.writer)
        self.steps: list[Step] = []
        """A part in a line buffer counts its start from the buffer's."""
        self.overhead = 0.0
        """An estimate of the instructions that it adds."""
        self._makers: dict[Storage, _Progress] = {}
        for layer in layers:
            progress = _Progress(layer, band_rows(layer, pixels))
            for part in layer.call.inputs:
                if maker := self._makers.get(part.storage):
                    maker.readers.append(progress)
                    progress.depth = max(progress.depth, maker.depth + 1)
            self._makers[layer.output.storage] = progress
        self._blocks: dict[Storage | int, _Block] = defaultdict(_Block)
        """By the tensor, or for a kernel's scratch by its size."""
        self._run()
        for block in self._blocks.values():
            block.hold(0, len(self.steps))
        self.offsets = self._placed()
        self.buffer_bytes = max(
            (offset + self._blocks[key].size for key, offset in self.offsets.items()), default=0
        )

    def _run(self) -> None:
        results = [self._makers[storage] for storage in self.outputs]
        # They advance together, since what one has not read yet must be held for it.
        while waiting := [progress for progress in results if not progress.is_finished]:
            behind = min(waiting, key=lambda p: (p.done / p.layer.rows, -p.depth))
            self._do_band(behind, min(behind.band, behind.layer.rows - behind.done))

    def _pull(self, part: Part) -> None:
        maker = self._makers[part.storage]
        while (missing := -(-part.end // maker.layer.row_bytes) - maker.done) > 0:
            self._do_band(maker, min(maker.band, missing))

    def _do_band(self, progress: _Progress, count: int) -> None:
        layer = progress.layer
        steps = layer.steps(progress.done, count)
        made_here = [p for step in steps for p in step.args[:-1] if p.storage in self._makers]
        for part in sorted(made_here, key=lambda part: -self._makers[part.storage].depth):
            self._pull(part)
        for step in steps:
            self._add(replace(step, args=[self._in_buffer(part) for part in step.args]))
        self.overhead += layer.overhead(count)
        progress.done += count
        for storage in dict.fromkeys([*(part.storage for part in made_here), layer.output.storage]):
            if self._is_buffered(storage):
                self._drop_old_rows(self._makers[storage])

    def _is_buffered(self, storage: Storage) -> bool:
        is_private = storage.entry is None and storage.data is None
        return is_private or (storage in self._makers and storage not in self.outputs)

    def _in_buffer(self, part: Part) -> Part:
        maker = self._makers.get(part.storage)
        if not maker or not maker.buffer_start:
            return part
        return Part(part.storage, part.dtype, part.shape, part.start - maker.buffer_start)

    def _drop_old_rows(self, progress: _Progress) -> None:
        storage, keep_from = progress.layer.output.storage, progress.first_needed()
        kept = progress.done * progress.layer.row_bytes - keep_from
        if kept and keep_from > progress.buffer_start:
            rows = Part(storage, np.dtype(np.int8), (kept,), keep_from - progress.buffer_start)
            self._add(Step(MOVE, [rows, replace(rows, start=0)]))
        progress.buffer_start = keep_from
        self._blocks[storage].hold(kept, len(self.steps))

    def _add(self, step: Step) -> None:
        index, output = len(self.steps), step.args[-1]
        self.steps.append(step)
        if step.function == MOVE:
            self.overhead += _MOVE_COST + _MOVED_BYTE_COST * output.end
        else:
            self.overhead += CALL_COST
        if step.scratch_bytes:
            self._blocks[step.scratch_bytes].busy[step.scratch_bytes] |= 1 << index
        only_moves_down = step.function == MOVE and step.args[0].storage is output.storage
        if self._is_buffered(output.storage) and not only_moves_down:
            self._blocks[output.storage].hold(output.end, index)

    def _placed(self) -> dict[Storage | int, int]:
        """First fit. Blocks that are seldom busy come last, and fill what the others leave free."""
        offsets: dict[Storage | int, int] = {}
        by_use = sorted(
            self._blocks.items(),
            key=lambda item: (2 * item[1].busy_steps < len(self.steps), -item[1].size),
        )
        for key, block in by_use:
            # The offsets between which it would run into another.
            barred = sorted(
                (offset - size, offset + other_size)
                for other, offset in offsets.items()
                for other_size, other_steps in self._blocks[other].busy.items()
                for size, steps in block.busy.items()
                if steps & other_steps
            )
            at = 0
            for low, high in barred:
                if low < at < high:
                    at = aligned(high)
            offsets[key] = at
        return offsets
