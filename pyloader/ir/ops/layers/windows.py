"""How a window slides over an NHWC image, for convolutions and pools."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from pyloader.base.arrays import Shape
from pyloader.base.errors import InputError
from pyloader.ir.checks import Pair, of_rank, pair
from pyloader.ir.values import Value

Padding: TypeAlias = str | int | Sequence[int]
"""One of TensorFlow's "same" and "valid", one number, (height, width), or (top, left, bottom,
right)."""


def padded_sides(padding: Padding, same_rows: int, same_columns: int) -> tuple[int, ...]:
    """(top, left, bottom, right). The other arguments are the totals that "same" needs."""
    if isinstance(padding, str):
        if padding.lower() == "valid":
            return 0, 0, 0, 0
        if padding.lower() != "same":
            raise InputError(f"padding must be 'same', 'valid' or numbers, not {padding!r}")
        rows, columns = max(same_rows, 0), max(same_columns, 0)
        return rows // 2, columns // 2, rows - rows // 2, columns - columns // 2
    sides = tuple(map(int, padding)) if isinstance(padding, Sequence) else (int(padding),)
    if len(sides) not in (1, 2, 4) or not all(0 <= side < 2**24 for side in sides):
        raise InputError(f"{padding} is not a valid padding")
    return sides * (4 // len(sides))


def _same_total(size: int, span: int, stride: int) -> int:
    """The padding that gives an output for every `stride` inputs, rounded up."""
    return (size - 1) // stride * stride + span - size


def slide(
    x: Value, window: Sequence[int], strides: Pair, padding: Padding, dilations: Pair = 1
) -> tuple[Shape, dict[str, Any]]:
    """The output's batch, height and width, and the attributes."""
    batch, height, width, _ = of_rank(x, 4)
    steps, gaps = pair(strides, "strides"), pair(dilations, "dilations")
    taps = pair(window, "the window")
    spans = [(taps[0] - 1) * gaps[0] + 1, (taps[1] - 1) * gaps[1] + 1]
    top, left, bottom, right = sides = padded_sides(
        padding, _same_total(height, spans[0], steps[0]), _same_total(width, spans[1], steps[1])
    )
    spare_rows, spare_columns = top + height + bottom - spans[0], left + width + right - spans[1]
    if spare_rows < 0 or spare_columns < 0:
        raise InputError(f"a window of {spans} does not fit the padded {x.type}")
    shape = (batch, spare_rows // steps[0] + 1, spare_columns // steps[1] + 1)
    return shape, {"strides": steps, "padding": sides, "dilations": gaps}
