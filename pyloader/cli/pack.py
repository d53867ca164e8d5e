"""packrt pack"""

import argparse
import re
from typing import Any

from pyloader.api.pack_options import PackOptions
from pyloader.api.packing import build_bundle, with_references, write_bundle
from pyloader.base.errors import InputError
from pyloader.bundle.bundle import Bundle
from pyloader.cli import options
from pyloader.frontends.importing import ImportOptions
from pyloader.targets.cpus import ANY, TARGETS


def _dynamic(text: str) -> tuple[str | None, int, str]:
    parts = re.fullmatch(r"(?:(.+):)?(\d{1,3})(?:=([^=]+))?", text)
    if not parts or (parts[3] and not parts[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 0 or image:0=batch")
    return parts[1], int(parts[2]), parts[3] or f"axis{int(parts[2])}"


def register(commands: options.Commands) -> None:
    parser = options.add_command(commands, "pack", _pack, "pack models into a bundle")
    add = parser.add_argument
    options.add_networks(parser)
    add("-o", "--output", required=True, metavar="FILE", help="the .prt to write")
    add("--name", help="of the network; default: that of the first model's file")
    options.add_network(parser)
    add("--target", choices=[*TARGETS, ANY], help="default: the kernels' CPU, or any")
    add(
        "--dynamic",
        type=_dynamic,
        action="append",
        default=[],
        metavar="[NAME:]AXIS[=SYMBOL]",
        help="an axis that may be shorter: 0 for every input and output, or image:0=batch; may be "
        "repeated",
    )
    add(
        "--reference",
        action="append",
        default=[],
        metavar="FILE",
        help="inputs (.npz or .npy) to store with the outputs that they give; one for each stage",
    )
    add("--strip-graph", action="store_true", help="leave out the graph JSON")
    options.add_memory_plan(parser)
    add("--bare", action="store_true", help="store only what `export` does, to update a device")
    options.add_keep_dead_channels(parser)
    add(
        "--custom-module", metavar="FILE", help="a library whose functions come before the kernels'"
    )
    options.add_measure_scratch(parser)
    options.add_overrides(parser)


def _dynamic_axes(args: argparse.Namespace) -> Any:
    if all(name is None for name, _, _ in args.dynamic):
        return [axis for _, axis, _ in args.dynamic] or None
    axes: dict[str, dict[int, str]] = {}
    for name, axis, symbol in args.dynamic:
        if name is None:
            args.usage_error("either every --dynamic names an input or output, or none does")
        axes.setdefault(name, {})[axis] = symbol
    return axes


def _shape_sets(pairs: list[tuple[str, list[int]]]) -> list[dict[str, list[int]]]:
    """An input that is named again starts another stage."""
    sets: list[dict[str, list[int]]] = [{}]
    for name, shape in pairs:
        if name in sets[-1]:
            sets.append({})
        sets[-1][name] = shape
    return sets


def _pack(args: argparse.Namespace) -> None:
    models = options.networks(args)
    shapes = _shape_sets(args.shape)
    bundle = build_bundle(
        models,
        PackOptions(
            name=args.name,
            target=args.target,
            dynamic_axes=_dynamic_axes(args),
            strip_graph=args.strip_graph,
            bare=args.bare,
            reuse_inputs=args.reuse_inputs,
            optimize=args.optimize,
            custom_module=args.custom_module,
            importing=ImportOptions(**options.importing(args), network=args.network),
            lib=args.lib,
            shapes=shapes if len(shapes) > 1 else shapes[0] or None,
            measure_scratch=args.measure_scratch,
            keep_dead_channels=args.keep_dead_channels,
        ),
    )
    if args.reference:
        stages = bundle.model_stages
        if len(args.reference) != len(stages):
            raise InputError(f"give one --reference for each of the {len(stages)} stages")
        changed = {
            stage: with_references(stage, options.read_inputs([path], stage.input_specs))
            for stage, path in zip(stages, args.reference, strict=True)
        }
        bundle = Bundle(bundle.target, [changed.get(stage, stage) for stage in bundle.stages])
    write_bundle(bundle, args.output)
