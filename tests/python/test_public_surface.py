"""Everything public is a promise, so a change to it must be deliberate.

After adding to it, run this file as a script, with `tests` on PYTHONPATH, to record it again.
"""

import argparse
import dataclasses
import inspect
import re

import pyloader
from pyloader import cli
from support import DATA, ROOT

# Classes whose constructors are private.
MADE_FOR_YOU = (
    "Model",
    "BoardModel",
    "Function",
    "Handle",
    "Pattern",
    "Match",
    "Value",
    "Offloaded",
    "CombineError",
)
RECORD = DATA / "public_surface.txt"
HEADERS = [
    *sorted(ROOT.glob("csrc/include/packrt/*.h")),
    ROOT / "csrc/boards/board.h",
    ROOT / "csrc/boards/agent/agent.h",
]


def parameters(function):
    """Without annotations, whose spelling depends on the versions of Python and NumPy."""
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def class_surface(name, kind):
    bases = ", ".join(base.__name__ for base in kind.__bases__ if not base.__name__.startswith("_"))
    yield f"class {name}({bases})"
    if inspect.isfunction(kind.__init__) and kind.__name__ not in MADE_FOR_YOU:
        yield f"{name}{parameters(kind)}"
    own = [base for base in kind.__mro__ if base.__module__.startswith("pyloader")]
    members = {member for base in own for member in [*vars(base), *inspect.get_annotations(base)]}
    if dataclasses.is_dataclass(kind):
        yield (
            f"{name} fields: "
            f"{', '.join(f.name for f in dataclasses.fields(kind) if f.name[0] != '_')}"
        )
    for member in sorted(members):
        value = inspect.getattr_static(kind, member, None)
        if not member.startswith("_"):
            yield f"{name}.{member}{parameters(value) if inspect.isfunction(value) else ''}"


def python_surface():
    for module in pyloader, pyloader.graph, pyloader.containers, pyloader.devices:
        for short in sorted(module.__all__):
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            if inspect.isclass(value):
                yield from class_surface(name, value)
            else:
                yield name + parameters(value)


def c_surface():
    for header in HEADERS:
        text = re.sub(r"\\\n", "", header.read_text())
        for macro in re.findall(r"^#define (PACKRT_\w+(?:\([^)]*\))?) ", text, re.MULTILINE):
            yield f"{header.name}: #define {macro}"
        for kernel in re.findall(r"\bX\((\w+)\)", text):
            yield f"kernel packrt.{kernel}"
        text = re.sub(
            r"// (All fields are|The rest is) private.*?\}|// The rest belongs.*?\}",
            "}",
            text,
            flags=re.DOTALL,
        )
        text = re.sub(r"//.*|^#.*|^PACKRT_(BEGIN|END|OPS.*)$", "", text, flags=re.MULTILINE)
        for declaration in re.split(r";", text):
            if declaration.strip():
                yield f"{header.name}: {' '.join(declaration.split())}"


def command_surface(parser, name="packrt"):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, inner in action.choices.items():
                yield from command_surface(inner, f"{name} {word}")
        elif "-h" not in action.option_strings:
            yield f"{name} {' '.join(action.option_strings) or action.dest.upper()}"


def surface():
    return list(dict.fromkeys([*python_surface(), *command_surface(cli._parser()), *c_surface()]))


def test_nothing_public_is_lost_or_added_by_accident():
    recorded, found = set(RECORD.read_text().splitlines()), set(surface())
    assert not recorded - found, "this breaks a promise to users"
    assert not found - recorded, "keep this private, or record it"


if __name__ == "__main__":
    RECORD.write_text("\n".join(surface()) + "\n")
