"""packrt update"""

import argparse

from pyloader.base.errors import listing, printable
from pyloader.cli import options
from pyloader.cli.text import print_json
from pyloader.firmware.updates.packing import pack_update


def register(commands: options.Commands) -> None:
    summary = "pack a new model for firmware that is already built"
    parser = options.add_command(commands, "update", _update, summary)
    add = parser.add_argument
    options.add_networks(parser)
    add("--export", required=True, metavar="PATH", help="the firmware's exported folder or header")
    add("-o", "--output", required=True, metavar="FILE", help="the .prt to write")
    options.add_slot_and_self_test(parser)
    options.add_network(parser)
    options.add_scratch(parser)
    options.add_overrides(parser)
    options.add_json(parser)


def _update(args: argparse.Namespace) -> None:
    made = pack_update(
        options.networks(args),
        args.output,
        export=args.export,
        slot=args.slot,
        self_test=options.self_test(args),
        network=args.network,
        scratch=dict(args.scratch),
        lib=args.lib,
        **options.importing(args),
    )
    if args.json:
        sizes = {"bytes": made.nbytes, "alignment": made.alignment}
        print_json({"id": f"{made.id:08x}", **sizes, "networks": made.networks})
        return
    print(f"Wrote {printable(args.output)} for {listing(made.networks)}, with the id {made.id:08x}")
    print(f"  {made.nbytes:,} bytes, for an address that is a multiple of {made.alignment}")
