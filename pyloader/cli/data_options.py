"""The options that name data, and say how to read it."""

import argparse
from dataclasses import fields
from fractions import Fraction
from typing import Any

from pyloader import Model
from pyloader.bundle.running import stage_chooser
from pyloader.cli.options import positive
from pyloader.cli.progress import samples_on_terminal
from pyloader.datasets.dataset import DataRequest, DataSet
from pyloader.datasets.options import RESIZES, DataOptions


def _factors(text: str) -> list[float]:
    try:
        return [float(Fraction(part)) for part in text.split(",")]
    except (ValueError, ArithmeticError):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 0.5, 1/255 or 1,2,3") from None


def add_data(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("data").add_argument
    add(
        "-i",
        "--input",
        action="append",
        default=[],
        metavar="FILE",
        help="samples: .npz, .npy, .csv, .bin, .wav, an image or a folder. NAME=FILE is for that "
        "input, and FILE:KEY is one array or some columns; may be repeated",
    )
    add("--labels", metavar="KEY", help="the array, column or file that has the labels")
    add("--scale", type=_factors, metavar="X", help="values become (value * scale - mean) / std")
    add("--mean", type=_factors, metavar="X", help="one number, or one for each channel")
    add("--std", type=_factors, metavar="X", help="one number, or one for each channel")
    add("--resize", choices=RESIZES, help="stretch or crop images; pad or split sounds")
    add("--bgr", action="store_true", help="give the model an image's blue channel first")
    add("--sample-rate", type=positive, metavar="HZ", help="what every sound must have")
    add("--dtype", metavar="TYPE", help="of the values in a .bin or a .csv, such as int8")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether a .csv starts with names; default: if they are not numbers",
    )


def data_keywords(args: argparse.Namespace) -> dict[str, Any]:
    return {field.name: getattr(args, field.name) for field in fields(DataOptions)}


def data_request(args: argparse.Namespace) -> DataRequest:
    options = DataOptions(**data_keywords(args))
    return DataRequest(args.input, options, args.labels, samples_on_terminal())


def open_data(args: argparse.Namespace, model: Model) -> DataSet:
    return data_request(args).open(model.inputs, model.outputs, stage_chooser(model))
