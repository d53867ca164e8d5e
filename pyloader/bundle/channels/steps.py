"""What each kernel does with channels, which are a tensor's last axis.

A mask has a bool for each channel. A call that is no step keeps all of its tensors whole.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import Error
from pyloader.bundle.channels.network import Call, Network, Tensor
from pyloader.ir.kernels import broadcast_walk
from pyloader.package.graph_json import VIEW
from pyloader.runtime.attributes import kind_number, unpack_attributes
from pyloader.runtime.functions import Function, FunctionTable
from pyloader.runtime.native import ffi

Masks: TypeAlias = Mapping[Tensor, Array]

_TRANSPOSED = "packrt.transpose_conv2d_s8"
_MIXING = {"packrt.conv2d_s8", "packrt.conv2d_s8_asymmetric", _TRANSPOSED}
_DEPTHWISE = {"packrt.depthwise_conv2d_s8", "packrt.depthwise_conv2d_s8_asymmetric"}
CONVOLUTIONS = frozenset(_MIXING | _DEPTHWISE)
_WEIGHTS, _BIAS, _SCALES, _ATTRIBUTES = 1, 2, 3, 4
_WALK = 2


class Constants(NamedTuple):
    """The channels of a tensor that have one value in every pixel, whatever the model is given."""

    mask: Array
    values: Array


class Change(NamedTuple):
    """A constant argument's new data, and by axis, the mask of what remains of the old."""

    data: Array
    kept: Mapping[int, Array] = {}


def _sliced(data: Array, axis: int, mask: Array) -> Change:
    return Change(np.compress(mask, data, axis), {axis: mask})


def _as_words(attributes: Any) -> Change:
    return Change(np.frombuffer(bytes(ffi.buffer(attributes)), np.int32))


class Step(ABC):
    def __init__(self, call: Call) -> None:
        self.call, self.x, self.y = call, call.inputs[0], call.outputs[0]

    def constant(self, position: int) -> Array:
        data = self.call.inputs[position].data
        assert data is not None
        return data

    @property
    def operands(self) -> Sequence[Tensor]:
        """The inputs whose channels it follows. Any other is a constant, or stays whole."""
        return [self.x]

    @property
    def ties(self) -> bool:
        """Whether its operands must keep the same channels as its output."""
        return True

    def is_valid(self) -> bool:
        return self.x.channels == self.y.channels

    @abstractmethod
    def independent(self, constant: Masks) -> Array:
        """The output's channels that read only these channels of the operands."""

    def changes(self, kept: Masks) -> dict[int, Change]:
        """By position, once the tensors have only the `kept` channels."""
        return {}

    def run(self, inputs: Sequence[Array], table: FunctionTable) -> Array:
        output = np.zeros(self.y.shape, np.int8)
        Function(self.call.function, table)(*inputs, output)
        return output


class _ByChannel(Step):
    def independent(self, constant: Masks) -> Array:
        return constant[self.x]


class _View(Step):
    """Channel d of either side holds the other's channels that are d modulo their common factor."""

    def is_valid(self) -> bool:
        return math.prod(self.x.shape) == math.prod(self.y.shape)

    def independent(self, constant: Masks) -> Array:
        period = math.gcd(self.x.channels, self.y.channels)
        return np.resize(constant[self.x].reshape(-1, period).all(axis=0), self.y.channels)

    def run(self, inputs: Sequence[Array], table: FunctionTable) -> Array:
        return inputs[0].reshape(self.y.shape)


class _Reduction(_ByChannel):
    def _attributes(self) -> Any:
        return unpack_attributes("reduce", self.constant(-1))

    def is_valid(self) -> bool:
        fields = self._attributes()
        return (
            super().is_valid()
            and fields.kind != kind_number("reduce", "arg_max")
            and fields.inner % self.x.channels == 0
        )

    def changes(self, kept: Masks) -> dict[int, Change]:
        fields = self._attributes()
        fields.inner = fields.inner // self.x.channels * int(kept[self.x].sum())
        return {1: _as_words(fields)}


class _Arithmetic(Step):
    """An operand with one channel is broadcast, and a constant one is cut to fit."""

    @property
    def operands(self) -> Sequence[Tensor]:
        pair = self.call.inputs[:2]
        return [each for each in pair if each.data is None and each.channels == self.y.channels]

    def _walk(self, kept: Array) -> Array:
        shapes = [
            (*each.shape[:-1], int(kept.sum())) if each.channels == len(kept) else each.shape
            for each in (self.y, *self.call.inputs[:2])
        ]
        walk = broadcast_walk(*shapes).data
        assert walk is not None
        return walk

    def is_valid(self) -> bool:
        pair, whole = self.call.inputs[:2], np.ones(self.y.channels, bool)
        return (
            self.y.channels > 1
            and all(len(each.shape) <= len(self.y.shape) for each in pair)
            and all(each.channels in (1, self.y.channels) for each in pair)
            and self.call.inputs[_WALK].data is not None
            and np.array_equal(self._walk(whole), self.constant(_WALK))
        )

    def independent(self, constant: Masks) -> Array:
        mask = np.ones(self.y.channels, bool)
        for each in self.call.inputs[:2]:
            if each.data is None:
                mask &= constant[each]
        return mask

    def changes(self, kept: Masks) -> dict[int, Change]:
        changes = {_WALK: Change(self._walk(kept[self.y]))}
        for position, each in enumerate(self.call.inputs[:2]):
            if each.data is not None and each.channels > 1:
                changes[position] = _sliced(each.data, each.data.ndim - 1, kept[self.y])
        return changes


class _Convolution(Step):
    @cached_property
    def fields(self) -> Any:
        return unpack_attributes("conv_s8", self.constant(_ATTRIBUTES))

    @cached_property
    def taps(self) -> Array:
        """The weights less their zero point: [filters, taps, depth], or [1, taps, channels]."""
        weights = self.constant(_WEIGHTS)
        shifted: Array = weights.astype(np.int16) - np.int16(self.fields.weight_zero_point)
        return shifted.reshape(len(weights), -1, weights.shape[-1])

    def _filter_changes(self, filters: Array) -> dict[int, Change]:
        changes = {}
        if self.constant(_BIAS).size:
            changes[_BIAS] = _sliced(self.constant(_BIAS).reshape(-1), 0, filters)
        if self.constant(_SCALES).size > 2:
            changes[_SCALES] = _sliced(self.constant(_SCALES).reshape(-1, 2), 0, filters)
        return changes


class _Depthwise(_Convolution):
    def independent(self, constant: Masks) -> Array:
        mask: Array = constant[self.x] | ~self.taps.any(axis=(0, 1))
        return mask

    def changes(self, kept: Masks) -> dict[int, Change]:
        weights = self.constant(_WEIGHTS)
        fields = unpack_attributes("conv_s8", self.constant(_ATTRIBUTES))
        assert fields is not None
        fields.geometry.groups = int(kept[self.y].sum())
        return {
            _WEIGHTS: _sliced(weights, weights.ndim - 1, kept[self.y]),
            _ATTRIBUTES: _as_words(fields),
            **self._filter_changes(kept[self.y]),
        }


class Mixing(_Convolution):
    """A convolution or a dense layer, each of whose filters may read every input channel."""

    absorbed: Array
    """For each input channel, the constant less the zero point that a bias can hold in its place,
    or 0."""
    can_absorb: Array
    """The mask of those channels."""

    @property
    def ties(self) -> bool:
        return False

    def is_valid(self) -> bool:
        return bool(self.fields.geometry.groups == 1)

    @cached_property
    def _reads(self) -> Array:
        """[filters, input channels]"""
        return np.asarray(self.taps.any(axis=1))

    def _sees_padding(self) -> bool:
        """Whether some output lacks some tap."""
        if self.call.function == _TRANSPOSED:
            return True
        geometry, window = self.fields.geometry, self.constant(_WEIGHTS).shape[1:-1]
        if not window:
            return (
                self.x.shape[0] != self.y.shape[0]
                or any(geometry.padding)
                or (geometry.strides[1] != 1)
            )
        return any(
            geometry.padding[axis]
            or (self.y.shape[1 + axis] - 1) * geometry.strides[axis]
            + (taps - 1) * geometry.dilations[axis]
            >= self.x.shape[1 + axis]
            for axis, taps in enumerate(window)
        )

    def absorb(self, constants: Constants) -> None:
        """Padding counts as the zero point, so beside it no other constant adds the same to
        every output."""
        offsets = constants.values.astype(np.int64) - self.fields.input_zero_point
        self.can_absorb = constants.mask & ((offsets == 0) | (not self._sees_padding()))
        self.absorbed = np.where(self.can_absorb, offsets, 0)

    def independent(self, constant: Masks) -> Array:
        return np.asarray(~self._reads[:, ~constant[self.x]].any(axis=1))

    def needs(self, filters: Array) -> Array:
        """The input channels that these filters cannot do without."""
        return np.asarray(self._reads[filters].any(axis=0) & ~self.can_absorb)

    def changes(self, kept: Masks) -> dict[int, Change]:
        filters, gone = kept[self.y], ~kept[self.x]
        weights = self.constant(_WEIGHTS)
        changes = self._filter_changes(filters)
        changes[_WEIGHTS] = Change(
            np.compress(~gone, weights[filters], -1), {0: filters, weights.ndim - 1: ~gone}
        )
        terms = self.taps[filters].sum(axis=1, dtype=np.int64)[:, gone] @ self.absorbed[gone]
        if terms.any():
            # Sums wrap in the kernels too.
            bias = changes.get(_BIAS, Change(np.zeros(len(terms), np.int32)))
            changes[_BIAS] = bias._replace(data=(bias.data + terms).astype(np.int32))
        return changes


_STEPS: dict[str, type[Step]] = {
    VIEW: _View,
    "packrt.lookup": _ByChannel,
    "packrt.pool2d_s8": _ByChannel,
    "packrt.average_pool2d_s8_halves_up": _ByChannel,
    "packrt.resize_bilinear_s8": _ByChannel,
    "packrt.resize_bilinear_s8_in_floats": _ByChannel,
    "packrt.reduce_s8": _Reduction,
    "packrt.add_s8": _Arithmetic,
    "packrt.binary_s8": _Arithmetic,
    **dict.fromkeys(_DEPTHWISE, _Depthwise),
    **dict.fromkeys(_MIXING, Mixing),
}


def has_zero_slices(call: Call) -> bool:
    """Whether a filter or an input channel has only zeros. Without one, no channel is dead."""
    if call.function not in CONVOLUTIONS or len(call.inputs) != _ATTRIBUTES + 1:
        return False
    weights, attributes = call.inputs[_WEIGHTS].data, call.inputs[_ATTRIBUTES].data
    fields = None if attributes is None else unpack_attributes("conv_s8", attributes)
    if fields is None or weights is None or not weights.size or weights.ndim < 2:
        return False
    used = (weights != fields.weight_zero_point).reshape(len(weights), -1, weights.shape[-1])
    return not (used.any(axis=(1, 2)).all() and used.any(axis=(0, 1)).all())


def _step_of(call: Call) -> Step | None:
    kind = _STEPS.get(call.function)
    if not kind or len(call.outputs) != 1 or str(call.attrs.get("flatten_data", 0)) != "0":
        return None
    computed = call.inputs[: 2 if kind is _Arithmetic else 1]
    tensors = [*computed, *call.outputs]
    understood = (
        computed
        and not call.attrs.get("Compiler")
        and all(each.data is not None for each in call.inputs[len(computed) :])
        and all(each.dtype == "int8" and math.prod(each.shape) for each in tensors)
        and all(each.shape or each.data is not None for each in tensors)
    )
    return kind(call) if understood else None


def steps_of(network: Network) -> list[Step]:
    """In order. Each kernel runs once on the constant channels, which checks its arguments, and
    gives the values that it would on a device."""
    steps: list[Step] = []
    known: dict[Tensor, Constants] = {}
    table = FunctionTable({})

    def constants_of(tensor: Tensor) -> Constants:
        nothing = Constants(np.zeros(tensor.channels, bool), np.zeros(tensor.channels, np.int8))
        return known.get(tensor, nothing)

    def sample(tensor: Tensor) -> Array:
        if tensor.data is not None:
            return tensor.data
        return np.broadcast_to(constants_of(tensor).values, tensor.shape).copy()

    for step in filter(None, map(_step_of, network.calls)):
        try:
            if isinstance(step, _View) and not step.is_valid():
                continue
            pixels = step.run(list(map(sample, step.call.inputs)), table).reshape(
                -1, step.y.channels
            )
        except Error:
            # Planning says what is wrong with the call.
            continue
        if not step.is_valid():
            continue
        masks = {each: constants_of(each).mask for each in step.call.inputs}
        uniform = (pixels == pixels[0]).all(axis=0)
        known[step.y] = Constants(step.independent(masks) & uniform, pixels[0].copy())
        if isinstance(step, Mixing):
            step.absorb(constants_of(step.x))
        steps.append(step)
    return steps
