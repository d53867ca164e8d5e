"""Finding which tensors of two models correspond.

Converters rename, fuse and reorder nodes, so the evidence is the values: two tensors correspond if
they rise and fall together. A layer that is too damaged for that is placed by its neighbours.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from pyloader.analysis.forcing import TwoModels
from pyloader.analysis.tensors import Tensor
from pyloader.base.arrays import Array
from pyloader.datasets.columns import squeezed
from pyloader.model.real_values import dequantized

Sketches = Mapping[Tensor, Array]
"""Some stored values of each tensor, taken from the same places in all tensors of one size."""

_SKETCH_VALUES = 512
_SURE_CORRELATION = 0.9
_LEAST_TABLE_CORRELATION = 0.5
_MOST_ERROR_BETWEEN_KINDS = 0.25
_CANDIDATES_EACH = 8
_BONUS = 0.3
"""For a like kernel or name. It is worth as much as a quarter less unexplained variance."""


@lru_cache(maxsize=64)
def _sketched_places(size: int) -> Array:
    return np.random.default_rng(0).choice(size, min(size, _SKETCH_VALUES), replace=False)


def sketch(values: Array) -> Array:
    return np.asarray(values.reshape(-1)[_sketched_places(values.size)])


def _size(tensor: Tensor) -> int:
    return math.prod(tensor.spec.shape)


def _lacks_scale(tensor: Tensor) -> bool:
    return tensor.spec.dtype.kind in "iu" and tensor.spec.scale is None


def _finite(values: Array) -> Array:
    return np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)


def _standardized(sketches: Sequence[Array]) -> Array:
    """The product of two rows is their correlation. That of a constant is 0."""
    rows = _finite(np.stack(sketches))
    rows -= rows.mean(axis=1, keepdims=True)
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300))


def _fit_scale(tensor: Tensor, stored: Array, real: Array) -> None:
    """For a file that does not keep its scales: the line through the values that did not clip."""
    limits = np.iinfo(stored.dtype)
    inside = (stored > limits.min) & (stored < limits.max)
    steps, real = stored[inside].astype(np.float64), _finite(real)[inside]
    if steps.size and steps.var():
        scale = float(((steps - steps.mean()) * real).mean() / steps.var())
        if scale > 0:
            zero_point = round(steps.mean() - real.mean() / scale)
            tensor.spec = replace(tensor.spec, scale=scale, zero_point=zero_point)


class _Pairing:
    def __init__(
        self, models: TwoModels, sketches: Sketches, refuted: Collection[tuple[Tensor, Tensor]]
    ) -> None:
        ours, theirs = models.ours, models.theirs
        self._ours, self._sketches, self._refuted = ours, sketches, refuted
        self._progress = {
            tensor: index / len(model.layers)
            for model in (ours, theirs)
            for index, tensor in enumerate(model.layers)
        }
        self._theirs_by_size: dict[int, list[Tensor]] = defaultdict(list)
        for tensor in theirs.layers:
            self._theirs_by_size[_size(tensor)].append(tensor)
        self.pairs = dict(models.input_pairs)

    def _real(self, tensor: Tensor) -> Array:
        return _finite(dequantized(tensor.spec, self._sketches[tensor]))

    def _score(self, ours: Tensor, theirs: Tensor, correlation: float) -> float:
        likeness = (ours.family == theirs.family) + (ours.spec.name == theirs.spec.name)
        distance = abs(self._progress[ours] - self._progress[theirs])
        return -math.log(1.0001 - max(correlation, 0) ** 2) + _BONUS * likeness - distance / 100

    def _are_plausible(self, ours: Tensor, theirs: Tensor) -> bool:
        """Kernels of two kinds may correlate and yet be different steps of one formula."""
        if ours.family == theirs.family:
            return True
        if ours.is_conversion or theirs.is_conversion:
            return False
        if _lacks_scale(ours) or _lacks_scale(theirs):
            return True
        error = np.linalg.norm(self._real(ours) - self._real(theirs))
        return bool(error <= _MOST_ERROR_BETWEEN_KINDS * np.linalg.norm(self._real(theirs)))

    def _correlated(self) -> Iterator[tuple[float, Tensor, Tensor]]:
        for size, others in self._theirs_by_size.items():
            own = [tensor for tensor in self._ours.layers if _size(tensor) == size]
            if not own:
                continue
            first, second = (_standardized([self._sketches[t] for t in ts]) for ts in (own, others))
            for tensor, correlations in zip(own, first @ second.T, strict=True):
                sure = np.flatnonzero(correlations >= _SURE_CORRELATION).tolist()
                scored = [(self._score(tensor, others[i], correlations[i]), i) for i in sure]
                for score, index in sorted(scored, reverse=True)[:_CANDIDATES_EACH]:
                    if self._are_plausible(tensor, others[index]):
                        yield score, tensor, others[index]

    def pair_by_values(self) -> None:
        taken = set(self.pairs.values())
        for _, ours, theirs in sorted(self._correlated(), key=lambda found: -found[0]):
            if (
                ours not in self.pairs
                and theirs not in taken
                and (ours, theirs) not in self._refuted
            ):
                self.pairs[ours] = theirs
                taken.add(theirs)

    def _best_neighbour(self, ours: Tensor, candidates: Sequence[Tensor]) -> Tensor | None:
        scores = {}
        for theirs in candidates:
            first, second = _standardized([self._sketches[ours], self._sketches[theirs]])
            correlation = float(first @ second)
            # A table may stand for any run of elementwise operators.
            is_table = ours.family == "lookup" and correlation >= _LEAST_TABLE_CORRELATION
            if is_table or (ours.family, ours.position) == (theirs.family, theirs.position):
                scores[theirs] = self._score(ours, theirs, correlation)
        return max(scores, key=scores.__getitem__, default=None)

    def pair_by_neighbours(self) -> None:
        """Two tensors that come from the same paired ones, by the same kind of kernel."""
        taken = set(self.pairs.values())
        anchors: dict[Tensor, frozenset[Tensor]] = {}
        for ours in self._ours.layers:
            anchors[ours] = frozenset().union(
                *({self.pairs[s]} if s in self.pairs else anchors.get(s, ()) for s in ours.sources)
            )
            if ours not in self.pairs:
                candidates = [
                    theirs
                    for theirs in self._theirs_by_size[_size(ours)]
                    if theirs not in taken
                    and (ours, theirs) not in self._refuted
                    and squeezed(theirs.spec.shape) == squeezed(ours.spec.shape)
                    and nearest_among(theirs, taken) == anchors[ours]
                ]
                if found := self._best_neighbour(ours, candidates):
                    self.pairs[ours] = found
                    taken.add(found)
                elif ours.is_conversion and (partner := self.pairs.get(ours.sources[0])):
                    self.pairs[ours] = partner

    def fit_missing_scales(self) -> None:
        for ours, theirs in self.pairs.items():
            for tensor, other in (ours, theirs), (theirs, ours):
                if tensor.node and _lacks_scale(tensor) and not _lacks_scale(other):
                    _fit_scale(tensor, self._sketches[tensor], self._real(other))


def nearest_among(tensor: Tensor, chosen: set[Tensor]) -> set[Tensor]:
    """The first of `chosen` on each way back from a tensor."""
    pending, seen = list(tensor.sources), set(tensor.sources)
    while pending:
        if (source := pending.pop()) not in chosen:
            pending += (each for each in source.sources if each not in seen)
            seen.update(source.sources)
    return seen & chosen


def paired_tensors(
    models: TwoModels, sketches: Sketches, refuted: Collection[tuple[Tensor, Tensor]] = ()
) -> dict[Tensor, Tensor]:
    """For each of our tensors that has one, the reference's, in our running order.

    Only a conversion shares one, with its source. An integer tensor with no scale gets one.
    """
    pairing = _Pairing(models, sketches, refuted)
    pairing.pair_by_values()
    pairing.pair_by_neighbours()
    pairing.fit_missing_scales()
    return {
        tensor: pairing.pairs[tensor]
        for tensor in (*models.ours.inputs, *models.ours.layers)
        if tensor in pairing.pairs and _lacks_scale(tensor) == _lacks_scale(pairing.pairs[tensor])
    }
