"""What the programs of a plan's chains say."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyloader.base.arrays import Shape
from pyloader.base.errors import FormatError
from pyloader.bundle.rows.program import CHAIN, MOST_TIMES
from pyloader.runtime.native import ffi, lib
from pyloader.runtime.plan import Plan


@dataclass(frozen=True)
class ChainCall:
    """A call that a chain makes."""

    kernel: str
    attributes: tuple[int, ...]
    """The words of its last input. For some kernels, the first says what work they do."""
    layer: int | None
    """The model's call that it writes a band of. Views are not counted."""
    output: int | None
    """The chain's output that it writes."""
    nbytes: int
    """That it writes."""
    scratch_bytes: int
    shapes: tuple[Shape, ...]
    """Of its inputs, and then its output."""


def _sections(program: bytes) -> Iterator[Any]:
    """The names' offsets, the passes, the steps and the views."""
    sizes, at = ffi.new("prt_chain_attrs *"), ffi.sizeof("prt_chain_attrs")
    ffi.memmove(sizes, program.ljust(at, b"\0"), at)
    for struct, count in (
        ("int32_t", sizes.kernels),
        ("prt_chain_pass", sizes.passes),
        ("prt_chain_step", sizes.steps),
        ("prt_chain_view", sizes.views),
    ):
        size = ffi.sizeof(struct) * count
        if not 0 <= size <= len(program) - at:
            raise ValueError
        items = ffi.new(f"{struct}[]", count)
        ffi.memmove(items, program[at:], size)
        at += size
        yield items


def _calls(inputs: Sequence[Any]) -> Iterator[ChainCall]:
    """`inputs` has the values of those that are constant."""
    text, shapes = inputs[-3].tobytes(), inputs[-2].tolist()
    name_offsets, passes, steps, views = _sections(inputs[-1].tobytes())
    names = [text[at : text.index(0, at)].decode() for at in name_offsets]

    def call_of(step: Any) -> ChainCall:
        arguments = [views[step.views[index]] for index in range(step.count)]
        own_shapes = tuple(tuple(shapes[view.shape :][: view.rank]) for view in arguments)
        attrs, output = arguments[-2:]
        pool = inputs[attrs.source] if 0 <= attrs.source < len(inputs) else None
        words = pool[attrs.offset // 4 :] if pool is not None and pool.dtype == np.int32 else []
        return ChainCall(
            names[step.kernel],
            tuple(map(int, words[: math.prod(own_shapes[-2])])),
            step.layer if step.layer >= 0 else None,
            output.source - len(inputs) if output.source >= 0 else None,
            math.prod(own_shapes[-1]) * (output.type % 256 // 8),
            step.scratch_bytes,
            own_shapes,
        )

    first = 0
    for each in passes:
        own = (steps[index] for index in range(first, first + each.steps))
        calls = [call_of(step) for step in own if step.kernel != lib.PRT_CHAIN_MOVE]
        yield from calls * min(each.times, MOST_TIMES)
        first += each.steps


def chain_calls(plan: Plan) -> dict[int, list[ChainCall]]:
    """In running order, by the index of the chain's node."""
    if CHAIN not in plan.functions:
        return {}
    weights = plan.weights()
    try:
        return {
            node.index: list(_calls([weights.get(spec.name) for spec in node.inputs]))
            for node in plan.nodes
            if node.function == CHAIN
        }
    except (AttributeError, LookupError, TypeError, ValueError):
        raise FormatError("the program of a chain of layers is damaged") from None


def chained_kernels(plan: Plan) -> dict[str, set[int]]:
    """The kernels that the plan's chains call, each with its calls' first attributes."""
    found: dict[str, set[int]] = {}
    for calls in chain_calls(plan).values():
        for call in calls:
            found.setdefault(call.kernel, set()).update(call.attributes[:1])
    return found


def layers_of(calls: Sequence[ChainCall]) -> list[int]:
    return sorted({call.layer for call in calls if call.layer is not None})
