"""packrt convert"""

import argparse
import os
from collections.abc import Callable
from typing import get_args

from pyloader._errors import FormatError, about, printable, quoted
from pyloader._files import read_file
from pyloader.cli import options
from pyloader.formats.kernels import KernelKind
from pyloader.formats.package import Package
from pyloader.frontends.onnx import from_onnx
from pyloader.frontends.tflite import tflite_package
from pyloader.runtime.native import identify


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, "convert", _convert, "turn another tool's model into a graph, weights and kernels"
    )
    parser.add_argument("model", metavar="FILE", help="the model, recognised by its content")
    parser.add_argument("-o", "--output", metavar="FOLDER", help="default: FILE without its suffix")
    options.add_shapes(parser)
    onnx = parser.add_argument_group("ONNX models, which TVM compiles")
    onnx.add_argument("--target", help="llvm (the default), c, or a TVM target as JSON")
    onnx.add_argument(
        "--kernels",
        choices=get_args(KernelKind),
        help="default: source for c, a library for this machine, an object for another",
    )


def _from_onnx(args: argparse.Namespace) -> Package:
    return from_onnx(args.model, dict(args.shape), args.target or "llvm", args.kernels)


def _from_tflite(args: argparse.Namespace) -> Package:
    if args.target or args.kernels:
        args.usage_error("--target and --kernels are for ONNX; TFLite models use built-in kernels")
    return tflite_package(read_file(args.model), dict(args.shape))


# By what `identify` calls the file.
_FRONTENDS: dict[str, Callable[[argparse.Namespace], Package]] = {
    "an ONNX model": _from_onnx,
    "a TFLite model": _from_tflite,
}


def _convert(args: argparse.Namespace) -> None:
    kind = identify(read_file(args.model))
    if kind not in _FRONTENDS:
        raise FormatError(f"expected {' or '.join(_FRONTENDS)}, but {quoted(args.model)} is {kind}")
    folder = args.output or os.path.splitext(args.model)[0]
    if folder == args.model:
        args.usage_error("name a folder for the result with -o")
    with about(args.model):
        package = _FRONTENDS[kind](args)
    package.save(folder)
    files = ["graph.json", "model.params", *(kernel.name for kernel in package.kernels)]
    print(f"wrote {', '.join(files)} to {printable(folder)}")
