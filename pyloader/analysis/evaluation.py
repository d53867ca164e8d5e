"""evaluate: how good a model's answers are, by labels or beside a reference."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from pyloader.analysis.frameworks import FRAMEWORK_NAMES, open_framework
from pyloader.analysis.labels import LabelOptions, Scorer, Task
from pyloader.analysis.layers import LayerError, layer_errors
from pyloader.analysis.metrics import Classification, ErrorCounter
from pyloader.analysis.references import (
    RunReference,
    SavedReference,
    names_saved_outputs,
    run_block,
)
from pyloader.analysis.results import Evaluation, Thresholds
from pyloader.analysis.subject import Subject, chooser_of
from pyloader.base.arrays import Array
from pyloader.base.errors import InputError, UnsupportedError, listing, printable, quoted
from pyloader.base.files import PathLike
from pyloader.board.model import BoardModel
from pyloader.datasets.columns import squeezed
from pyloader.datasets.dataset import DataSet, Progress
from pyloader.datasets.folders import FolderLabels
from pyloader.datasets.options import DataOptions, Factors, Resize
from pyloader.datasets.sources import Sources
from pyloader.frontends.importing import ImportOptions, Shapes
from pyloader.inspection.overview import attach_overview
from pyloader.model.model import Model
from pyloader.model.real_values import dequantized
from pyloader.runtime.plan import TensorSpec
from pyloader.weights.storage import ParamsSource

DEFAULT_LAYER_SAMPLES = 64
DEFAULT_THRESHOLD = 0.5


class _Measurement:
    """One pass over the data. Everything that can be refused is refused before it starts."""

    def __init__(
        self, model: Model | BoardModel, data: DataSet, outputs: list[TensorSpec], resets: bool
    ) -> None:
        self.model, self.data, self.outputs, self.resets = model, data, outputs, resets
        self.sample_shapes = [spec.shape[data.per_run > 1 :] for spec in outputs]
        self.scorer: Scorer | None = None
        self.reference_scorer: Scorer | None = None
        self.reference: RunReference | SavedReference | None = None
        self.counters: list[ErrorCounter] = []
        self.done = 0

    def compare_with(self, against: Any, subject: Subject) -> str:
        """Returns what to call the reference."""
        ports = [feed.spec for feed in self.data.feeds], self.outputs
        is_path = isinstance(against, str | os.PathLike)
        title = printable(os.fspath(against)) if is_path else "the reference"
        if is_path and against in FRAMEWORK_NAMES:
            framework = open_framework(against, subject.path, subject.importing, *ports)
            self.reference = RunReference(framework, ports, ports, self.resets)
            title = framework.title
        elif names_saved_outputs(against):
            self.reference = SavedReference(against, self.data, self.outputs)
        else:
            if isinstance(against, BoardModel):
                against.reset()
            else:
                is_loaded = isinstance(against, Model)
                against = against.stream() if is_loaded else subject.load_alike(against)
            own_ports = against.inputs, against.outputs
            self.reference = RunReference(against, own_ports, ports, self.resets)
        for shape in map(squeezed, self.sample_shapes):
            size = int(np.prod(shape))
            self.counters.append(ErrorCounter(size, shape[-1] if shape and size else 1))
        return title

    def _by_sample(self, runs: Array, count: int) -> Array:
        rows = len(runs) * self.data.per_run
        return runs.reshape(rows, runs.size // rows)[:count]

    def run(self, most: int | None, progress: Progress | None) -> None:
        total = min(most or self.data.count, self.data.count)

        def count_run() -> None:
            self.done = min(self.done + self.data.per_run, total)
            if progress:
                progress(self.done, total)

        for block in self.data.blocks(most, refuses_nan=True):
            inputs = [values.stored for values in block.inputs]
            stored = run_block(self.model, inputs, self.resets, count_run)
            ours = [
                self._by_sample(dequantized(spec, runs), block.count)
                for spec, runs in zip(self.outputs, stored, strict=True)
            ]
            if self.scorer:
                self.scorer.add(ours[self.scorer.output])
            if self.reference:
                theirs = [
                    self._by_sample(a, block.count) for a in self.reference.outputs_for(block)
                ]
                for counter, *pair in zip(self.counters, ours, theirs, strict=True):
                    counter.add(*pair)
                if self.reference_scorer:
                    self.reference_scorer.add(theirs[self.reference_scorer.output])


def _outputs_for(model: Model | BoardModel, data: DataSet) -> list[TensorSpec]:
    """A model with several stages shows its outputs' shapes only by running."""
    if complex_outputs := [spec.name for spec in model.outputs if spec.dtype.kind == "c"]:
        raise UnsupportedError(f"the output {listing(complex_outputs)} is not of real numbers")
    if not chooser_of(model):
        return model.outputs
    arrays = model.run([np.zeros(feed.spec.shape, feed.spec.dtype) for feed in data.feeds])
    model.reset()
    return [replace(spec, shape=a.shape) for spec, a in zip(model.outputs, arrays, strict=True)]


def _accuracy(scores: Classification | None) -> float | None:
    return scores.correct / scores.total if scores else None


def _check_counts(samples: int | None, layer_samples: int, top_k: Sequence[int] | None) -> None:
    if any(count < 1 for count in [*([] if samples is None else [samples]), *(top_k or ())]):
        raise InputError("samples and top_k must be positive whole numbers")
    if layer_samples < 0:
        raise InputError(f"layer_samples must be 0 or more, not {layer_samples}")


@np.errstate(all="ignore")
def evaluate(
    model: Any,
    data: Any,
    labels: Any = None,
    against: Any = None,
    board: str | None = None,
    *,
    samples: int | None = None,
    independent: bool = False,
    output: str | int | None = None,
    task: Task | None = None,
    classes: Sequence[str] | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    top_k: int | Sequence[int] | None = None,
    layer_samples: int = DEFAULT_LAYER_SAMPLES,
    min_accuracy: float | None = None,
    min_agreement: float | None = None,
    min_cosine: float | None = None,
    max_error: float | None = None,
    max_rmse: float | None = None,
    scale: Factors = None,
    mean: Factors = None,
    std: Factors = None,
    resize: Resize | None = None,
    bgr: bool = False,
    sample_rate: int | None = None,
    dtype: str | None = None,
    header: bool | None = None,
    progress: Progress | None = None,
    threads: int = 1,
    network: str | None = None,
    params: ParamsSource | None = None,
    lib: PathLike | None = None,
    shapes: Shapes | None = None,
    state: Mapping[str, str] | None = None,
    **board_options: Any,
) -> Evaluation:
    """Runs a model on a set of samples, and measures its answers.

    Args:
        model: what `load` takes, a Model or a BoardModel. For a board at a port, it may be the dict
            of models that `export` was given, of which `network` chooses one.
        data: a file or a folder, an array, or a dict or a list of those for several inputs.
        labels: an array, a file, or the name of an array or a column in `data`. By default they are
            one with a name such as "labels", or the subfolders of a folder.
        against: another model, saved outputs, "litert", "tflite-micro", "onnxruntime", or
            "framework" for the one that suits the model's file.
        board: such as "cortex-m4". `board_options` are those of `validate`, such as `port`.
        samples: the most to run.
        independent: resets a model's state before each sample. Otherwise they are one sequence.
        output: the one that the labels are for, if several suit them.
        task: "classify" or "regress". By default it follows from the labels.
        classes: their names, in the model's order.
        threshold: above this, an output of one value means class 1.
        top_k: for each k, how often the label is among the k best scores. By default 3 and 5.
        layer_samples: how many of the samples are compared layer by layer, with another model.
        min_accuracy, min_agreement, min_cosine, max_error, max_rmse: the result is false unless
            these hold. The last three are of the reference, or without one of a regression.
        scale, mean, std: values become (value * scale - mean) / std. Each is a number, or one for
            each channel.
        resize: "stretch" or "crop" for images, and "pad" or "split" for sounds.
        bgr: puts an image's blue channel first.
        sample_rate: what every sound must have.
        dtype: that of the values in a raw or a CSV file.
        header: whether a CSV file starts with the names of its columns.
        progress: is called with the number of samples that are done, and their total.
        threads, network, params, lib, shapes, state: as for `load`.
    """
    top_k = [top_k] if isinstance(top_k, int) else top_k
    _check_counts(samples, layer_samples, top_k)
    if isinstance(classes, str):
        raise InputError(f"classes is a list of names, not the text {quoted(classes)}")
    if task not in (None, "classify", "regress"):
        raise InputError(f'task is "classify" or "regress", not {task!r}')
    reading = DataOptions(
        scale=scale,
        mean=mean,
        std=std,
        resize=resize,
        bgr=bgr,
        sample_rate=sample_rate,
        dtype=dtype,
        header=header,
    )
    names = None if classes is None else list(map(str, classes))
    scoring = LabelOptions(
        output=output, task=task, classes=names, threshold=threshold, top_k=top_k
    )
    thresholds = Thresholds(
        min_accuracy=min_accuracy,
        min_agreement=min_agreement,
        min_cosine=min_cosine,
        max_error=max_error,
        max_rmse=max_rmse,
    )
    importing = ImportOptions(params=params, network=network, shapes=shapes, state=state)
    subject, sources = Subject(model, importing, lib, threads), Sources(data, reading)
    with ExitStack() as cleanup:
        running = subject.start(board, board_options, cleanup)
        column = sources.labels(labels, running.inputs)
        dataset = DataSet(sources, running.inputs, running.outputs, reading, chooser_of(running))
        if column is None and against is None:
            found = f"; the data has {listing(sources.names)}" if sources.names else ""
            raise InputError(f"there is nothing to measure by: give --labels or --against{found}")
        resets = independent and bool(running.variables)
        work = _Measurement(running, dataset, _outputs_for(running, dataset), resets)
        title = None if against is None else work.compare_with(against, subject)
        if column is not None:
            arguments = column, dataset, work.outputs, work.sample_shapes, scoring
            work.scorer = Scorer(*arguments)
            if work.reference and work.scorer.classifies:
                work.reference_scorer = Scorer(*arguments)
        classifies = bool(work.scorer and work.scorer.classifies)
        thresholds.refuse_unmeasured(
            accuracy=classifies,
            agreement=any(counter.has_classes for counter in work.counters),
            errors=bool(work.reference) or not classifies,
        )
        if samples and isinstance(column, FolderLabels):
            column.warn_if_cut(samples)
        work.run(samples, progress)
    layers: tuple[LayerError, ...] = ()
    layer_samples = min(layer_samples, work.done)
    if (
        layer_samples
        and isinstance(work.reference, RunReference)
        and subject.runs_on_host_for(work.reference.runner)
    ):
        layers = layer_errors(subject.on_host, work.reference, dataset, layer_samples, resets)
    classification = work.scorer.classification() if work.scorer else None
    if work.scorer and classification:
        work.scorer.warn_of_another_order(classification)
    regression = work.scorer.regression() if work.scorer else None
    reference_scores = work.reference_scorer.classification() if work.reference_scorer else None
    comparisons = tuple(
        counter.result(spec.alias or spec.name, dataset.place)
        for counter, spec in zip(work.counters, work.outputs, strict=False)
    )
    errors = comparisons or ((regression,) if regression else ())
    checks = thresholds.checks(_accuracy(classification), errors)
    result = Evaluation(
        passed=all(check.passed for check in checks),
        samples=work.done,
        board=board,
        sequential=bool(running.variables) and not independent,
        labels=None if column is None else column.origin,
        accuracy=_accuracy(classification),
        classification=classification,
        regression=regression,
        against=title,
        reference_accuracy=_accuracy(reference_scores),
        comparisons=comparisons,
        layer_samples=layer_samples if layers else 0,
        layers=layers,
        checks=checks,
    )
    attach_overview(result, subject.overview(of_host=bool(layers)))
    return result
