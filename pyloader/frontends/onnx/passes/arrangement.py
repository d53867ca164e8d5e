"""A value that is another one reshaped and transposed, with none of the moves made yet."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from pyloader.base.arrays import Shape
from pyloader.ir import ops
from pyloader.ir.kernels import strides_of
from pyloader.ir.values import Value


class Run(NamedTuple):
    """So many steps through the source's memory, each of `stride` elements."""

    size: int
    stride: int


def _merged(runs: Iterable[Run]) -> list[Run]:
    """Joins each run to the one before, if it continues that."""
    merged: list[Run] = []
    for run in runs:
        if merged and merged[-1].stride == run.size * run.stride:
            merged[-1] = Run(merged[-1].size * run.size, run.stride)
        else:
            merged.append(run)
    return merged


def viewed(x: Value, shape: Sequence[int]) -> Value:
    """With one `reshape` at most."""
    while x.op == "reshape" and x.shape != tuple(shape):
        x = x.inputs[0]
    return x if x.shape == tuple(shape) else ops.reshape(x, shape)


@dataclass(frozen=True)
class Arrangement:
    """An NCHW image whose source is NHWC has the channel axis `(Run(C, 1),)`, and the order
    (0, 2, 3, 1). Flattening H and W then leaves it as it is; flattening C with them gives an axis
    of two runs."""

    source: Value
    axes: tuple[tuple[Run, ...], ...]
    """The nested runs that make up each axis, outermost first. An axis of size 1 has none."""
    order: tuple[int, ...]
    """The axes as they lie in memory, outermost first."""

    @staticmethod
    def of(value: Value) -> "Arrangement":
        runs = map(Run, value.shape, strides_of(value.shape))
        axes = tuple(() if run.size == 1 else (run,) for run in runs)
        return Arrangement(value, axes, tuple(range(len(axes))))

    @property
    def shape(self) -> Shape:
        return tuple(math.prod(run.size for run in axis) for axis in self.axes)

    def _runs(self) -> list[Run]:
        return _merged(run for axis in self.axes for run in axis)

    def transposed(self, axes: Sequence[int]) -> "Arrangement":
        order = tuple(list(axes).index(axis) for axis in self.order)
        return Arrangement(self.source, tuple(self.axes[axis] for axis in axes), order)

    def reshaped(self, shape: Shape) -> "Arrangement | None":
        """None if an axis would end in the middle of a run."""
        if shape == self.shape:
            return self
        left, axes = self._runs(), []
        for size in shape:
            axis = []
            while size > 1:
                run = left.pop(0)
                taken = min(size, run.size)
                if size % taken or run.size % taken:
                    return None
                axis.append(Run(taken, run.stride * run.size // taken))
                if taken < run.size:
                    left.insert(0, Run(run.size // taken, run.stride))
                size //= taken
            axes.append(tuple(axis))
        return replace(self, axes=tuple(axes), order=_memory_order(axes))

    def value(self) -> Value:
        """Makes the moves, which take one transposition at most."""
        runs = self._runs()
        if len(runs) < 2:
            return viewed(self.source, self.shape)
        in_memory = self.transposed(self.order)
        if len(in_memory._runs()) < 2:
            axes = [self.order.index(axis) for axis in range(len(self.order))]
            return ops.transpose(viewed(self.source, in_memory.shape), axes)
        stored = sorted(runs, key=lambda run: -run.stride)
        split = viewed(self.source, [run.size for run in stored])
        return viewed(ops.transpose(split, [stored.index(run) for run in runs]), self.shape)


def _memory_order(axes: Sequence[Sequence[Run]]) -> tuple[int, ...]:
    """An axis of size 1 stays beside the one before it."""
    strides = [math.inf]
    for axis in axes:
        strides.append(min((run.stride for run in axis), default=strides[-1]))
    return tuple(sorted(range(len(axes)), key=lambda axis: -strides[axis + 1]))
