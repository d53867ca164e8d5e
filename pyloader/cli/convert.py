"""packrt convert"""

import argparse
import json
import os
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import get_args

from pyloader.api.opening import onnx_package
from pyloader.archives.wrappers import unwrapped_tflite
from pyloader.base.errors import FormatError, about, printable, quoted
from pyloader.base.files import read_file
from pyloader.base.kinds import FileKind, kind_of
from pyloader.base.writing import write_files
from pyloader.cli import options
from pyloader.frontends.importing import ImportOptions
from pyloader.frontends.relax.from_onnx import compile_onnx
from pyloader.frontends.tflite import tflite_package
from pyloader.package.folder import GRAPH, stored_graph
from pyloader.package.package import Package
from pyloader.runtime.native import identify
from pyloader.toolchain.libraries import KernelKind

_SOURCE_KEY = "converted_from"


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, "convert", _convert, "turn another tool's model into a graph, weights and kernels"
    )
    parser.add_argument("model", metavar="FILE", help="the model, recognised by its content")
    parser.add_argument("-o", "--output", metavar="FOLDER", help="default: FILE without its suffix")
    options.add_import_options(parser)
    options.add_network(parser)
    onnx = parser.add_argument_group("ONNX models, which TVM compiles unless --kernels is builtin")
    onnx.add_argument("--target", help="llvm (the default), c, or a TVM target as JSON")
    onnx.add_argument(
        "--kernels",
        choices=[*get_args(KernelKind), "builtin"],
        help="default: source for c, a library for this machine, an object for another",
    )


def _options(args: argparse.Namespace) -> ImportOptions:
    return ImportOptions(**options.importing(args), network=args.network, path=args.model)


def _from_onnx(args: argparse.Namespace, data: memoryview) -> Package:
    if args.kernels == "builtin":
        if args.target:
            args.usage_error("--target is for TVM; the built-in kernels run on any CPU")
        return onnx_package(data, _options(args))
    if args.fix or args.state or args.network:
        args.usage_error("TVM takes no --fix, --state or --network: add --kernels builtin")
    return compile_onnx(args.model, dict(args.shape), args.target or "llvm", args.kernels)


def _from_tflite(args: argparse.Namespace, data: memoryview) -> Package:
    if args.target or args.kernels not in (None, "builtin"):
        args.usage_error("--target and --kernels are for ONNX; TFLite models use built-in kernels")
    return tflite_package(data, _options(args))


_FRONTENDS: dict[FileKind, Callable[[argparse.Namespace, memoryview], Package]] = {
    FileKind.ONNX: _from_onnx,
    FileKind.TFLITE: _from_tflite,
}


def _save_by_default(package: Package, model: str, folder: str) -> None:
    """The user did not name this folder, so only a conversion of the same file is replaced."""
    source, old = os.path.basename(model), stored_graph(folder)
    graph = json.loads(package.graph_json)
    # The mark comes last, since TVM's executor stops reading before it.
    marked = json.dumps({**graph, _SOURCE_KEY: source}, separators=(",", ":")).encode()
    files = replace(package, graph_json=marked)._files()
    replaceable: Collection[str] = ()
    if old.get(_SOURCE_KEY) == source:
        replaceable = files
    elif old == graph:
        replaceable = [GRAPH]
    write_files(folder, files, replaceable, "name a folder for the result with -o")


def _convert(args: argparse.Namespace) -> None:
    data = read_file(args.model)
    with about(args.model):
        data = unwrapped_tflite(data)
    kind = kind_of(data)
    if kind not in _FRONTENDS:
        raise FormatError(
            f"expected an ONNX model or a TFLite model, but {quoted(args.model)} is "
            f"{identify(data)}"
        )
    folder = args.output or os.path.splitext(args.model.removesuffix(".gz"))[0]
    if folder == args.model:
        args.usage_error("name a folder for the result with -o")
    with about(args.model):
        package = _FRONTENDS[kind](args, data)
    if args.output:
        package.save(folder)
    else:
        _save_by_default(package, args.model, folder)
    print(f"wrote {', '.join(package._files())} to {printable(folder)}")
