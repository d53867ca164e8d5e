"""packrt check"""

import argparse
from dataclasses import asdict

from pyloader import check
from pyloader.base.errors import quoted
from pyloader.cli import options
from pyloader.cli.text import print_json


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, "check", _check, "run a bundle against its reference data"
    )
    parser.add_argument("bundle", metavar="BUNDLE", help="a .prt file")
    options.add_network(parser)
    options.add_tolerance(parser, 0)
    options.add_json(parser)


def _check(args: argparse.Namespace) -> int:
    result = check(args.bundle, network=args.network, tolerance=args.tolerance)
    if args.json:
        print_json({"passed": bool(result), **asdict(result)})
    else:
        for stage in result.stages:
            verdict = "FAILED" if stage.faults else "ok" if stage.checked else "no reference data"
            print(
                f"{quoted(stage.network)} stage {stage.stage}: {verdict}", *stage.faults, sep="\n  "
            )
    return 0 if result else 1
