"""Weight layouts: other forms of a constant, each read by kernels of other names.

They are applied before planning. A bundle's own graph stays plain, and each layout has an inverse,
so that the plain model can be had back.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyloader.base.arrays import Array
from pyloader.package.graph_json import Call, GraphDocument
from pyloader.package.package import Package
from pyloader.runtime.attributes import unpack_attributes
from pyloader.runtime.native import lib
from pyloader.runtime.plan import Plan
from pyloader.targets.cpus import Target


@dataclass(frozen=True, eq=False)
class WeightLayout:
    """`fits`, `pack` and `unpack` take the plain kernel's name, and then the `constants`."""

    name: str
    """As a bundle's metadata has it."""
    kernels: Mapping[str, str]
    """For each plain kernel, the one that reads the layout."""
    input_count: int
    constants: tuple[int, ...]
    """Positions among the inputs: of the one that is laid out, then of those it depends on."""
    suits: Callable[[Target], bool]
    fits: Callable[..., bool]
    pack: Callable[..., Array]
    unpack: Callable[..., Array]


# Biases that hold the input's zero point, so that a microcontroller multiplies raw inputs.
_CONV, _DEPTHWISE = "packrt.conv2d_s8", "packrt.depthwise_conv2d_s8"
_WEIGHTS, _BIAS, _ATTRIBUTES = 1, 2, 4


def _weights_by_channel(kernel: str, weights: Array) -> Array:
    rows = np.moveaxis(weights, -1, 0) if kernel == _DEPTHWISE else weights
    return rows.reshape(len(rows), -1)


def _bias_can_hold_zero_point(kernel: str, bias: Array, weights: Array, attributes: Array) -> bool:
    fields = unpack_attributes("conv_s8", attributes)
    return (
        fields is not None
        and fields.weight_zero_point == 0
        and bias.dtype == np.int32
        and weights.dtype == np.int8
        and weights.size > 0
        and weights.ndim > 0
        and bias.size == len(_weights_by_channel(kernel, weights))
    )


def _zero_point_terms(kernel: str, bias: Array, weights: Array, attributes: Array) -> Array:
    """What the input's zero point adds to each channel. Sums wrap, so nothing is lost."""
    fields = unpack_attributes("conv_s8", attributes)
    assert fields is not None
    sums = _weights_by_channel(kernel, weights).sum(axis=1, dtype=np.int64)
    terms: Array = (sums * fields.input_zero_point).astype(np.int32)
    return terms.reshape(bias.shape)


LAYOUTS = (
    WeightLayout(
        name="folded_bias",
        kernels={_CONV: f"{_CONV}_folded", _DEPTHWISE: f"{_DEPTHWISE}_folded"},
        input_count=5,
        constants=(_BIAS, _WEIGHTS, _ATTRIBUTES),
        suits=lambda target: target.microcontroller,
        fits=_bias_can_hold_zero_point,
        pack=lambda kernel, bias, *rest: bias - _zero_point_terms(kernel, bias, *rest),
        unpack=lambda kernel, bias, *rest: bias + _zero_point_terms(kernel, bias, *rest),
    ),
)
_PLAIN_NAMES = {packed: plain for layout in LAYOUTS for plain, packed in layout.kernels.items()}
PLAIN = tuple(_PLAIN_NAMES.values())
"""The kernels that some layout replaces."""


def plain_name(function: str) -> str:
    return _PLAIN_NAMES.get(function, function)


@dataclass(frozen=True)
class LayoutUse:
    """One constant in a layout, and the calls that alone read it."""

    layout: WeightLayout
    plain_kernel: str
    constants: tuple[str, ...]
    calls: tuple[int, ...] = ()

    @property
    def weight(self) -> str:
        return self.constants[0]

    def _arrays(self, params: Mapping[str, Array]) -> list[Array]:
        arrays = (params[name] for name in self.constants)
        return [array.astype(array.dtype.newbyteorder("="), copy=False) for array in arrays]

    def fits(self, params: Mapping[str, Array]) -> bool:
        return self.layout.fits(self.plain_kernel, *self._arrays(params))

    def packed(self, plain_params: Mapping[str, Array]) -> Array:
        return self.layout.pack(self.plain_kernel, *self._arrays(plain_params))

    def unpacked(self, stored_params: Mapping[str, Array]) -> Array:
        return self.layout.unpack(self.plain_kernel, *self._arrays(stored_params))


def _find_uses(
    layout_of: Mapping[str, WeightLayout],
    calls: Sequence[Call],
    outputs: Sequence[str],
    params: Mapping[str, Array],
) -> list[LayoutUse]:
    found: dict[LayoutUse, list[int]] = defaultdict(list)
    for index, call in enumerate(calls):
        layout = layout_of.get(call.function)
        if not layout or len(call.inputs) != layout.input_count:
            continue
        names = tuple(call.inputs[position] for position in layout.constants)
        if call.argument_positions.issuperset(layout.constants) and all(n in params for n in names):
            found[LayoutUse(layout, plain_name(call.function), names)].append(index)
    readers = Counter([*outputs, *(name for call in calls for name in call.inputs)])
    return [
        replace(use, calls=tuple(indices))
        for use, indices in found.items()
        if readers[use.weight] == len(indices) and use.fits(params)
    ]


def with_layouts(
    package: Package, layouts: Collection[WeightLayout]
) -> tuple[Package, list[LayoutUse]]:
    """The package to plan, with every constant that can be in one of these layouts."""
    layout_of = {kernel: layout for layout in layouts for kernel in layout.kernels}
    if layout_of.keys().isdisjoint(package._graph.functions):
        return package, []
    graph = GraphDocument(package.graph_json)
    # A device may supply a built-in kernel's name in its own way.
    if graph.devices - {lib.PACKRT_DEVICE_CPU}:
        return package, []
    uses = _find_uses(layout_of, graph.calls(), graph.output_names(), package.params)
    if not uses:
        return package, []
    kernels = {call: use.layout.kernels[use.plain_kernel] for use in uses for call in use.calls}
    params = {**package.params, **{use.weight: use.packed(package.params) for use in uses}}
    return replace(package, graph_json=graph.calling(kernels), params=params), uses


def uses_in_plan(plan: Plan, stored_params: Callable[[], Mapping[str, Array]]) -> list[LayoutUse]:
    """The plan tells, so a stage that has lost its metadata is no different."""
    layout_of = {kernel: layout for layout in LAYOUTS for kernel in layout.kernels.values()}
    if layout_of.keys().isdisjoint(plan.functions):
        return []
    weights = set(plan.indices(lib.PACKRT_WEIGHTS))
    calls = [
        Call(
            node.function,
            [spec.name for spec in node.inputs],
            {place for place, tensor in enumerate(plan.arguments(node.index)) if tensor in weights},
        )
        for node in plan.nodes
    ]
    return _find_uses(layout_of, calls, [spec.name for spec in plan.outputs], stored_params())


def derived_metadata(uses: Sequence[LayoutUse]) -> dict[str, Any]:
    return {use.weight: {"layout": use.layout.name, "from": list(use.constants)} for use in uses}
