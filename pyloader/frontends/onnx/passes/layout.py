"""Cancelling transposes, by putting each off until an operator cannot do without it.

ONNX's images are NCHW and the kernels' are NHWC, so each layer arrives between two transposes.
Most other operators can work in whatever order their input lies in memory, and then the transpose
after one layer meets the one before the next.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pyloader.base.arrays import Shape
from pyloader.frontends.constants import Constants
from pyloader.frontends.onnx.passes.arrangement import Arrangement, Run, viewed
from pyloader.ir import ops
from pyloader.ir.operator import OPERATORS, is_elementwise, is_view
from pyloader.ir.values import Graph, Value, name_if_new

# Operators whose attributes say all that they do with axes, by how the attributes do that.
_LISTS_BY_AXIS = {
    "pad": ["widths"],
    "pad_with_copies": ["widths"],
    "strided_slice": ["begin", "size", "strides"],
}
_ONE_AXIS = ("concatenate", "cumsum", "arg_max", "arg_min", "gather", "take")


def rebuilt(value: Value, inputs: Sequence[Value], /, **attrs: Any) -> Value:
    """The same operator on other inputs, with its type worked out again."""
    return OPERATORS[value.op].build(*inputs, **{**value.attrs, **attrs}).named(value.name)


def _has_channel_scales(value: Value) -> bool:
    return value.quantization is not None and value.quantization.axis is not None


def _padded(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


class _Layout:
    def __init__(self, constants: Constants) -> None:
        self._constants = constants
        self._arranged: dict[Value, Arrangement] = {}
        self._made: dict[tuple[Value, object], Value] = {}

    def _make(self, arrangement: Arrangement, name: str) -> Value:
        key = arrangement.source, arrangement.axes
        if key not in self._made:
            made = self._made[key] = arrangement.value()
            while made is not arrangement.source and made.inputs and not made.name:
                name_if_new(made, name)
                made = made.inputs[0]
        return self._made[key]

    def plain(self, value: Value) -> Value:
        """The new value that stands for an old one."""
        return self._make(self._arranged[value], value.name) if value in self._arranged else value

    def _arrangement(self, value: Value) -> Arrangement:
        return self._arranged.get(value) or Arrangement.of(value)

    def _reshaped(self, value: Value, shape: Shape) -> Arrangement:
        arrangement = self._arrangement(value).reshaped(shape)
        return arrangement or Arrangement.of(viewed(self.plain(value), shape))

    def _in_order(self, value: Value, order: Sequence[int]) -> Value:
        broadcast = self._reshaped(value, _padded(value.shape, len(order)))
        return self._make(broadcast.transposed(order), value.name)

    def _best_order(self, operands: Sequence[Value], rank: int) -> tuple[int, ...]:
        """That of the largest. Of equals, one that a layer left, as another may follow."""
        orders = [
            (math.prod(each.shape), self._reshaped(each, _padded(each.shape, rank)).order)
            for each in operands
            if each in self._arranged
        ]
        return max(orders)[1] if orders else tuple(range(rank))

    def _for_source(self, operand: Value, main: Arrangement) -> Value | None:
        """What broadcasts against the source of `main` as `operand` does against `main`."""
        if operand in self._arranged:
            own = self._arranged[operand]
            is_alike = own.axes == main.axes and own.source.shape == main.source.shape
            return own.source if is_alike else None
        if math.prod(operand.shape) == 1:
            return viewed(operand, ())
        sizes = _padded(operand.shape, len(main.axes))
        varying = [runs for runs, size in zip(main.axes, sizes, strict=True) if size > 1]
        channels = main.source.shape[-1]
        return viewed(operand, [channels]) if varying == [(Run(channels, 1),)] else None

    def _elementwise(self, value: Value) -> Arrangement:
        main = next(self._arranged[each] for each in value.inputs if each in self._arranged)
        if main.shape == value.shape:
            # Straight after the layer that made the source, it can be fused with that.
            operands = [self._for_source(each, main) for each in value.inputs]
            if None not in operands:
                return replace(main, source=rebuilt(value, list(filter(None, operands))))
        order = self._best_order(value.inputs, len(value.shape))
        made = rebuilt(value, [self._in_order(each, order) for each in value.inputs])
        return _from_order(made, order)

    def _along_axes(self, value: Value) -> Arrangement | None:
        """None unless the operator can work in another order of axes."""
        x, attrs = value.inputs[0], value.attrs
        data = value.inputs if value.op == "concatenate" else [x]
        others = [self.plain(each) for each in value.inputs[len(data) :]]
        order = self._best_order(data, len(x.shape))
        if order == tuple(sorted(order)):
            return None
        if value.op in _LISTS_BY_AXIS:
            changed = {key: [attrs[key][at] for at in order] for key in _LISTS_BY_AXIS[value.op]}
            gone: Sequence[int] = ()
        elif value.op.startswith("reduce_"):
            changed = {"axes": [order.index(axis) for axis in attrs["axes"]]}
            gone = () if attrs["keep_dims"] else attrs["axes"]
        elif value.op in _ONE_AXIS and not attrs.get("batch_dims"):
            if any(len(indices.shape) > 1 for indices in others):
                return None
            changed = {"axis": order.index(attrs["axis"])}  # type: ignore[dict-item]
            gone = [attrs["axis"]] if len(value.shape) < len(x.shape) else ()
        else:
            return None
        made = rebuilt(value, [*(self._in_order(each, order) for each in data), *others], **changed)
        kept = [axis for axis in range(len(order)) if axis not in gone]
        return _from_order(made, [kept.index(axis) for axis in order if axis in kept])

    def _dense(self, value: Value) -> Arrangement | None:
        """After a Flatten, the weights change their order in place of the image."""
        x, weights = self._arrangement(value.inputs[0]), value.inputs[1]
        rows, depth = x.axes
        in_memory = sorted(depth, key=lambda run: -run.stride)
        if weights in self._arranged or list(depth) == in_memory:
            return None
        split = ops.reshape(weights, [weights.shape[0], *(run.size for run in depth)])
        moved = ops.transpose(split, [0, *(1 + depth.index(run) for run in in_memory)])
        unmoved = self._make(replace(x, axes=(rows, tuple(in_memory))), value.inputs[0].name)
        return Arrangement.of(value._with_inputs((unmoved, ops.reshape(moved, weights.shape))))

    def _rearranged(self, value: Value) -> Arrangement | None:
        operands = (value, *value.inputs)
        if not value.inputs or any(0 in v.shape or _has_channel_scales(v) for v in operands):
            return None
        if value.op == "transpose":
            return self._arrangement(value.inputs[0]).transposed(value.attrs["axes"])
        if is_elementwise(value):
            return self._elementwise(value)
        if is_view(value):
            return self._reshaped(value.inputs[0], value.shape)
        return self._dense(value) if value.op == "dense" else self._along_axes(value)

    def add(self, value: Value) -> None:
        if self._constants.note(value):
            return
        arrangement = self._rearranged(value)
        if arrangement is None:
            arrangement = Arrangement.of(value._with_inputs(tuple(map(self.plain, value.inputs))))
        self._arranged[value] = arrangement


def _from_order(made: Value, order: Sequence[int]) -> Arrangement:
    """`made` has the result's axes in `order`."""
    return Arrangement.of(made).transposed([list(order).index(axis) for axis in range(len(order))])


def without_transposes(graph: Graph, constants: Constants) -> Graph:
    layout = _Layout(constants)
    for value in graph.values:
        layout.add(value)
    updates = {layout.plain(old): layout.plain(new) for old, new in graph.updates.items()}
    return graph._with_results([layout.plain(output) for output in graph.outputs], updates)
