"""What labels mean for a model's output, and scoring that output by them."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, TypeAlias

import numpy as np

from pyloader.analysis.metrics import NO_CLASS, ClassCounter, Classification, ErrorCounter, Errors
from pyloader.base.arrays import Array, Shape
from pyloader.base.errors import InputError, listing, quoted
from pyloader.datasets.columns import ArrayColumn, Column, first_row, squeezed
from pyloader.datasets.dataset import DataSet
from pyloader.datasets.files import RAW_SUFFIXES, suffix_of
from pyloader.datasets.folders import FolderLabels
from pyloader.runtime.inputs import positions
from pyloader.runtime.plan import TensorSpec

Task: TypeAlias = Literal["classify", "regress"]
_USUAL_TOP_K = (3, 5)
_MOST_UNNAMED_CLASSES = 1024
_CLASSES_NAMED = 40


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    """As `pyloader.evaluate` describes them."""

    output: str | int | None
    task: Task | None
    classes: Sequence[str] | None
    threshold: float
    top_k: Sequence[int] | None


class _Meaning(Enum):
    """Of the output."""

    SCORES = auto()
    """A score for each class."""
    PROBABILITY = auto()
    """One value, which chooses between two classes."""
    INDEX = auto()
    """The number of the class itself."""
    VALUES = auto()
    """What a regression estimates."""


class _Survey:
    """One pass over the labels, before the model runs."""

    def __init__(self, column: Column, rows: int) -> None:
        self.words = set(column.classes.tolist() if isinstance(column, FolderLabels) else ())
        self.least, self.greatest = math.inf, -math.inf
        self.are_whole = True
        self.are_one_hot = (squeezed(column.shape[1:]) or (1,))[-1] > 1
        for number, block in enumerate(column.blocks(rows)):
            if block.dtype.kind in "SU":
                self.words.update(np.unique(block).astype(str).tolist())
                continue
            if (row := first_row(block != block)) is not None:
                raise column.fault(number * rows + row, "the label is NaN")
            self.least, self.greatest = (
                min(self.least, block.min()),
                max(self.greatest, block.max()),
            )
            self.are_whole &= bool((block % 1 == 0).all())
            if self.are_one_hot:
                sums = block.reshape(-1, squeezed(column.shape[1:])[-1]).sum(axis=1)
                self.are_one_hot = self.are_within(2) and bool((sums == 1).all())

    def are_within(self, classes: int) -> bool:
        return bool(self.are_whole and self.least >= 0 and self.greatest < classes)


def _class_axis(label: Shape, output: Shape) -> int | None:
    """If there is one label for each row of scores. Both shapes are squeezed."""
    if output and label == output[:-1]:
        return -1
    return 0 if output and label == output[1:] else None


def _suits(label: Shape, output: Shape) -> bool:
    return label in (output, (math.prod(output),)) or _class_axis(label, output) is not None


def _counted(column: Column, data: DataSet) -> Column:
    if data.count == 1 and column.size > 1 and column.rows > 1 and column.dtype.kind == "f":
        # The targets of a lone sample need no axis of samples.
        return ArrayColumn(column.origin, column.whole()[np.newaxis])
    counts = f"there are {column.rows:,} labels for {data.count:,} samples"
    if column.rows > data.count:
        raise column.fault(data.count, f"this label has no sample: {counts}")
    if column.rows < data.count:
        is_raw = any(suffix_of(feed.column.origin) in RAW_SUFFIXES for feed in data.feeds)
        advice = "; if its values are of another type, state --dtype" if is_raw else ""
        raise InputError(
            f"{column.origin}: {counts}, so {data.place(column.rows)} has none{advice}"
        )
    if column.dtype.kind not in "SU" and not np.can_cast(column.dtype, np.float64, "same_kind"):
        raise InputError(f"{column.origin}: labels are numbers or names, not {column.dtype}")
    return column


def _scored_output(
    column: Column, specs: Sequence[TensorSpec], shapes: Sequence[Shape], named: str | int | None
) -> int:
    candidates = list(range(len(specs)))
    if named is not None:
        known = {f"{prefix}{i}": i for i in candidates for prefix in ("", "output")}
        if (index := (known | positions(specs)).get(str(named))) is None:
            raise InputError(f"there is no output {quoted(named)}; see {listing(positions(specs))}")
        candidates = [index]
    suited = [i for i in candidates if _suits(squeezed(column.shape[1:]), shapes[i])]
    if len(suited) == 1:
        return suited[0]
    outputs = ", ".join(str(specs[index]) for index in suited or candidates)
    if suited:
        raise InputError(f"{column.origin}: the labels suit {outputs}; name one with --output")
    raise column.fault(0, f"labels of {column} do not suit {outputs}")


class Scorer:
    """`shapes` are those of one sample of each output. Making one checks every label."""

    def __init__(
        self,
        column: Column,
        data: DataSet,
        specs: Sequence[TensorSpec],
        shapes: Sequence[Shape],
        options: LabelOptions,
    ) -> None:
        self._column, self._data, self._options = _counted(column, data), data, options
        self._rows = data.block_runs * data.per_run
        shapes = list(map(squeezed, shapes))
        self.output = _scored_output(self._column, specs, shapes, options.output)
        self._spec, self._shape = specs[self.output], shapes[self.output]
        self._axis = _class_axis(squeezed(self._column.shape[1:]), self._shape)
        self._survey = _Survey(self._column, self._rows)
        self._meaning = self._meaning_of_output()
        self.classifies = self._meaning is not _Meaning.VALUES
        self._errors = ErrorCounter(math.prod(self._shape), classes=1)
        if self.classifies:
            self._names = self._class_names()
            self._counter = ClassCounter(self._names)
            for _ in self._labels():
                pass
        self._blocks = self._labels()

    def _meaning_of_output(self) -> _Meaning:
        survey, task, spec = self._survey, self._options.task, self._spec
        if task == "regress":
            if survey.words or self._axis is not None:
                raise self._column.fault(0, f"a regression needs a number for each value of {spec}")
            return _Meaning.VALUES
        if self._axis is not None or survey.are_one_hot:
            return _Meaning.SCORES
        is_stated = task == "classify" or survey.words or self._options.classes
        is_plain_integer = spec.dtype.kind in "iub" and spec.scale is None
        if is_plain_integer and (is_stated or survey.are_within(_MOST_UNNAMED_CLASSES)):
            return _Meaning.INDEX
        if is_stated or (not self._shape and survey.are_within(2)):
            return _Meaning.PROBABILITY
        return _Meaning.VALUES

    def _class_names(self) -> list[str]:
        stated, words = self._options.classes, sorted(self._survey.words)
        are_numbers = all(word.isdecimal() for word in words)
        names = list(stated) if stated else [] if are_numbers else words
        if self._meaning is _Meaning.INDEX:
            greatest = max([self._survey.greatest, *map(int, words if are_numbers else ())])
            count = len(names) or int(min(max(greatest + 1, 2), _MOST_UNNAMED_CLASSES))
        elif self._meaning is _Meaning.SCORES:
            count = self._shape[-1 if self._axis is None else self._axis]
        else:
            count = 2
        if names and len(names) != count:
            lacks_some = not stated and len(names) < count
            advice = "; name them all, in the model's order, with --classes" if lacks_some else ""
            raise InputError(
                f"{self._column.origin}: the classes are {listing(names, _CLASSES_NAMED)}, which "
                f"makes {len(names)}, but {self._spec} has {count}{advice}"
            )
        return names or list(map(str, range(count)))

    def _numbers(self, block: Array) -> Array:
        """Of the classes. A word that names none has -1."""
        if block.dtype.kind not in "SU":
            return block
        words, inverse = np.unique(block.astype(str), return_inverse=True)
        known = {name: number for number, name in enumerate(self._names)}
        numbers = [known.get(w, float(w) if w.isdecimal() else -1) for w in words.tolist()]
        return np.array(numbers)[inverse].reshape(block.shape)

    def _labels(self) -> Iterator[Array]:
        """With a row for each sample."""
        for number, block in enumerate(self._column.blocks(self._rows)):
            if not self.classifies:
                yield block.reshape(len(block), -1)
            elif self._meaning is _Meaning.SCORES and self._axis is None:
                yield block.reshape(len(block), -1, len(self._names)).argmax(axis=2)
            else:
                labels, count = self._numbers(block), len(self._names)
                wrong = (labels < 0) | (labels >= count) | (labels % 1 != 0)
                if (row := first_row(wrong)) is not None:
                    label = block[wrong][0]
                    shown = f"{label:.15g}" if block.dtype.kind == "f" else label
                    raise self._column.fault(
                        number * self._rows + row,
                        f"the label {quoted(shown)} is out of range: the model has "
                        f"{count} classes, {listing(self._names, 10)}",
                    )
                yield labels.astype(np.int64).reshape(len(block), -1)

    def add(self, outputs: Array) -> None:
        """The real values of the next block, with a row for each sample."""
        labels = next(self._blocks)[: len(outputs)]
        if not self.classifies:
            self._errors.add(outputs, labels)
            return
        values, count = outputs.astype(np.float64), len(self._names)
        if self._meaning is _Meaning.SCORES:
            scores = np.moveaxis(values.reshape(-1, *self._shape), 1 if self._axis == 0 else -1, -1)
            self._counter.add_scores(scores.reshape(-1, count), labels.ravel())
            return
        if self._meaning is _Meaning.PROBABILITY:
            answers = np.where(np.isnan(values), NO_CLASS, values > self._options.threshold)
        else:
            answers = np.where((values >= 0) & (values < count), values, NO_CLASS)
        self._counter.add_answers(answers.astype(np.int64).ravel(), labels.ravel())

    def classification(self) -> Classification | None:
        if not self.classifies:
            return None
        top_k = self._options.top_k or [k for k in _USUAL_TOP_K if k < len(self._names)]
        has_ranks = self._meaning is _Meaning.SCORES
        return self._counter.result(self._spec.alias or self._spec.name, top_k if has_ranks else ())

    def warn_of_another_order(self, scores: Classification) -> None:
        """A model that knows its classes in another order answers each mostly as one other."""
        if self._options.classes or not self._survey.words or not scores.confusion:
            return
        counts = np.array(scores.confusion)
        usual = counts.argmax(axis=1)
        mistaken = (usual != np.arange(len(counts))) & (2 * counts.max(axis=1) > counts.sum(axis=1))
        if len(set(usual[mistaken])) > 1:
            warnings.warn(
                "several classes are mostly taken for others, so the model's order may not be "
                f"{listing(self._names, 5)}: state it with --classes",
                stacklevel=3,
            )

    def regression(self) -> Errors | None:
        name = self._spec.alias or self._spec.name
        return None if self.classifies else self._errors.result(name, self._data.place)
