"""What a model is compared with: another model, a framework, or saved outputs."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from pyloader.base.arrays import Array, Shape
from pyloader.base.errors import InputError, about
from pyloader.datasets.columns import squeezed
from pyloader.datasets.dataset import Block, DataSet
from pyloader.datasets.feeds import Feed, Values
from pyloader.datasets.files import DATA_SUFFIXES, split_key, suffix_of
from pyloader.datasets.options import DataOptions
from pyloader.datasets.sources import Sources
from pyloader.model.real_values import dequantized, is_quantized, quantized
from pyloader.runtime.plan import TensorSpec
from pyloader.runtime.tensors import is_tensor


class Runner(Protocol):
    def run(self, inputs: Any) -> list[Array]: ...

    def reset(self) -> None: ...


def run_block(
    runner: Runner,
    inputs: Sequence[Array],
    resets: bool,
    after_run: Callable[[], None] | None = None,
) -> list[Array]:
    """The first axis of each input and output is the run."""
    results = []
    for run in range(len(inputs[0]) if inputs else 1):
        if resets:
            runner.reset()
        results.append(runner.run([array[run, ...] for array in inputs]))
        if after_run:
            after_run()
    return [np.stack(runs) for runs in zip(*results, strict=True)]


def _channel_move(given: Shape, wanted: Shape) -> tuple[int, int] | None:
    """TFLite has channels last, and ONNX has them after the batch."""
    if len(given) > 2 and wanted == (given[0], given[-1], *given[1:-1]):
        return len(given) - 1, 1
    if len(given) > 2 and wanted == (given[0], *given[2:], given[1]):
        return 1, len(given) - 1
    return None


def _corresponds(first: Shape, second: Shape) -> bool:
    sizes = squeezed(first), squeezed(second)
    is_flat = math.prod(first) == math.prod(second) and min(map(len, sizes)) == 1
    return sizes[0] == sizes[1] or is_flat or _channel_move(first, second) is not None


def _arranged(runs: Array, shape: Shape) -> Array:
    given = runs.shape[1:]
    if squeezed(given) != squeezed(shape) and (move := _channel_move(given, shape)):
        runs = np.moveaxis(runs, move[0] + 1, move[1] + 1)
    if math.prod(given) != math.prod(shape):
        raise InputError(f"the reference gives {list(given)}, where the model gives {list(shape)}")
    return runs.reshape(len(runs), *shape)


def _partners(wanted: Sequence[TensorSpec], offered: Sequence[TensorSpec], side: str) -> list[int]:
    """For each wanted port: by the signature's names, by names, by shapes, or else in order."""
    keys: list[Callable[[TensorSpec], object]] = [
        lambda spec: spec.alias or spec.name,
        lambda spec: spec.name,
        lambda spec: math.prod(spec.shape),
    ]
    orders = []
    for key in keys:
        places = {key(spec): index for index, spec in enumerate(offered)}
        if len(places) == len(offered) and all(key(spec) in places for spec in wanted):
            orders.append([places[key(spec)] for spec in wanted])
    if len(wanted) == len(offered):
        orders.append(list(range(len(wanted))))
    for order in orders:
        pairs = zip(wanted, order, strict=True)
        fits = all(_corresponds(spec.shape, offered[index].shape) for spec, index in pairs)
        if fits and len(set(order)) == len(order):
            return order
    first, second = (", ".join(map(str, specs)) or "none" for specs in (wanted, offered))
    raise InputError(f"the two models' {side} do not correspond: {first}, and {second}")


def stored_for(spec: TensorSpec, real: Array) -> Array:
    if is_quantized(spec):
        return quantized(spec, real)
    stored = real.astype(spec.dtype)
    if spec.dtype.kind in "iub" and not np.array_equal(stored, real):
        raise InputError(f"{spec} states no scale, so it cannot take real values")
    return stored


class RunReference:
    """It gets the real values, from before they were quantized for the model."""

    def __init__(
        self,
        runner: Runner,
        ports: tuple[Sequence[TensorSpec], Sequence[TensorSpec]],
        model_ports: tuple[Sequence[TensorSpec], Sequence[TensorSpec]],
        resets: bool,
    ) -> None:
        self.runner, self._resets = runner, resets
        self._inputs, self._outputs = ports
        self._shapes = [spec.shape for spec in model_ports[1]]
        self.input_sources = _partners(self._inputs, model_ports[0], "inputs")
        """For each of its inputs, which of the model's has the same values."""
        self._output_sources = _partners(model_ports[1], self._outputs, "outputs")

    def inputs_for(self, given: Sequence[Values]) -> list[Array]:
        inputs = []
        for spec, source in zip(self._inputs, self.input_sources, strict=True):
            values, own = given[source], given[source].spec
            is_alike = spec.dtype == own.dtype and (
                None in (spec.scale, own.scale)
                or (spec.scale, spec.zero_point) == (own.scale, own.zero_point)
            )
            stored = values.stored if is_alike else stored_for(spec, values.real)
            inputs.append(_arranged(stored, spec.shape))
        return inputs

    def outputs_for(self, block: Block) -> list[Array]:
        """Real values, in the order and the shapes of the model's outputs."""
        outputs = run_block(self.runner, self.inputs_for(block.inputs), self._resets)
        return [
            _arranged(dequantized(self._outputs[source], outputs[source]), shape)
            for source, shape in zip(self._output_sources, self._shapes, strict=True)
        ]


def names_saved_outputs(against: Any) -> bool:
    if isinstance(against, str | os.PathLike):
        return suffix_of(split_key(os.fspath(against))[0]) in DATA_SUFFIXES
    return is_tensor(against) or isinstance(against, list | tuple) or hasattr(against, "keys")


class SavedReference:
    def __init__(self, given: Any, data: DataSet, outputs: Sequence[TensorSpec]) -> None:
        options = DataOptions()
        with about("the saved outputs"):
            columns = Sources(given, options, "output").columns(outputs, data.per_run)
        self._streams = []
        for column, spec in zip(columns, outputs, strict=True):
            feed = Feed(column, spec, data.per_run, options)
            if (feed.count, feed.per_run) != (data.count, data.per_run):
                raise column.fault(
                    min(feed.count, data.count, column.rows - 1),
                    f"there are outputs for {feed.count:,} samples, and the set has {data.count:,}",
                )
            self._streams.append(feed.blocks(data.block_runs, refuses_nan=True))

    def outputs_for(self, _block: Block) -> list[Array]:
        return [next(stream).real for stream in self._streams]
