"""The options that several commands share."""

import argparse
import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from pyloader import Model, TensorSpec, load, load_params
from pyloader.base.arrays import Array
from pyloader.base.writing import write_file
from pyloader.bundle.rows.choosing import OPTIMIZATIONS
from pyloader.datasets.options import DataOptions
from pyloader.datasets.sources import Sources

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
Handler: TypeAlias = Callable[[argparse.Namespace], int | None]


def add_command(
    commands: Commands, name: str, handler: Handler, summary: str
) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.set_defaults(command=handler, usage_error=parser.error)
    return parser


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_html(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--html", metavar="FILE", help="write one page that needs no network")


def write_html(args: argparse.Namespace, shown: object, title: str) -> None:
    if args.html is not None:
        # This imports `jinja2`, and all that a page can show.
        from pyloader.report.page import page_html

        write_file(args.html, page_html(shown, title).encode())


def _shape(text: str) -> tuple[str, list[int]]:
    parts = re.fullmatch(r"(.+)=(\d{1,12}(?:,\d{1,12})*)?", text)
    if not parts:
        raise argparse.ArgumentTypeError(f"{text!r} is not like image=1,3,224,224")
    return parts[1], [int(size) for size in re.findall(r"\d+", parts[2] or "")]


def _pair(text: str) -> tuple[str, str]:
    name, _, other = text.partition("=")
    if not name or not other:
        raise argparse.ArgumentTypeError(f"{text!r} is not like state=next_state")
    return name, other


def _number(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        return name, int(number) if number.lstrip("-").isdecimal() else float(number)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not like sr=16000") from None


def add_import_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shape",
        type=_shape,
        action="append",
        default=[],
        metavar="NAME=SIZES",
        help="sets an input's shape on import, as in image=1,3,224,224; may be repeated",
    )
    parser.add_argument(
        "--fix",
        type=_number,
        action="append",
        default=[],
        metavar="NAME=NUMBER",
        help="makes an ONNX model's input a constant, as in sr=16000; may be repeated",
    )
    parser.add_argument(
        "--state",
        type=_pair,
        action="append",
        default=[],
        metavar="INPUT=OUTPUT",
        help="feeds an ONNX model's output to this input in the next run; may be repeated",
    )


def importing(args: argparse.Namespace) -> dict[str, Any]:
    """`--params` and the options of `add_import_options`, as keywords."""
    params = getattr(args, "params", None)
    if args.fix:
        params = {**(load_params(params) if params else {}), **dict(args.fix)}
    return {"params": params, "shapes": dict(args.shape), "state": dict(args.state)}


def add_network(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--network", metavar="NAME", help="one network of a bundle, or signature of a TFLite model"
    )


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="a folder, graph JSON, .so, .tar, .tflite, .onnx or .prt"
    )
    add_overrides(parser)


def add_overrides(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--params", metavar="FILE", help="weights, in place of the model's own")
    parser.add_argument("--lib", metavar="FILE", help="kernels, in place of the model's own")
    add_import_options(parser)


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=positive, default=1, metavar="N", help="default: 1")


def add_networks(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "models", nargs="+", metavar="[NETWORK=]MODEL", help="several under one name are its stages"
    )


def networks(args: argparse.Namespace) -> list[str] | dict[str, list[str]]:
    """The paths of `add_networks`, by network if they have names."""
    named: dict[str, list[str]] = {}
    for given in args.models:
        is_path = os.path.exists(given) or "=" not in given
        name, path = ("", given) if is_path else given.split("=", 1)
        named.setdefault(name, []).append(path)
    if "" in named and len(named) > 1:
        args.usage_error("either every model has a NETWORK= or none does")
    return named.get("") or named


def add_memory_plan(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--reuse-inputs", action="store_true", help="let later tensors overwrite the inputs"
    )
    parser.add_argument(
        "--optimize",
        choices=OPTIMIZATIONS,
        help="ram runs chains of layers row by row, for a smaller arena; default: speed",
    )


def add_keep_dead_channels(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--keep-dead-channels",
        action="store_true",
        help="for a microcontroller, keep the channels that cannot change a result",
    )


def add_measure_scratch(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--measure-scratch",
        action="store_true",
        help="run the kernels once, on zeros, to learn their scratch",
    )


def add_tolerance(parser: argparse.ArgumentParser, default: float) -> None:
    parser.add_argument(
        "--tolerance",
        type=float,
        default=default,
        metavar="X",
        help=f"for floats, absolute and relative; default: {default or 'the same bytes'}",
    )


def size(text: str) -> int:
    parts = re.fullmatch(r"([1-9]\d{0,11})(?:([KM])(?:i?B)?)?", text, re.IGNORECASE)
    if not parts:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size like 65536, 64K or 1M")
    return int(parts[1]) << {"": 0, "K": 10, "M": 20}[(parts[2] or "").upper()]


def _scratch(text: str) -> tuple[str, int]:
    parts = re.fullmatch(r"(.+)=(\d{1,12})", text)
    if not parts:
        raise argparse.ArgumentTypeError(f"{text!r} is not like fused_conv2d=4096")
    return parts[1], int(parts[2])


def add_scratch(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scratch",
        type=_scratch,
        action="append",
        default=[],
        metavar="FUNCTION=BYTES",
        help="a compiled kernel's scratch, in place of measuring it; may be repeated",
    )


def add_part_sizes(parser: argparse.ArgumentParser) -> None:
    for option in ("--flash", "--ram"):
        parser.add_argument(
            option, type=size, metavar="SIZE", help="of your part; default: the board's"
        )


def add_firmware(parser: argparse.ArgumentParser, *, overrides: bool = True) -> None:
    add = parser.add_argument
    add_memory_plan(parser)
    add("--from-json", action="store_true", help="parse graph JSON and params on the device")
    add_part_sizes(parser)
    add("--toolchain", metavar="FILE", help="a CMake toolchain file to build with")
    add("--fast-ram", type=size, metavar="SIZE", help="a faster RAM, for what a run uses most")
    add_scratch(parser)
    if overrides:
        add_overrides(parser)


def add_slot_and_self_test(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--slot", type=size, metavar="SIZE", help="the room that the device has for an update")
    add("--self-test", action="store_true", help="store a random input, and the outputs for it")
    add(
        "--self-test-input",
        action="append",
        default=[],
        metavar="FILE",
        help="the same with your own input, an .npz or a .npy; may be repeated",
    )


def self_test(args: argparse.Namespace) -> Any:
    """The keyword of that name, or None if there is no such option."""
    if args.self_test_input:
        return partial(read_inputs, args.self_test_input)
    return args.self_test or None


def firmware(args: argparse.Namespace) -> dict[str, Any]:
    """The options of `add_firmware`, as keywords for `export` and `validate`."""
    return {
        "reuse_inputs": args.reuse_inputs,
        "optimize": args.optimize,
        "from_json": args.from_json,
        "flash": args.flash,
        "ram": args.ram,
        "fast_ram": args.fast_ram,
        "toolchain": args.toolchain,
        "scratch": dict(args.scratch),
        "lib": args.lib,
        **importing(args),
    }


def load_model(args: argparse.Namespace) -> Model:
    return load(
        args.model, lib=args.lib, threads=args.threads, network=args.network, **importing(args)
    )


def read_inputs(paths: Sequence[str], specs: Sequence[TensorSpec]) -> dict[Any, Array]:
    """By index, whole and unconverted, for what stores them."""
    columns = Sources(paths, DataOptions()).columns(specs, batch=1)
    return {index: column.whole() for index, column in enumerate(columns)}
