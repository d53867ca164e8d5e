"""Feed: a column, as the samples of one of a model's inputs or outputs."""

import math
import warnings
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from pyloader.base.arrays import Array, Shape, dtype_named, type_text
from pyloader.base.errors import InputError, quoted
from pyloader.datasets.columns import Column, first_row, squeezed
from pyloader.datasets.options import DataOptions, Factors
from pyloader.model.real_values import dequantized, is_quantized, quantized, real_range
from pyloader.runtime.plan import TensorSpec

_SATURATION_WARNED_OF = 0.05


class Layout(Enum):
    """How a column holds samples of the shape [1, 8, 8], for example."""

    ONE = auto()
    """[1, 8, 8]"""
    STACKED = auto()
    """[N, 1, 8, 8]"""
    ROWS = auto()
    """[N, 8, 8], [N, 8, 8, 1] or [N, 64]"""


def _holds(given: Shape, wanted: Shape) -> bool:
    """Whether it is the same values in the same order. Axes are never exchanged."""
    return squeezed(given) in (squeezed(wanted), (math.prod(wanted),))


def layout_of(shape: Shape, wanted: Shape, batch: int) -> tuple[Layout, int] | None:
    """Also the samples in each run. `batch` is the length of the first axis of every port, or 1."""
    if shape == wanted:
        return Layout.ONE, batch
    if shape and shape[1:] == wanted:
        return Layout.STACKED, 1
    if batch > 1 and shape and shape[0] >= batch and _holds(shape[1:], wanted[1:]):
        return Layout.ROWS, batch
    if shape and _holds(shape[1:], wanted):
        return Layout.ROWS, 1
    return (Layout.ONE, batch) if _holds(shape, wanted) else None


def _shape_fault(column: Column, spec: TensorSpec) -> InputError:
    advice = ""
    if sorted(squeezed(spec.shape)) in (sorted(squeezed(column.shape[n:])) for n in (0, 1)):
        advice = "; its axes are in another order"
    return InputError(
        f"{column.place(0) if column.rows else column.origin}: {quoted(spec.name)} must be "
        f"{type_text(spec.dtype, spec.shape)}, or rows of that, but is {column}{advice}"
    )


class Values(NamedTuple):
    """Of several runs: the first axis is the run, and the rest is the port's shape."""

    spec: TensorSpec
    stored: Array
    """As the model takes them."""
    unrounded: Array | None = None
    """The real values that those were quantized from."""

    def runs(self, chosen: slice) -> "Values":
        unrounded = None if self.unrounded is None else self.unrounded[chosen]
        return Values(self.spec, self.stored[chosen], unrounded)

    @property
    def real(self) -> Array:
        return dequantized(self.spec, self.stored) if self.unrounded is None else self.unrounded


class Feed:
    """Values of the port's own type are taken as they are. Any others are real values."""

    def __init__(self, column: Column, spec: TensorSpec, batch: int, options: DataOptions) -> None:
        self.column, self.spec, self._options = column, spec, options
        if not column.rows and column.shape != spec.shape:
            raise InputError(f"{column.origin}: it has no rows, so the set is empty")
        if (found := layout_of(column.shape, spec.shape, batch)) is None:
            raise _shape_fault(column, spec)
        self.layout, self.per_run = found
        self.count = self.per_run if self.layout is Layout.ONE else column.rows
        # This is how .npy files hold bfloat16 and the other types that NumPy lacks.
        self._is_opaque = column.dtype == f"V{spec.dtype.itemsize}" and spec.dtype.isbuiltin == 2
        is_own_type = self._is_opaque or column.dtype.name == spec.dtype.name
        if not is_own_type and not np.can_cast(column.dtype, np.float64, "same_kind"):
            raise InputError(f"{column.origin}: it holds {column.dtype}, not real numbers")
        is_stated = options.dtype is not None and dtype_named(options.dtype) == spec.dtype
        self._is_stored = (is_own_type or is_stated) and not options.rescales
        self._has_warned = False

    def _fault(self, row: int, problem: str) -> InputError:
        if self.layout is Layout.ONE:
            return self.column.fault(0, problem)
        return self.column.fault(row, problem)

    def _warn_once(self, message: object) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(str(message), stacklevel=2)

    def _by_channel(self, factors: Factors, default: float) -> Array:
        """To go with an array of runs. Channels are the last axis, or else the first."""
        numbers = np.ravel(np.asarray(default if factors is None else factors, np.float64))
        shape = self.spec.shape
        if len(numbers) == 1 or shape[-1:] == numbers.shape:
            return numbers
        if len(numbers) not in shape[:2]:
            raise InputError(f"{len(numbers)} factors are not one for each channel of {self.spec}")
        axis = 1 if shape[1:2] == numbers.shape else 0
        return numbers.reshape(-1, *[1] * (len(shape) - axis - 1))

    def _rescaled(self, runs: Array) -> Array:
        options = self._options
        if not options.rescales:
            return runs
        centred = runs * self._by_channel(options.scale, 1) - self._by_channel(options.mean, 0)
        return np.asarray(centred / self._by_channel(options.std, 1))

    def _first_sample(self, faulty: Array) -> int | None:
        return first_row(faulty.reshape(len(faulty) * self.per_run, -1)) if faulty.size else None

    def _check_saturation(self, real: Array) -> None:
        low, high = real_range(self.spec, margin=1)
        share = np.count_nonzero((real < low) | (real > high)) / max(real.size, 1)
        if share > _SATURATION_WARNED_OF:
            low, high = real_range(self.spec)
            self._warn_once(
                f"{self.column.origin}: its values reach from {real.min():.4g} to {real.max():.4g}"
                f", and {quoted(self.spec.name)} holds {low:.4g} to {high:.4g}, so {share:.0%} "
                "saturate; state a --scale, or with --dtype that they are quantized already"
            )

    def _converted(self, runs: Array, first: int, refuses_nan: bool) -> Values:
        spec = self.spec
        runs = runs.view(spec.dtype) if self._is_opaque else self._rescaled(runs)
        is_exact = self._is_stored and runs.dtype.name == spec.dtype.name
        if runs.dtype.kind not in "iub" and (row := self._first_sample(runs != runs)) is not None:
            fault = self._fault(first + row, "it has a NaN")
            if refuses_nan or not is_exact:
                raise fault
            self._warn_once(fault)
        if is_exact:
            return Values(spec, runs.astype(spec.dtype, copy=False))
        if is_quantized(spec) and not self._is_stored:
            self._check_saturation(runs)
            return Values(spec, quantized(spec, runs), runs)
        stored = runs.astype(spec.dtype)
        changed = stored != runs if spec.dtype.kind in "iub" else np.isinf(stored) != np.isinf(runs)
        if (row := self._first_sample(changed)) is not None:
            raise self._fault(first + row, f"{spec.dtype.name} cannot hold {runs[changed][0]}")
        return Values(spec, stored)

    def blocks(self, runs: int, refuses_nan: bool) -> Iterator[Values]:
        """A last batch that is not full is filled with copies of its last sample."""
        rows = runs * self.per_run
        blocks = [self.column.whole()] if self.layout is Layout.ONE else self.column.blocks(rows)
        for number, block in enumerate(blocks):
            count = 1 if self.layout is Layout.ONE else -(-len(block) // self.per_run)
            if self.layout is Layout.ROWS and (missing := -len(block) % self.per_run):
                block = np.concatenate([block, block[-1:].repeat(missing, axis=0)])
            with np.errstate(all="ignore"):
                shaped = block.reshape(count, *self.spec.shape)
                values = self._converted(shaped, number * rows, refuses_nan)
            yield values
