"""Biases that hold the input's zero point, so that a microcontroller multiplies raw inputs."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import FormatError
from pyloader.base.files import parse_json
from pyloader.package.package import Package
from pyloader.runtime.native import lib
from pyloader.runtime.plan import Node, Plan

LAYOUT = "folded_bias"
PLAIN = ("packrt.conv2d_s8", "packrt.depthwise_conv2d_s8")
_SUFFIX = "_folded"
FOLDED = tuple(name + _SUFFIX for name in PLAIN)

_BIAS_ARGUMENT = 2
_INPUT_ZERO_POINT, _WEIGHT_ZERO_POINT, _ATTRIBUTE_COUNT = 7, 8, 12


@dataclass(frozen=True)
class Fold:
    """The names of the constants of one or more nodes, which alone read the bias."""

    function: str
    bias: str
    weights: str
    attributes: str
    nodes: tuple[int, ...] = ()

    def _channels(self, params: Mapping[str, Array]) -> Array:
        """A row of weights for each output channel."""
        weights = params[self.weights]
        rows = np.moveaxis(weights, -1, 0) if "depthwise" in self.function else weights
        return rows.reshape(len(rows), -1)

    def fits(self, params: Mapping[str, Array]) -> bool:
        bias, weights, attributes = (params[n] for n in (self.bias, self.weights, self.attributes))
        return bool(
            bias.dtype == attributes.dtype == np.int32
            and weights.dtype == np.int8
            and weights.size
            and weights.ndim
            and bias.size == len(self._channels(params))
            and attributes.size == _ATTRIBUTE_COUNT
            and attributes.flat[_WEIGHT_ZERO_POINT] == 0
        )

    def other_bias(self, params: Mapping[str, Array]) -> Array:
        """The folded bias from the plain one, or the reverse. Sums wrap, so nothing is lost."""
        bias = params[self.bias]
        zero_point = int(params[self.attributes].flat[_INPUT_ZERO_POINT])
        sums = self._channels(params).sum(axis=1, dtype=np.int64).reshape(bias.shape)
        other: Array = bias + sums * (zero_point if self.function in FOLDED else -zero_point)
        return other.astype(np.int32)


def plain_name(function: str) -> str:
    return function.removesuffix(_SUFFIX) if function in FOLDED else function


def find_folds(plan: Plan, params: Mapping[str, Array], functions: Sequence[str]) -> list[Fold]:
    """Of the nodes that call `functions`, which are PLAIN or FOLDED."""
    constants = set(plan.indices(lib.PACKRT_WEIGHTS))
    readers = Counter(spec.name for node in plan.nodes for spec in node.inputs)
    readers.update(spec.name for spec in plan.outputs)

    def fold_of(node: Node) -> Fold | None:
        if node.function not in functions or len(node.inputs) != 5:
            return None
        places = (_BIAS_ARGUMENT, 1, 4)
        arguments = plan.arguments(node.index)
        if not constants.issuperset(arguments[place] for place in places):
            return None
        bias, weights, attributes = (node.inputs[place].name for place in places)
        return Fold(node.function, bias, weights, attributes)

    found: dict[Fold, list[int]] = defaultdict(list)
    for node in plan.nodes:
        if fold := fold_of(node):
            found[fold].append(node.index)
    return [
        replace(fold, nodes=tuple(nodes))
        for fold, nodes in found.items()
        if readers[fold.bias] == len(nodes) and fold.fits(params)
    ]


def derived_metadata(folds: Sequence[Fold]) -> dict[str, Any]:
    return {f.bias: {"layout": LAYOUT, "from": [f.bias, f.weights, f.attributes]} for f in folds}


def with_other_biases(params: Mapping[str, Array], folds: Sequence[Fold]) -> dict[str, Array]:
    return {**params, **{fold.bias: fold.other_bias(params) for fold in folds}}


def switched(package: Package, folds: Sequence[Fold]) -> Package:
    """Folds plain nodes, and unfolds folded ones. A graph that already has the wanted names, as a
    bundle's own does, keeps its bytes."""
    if not folds:
        return package
    graph, renamed = parse_json(package.graph_json, "the graph"), False
    try:
        calls = [node for node in graph["nodes"] if node["op"] != "null"]
        for fold in folds:
            name = fold.function
            wanted = plain_name(name) if name in FOLDED else name + _SUFFIX
            for index in fold.nodes:
                attrs = calls[index].get("attrs") or calls[index]["attr"]
                renamed |= attrs["func_name"] != wanted
                attrs["func_name"] = wanted
    except (AttributeError, LookupError, TypeError):
        raise FormatError("the stage's graph does not follow its plan") from None
    return replace(
        package,
        graph_json=json.dumps(graph).encode() if renamed else package.graph_json,
        params=with_other_biases(package.params, folds),
    )
