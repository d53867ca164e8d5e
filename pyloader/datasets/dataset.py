"""DataSet: the samples for all of a model's inputs, which every command reads the same way."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import InputError, quoted
from pyloader.datasets.columns import Column
from pyloader.datasets.feeds import Feed, Layout, Values, layout_of
from pyloader.datasets.files import suffix_of
from pyloader.datasets.folders import FolderSamples
from pyloader.datasets.media import IMAGE_SUFFIXES
from pyloader.datasets.options import DataOptions
from pyloader.datasets.sources import Sources
from pyloader.runtime.plan import TensorSpec

Progress: TypeAlias = Callable[[int, int], object]
"""It is told how many samples are done, and how many there are."""
StageChooser: TypeAlias = Callable[[list[Array]], object]
"""For a model with several shapes. It raises InputError for inputs that no stage takes."""

_BLOCK_VALUES = 1 << 16
_MOST_BLOCK_RUNS = 512


@dataclass(frozen=True)
class Block:
    first: int
    count: int
    """Of samples. A run may take several, and the last may have room to spare."""
    inputs: list[Values]

    def runs(self) -> Iterator[list[Array]]:
        arrays = [values.stored for values in self.inputs]
        for run in range(len(arrays[0]) if arrays else 1):
            yield [array[run, ...] for array in arrays]


def _batch_of(ports: Sequence[TensorSpec]) -> int:
    """The length of a first axis that all the ports share."""
    lengths = {spec.shape[0] if len(spec.shape) > 1 else 1 for spec in ports}
    return max(lengths.pop(), 1) if len(lengths) == 1 else 1


def _stage_specs(
    specs: Sequence[TensorSpec], columns: Sequence[Column], choose: StageChooser
) -> list[TensorSpec] | None:
    """With the shapes of the data, or of its rows, if a stage takes those."""
    pairs = list(zip(specs, columns, strict=True))
    candidates = (
        [replace(spec, shape=column.shape) for spec, column in pairs],
        [replace(spec, shape=column.shape[1:]) for spec, column in pairs],
        [replace(spec, shape=(1, *column.shape[1:])) for spec, column in pairs],
    )
    faults = []
    for shaped in candidates:
        if all(len(new.shape) == len(old.shape) for new, old in zip(shaped, specs, strict=True)):
            try:
                choose([np.broadcast_to(np.zeros((), spec.dtype), spec.shape) for spec in shaped])
                return shaped
            except InputError as fault:
                faults.append(fault)
    batch = _batch_of(specs)
    if faults and not all(layout_of(column.shape, spec.shape, batch) for spec, column in pairs):
        raise InputError(f"{columns[0].origin}: {faults[0]}")
    return None


def _warn_of_unscaled_pixels(feed: Feed, options: DataOptions) -> None:
    column = feed.column
    path = column.place(0) if isinstance(column, FolderSamples) else column.origin
    is_image = suffix_of(path) in IMAGE_SUFFIXES
    if is_image and not options.rescales and column.dtype != feed.spec.dtype:
        warnings.warn(
            f"{quoted(feed.spec.name)} gets the pixels as they are, from 0 to 255: state what it "
            "was trained on, such as --scale 1/255, or --scale 1",
            stacklevel=2,
        )


class DataSet:
    """Opening one checks the shapes and counts. Values are checked as they are read."""

    def __init__(
        self,
        sources: Sources,
        inputs: Sequence[TensorSpec],
        outputs: Sequence[TensorSpec],
        options: DataOptions,
        choose: StageChooser | None = None,
    ) -> None:
        batch = _batch_of([*inputs, *outputs])
        columns = sources.columns(inputs, batch)
        if choose and (shaped := _stage_specs(inputs, columns, choose)):
            inputs, batch = shaped, _batch_of(shaped) if _batch_of(outputs) == batch else 1
        self.feeds = [Feed(*pair, batch, options) for pair in zip(columns, inputs, strict=True)]
        self.count, self.per_run, self.layout = 1, 1, Layout.ONE
        for feed in self.feeds:
            first = self.feeds[0]
            self.count, self.per_run, self.layout = first.count, first.per_run, first.layout
            if (feed.count, feed.per_run) != (first.count, first.per_run):
                raise InputError(
                    f"each input must have as many samples, but {first.column.origin} has "
                    f"{first.count:,} and {feed.column.origin} has {feed.count:,}"
                )
            _warn_of_unscaled_pixels(feed, options)
        values = sum(math.prod(spec.shape) for spec in (*inputs, *outputs))
        self.block_runs = min(max(_BLOCK_VALUES // max(values, 1), 1), _MOST_BLOCK_RUNS)

    @property
    def is_one_run(self) -> bool:
        return self.count == self.per_run and self.layout is not Layout.STACKED

    def place(self, sample: int) -> str:
        """Where a user finds it."""
        return self.feeds[0].column.place(sample) if self.feeds else "the only sample"

    def blocks(self, most: int | None = None, *, refuses_nan: bool = False) -> Iterator[Block]:
        """A NaN is otherwise only warned of, in an array of the input's own type."""
        total, step = min(most or self.count, self.count), self.block_runs * self.per_run
        streams = [feed.blocks(self.block_runs, refuses_nan) for feed in self.feeds]
        for first in range(0, total, step):
            count = min(step, total - first)
            runs = -(-count // self.per_run)
            yield Block(first, count, [next(stream).runs(slice(runs)) for stream in streams])
        if total == self.count:
            # A reader makes its last checks, such as of a checksum, when it finds the end.
            for stream in streams:
                next(stream, None)

    def runs(self, most: int | None = None, progress: Progress | None = None) -> Iterator[Any]:
        """The inputs of each run."""
        total, done = min(most or self.count, self.count), 0
        for block in self.blocks(most):
            for inputs in block.runs():
                yield inputs
                done = min(done + self.per_run, total)
                if progress:
                    progress(done, total)


@dataclass(frozen=True)
class DataRequest:
    """Data that is opened once the model's ports are known."""

    given: Any
    options: DataOptions
    labels: Any = None
    """Only so that a table's labels are not taken for values."""
    progress: Progress | None = None

    def open(
        self,
        inputs: Sequence[TensorSpec],
        outputs: Sequence[TensorSpec],
        choose: StageChooser | None = None,
    ) -> DataSet:
        sources = Sources(self.given, self.options)
        if self.labels is not None:
            sources.labels(self.labels, inputs)
        return DataSet(sources, inputs, outputs, self.options, choose)
