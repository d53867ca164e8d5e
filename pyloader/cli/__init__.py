"""The `packrt` command."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence

from pyloader import Error, __version__
from pyloader.base.errors import printable
from pyloader.base.files import protecting_inputs
from pyloader.cli import (
    bench,
    bundle,
    check,
    convert,
    evaluate,
    export,
    info,
    pack,
    params,
    run,
    tpu_model,
    unpack,
    update,
    validate,
)

_COMMANDS = (
    run,
    info,
    bench,
    evaluate,
    params,
    convert,
    export,
    validate,
    update,
    pack,
    unpack,
    check,
    bundle,
    tpu_model,
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="packrt",
        description="Take a neural network from a trained model to checked firmware.",
        epilog="The usual way is info, evaluate, export and validate. Each takes --help.",
    )
    parser.add_argument("--version", action="version", version=f"packrt {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in _COMMANDS:
        command.register(commands)
    return parser


def _parse(words: list[str]) -> argparse.Namespace:
    if words[:1] == [tpu_model.NAME]:
        return tpu_model.parse(words[1:])
    parser = _parser()
    args, rest = parser.parse_known_args(words)
    if rest:
        are_samples = hasattr(args, "input") and os.path.exists(rest[0])
        advice = "; samples go after -i, as one file or one folder" if are_samples else ""
        parser.error(f"unrecognized arguments: {' '.join(rest)}{advice}")
    return args


def _complain(kind: str, message: object) -> None:
    print("\n".join(map(printable, f"packrt: {kind}: {message}".split("\n"))), file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 on success, 1 for a bad model, input or mismatch, and 2 for wrong usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name may have letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    args = _parse(list(sys.argv[1:] if argv is None else argv))
    try:
        with warnings.catch_warnings(), protecting_inputs():
            warnings.showwarning = lambda message, *_, **__: _complain("warning", message)
            status = int(args.command(args) or 0)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    except (Error, OSError) as error:
        _complain("error", error)
    except MemoryError:
        _complain("error", "out of memory")
    except Exception as error:
        if os.environ.get("PACKRT_DEBUG"):
            raise
        _complain("internal error", f"{error!r} (set PACKRT_DEBUG=1 for a traceback)")
    return 1
