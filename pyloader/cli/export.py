"""packrt export"""

import argparse

from pyloader.base.errors import printable
from pyloader.cli import options
from pyloader.cli.text import print_json
from pyloader.firmware.control.options import SECTION_KINDS
from pyloader.firmware.exporting import export
from pyloader.firmware.two_files.layouts import LAYOUTS
from pyloader.targets.cpus import ANY, TARGETS


def _section(text: str) -> tuple[str, str]:
    kind, _, name = text.partition("=")
    if kind not in SECTION_KINDS:
        raise argparse.ArgumentTypeError(f"{text!r} is not like weights=.qspi")
    return kind, name


def _add_control(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--section",
        type=_section,
        action="append",
        default=[],
        metavar="KIND=SECTION",
        help="a linker section for the weights, the arena or the fast_arena; may be repeated",
    )
    add("--spare-arena", type=options.size, default=0, metavar="SIZE", help="for larger updates")
    add(
        "--extra-kernel",
        action="append",
        default=[],
        metavar="NAME",
        help="link all of a built-in kernel, for updates; may be repeated",
    )
    options.add_slot_and_self_test(parser)


def register(commands: options.Commands) -> None:
    parser = options.add_command(commands, "export", _export, "write models as C for firmware")
    add = parser.add_argument
    options.add_networks(parser)
    add("-o", "--output", required=True, metavar="FOLDER", help="the folder to write")
    add("--target", required=True, choices=[*TARGETS, ANY], help="the CPU")
    add(
        "--layout",
        choices=LAYOUTS,
        default="folder",
        help="single is just NAME.c and NAME.h, and those after it are libraries of the two",
    )
    options.add_network(parser)
    add("--agent", action="store_true", help="make main.c serve `packrt validate --port`")
    add("--no-messages", action="store_true", help="leave the text of errors out of the firmware")
    add("--keep-names", action="store_true", help="keep the names of nodes and inner tensors")
    add("--all-loops", action="store_true", help="link the loops that other shapes would need too")
    add("--build", action="store_true", help="also link firmware.elf, and report its sizes")
    options.add_keep_dead_channels(parser)
    options.add_firmware(parser)
    _add_control(parser)
    options.add_json(parser)


def _export(args: argparse.Namespace) -> None:
    made = export(
        options.networks(args),
        args.output,
        target=args.target,
        layout=args.layout,
        network=args.network,
        agent=args.agent,
        messages=not args.no_messages,
        build=args.build,
        keep_names=args.keep_names,
        all_loops=args.all_loops,
        keep_dead_channels=args.keep_dead_channels,
        sections=dict(args.section),
        self_test=options.self_test(args),
        spare_arena=args.spare_arena,
        extra_kernels=args.extra_kernel,
        slot=args.slot,
        **options.firmware(args),
    )
    figures = {"data_bytes": made.data_bytes, "arena_bytes": made.arena_bytes}
    if made.firmware:
        figures |= {"flash_bytes": made.firmware.flash_bytes, "ram_bytes": made.firmware.ram_bytes}
    if made.parts:
        figures |= {"fast_bytes": made.parts.fast, "slow_bytes": made.parts.slow}
    if args.json:
        print_json({"target": made.target, **figures, "arenas": made.arenas})
        return
    print(f"Wrote {printable(args.output)} for {made.target}")
    print(f"  weights and plans  {made.data_bytes:>11,} bytes")
    for name, arena in made.arenas.items():
        print(f"  arena              {arena:>11,} bytes for model_{name}")
    if made.arena_bytes > max(made.arenas.values()):
        print(f"  shared arena       {made.arena_bytes:>11,} bytes, with every model's variables")
    if made.parts:
        shares = ", ".join(f"{stage.fast_share:.0%}" for stage in made._stages)
        print(
            f"  or a fast part     {made.parts.fast:>11,} bytes, for about {shares} of the accesses"
        )
        print(f"  and a slow part    {made.parts.slow:>11,} bytes")
    if made.firmware:
        print(f"  flash in all       {made.firmware.flash_bytes:>11,} bytes")
        print(f"  static RAM in all  {made.firmware.ram_bytes:>11,} bytes, with the arena")
    elif args.flash:
        print("  --flash was checked without the code. --build, in the folder layout, counts it.")
