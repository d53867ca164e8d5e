"""packrt bundle"""

import argparse
import re
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

from pyloader import containers
from pyloader.base.errors import printable
from pyloader.cli import options
from pyloader.cli.progress import progress_on_stderr
from pyloader.cli.text import print_json, print_table

_NUMBER = re.compile(r"0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20}")


def _number(text: str) -> int:
    if not _NUMBER.fullmatch(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 4096 or 0x1000")
    return int(text, 16 if text[:2].lower() == "0x" else 10)


def _action(
    actions: options.Commands, name: str, handler: options.Handler, summary: str
) -> argparse.ArgumentParser:
    parser = options.add_command(actions, name, handler, summary)
    parser.add_argument("file", metavar="FILE", help="a bundle or a bmodel")
    return parser


def _add_output(parser: argparse.ArgumentParser, meaning: str, **more: Any) -> None:
    parser.add_argument("-o", "--output", metavar="PATH", help=meaning, **more)


def _add_stage(parser: argparse.ArgumentParser, stage: int | None, prefix: str = "") -> None:
    parser.add_argument(f"--{prefix}network", metavar="NAME")
    parser.add_argument(
        f"--{prefix}stage",
        type=_number,
        default=stage,
        metavar="N",
        help=f"default: {'all' if stage is None else stage}",
    )


def _register_update_weight(actions: options.Commands) -> None:
    parser = _action(actions, "update-weight", _update_weight, "take a weight from another model")
    parser.add_argument("source", metavar="SOURCE", help="the file with the new values")
    for prefix in ("", "source-"):
        choice = parser.add_mutually_exclusive_group(required=not prefix)
        dest = f"{prefix}weight".replace("-", "_")
        meaning = "default: as in FILE" if prefix else "as `weights` lists it"
        choice.add_argument(f"--{prefix}name", dest=dest, metavar="NAME", help=meaning)
        choice.add_argument(f"--{prefix}offset", dest=dest, metavar="N", type=_number, help=meaning)
        _add_stage(parser, 0, prefix)
    parser.add_argument(
        "--all-networks", action="store_true", help="also change the networks that share the weight"
    )
    _add_output(parser, "default: FILE itself")


def register(commands: options.Commands) -> None:
    group = commands.add_parser("bundle", help="inspect, split, merge and patch .prt and .bmodel")
    actions = group.add_subparsers(title="actions", metavar="ACTION", required=True)
    options.add_json(_action(actions, "info", _info, "list the networks and their stages"))
    options.add_json(_action(actions, "print", _print, "show all the metadata"))
    options.add_json(_action(actions, "weights", _weights, "list the weights"))
    _register_update_weight(actions)
    parser = _action(actions, "extract", _extract, "write each stage to a file of its own")
    _add_output(parser, "a folder; default: this one", default=".")

    parser = options.add_command(actions, "combine", _combine, "merge files into one")
    parser.add_argument("files", metavar="FILE", nargs="+")
    _add_output(parser, "default: compilation.prt or compilation.bmodel")
    parser = options.add_command(
        actions, "combine-dir", _combine_folders, "merge folders of a model and its reference data"
    )
    parser.add_argument("folders", metavar="FOLDER", nargs="+")
    _add_output(parser, "a folder", required=True)

    parser = _action(actions, "dump", _dump, "copy a range of bytes")
    parser.add_argument("start", metavar="START", type=_number, help="as `print` shows it")
    parser.add_argument("size", metavar="SIZE", type=_number)
    _add_output(parser, "a file", required=True)
    parser = _action(actions, "dump-kernel", _dump_module, "copy the kernel module out")
    parser.add_argument("--custom", action="store_true", help="the custom-operator module instead")
    _add_stage(parser, None)
    _add_output(parser, "a file, or a folder; default: this one", default=".")
    for role, module in (("kernel", "kernel"), ("custom", "custom-operator")):
        parser = _action(actions, f"update-{role}", _update_module, f"set the {module} module")
        parser.add_argument("module", metavar="MODULE")
        parser.set_defaults(role=role)
        _add_stage(parser, None)
        _add_output(parser, "default: FILE itself")


def _is_nested(value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    return bool(value) and any(isinstance(item, dict) for item in items)


def _print_tree(facts: dict[str, Any], indent: str = "") -> None:
    for key, value in facts.items():
        label = indent + printable(key)
        if not _is_nested(value):
            print(f"{label}: {printable('none' if value is None else str(value).strip())}")
        elif isinstance(value, dict):
            print(f"{label}:")
            _print_tree(value, indent + "  ")
        else:
            _print_tree({f"{key}[{index}]": item for index, item in enumerate(value)}, indent)


def _stage_rows(stage: dict[str, Any]) -> Iterable[tuple[object, ...]]:
    for side in ("input", "output"):
        for port in stage[f"{side}s"]:
            scaled = "scale {scale:g}, zero point {zero_point}" if "scale" in port else ""
            kind = f"{port['dtype']}{port['shape']}"
            yield side, port["name"], kind, port["bytes"], "bytes", scaled.format(**port)
    yield "weights", "", "", stage["weight_bytes"], "bytes", ""
    for role in ("kernel", "custom"):
        if module := stage[f"{role}_module"]:
            yield f"{role} module", module["name"], "", module["bytes"], "bytes", ""


def _info(args: argparse.Namespace) -> None:
    facts = containers.info(args.file)
    if args.json:
        print_json(facts)
        return
    networks = facts.pop("networks")
    _print_tree({"format": facts["format"], "target": facts["target"], **facts})
    for network in networks:
        kind = "dynamic" if network["dynamic"] else "static"
        for index, stage in enumerate(network["stages"]):
            print(f"\n{printable(network['name'])}, stage {index}, {kind}")
            print_table(_stage_rows(stage))


def _print(args: argparse.Namespace) -> None:
    (print_json if args.json else _print_tree)(containers.details(args.file))


def _weights(args: argparse.Namespace) -> None:
    weights = containers.weights(args.file)
    if args.json:
        print_json(weights)
        return
    for (network, index), held in groupby(weights, lambda w: (w["network"], w["stage"])):
        print(f"{printable(network)}, stage {index}")
        print_table(
            (
                f"{weight['offset']:#010x}",
                weight["bytes"],
                "bytes",
                weight["name"],
                f"{weight['dtype']}{weight['shape']}" if weight["dtype"] else "",
            )
            for weight in held
        )


def _wrote(*paths: Path) -> None:
    for path in paths:
        print(f"wrote {printable(path)}")


def _update_weight(args: argparse.Namespace) -> None:
    written = containers.update_weight(
        args.file,
        args.weight,
        args.source,
        args.source_weight,
        network=args.network,
        source_network=args.source_network,
        stage=args.stage,
        source_stage=args.source_stage,
        all_networks=args.all_networks,
        output=args.output,
        progress=progress_on_stderr(),
    )
    _wrote(written)


def _extract(args: argparse.Namespace) -> None:
    _wrote(*containers.extract(args.file, args.output, progress=progress_on_stderr()))


def _combine(args: argparse.Namespace) -> None:
    _wrote(containers.combine(args.files, args.output, progress=progress_on_stderr()))


def _combine_folders(args: argparse.Namespace) -> None:
    _wrote(*containers.combine_folders(args.folders, args.output, progress=progress_on_stderr()))


def _dump(args: argparse.Namespace) -> None:
    progress = progress_on_stderr()
    _wrote(containers.dump(args.file, args.start, args.size, args.output, progress=progress))


def _dump_module(args: argparse.Namespace) -> None:
    written = containers.dump_module(
        args.file,
        args.output,
        role="custom" if args.custom else "kernel",
        network=args.network,
        stage=args.stage,
        progress=progress_on_stderr(),
    )
    _wrote(written)


def _update_module(args: argparse.Namespace) -> None:
    written = containers.update_module(
        args.file,
        args.module,
        role=args.role,
        network=args.network,
        stage=args.stage,
        output=args.output,
        progress=progress_on_stderr(),
    )
    _wrote(written)
