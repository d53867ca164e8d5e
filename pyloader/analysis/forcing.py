"""Running the reference on the model's own tensors.

In a forced run, each of the reference's tensors is replaced by the model's as soon as it is made.
Each of its layers then starts from the very values that the model's layer had, so what still
differs is that layer's own doing.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from pyloader.analysis.references import RunReference, stored_for
from pyloader.analysis.tensors import Tensor, Traced
from pyloader.base.arrays import Array
from pyloader.datasets.dataset import DataSet
from pyloader.datasets.feeds import Values
from pyloader.model.model import Model
from pyloader.model.real_values import dequantized


@dataclass(frozen=True)
class Trace:
    """One run."""

    inputs: list[Values]
    stored: Mapping[Tensor, Array]

    def real(self, tensor: Tensor) -> Array:
        """Flat. An infinity, as in a mask, would drown every other value."""
        real = dequantized(tensor.spec, self.stored[tensor]).astype(np.float64).ravel()
        return real if np.isfinite(real).all() else np.nan_to_num(real, posinf=0, neginf=0)


class TwoModels:
    def __init__(
        self, model: Model, original: Model, reference: RunReference, data: DataSet, resets: bool
    ) -> None:
        self.ours, self.theirs = Traced(model), Traced(original)
        self.input_pairs = {
            self.ours.inputs[source]: tensor
            for source, tensor in zip(reference.input_sources, self.theirs.inputs, strict=True)
        }
        self._reference, self._data, self._resets = reference, data, resets

    def _their_inputs(self, inputs: list[Values]) -> list[Array]:
        return [array[0, ...] for array in self._reference.inputs_for(inputs)]

    def plain_runs(self, samples: int) -> Iterator[Trace]:
        """With the tensors of both models."""
        ours, theirs = self.ours.model.stream(), self.theirs.model.stream()
        for block in self._data.blocks(samples):
            for run in range(len(block.inputs[0].stored)):
                if self._resets:
                    ours.reset()
                    theirs.reset()
                inputs = [values.runs(slice(run, run + 1)) for values in block.inputs]
                stored = self.ours.run(ours, [values.stored[0, ...] for values in inputs])
                yield Trace(inputs, stored | self.theirs.run(theirs, self._their_inputs(inputs)))

    def forced_run(self, stream: Model, forcing: Mapping[Tensor, Tensor], plain: Trace) -> Trace:
        """`forcing` gives our tensor for each of the reference's that is replaced."""

        def replacement(theirs: Tensor) -> Array | None:
            if theirs not in forcing:
                return None
            return stored_for(theirs.spec, plain.real(forcing[theirs])).reshape(theirs.spec.shape)

        inputs = []
        for ours in self.ours.inputs:
            read = forcing.get(self.input_pairs.get(ours, ours), ours)
            real = plain.real(read).reshape(1, *ours.spec.shape)
            stored = (
                plain.inputs[ours.position].stored if read is ours else stored_for(ours.spec, real)
            )
            inputs.append(Values(ours.spec, stored, real))
        if self._resets:
            stream.reset()
        return Trace(inputs, self.theirs.run(stream, self._their_inputs(inputs), replacement))


def forcing_of(pairs: Mapping[Tensor, Tensor]) -> dict[Tensor, Tensor]:
    """Where a conversion shares a partner with its source, later layers read the conversion."""
    return {theirs: ours for ours, theirs in pairs.items()}
