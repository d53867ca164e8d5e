"""The error of each layer, from a reference model.

The reference runs twice. The plain run gives the error so far. In the forced run, each of its
tensors is replaced by the model's as soon as it is made, so each of its layers starts from the very
values that the model's layer had. What still differs is that layer's own doing.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from pyloader.analysis.metrics import cosine
from pyloader.analysis.pairing import paired_tensors, sketch
from pyloader.analysis.references import RunReference, stored_for
from pyloader.analysis.tensors import Tensor, Traced
from pyloader.base.arrays import Array
from pyloader.datasets.dataset import DataSet
from pyloader.datasets.feeds import Values
from pyloader.model.model import Model
from pyloader.model.real_values import dequantized, is_quantized, real_range

_PAIRING_SAMPLES = 16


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


def _real(tensor: Tensor, stored: Array) -> Array:
    """Flat. An infinity, as in a mask, would drown every other value."""
    real = dequantized(tensor.spec, stored).astype(np.float64).ravel()
    return np.nan_to_num(real, copy=False, posinf=0, neginf=0)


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


class _Study:
    def __init__(
        self, model: Model, original: Model, reference: RunReference, data: DataSet, resets: bool
    ) -> None:
        self._ours, self._theirs = Traced(model), Traced(original)
        self._reference, self._data, self._resets = reference, data, resets

    def _their_inputs(self, inputs: list[Values]) -> list[Array]:
        return [array[0, ...] for array in self._reference.inputs_for(inputs)]

    def _runs(self, samples: int) -> Iterator[tuple[list[Values], dict[Tensor, Array]]]:
        """The inputs of each run, and the stored values of both models' tensors."""
        ours, theirs = self._ours.model.stream(), self._theirs.model.stream()
        for block in self._data.blocks(samples):
            for run in range(len(block.inputs[0].stored)):
                if self._resets:
                    ours.reset()
                    theirs.reset()
                inputs = [values.runs(slice(run, run + 1)) for values in block.inputs]
                stored = self._ours.run(ours, [values.stored[0, ...] for values in inputs])
                yield inputs, stored | self._theirs.run(theirs, self._their_inputs(inputs))

    def pairs(self, samples: int) -> dict[Tensor, Tensor]:
        pieces = defaultdict(list)
        for _, stored in self._runs(min(samples, _PAIRING_SAMPLES)):
            for tensor, values in stored.items():
                pieces[tensor].append(sketch(values))
        sketches = {tensor: np.concatenate(each) for tensor, each in pieces.items()}
        return paired_tensors(self._ours, self._theirs, self._reference.input_sources, sketches)

    def _forced_run(
        self, stream: Model, forcing: Mapping[Tensor, Tensor], real: Mapping[Tensor, Array]
    ) -> dict[Tensor, Array]:
        """`forcing` gives our tensor for each of the reference's that is replaced."""

        def replacement(theirs: Tensor) -> Array | None:
            if theirs not in forcing:
                return None
            return stored_for(theirs.spec, real[forcing[theirs]]).reshape(theirs.spec.shape)

        sources = dict(zip(self._reference.input_sources, self._theirs.inputs, strict=True))
        inputs = []
        for ours in self._ours.inputs:
            values = real[forcing.get(sources.get(ours.position, ours), ours)]
            shaped = values.reshape(1, *ours.spec.shape)
            inputs.append(Values(ours.spec, stored_for(ours.spec, shaped), shaped))
        if self._resets:
            stream.reset()
        return self._theirs.run(stream, self._their_inputs(inputs), replacement)

    def errors(self, pairs: Mapping[Tensor, Tensor], samples: int) -> list[LayerError]:
        # Where a conversion shares a partner with its source, later layers read the conversion.
        forcing = {theirs: ours for ours, theirs in pairs.items()}
        sums = {
            ours: _Sums(ours, theirs)
            for ours, theirs in pairs.items()
            if ours.node or is_quantized(ours.spec)
        }
        stream = self._theirs.model.stream()
        for inputs, stored in self._runs(samples):
            real = {t: _real(t, stored[t]) for t in (*self._ours.inputs, *pairs)}
            forced = self._forced_run(stream, forcing, real)
            # In our order of axes, which the reference's inputs need not have.
            given = {
                self._theirs.inputs[index]: inputs[source].real.astype(np.float64).ravel()
                for index, source in enumerate(self._reference.input_sources)
            }
            for ours, each in sums.items():
                theirs = pairs[ours]
                plain = given[theirs] if theirs in given else _real(theirs, stored[theirs])
                if ours.is_conversion and pairs.get(ours.sources[0]) is theirs:
                    ideal = real[ours.sources[0]]
                else:
                    ideal = _real(theirs, forced[theirs]) if ours.node else plain
                each.add(real[ours], plain, ideal)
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
    study = _Study(model, original, reference, data, resets)
    layers = study.errors(study.pairs(samples), samples)
    order = sorted(range(len(layers)), key=lambda index: -layers[index].added_error)
    ranks = {index: rank for rank, index in enumerate(order, 1)}
    return tuple(replace(layer, rank=ranks[index]) for index, layer in enumerate(layers))
