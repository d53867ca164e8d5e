"""Schedules as the arguments of the kernel `chain`. `attributes.h` has the layout of a program.

The constants of all chains are pooled by the width of their elements. So a chain has few arguments,
each of which costs RAM, and a big-endian machine can swap each pool as one tensor.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pyloader.base.arrays import Array, DType, Shape, dtype_named
from pyloader.bundle.rows.calls import Part, Storage
from pyloader.bundle.rows.layers import MOVE, ByRows, Step
from pyloader.bundle.rows.schedule import Schedule, aligned
from pyloader.runtime.attributes import pack_attributes, pack_rows
from pyloader.runtime.native import lib
from pyloader.runtime.tensors import type_code

CHAIN = "packrt.chain"
PREFIX = "packrt.rows."
"""Of the names of the pools and the programs."""
_BYTES, _SHAPES = 1, 8
_LONGEST_PASS = 400
MOST_TIMES = 1 << 16


def pool_name(width: int) -> str:
    return f"{PREFIX}int{8 * width}"


class Pools:
    def __init__(self) -> None:
        self._contents: dict[int, bytearray] = {_BYTES: bytearray(), _SHAPES: bytearray()}
        self._offsets: dict[object, int] = {}
        self.places: dict[str, dict[str, Any]] = {}
        """Where each of the model's own weights is, for `pooled_weight`."""

    def _add(self, key: object, width: int, data: bytes) -> int:
        if key not in self._offsets:
            pool = self._contents.setdefault(width, bytearray())
            self._offsets[key] = len(pool)
            pool += data.ljust(aligned(len(data)), b"\0")
        return self._offsets[key]

    def text(self, text: str) -> int:
        return self._add(text, _BYTES, text.encode() + b"\0")

    def shape(self, shape: Shape) -> int:
        return self._add(shape, _SHAPES, np.array(shape, np.int64).tobytes()) // _SHAPES

    def constant(self, storage: Storage) -> int:
        assert storage.data is not None
        if storage not in self._offsets:
            data = storage.data.astype(storage.dtype, copy=False).tobytes()
            self._add(storage, storage.dtype.itemsize, data)
        return self._offsets[storage]

    def keep(self, storage: Storage) -> None:
        """Notes a weight that the graph no longer has by itself."""
        self.places[storage.name] = {
            "offset": self.constant(storage),
            "dtype": storage.dtype.name,
            "shape": list(storage.shape),
            **({"by_rows": True} if isinstance(storage, ByRows) else {}),
        }

    def arrays(self) -> dict[str, Array]:
        return {
            pool_name(width): np.frombuffer(bytes(data), f"i{width}")
            for width, data in self._contents.items()
        }


def pooled_weight(pools: Mapping[str, Array], place: Mapping[str, Any]) -> Array:
    dtype, shape = dtype_named(place["dtype"]), tuple(place["shape"])
    pool = pools[pool_name(dtype.itemsize)]
    array = np.ndarray(shape, dtype, pool.data, place["offset"])
    return array.swapaxes(0, 1).reshape(shape[1], -1) if place.get("by_rows") else array


class _View(NamedTuple):
    source: int
    dtype: DType
    shape: Shape


class _Form(NamedTuple):
    """All of a step but the offsets of its views."""

    function: str
    scratch_offset: int
    scratch_bytes: int
    layer: int
    views: tuple[_View, ...]


def _repeats(forms: Sequence[int], offsets: Array, start: int, length: int) -> int:
    """How often the steps from `start` on come, with offsets that advance evenly."""
    times, first = 1, slice(start, start + length)
    while times < MOST_TIMES:
        again = slice(start + times * length, start + (times + 1) * length)
        if forms[again] != forms[first]:
            break
        advance = offsets[start + length : start + 2 * length] - offsets[first]
        if (offsets[again] != offsets[first] + times * advance).any():
            break
        times += 1
    return times


def _passes(forms: Sequence[int], offsets: Array) -> Iterator[tuple[int, int, int]]:
    """Each pass as its first step, its number of steps, and how often they run."""
    start = plain_from = 0
    while start < len(forms):
        length, times = 1, 1
        for other in range(1, min(_LONGEST_PASS, (len(forms) - start) // 2) + 1):
            if forms[start + other] == forms[start]:
                found = _repeats(forms, offsets, start, other)
                if other * (found - 1) > length * (times - 1):
                    length, times = other, found
        if times > 1:
            if plain_from < start:
                yield plain_from, start - plain_from, 1
            yield start, length, times
            plain_from = start + length * times
        start += length * times
    if plain_from < start:
        yield plain_from, start - plain_from, 1


@dataclass(frozen=True)
class Program:
    inputs: list[Storage]
    pools: list[str]
    """The arguments between the inputs and the program itself."""
    words: Array


def program_of(schedule: Schedule, pools: Pools) -> Program:
    used = dict.fromkeys(part.storage for step in schedule.steps for part in step.args)
    outside = [s for s in used if s not in schedule.offsets and s not in schedule.outputs]
    inputs = [storage for storage in outside if storage.data is None]
    widths = {storage.dtype.itemsize for storage in outside if storage.data is not None}
    pool_widths = [*sorted(widths - {_BYTES, _SHAPES}), _BYTES, _SHAPES]
    arguments: list[object] = [*inputs, *pool_widths, "program", *schedule.outputs]

    def locate(part: Part) -> tuple[int, int]:
        storage = part.storage
        if storage in schedule.offsets:
            return lib.PRT_CHAIN_BUFFERS, schedule.offsets[storage] + part.start
        if storage.data is None:
            return arguments.index(storage), part.start
        return arguments.index(storage.dtype.itemsize), pools.constant(storage) + part.start

    forms: list[_Form] = []
    offsets = np.zeros((len(schedule.steps), lib.PRT_CHAIN_MOST_ARGS), np.int64)
    for index, step in enumerate(schedule.steps):
        sources, offsets[index, : len(step.args)] = zip(*map(locate, step.args), strict=True)
        forms.append(_form_of(step, sources, schedule))
    words = _encoded(forms, offsets, schedule.buffer_bytes, pools)
    return Program(inputs, list(map(pool_name, pool_widths)), words)


def _form_of(step: Step, sources: Sequence[int], schedule: Schedule) -> _Form:
    pairs = zip(sources, step.args, strict=True)
    views = tuple(_View(source, part.dtype, part.shape) for source, part in pairs)
    scratch_offset = schedule.offsets.get(step.scratch_bytes, 0)
    layer = -1 if step.function == MOVE else step.args[-1].storage.writer
    return _Form(step.function, scratch_offset, step.scratch_bytes, layer, views)


def _encoded(forms: Sequence[_Form], offsets: Array, buffer_bytes: int, pools: Pools) -> Array:
    kernels = list(dict.fromkeys(form.function for form in forms if form.function != MOVE))
    numbers: dict[_Form, int] = {}
    form_numbers = [numbers.setdefault(form, len(numbers)) for form in forms]
    passes, steps = [], []
    views: dict[tuple[_View, int, int], int] = {}
    for first, length, times in _passes(form_numbers, offsets):
        passes.append({"steps": length, "times": times})
        for index in range(first, first + length):
            form, starts = forms[index], offsets[index]
            advances = offsets[index + length if times > 1 else index] - starts
            own = zip(form.views, starts.tolist(), advances.tolist(), strict=False)
            is_move = form.function == MOVE
            steps.append(
                {
                    "kernel": lib.PRT_CHAIN_MOVE if is_move else kernels.index(form.function),
                    "scratch_offset": form.scratch_offset,
                    "scratch_bytes": form.scratch_bytes,
                    "layer": form.layer,
                    "count": len(form.views),
                    "views": [views.setdefault(view, len(views)) for view in own],
                }
            )
    view_rows = [
        {
            "source": view.source,
            "offset": offset,
            "advance": advance,
            "type": 256 * type_code(view.dtype)[0] + 8 * view.dtype.itemsize,
            "rank": len(view.shape),
            "shape": pools.shape(view.shape),
        }
        for view, offset, advance in views
    ]
    sizes = {
        "kernels": len(kernels),
        "passes": len(passes),
        "steps": len(steps),
        "views": len(views),
    }
    sections = (
        pack_attributes("chain", **sizes, buffer_bytes=buffer_bytes),
        np.array([pools.text(kernel) for kernel in kernels], np.int32),
        pack_rows("chain_pass", passes),
        pack_rows("chain_step", steps),
        pack_rows("chain_view", view_rows),
    )
    return np.concatenate([section.reshape(-1) for section in sections])
