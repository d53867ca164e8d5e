"""packrt export"""

import argparse
import json
import os
import re
from typing import Any

from pyloader._errors import printable
from pyloader.cli import options
from pyloader.deploy.boards import BOARD_NAMES
from pyloader.deploy.export import export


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


def register(commands: options.Commands) -> None:
    parser = options.add_command(commands, "export", _export, "write models as C for firmware")
    add = parser.add_argument
    add(
        "models", nargs="+", metavar="[NETWORK=]MODEL", help="several under one name are its stages"
    )
    add("-o", "--output", required=True, metavar="DIR", help="the folder to write")
    add("--target", required=True, choices=BOARD_NAMES)
    add("--reuse-inputs", action="store_true", help="let later tensors overwrite the inputs")
    add("--agent", action="store_true", help="make main.c serve `packrt validate --port`")
    add("--from-json", action="store_true", help="parse graph JSON and params on the device")
    add("--no-messages", action="store_true", help="leave the text of errors out of the firmware")
    add("--build", action="store_true", help="also link firmware.elf, and report its sizes")
    add("--flash", type=size, metavar="SIZE", help="of your part; default: the board's")
    add("--ram", type=size, metavar="SIZE", help="of your part; default: the board's")
    add("--toolchain", metavar="FILE", help="a CMake toolchain file to build with")
    add(
        "--scratch",
        type=_scratch,
        action="append",
        default=[],
        metavar="FUNCTION=BYTES",
        help="a compiled kernel's scratch, in place of measuring it; may be repeated",
    )
    options.add_overrides(parser)
    options.add_json(parser)


def _models(args: argparse.Namespace) -> Any:
    networks: dict[str, list[str]] = {}
    for given in args.models:
        is_path = os.path.exists(given) or "=" not in given
        name, path = ("", given) if is_path else given.split("=", 1)
        networks.setdefault(name, []).append(path)
    if "" in networks and len(networks) > 1:
        args.usage_error("either every model has a NETWORK= or none does")
    return networks.get("") or networks


def _export(args: argparse.Namespace) -> None:
    made = export(
        _models(args),
        args.output,
        target=args.target,
        agent=args.agent,
        reuse_inputs=args.reuse_inputs,
        flash=args.flash,
        ram=args.ram,
        toolchain=args.toolchain,
        scratch=dict(args.scratch),
        from_json=args.from_json,
        messages=not args.no_messages,
        build=args.build,
        params=args.params,
        lib=args.lib,
        shapes=dict(args.shape),
    )
    figures = {"data_bytes": made.data_bytes, "arena_bytes": made.arena_bytes}
    if made.firmware:
        figures |= {"flash_bytes": made.firmware.flash_bytes, "ram_bytes": made.firmware.ram_bytes}
    if args.json:
        print(json.dumps({"target": made.target, **figures, "arenas": made.arenas}, indent=2))
        return
    print(f"Wrote {printable(args.output)} for {made.target}")
    print(f"  weights and plans  {made.data_bytes:>11,} bytes")
    for name, arena in made.arenas.items():
        print(f"  arena              {arena:>11,} bytes for model_{name}")
    if made.firmware:
        print(f"  flash in all       {made.firmware.flash_bytes:>11,} bytes")
        print(f"  static RAM in all  {made.firmware.ram_bytes:>11,} bytes, with the arena")
