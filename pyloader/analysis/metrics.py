"""Measures that are summed a block at a time, so that their memory does not grow with the set."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pyloader.base.arrays import Array

NO_CLASS = -1
"""The answer of a model whose scores have a NaN. It is always wrong."""
_MOST_CLASSES_IN_A_MATRIX = 1024
_WORST_SAMPLES = 5


@dataclass(frozen=True)
class ClassScore:
    name: str
    support: int
    """How many labels have this class."""
    precision: float | None
    """None if the model never chose it."""
    recall: float | None
    """None if no label has it."""


@dataclass(frozen=True)
class Classification:
    output: str
    correct: int
    total: int
    top_k: dict[int, float]
    classes: tuple[ClassScore, ...]
    confusion: list[list[int]] | None
    """A row for each label, and a column for each answer. None with over 1,024 classes."""


@dataclass(frozen=True)
class WorstSample:
    sample: int
    source: str
    rmse: float
    max_error: float


@dataclass(frozen=True)
class Errors:
    """Of one output's real values, from labels or from a reference."""

    output: str
    max_error: float
    mae: float
    rmse: float
    cosine: float
    r2: float
    agreement: float | None
    """How often both have their greatest value at one place. None for a lone value."""
    worst: tuple[WorstSample, ...]


def top_classes(scores: Array) -> Array:
    """For rows of scores. The first of equal scores wins, as in NumPy."""
    return np.where(np.isnan(scores).any(axis=1), NO_CLASS, scores.argmax(axis=1))


class ClassCounter:
    def __init__(self, names: Sequence[str]) -> None:
        self._names, count = names, len(names)
        self._labelled, self._chosen, self._correct, self._ranks = np.zeros((4, count), np.int64)
        is_small = count <= _MOST_CLASSES_IN_A_MATRIX
        self._confusion = np.zeros((count, count), np.int64) if is_small else None

    def add_answers(self, answers: Array, labels: Array) -> None:
        count, answered = len(self._names), answers != NO_CLASS
        self._labelled += np.bincount(labels, minlength=count)
        self._chosen += np.bincount(answers[answered], minlength=count)
        self._correct += np.bincount(labels[answers == labels], minlength=count)
        if self._confusion is not None:
            np.add.at(self._confusion, (labels[answered], answers[answered]), 1)

    def add_scores(self, scores: Array, labels: Array) -> None:
        answers = top_classes(scores)
        self.add_answers(answers, labels)
        own = np.take_along_axis(scores, labels[:, None], axis=1)
        is_earlier = np.arange(scores.shape[1]) < labels[:, None]
        ranks = ((scores > own) | ((scores == own) & is_earlier)).sum(axis=1)
        self._ranks += np.bincount(ranks[answers != NO_CLASS], minlength=len(self._names))

    def result(self, output: str, top_k: Sequence[int]) -> Classification:
        total = int(self._labelled.sum())
        counts = (each.tolist() for each in (self._labelled, self._chosen, self._correct))
        return Classification(
            output=output,
            correct=int(self._correct.sum()),
            total=total,
            top_k={k: int(self._ranks[:k].sum()) / total for k in top_k},
            classes=tuple(
                ClassScore(
                    name,
                    labelled,
                    right / chosen if chosen else None,
                    right / labelled if labelled else None,
                )
                for name, labelled, chosen, right in zip(self._names, *counts, strict=True)
            ),
            confusion=None if self._confusion is None else self._confusion.tolist(),
        )


def without_shared_non_finites(ours: Array, theirs: Array) -> tuple[Array, Array]:
    """As float64. An infinity or a NaN that both have is no error, so it becomes 0."""
    ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
    if not np.isfinite(ours).all():
        shared = (np.isinf(ours) & (ours == theirs)) | (np.isnan(ours) & np.isnan(theirs))
        ours[shared] = theirs[shared] = 0
    return ours, theirs


def cosine(product: float, our_energy: float, their_energy: float) -> float:
    """From sums of products and of squares. Two vectors of zeros are alike."""
    if not our_energy or not their_energy:
        return float(our_energy == their_energy)
    return float(np.clip(product / math.sqrt(our_energy) / math.sqrt(their_energy), -1, 1))


class ErrorCounter:
    """`classes` is the length of the axis along which the greatest value is looked for."""

    def __init__(self, size: int, classes: int) -> None:
        self._size, self._classes, self.has_classes = size, classes, classes > 1
        self._samples = self._agreeing = 0
        self._largest = self._absolute = self._product = self._our_energy = self._their_energy = 0.0
        # For each value of a sample. Sums from the first sample on keep a variance accurate.
        self._squared, self._origin, self._offsets, self._squared_offsets = np.zeros((4, size))
        self._worst: list[tuple[float, int, float]] = []

    def add(self, ours: Array, theirs: Array) -> None:
        """Each has a row for each sample."""
        ours, theirs = without_shared_non_finites(ours, theirs)
        errors = np.abs(ours - theirs)
        squares, largest = errors**2, errors.max(axis=1, initial=0)
        self._largest = float(np.maximum(self._largest, largest.max()))
        self._absolute += errors.sum()
        self._squared += squares.sum(axis=0)
        self._product += (ours * theirs).sum()
        self._our_energy += (ours**2).sum()
        self._their_energy += (theirs**2).sum()
        if not self._samples:
            self._origin = theirs[0]
        self._offsets += (theirs - self._origin).sum(axis=0)
        self._squared_offsets += ((theirs - self._origin) ** 2).sum(axis=0)
        if self.has_classes:
            first, second = (top_classes(a.reshape(-1, self._classes)) for a in (ours, theirs))
            self._agreeing += int((first == second).sum())
        self._note_worst(np.sqrt(squares.sum(axis=1) / max(self._size, 1)), largest)
        self._samples += len(ours)

    def _note_worst(self, rmse: Array, largest: Array) -> None:
        rmse = np.where(np.isnan(rmse), np.inf, rmse)
        for row in np.argsort(-rmse, kind="stable")[:_WORST_SAMPLES].tolist():
            if rmse[row]:
                self._worst.append((float(rmse[row]), self._samples + row, float(largest[row])))
        self._worst = sorted(self._worst, key=lambda worst: -worst[0])[:_WORST_SAMPLES]

    def _r2(self) -> float:
        """The mean over a sample's values, as scikit-learn takes it."""
        spread = self._squared_offsets - self._offsets**2 / self._samples
        scores = np.where(spread > 0, 1 - self._squared / spread, self._squared == 0)
        return float(scores.mean()) if self._size else 1.0

    def result(self, output: str, place: Callable[[int], str]) -> Errors:
        values = max(self._samples * self._size, 1)
        return Errors(
            output=output,
            max_error=self._largest,
            mae=float(self._absolute / values),
            rmse=math.sqrt(self._squared.sum() / values),
            cosine=cosine(self._product, self._our_energy, self._their_energy),
            r2=self._r2(),
            agreement=self._agreeing * self._classes / values if self.has_classes else None,
            worst=tuple(WorstSample(at, place(at), rmse, most) for rmse, at, most in self._worst),
        )
