"""The loops of int8 convolutions that a stage's shapes select, so that firmware links no others.

This follows the rows in csrc/loops/*_rows.h, and what each loop accepts. It chooses for every way
of compiling them. A row that it does not know is always linked, and a kernel refuses to start if
no linked loop takes its layer, so a wrong choice here cannot give a wrong result.
"""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyloader.base.arrays import Shape
from pyloader.bundle.rows.program import CHAIN
from pyloader.bundle.rows.reading import chain_calls
from pyloader.runtime.attributes import unpack_attributes
from pyloader.runtime.plan import Node, Plan

_MVE = ("MVE_DENSE", "MVE_FEW", "MVE")
_ANY_CPU = ("DENSE", "TINY_DENSE", "3X3")
BUILDS = {
    "PRT_HAS_MVE && PRT_HAS_DSP": (*_MVE, *_ANY_CPU, "DSP"),
    "PRT_HAS_MVE": (*_MVE, *_ANY_CPU, "PORTABLE"),
    "PRT_HAS_DSP": (*_ANY_CPU, "DSP"),
    "": (*_ANY_CPU, "PORTABLE"),
}
"""By the condition in C, the rows that come before the one that takes anything."""
_LONGEST_COLUMN = 8192
_LANES = 4
_MOST_MVE_TAPS = 96
_MOST_TINY_PRODUCTS = 1024
"""Dense layers with no more multiply-adds, in all, are not worth the flash of an unrolled loop."""


@dataclass(frozen=True)
class _Kernel:
    rows: str
    """How the header of its rows is named."""
    kind: str
    format: str = "INT8"


_KERNELS = {
    "conv2d_s8": _Kernel("conv_s8", "PLAIN"),
    "conv2d_s8_folded": _Kernel("conv_s8", "PLAIN", "INT8_FOLDED"),
    "conv2d_s8_asymmetric": _Kernel("conv_s8_asymmetric", "PLAIN"),
    "depthwise_conv2d_s8": _Kernel("depthwise_s8", "DEPTHWISE"),
    "depthwise_conv2d_s8_folded": _Kernel("depthwise_s8", "DEPTHWISE", "INT8_FOLDED"),
    "depthwise_conv2d_s8_asymmetric": _Kernel("depthwise_s8_asymmetric", "DEPTHWISE"),
}


@dataclass(frozen=True)
class ChosenLoops:
    kernel: _Kernel
    rows: Mapping[str, list[str]]
    """By the keys of BUILDS."""


@dataclass(frozen=True)
class _Call:
    """A node's own call of a kernel, or one that a chain makes for a band of rows."""

    node: Node
    shapes: Sequence[Shape]
    """Of the input, the weights, the bias, the scales, the attributes and the output."""
    fields: Any
    """The attributes, or None if they are not constant."""
    scratch_bytes: int


def _calls(plan: Plan, function: str) -> Iterator[_Call]:
    weights, chains = plan.weights(), chain_calls(plan)
    for node in plan.nodes:
        if node.function == function:
            words = weights.get(node.inputs[-1].name)
            fields = None if words is None else unpack_attributes("conv_s8", words)
            shapes = [spec.shape for spec in (*node.inputs, *node.outputs)]
            yield _Call(node, shapes, fields, node.scratch_bytes or 0)
        for band in chains.get(node.index, ()):
            if band.kernel == function:
                fields = unpack_attributes("conv_s8", np.array(band.attributes, np.int32))
                yield _Call(node, band.shapes, fields, band.scratch_bytes)


def _is_three_by_three(call: _Call) -> bool:
    (x, weights, *_, y), geometry = call.shapes, call.fields.geometry
    last_column = (y[2] - 1) * geometry.strides[1] - geometry.padding[1] + 2
    return bool(
        (*weights[1:3], *geometry.dilations) == (3, 3, 1, 1)
        and max(geometry.strides) <= 2
        and min(x[1:3]) >= 3
        and x[3] == y[3] >= 4
        and geometry.padding[1] in (0, 1)
        and last_column <= x[2]
    )


def _accepting_rows(call: _Call, kernel: _Kernel) -> list[set[str]]:
    """The rows that take the call, with the scratch that it asks for and with what it has."""
    x, weights, _, scales, _, y = call.shapes
    fields, geometry = call.fields, call.fields.geometry
    is_asymmetric = kernel.rows.endswith("asymmetric")
    if not math.prod(scales):
        return [set()]
    if kernel.kind == "DEPTHWISE":
        accepts = {
            "MVE": math.prod(weights[1:-1]) <= _MOST_MVE_TAPS,
            "3X3": _is_three_by_three(call),
        }
        return [{"DSP", "PORTABLE", *(row for row, accepted in accepts.items() if accepted)}]
    if geometry.groups != 1 or (fields.weight_zero_point and not is_asymmetric):
        return [set()]
    length, pixels = math.prod(weights[1:]), math.prod(y[:-1])
    is_matrix_product = (
        x[:-1] == y[:-1]
        and math.prod(weights[1:-1]) == 1
        and (*geometry.strides, *geometry.padding) == (1, 1, 0, 0)
    )
    is_one_row = is_matrix_product and pixels == 1
    is_dense = is_one_row or (is_matrix_product and y[-1] == 1)

    def rows(has_scratch: bool) -> set[str]:
        has_columns = has_scratch or is_matrix_product
        accepts = {
            "MVE_DENSE": has_columns and x[-1] > 0 and pixels == 1,
            "MVE_FEW": has_columns and x[-1] > 0 and y[-1] < _LANES,
            "MVE": has_columns and x[-1] > 0 and y[-1] >= _LANES,
            "DENSE": is_dense,
            "TINY_DENSE": is_dense,
            "DSP": has_scratch and y[-1] >= 2 and length >= 4,
            "PORTABLE": has_columns and pixels > 2,
        }
        return {row for row, accepted in accepts.items() if accepted}

    asks = not is_one_row and 0 < length <= _LONGEST_COLUMN
    return [rows(asks), rows(asks and call.scratch_bytes >= 4 * (length + -length % 16))]


def _options(plan: Plan, name: str) -> list[tuple[_Call, list[set[str]]]] | None:
    """Each call of the kernel, with the rows that take it. None if that cannot be told."""
    if name not in _KERNELS:
        return None
    calls = list(_calls(plan, f"packrt.{name}"))
    if any(call.fields is None for call in calls):
        return None
    return [(call, _accepting_rows(call, _KERNELS[name])) for call in calls]


def chosen_loops(plan: Plan, name: str) -> ChosenLoops | None:
    """For the kernel "packrt." + `name`. None if it must keep all of its loops."""
    if not (options := _options(plan, name)):
        return None
    dense = [call.shapes for call, cases in options if "DENSE" in cases[0]]
    products = sum(math.prod(y) * x[-1] for x, *_, y in dense)
    passed_over = {"DENSE"} if products <= _MOST_TINY_PRODUCTS else set()
    choices = [accepting - passed_over for _, cases in options for accepting in cases]
    rows = {
        build: sorted({next((row for row in order if row in some), "ANY") for some in choices})
        for build, order in BUILDS.items()
    }
    return ChosenLoops(_KERNELS[name], rows)


def nodes_without_a_loop(
    plan: Plan, name: str, linked: Mapping[str, list[str]], instruction_sets: Collection[str]
) -> list[Node]:
    """Those that the `linked` rows of another plan might not take, in some build for a target."""
    calls: list[tuple[Node, set[str]]]
    if (options := _options(plan, name)) is None:
        calls = [(node, set()) for node in plan.nodes if node.function in (f"packrt.{name}", CHAIN)]
    else:
        calls = [(call.node, accepting) for call, cases in options for accepting in cases]
    possible = [
        set(rows)
        for build, rows in linked.items()
        if all(word.lower() in instruction_sets for word in re.findall(r"PRT_HAS_(\w+)", build))
    ]
    lacking = {
        node.index: node
        for node, accepting in calls
        if any(rows.isdisjoint({*accepting, "ANY"}) for rows in possible)
    }
    return list(lacking.values())
