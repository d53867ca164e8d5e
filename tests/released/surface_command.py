"""The facts of the command line. `packrt tpu_model` is held to its vendor's answers instead."""

import argparse
import contextlib
from unittest import mock

from pyloader.cli import main

ANY_TEXT = "is not limited to choices"
_COUNTS = {None: ["1"], "?": ["0", "1"], "+": ["1", "many"], "*": ["0", "1", "many"]}


def top_parser():
    """Caught as `main` is about to use it, wherever it was built."""
    stop = mock.patch.object(
        argparse.ArgumentParser, "parse_known_args", autospec=True, side_effect=SystemExit
    )
    with stop as parse, contextlib.suppress(SystemExit):
        main(["--help"])
    return parse.call_args.args[0]


def _argument_surface(subject, action):
    for count in _COUNTS.get(action.nargs, [action.nargs]):
        yield f"{subject}: takes {count} value(s)"
    if isinstance(action, argparse._AppendAction):
        yield f"{subject}: may be repeated"
    if action.choices is not None:
        yield from (f"{subject}: accepts {choice}" for choice in action.choices)
    elif action.nargs != 0:
        yield f"{subject}: {ANY_TEXT}"


def command_surface(parser, name="packrt"):
    yield f"{name}: exists"
    positionals = 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, inner in action.choices.items():
                yield from command_surface(inner, f"{name} {word}")
        elif not action.option_strings:
            positionals += 1
            yield from _argument_surface(f"{name} ARGUMENT{positionals}", action)
            if action.nargs not in ("?", "*"):
                yield f"{name}: requires ARGUMENT{positionals}"
        elif "-h" not in action.option_strings:
            for flag in action.option_strings:
                yield from _argument_surface(f"{name} {flag}", action)
            if action.required:
                yield f"{name}: requires {action.option_strings[0]}"
