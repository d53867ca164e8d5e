"""packrt run"""

import argparse

import numpy as np

from pyloader.archives.reading import write_npy, write_npz
from pyloader.base.arrays import Array, type_text
from pyloader.base.errors import InputError, printable
from pyloader.base.writing import atomic_file
from pyloader.cli import options
from pyloader.cli.text import spec_name

_VALUES_SHOWN = 16


def register(commands: options.Commands) -> None:
    parser = options.add_command(commands, "run", _run, "run a model on inputs")
    options.add_model(parser)
    options.add_network(parser)
    options.add_inputs(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="an .npz for output0, output1, ...; without it, print a summary",
    )
    options.add_threads(parser)


def _summary(array: Array) -> list[str]:
    if not array.size:
        return []
    values = (
        array.reshape(-1) if array.dtype.kind in "iubfc" else array.reshape(-1).astype(np.float32)
    )
    shown = " ".join(
        f"{v:.6g}" if isinstance(v, float) else str(v) for v in values[:_VALUES_SHOWN].tolist()
    )
    lines = [f"values: {shown}{' ...' if values.size > _VALUES_SHOWN else ''}"]
    if values.size > 1 and values.dtype.kind in "iuf":
        with np.errstate(all="ignore"):
            lines.append(
                f"min {values.min():.6g}, mean {values.mean(dtype=np.float64):.6g}, "
                f"max {values.max():.6g} at index {values.argmax()}"
            )
    return lines


def _run(args: argparse.Namespace) -> None:
    model = options.load_model(args)
    outputs = model.run(options.read_inputs(args.input, model.inputs))
    if args.output is None:
        for index, (spec, array) in enumerate(zip(model.outputs, outputs, strict=True)):
            name = printable(spec_name(spec))
            print(
                f"output{index}  {type_text(array.dtype, array.shape)}  {name}",
                *_summary(array),
                sep="\n  ",
            )
        return
    lone_array = args.output.endswith(".npy")
    if lone_array and len(outputs) != 1:
        raise InputError(
            f"the model has {len(outputs)} outputs, and a .npy file holds one: write an .npz"
        )
    with atomic_file(args.output) as file:
        if lone_array:
            write_npy(file, outputs[0])
        else:
            write_npz(file, {f"output{index}": array for index, array in enumerate(outputs)})
