"""For `packrt info`: what can still be said of a model that packrt cannot run."""

import argparse

from pyloader.api.declared import DeclaredPort, declared_ports, foreign_file
from pyloader.base.errors import Error, printable
from pyloader.cli.text import print_json, print_table


def _row(port: DeclaredPort) -> tuple[str, str, str]:
    scale = "" if port.scale is None else f"scale {port.scale:g}, zero point {port.zero_point}"
    return port.name, f"{port.dtype}[{', '.join(map(str, port.shape))}]", scale


def print_unsupported(args: argparse.Namespace, refusal: Error) -> None:
    """The ports as the file declares them. The refusal itself goes to standard error."""
    try:
        if (file := foreign_file(args.model)) is None:
            return
        inputs, outputs = declared_ports(file, args.network)
    except Error:
        return
    sides = {"inputs": inputs, "outputs": outputs}
    if args.json:
        listed = {
            side: [{k: v for k, v in vars(port).items() if v is not None} for port in ports]
            for side, ports in sides.items()
        }
        missing = str(refusal).removeprefix(f"{printable(file.name)}: ")
        print_json({**listed, "missing": missing}, finite=True)
        return
    for side, ports in sides.items():
        print(f"{side.capitalize()} ({len(ports)})")
        print_table(map(_row, ports))
    print("packrt cannot run this model as it is", flush=True)
