"""The error of each layer, from a reference model."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from pyloader.analysis.forcing import TwoModels, forcing_of
from pyloader.analysis.metrics import cosine
from pyloader.analysis.pairing import paired_tensors, sketch
from pyloader.analysis.references import RunReference
from pyloader.analysis.refuting import refuted_pairs
from pyloader.analysis.tensors import Tensor
from pyloader.base.arrays import Array
from pyloader.datasets.dataset import DataSet
from pyloader.model.model import Model
from pyloader.model.real_values import is_quantized, real_range

_PAIRING_SAMPLES = 16
_REFUTING_RUNS = 2


@dataclass(frozen=True)
class LayerError:
    """Errors are root mean squares, as a share of that of the reference's tensor."""

    node: int | None
    """None for a quantized input."""
    name: str
    function: str
    reference_name: str
    error: float
    """So far, with all that earlier layers did."""
    added_error: float
    saturation: float | None
    """The share of values that lie outside what the tensor can hold. None for floats."""
    cosine: float
    rank: int = 0
    """1 for the layer that adds the most."""


class _Sums:
    def __init__(self, tensor: Tensor, partner: Tensor) -> None:
        self._tensor, self._partner = tensor, partner
        self._error = self._added = self._product = self._our_energy = self._their_energy = 0.0
        self._values = self._saturated = 0

    def add(self, ours: Array, theirs: Array, ideal: Array) -> None:
        """`ideal` is what the reference's layer makes of our layer's inputs."""
        self._error += np.square(ours - theirs).sum()
        self._added += np.square(ours - ideal).sum()
        self._product += (ours * theirs).sum()
        self._our_energy += np.square(ours).sum()
        self._their_energy += np.square(theirs).sum()
        self._values += ours.size
        if is_quantized(self._tensor.spec):
            low, high = real_range(self._tensor.spec, margin=1)
            self._saturated += int(np.count_nonzero((ideal < low) | (ideal > high)))

    def result(self) -> LayerError:
        node, spec = self._tensor.node, self._tensor.spec
        energy = self._their_energy or self._our_energy or 1
        return LayerError(
            node=node.index if node else None,
            name=node.name if node else spec.name,
            function=node.function if node else "input",
            reference_name=(self._partner.node or self._partner.spec).name,
            error=math.sqrt(self._error / energy),
            added_error=math.sqrt(self._added / energy),
            saturation=self._saturated / self._values if is_quantized(spec) else None,
            cosine=cosine(self._product, self._our_energy, self._their_energy),
        )


def _pairs(models: TwoModels, samples: int) -> dict[Tensor, Tensor]:
    pieces, first_runs = defaultdict(list), []
    for number, run in enumerate(models.plain_runs(min(samples, _PAIRING_SAMPLES))):
        if number < _REFUTING_RUNS:
            first_runs.append(run)
        for tensor, values in run.stored.items():
            pieces[tensor].append(sketch(values))
    sketches = {tensor: np.concatenate(each) for tensor, each in pieces.items()}
    pairs = paired_tensors(models, sketches)
    if refuted := refuted_pairs(models, pairs, first_runs):
        # The tensors that this frees may have better partners.
        pairs = paired_tensors(models, sketches, refuted)
        refuted = refuted_pairs(models, pairs, first_runs)
    return dict(pair for pair in pairs.items() if pair not in refuted)


def _errors(models: TwoModels, pairs: Mapping[Tensor, Tensor], samples: int) -> list[LayerError]:
    sums = {
        ours: _Sums(ours, theirs)
        for ours, theirs in pairs.items()
        if ours.node or is_quantized(ours.spec)
    }
    stream, forcing = models.theirs.model.stream(), forcing_of(pairs)
    for plain in models.plain_runs(samples):
        forced = models.forced_run(stream, forcing, plain)
        # In our order of axes, which the reference's inputs need not have.
        given = {
            theirs: plain.inputs[ours.position].real.astype(np.float64).ravel()
            for ours, theirs in models.input_pairs.items()
        }
        for ours, each in sums.items():
            theirs = pairs[ours]
            original = given[theirs] if theirs in given else plain.real(theirs)
            if ours.is_conversion and pairs.get(ours.sources[0]) is theirs:
                ideal = plain.real(ours.sources[0])
            else:
                ideal = forced.real(theirs) if ours.node else original
            each.add(plain.real(ours), original, ideal)
    return [each.result() for each in sums.values()]


def layer_errors(
    model: Model, reference: RunReference, data: DataSet, samples: int, resets: bool
) -> tuple[LayerError, ...]:
    """In running order. There are none unless both models run on the host's CPU, at one shape."""
    original = reference.runner
    if not isinstance(original, Model) or not model.inputs:
        return ()
    if any(each._open().devices or each._stage_for(None) is not each for each in (model, original)):
        return ()
    models = TwoModels(model, original, reference, data, resets)
    layers = _errors(models, _pairs(models, samples), samples)
    order = sorted(range(len(layers)), key=lambda index: -layers[index].added_error)
    ranks = {index: rank for rank, index in enumerate(order, 1)}
    return tuple(replace(layer, rank=ranks[index]) for index, layer in enumerate(layers))
