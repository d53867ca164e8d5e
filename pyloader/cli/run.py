"""packrt run"""

import argparse
import itertools
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from pyloader import Model, TensorSpec
from pyloader.archives.reading import write_npy, write_npz
from pyloader.base.arrays import Array, raw_bytes, type_text
from pyloader.base.errors import InputError, listing, printable, quoted
from pyloader.base.writing import atomic_file
from pyloader.cli import data_options, options
from pyloader.cli.progress import samples_on_terminal
from pyloader.cli.text import spec_name
from pyloader.datasets.dataset import DataSet
from pyloader.datasets.feeds import Layout

_VALUES_SHOWN = 16


def register(commands: options.Commands) -> None:
    parser = options.add_command(commands, "run", _run, "run a model on inputs")
    options.add_model(parser)
    options.add_network(parser)
    data_options.add_data(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="an .npz for output0, output1, ..., or a .npy; without it, print a summary",
    )
    options.add_threads(parser)


def _first_values(values: Array) -> str:
    shown = " ".join(
        f"{v:.6g}" if isinstance(v, float) else str(v) for v in values[:_VALUES_SHOWN].tolist()
    )
    return f"{shown} ..." if values.size > _VALUES_SHOWN else shown


def _summary(array: Array, spec: TensorSpec) -> list[str]:
    if not array.size:
        return []
    values = (
        array.reshape(-1) if array.dtype.kind in "iubfc" else array.reshape(-1).astype(np.float32)
    )
    lines = [f"values: {_first_values(values)}"]
    if values.size > 1 and values.dtype.kind in "iuf":
        with np.errstate(all="ignore"):
            lines.append(
                f"min {values.min():.6g}, mean {values.mean(dtype=np.float64):.6g}, "
                f"max {values.max():.6g} at index {values.argmax()}"
            )
    if spec.scale is not None and spec.zero_point is not None:
        stored = values[: _VALUES_SHOWN + 1].astype(np.float64)
        lines.append(f"real values: {_first_values((stored - spec.zero_point) * spec.scale)}")
    return lines


def _print(model: Model, data: DataSet) -> None:
    for run, inputs in enumerate(data.runs()):
        outputs = model.run(inputs)
        sample = "" if data.is_one_run else f"sample {run * data.per_run}  "
        for index, (spec, array) in enumerate(zip(model.outputs, outputs, strict=True)):
            name = printable(spec_name(spec))
            print(
                f"{sample}output{index}  {type_text(array.dtype, array.shape)}  {name}",
                *_summary(array, spec),
                sep="\n  ",
            )


def _gathered(results: Iterator[list[Array]], data: DataSet, cleanup: ExitStack) -> list[Array]:
    """Each output for all the samples, which wait in temporary files. Samples that came as rows of
    the batch axis go as such."""
    first = next(results)
    files = [cleanup.enter_context(tempfile.TemporaryFile()) for _ in first]  # noqa: SIM115
    runs = 0
    for outputs in itertools.chain([first], results):
        runs += 1
        for file, array in zip(files, outputs, strict=True):
            file.write(raw_bytes(array).data)
    gathered = []
    for file, like in zip(files, first, strict=True):
        file.flush()
        shape = (runs, *like.shape)
        array = (
            np.memmap(file, like.dtype, "r", shape=shape)
            if like.size
            else np.empty(shape, like.dtype)
        )
        if data.layout is Layout.ROWS and like.shape[:1] == (data.per_run,):
            array = array.reshape(runs * data.per_run, *like.shape[1:])[: data.count]
        gathered.append(array)
    return gathered


def _run(args: argparse.Namespace) -> None:
    model = options.load_model(args)
    if model.inputs and not args.input:
        names = listing(spec.name for spec in model.inputs)
        raise InputError(f"no value for {names}: give the samples with -i")
    data = data_options.open_data(args, model)
    if args.output is None:
        _print(model, data)
        return
    lone_array = args.output.endswith(".npy")
    if lone_array and len(model.outputs) != 1:
        raise InputError(
            f"the model has {len(model.outputs)} outputs, and a .npy file holds one: write an .npz"
        )
    if os.path.splitext(args.output)[1] not in ("", ".npz", ".npy"):
        warnings.warn(f"{quoted(args.output)} will be an .npz, despite its name", stacklevel=1)
    results = map(model.run, data.runs(progress=samples_on_terminal()))
    with ExitStack() as cleanup:
        if data.is_one_run:
            (outputs,) = results
        else:
            outputs = _gathered(results, data, cleanup)
        with atomic_file(args.output) as file:
            if lone_array:
                write_npy(file, outputs[0])
            else:
                write_npz(file, {f"output{index}": array for index, array in enumerate(outputs)})
