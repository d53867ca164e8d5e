"""packrt unpack"""

import argparse

from pyloader import unpack
from pyloader.base.errors import printable
from pyloader.cli import options


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, "unpack", _unpack, "write a bundle's graph JSON, params and kernels"
    )
    parser.add_argument("bundle", metavar="BUNDLE", help="a .prt file")
    parser.add_argument(
        "-o", "--output", required=True, metavar="FOLDER", help="the folder to write"
    )
    options.add_network(parser)


def _unpack(args: argparse.Namespace) -> None:
    for folder in unpack(args.bundle, args.output, network=args.network):
        print(printable(folder))
