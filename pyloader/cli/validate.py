"""packrt validate"""

import argparse
from dataclasses import asdict

from pyloader.base.errors import printable
from pyloader.board.connect import BoardOptions
from pyloader.board.validation import DEFAULT_TOLERANCE, Validation, validate
from pyloader.cli import data_options, options
from pyloader.cli.text import layer_name, print_json, print_table
from pyloader.targets.cpus import ANY, TARGETS


def register(commands: options.Commands) -> None:
    parser = options.add_command(
        commands, "validate", _validate, "run a model on a board, and compare with the host"
    )
    add = parser.add_argument
    options.add_networks(parser)
    add("--board", required=True, choices=[*TARGETS, ANY], help="the target of `packrt export`")
    options.add_network(parser)
    data_options.add_data(parser)
    add(
        "--samples", type=options.positive, metavar="N", help="the most to run, or how many to draw"
    )
    options.add_tolerance(parser, DEFAULT_TOLERANCE)
    add("--reference", metavar="MODEL", help="what the host runs, in place of the model")
    add("--port", metavar="DEVICE", help="the serial port of a board that runs an agent")
    add(
        "--baud",
        type=options.positive,
        default=BoardOptions.baud,
        metavar="N",
        help="default: %(default)s",
    )
    add("--firmware", metavar="ELF", help="emulate this program, in place of building one")
    add(
        "--timeout",
        type=float,
        default=BoardOptions.timeout,
        metavar="SECONDS",
        help="for each answer; default: %(default)s",
    )
    add("--trace", action="store_true", help="count instructions on a Linux board, slowly")
    options.add_firmware(parser)
    options.add_json(parser)
    options.add_html(parser)


def _print(result: Validation) -> None:
    noun = "sample" if result.samples == 1 else "samples"
    samples = f"{result.samples} seeded {noun}" if result.seeded else f"{result.samples} {noun}"
    verdict = "matches" if result else "DIFFERS from"
    print(
        f"{result.board} {verdict} the host on {samples} (integers to the bit, floats within "
        f"{result.tolerance:g})"
    )
    if result.mismatch:
        print(*(f"  {printable(line)}" for line in str(result.mismatch).split("\n")), sep="\n")
    figures = [
        ("flash", result.flash_bytes, "bytes"),
        ("RAM", result.ram_bytes, "bytes, with the arena and the stack"),
        ("arena", result.arena_bytes, "bytes"),
        ("stack", result.stack_bytes, "bytes"),
        ("instructions", result.instructions, ""),
    ]
    print()
    print_table(
        (name, "unknown", "") if value is None else (name, value, unit)
        for name, value, unit in figures
    )
    if result.instructions:
        print()
        rows = [
            (
                index,
                node.instructions,
                100 * (node.instructions or 0) / result.instructions,
                node.function,
                layer_name(node.name),
            )
            for index, node in enumerate(result.nodes)
        ]
        print_table([("node", "instructions", "%", "function", "name"), *rows])


def _validate(args: argparse.Namespace) -> int:
    result = validate(
        options.networks(args),
        args.board,
        data_options.data_request(args) if args.input else None,
        samples=args.samples,
        tolerance=args.tolerance,
        reference=args.reference,
        port=args.port,
        baud=args.baud,
        firmware=args.firmware,
        network=args.network,
        timeout=args.timeout,
        trace=args.trace,
        **options.firmware(args),
    )
    if args.json:
        print_json(asdict(result))
    else:
        _print(result)
    options.write_html(args, result, " ".join(args.models))
    return 0 if result else 1
