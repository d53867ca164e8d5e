"""Finding pairs of tensors that rise and fall together, and yet are not one quantity.

One converter may fold a factor into a layer, where another applies it two layers on. Forcing such a
tensor on the reference makes a later layer look wrong, and leaving it alone makes both look right.
A real fault never goes away like that.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from pyloader.analysis.forcing import Trace, TwoModels, forcing_of
from pyloader.analysis.pairing import nearest_among
from pyloader.analysis.tensors import Tensor

_SUSPICIOUS_ERROR = 0.05
_MOST_SUSPECTS = 48
_MOST_LAYERS_BACK = 4
_SHARE_LEFT_BY_A_CURE = 0.2


class _Trials:
    def __init__(
        self, models: TwoModels, pairs: Mapping[Tensor, Tensor], runs: Sequence[Trace]
    ) -> None:
        self._models, self._runs = models, runs
        self._forcing = forcing_of(pairs)
        self._forced = set(self._forcing)
        self._makers = forcing_of(dict(reversed(list(pairs.items()))))
        self.layers = [theirs for theirs in self._forcing if theirs.node]

    def errors(self, layers: Sequence[Tensor], spared: Collection[Tensor] = ()) -> Sequence[float]:
        """What these tensors of the reference add, if those `spared` are not forced."""
        forcing = {theirs: ours for theirs, ours in self._forcing.items() if theirs not in spared}
        stream = self._models.theirs.model.stream()
        added, energy = np.zeros((2, len(layers)))
        for plain in self._runs:
            forced = self._models.forced_run(stream, forcing, plain)
            for index, theirs in enumerate(layers):
                ours = plain.real(self._makers[theirs])
                added[index] += np.square(ours - forced.real(theirs)).sum()
                energy[index] += np.square(plain.real(theirs)).sum()
        return list(np.sqrt(added / np.where(energy, energy, np.inf)))

    def cure(self, suspect: Tensor, error: float) -> set[Tensor]:
        """The fewest earlier tensors without which the suspect's error goes away, if any."""

        def is_cured(spared: Collection[Tensor]) -> bool:
            return self.errors([suspect], spared)[0] < _SHARE_LEFT_BY_A_CURE * error

        spared: set[Tensor] = set()
        for _ in range(_MOST_LAYERS_BACK):
            earlier = {each for each in nearest_among(suspect, self._forced - spared) if each.node}
            if not earlier:
                break
            spared |= earlier
            if is_cured(spared):
                for tensor in [each for each in self.layers if each in spared]:
                    if is_cured(spared - {tensor}):
                        spared.remove(tensor)
                return spared
        return set()


def refuted_pairs(
    models: TwoModels, pairs: Mapping[Tensor, Tensor], runs: Sequence[Trace]
) -> set[tuple[Tensor, Tensor]]:
    trials = _Trials(models, pairs, runs)
    errors = zip(trials.layers, trials.errors(trials.layers), strict=True)
    refuted: set[Tensor] = set()
    for suspect, error in sorted(errors, key=lambda found: -found[1])[:_MOST_SUSPECTS]:
        if error > _SUSPICIOUS_ERROR and suspect not in refuted:
            refuted |= trials.cure(suspect, error)
    return {(ours, theirs) for ours, theirs in pairs.items() if theirs in refuted}
