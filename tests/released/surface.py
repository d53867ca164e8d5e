"""The public surface as lines of "SUBJECT: fact", and which changes to them break a program.

Each line is one small fact, so that an addition only adds lines. No line names a private module.
"""

from released.surface_c import c_surface
from released.surface_command import ANY_TEXT, command_surface, top_parser
from released.surface_python import python_surface


def surface(root, *, through_includes):
    """Of the imported `pyloader`, and of the headers in the checkout `root`."""
    boards = [next(root.glob(f"csrc/**/{name}")) for name in ("board.h", "agent.h")]
    headers = [*sorted(root.glob("csrc/include/packrt/*.h")), *boards]
    lines = [
        *python_surface(),
        *command_surface(top_parser()),
        *c_surface({path.name: path.read_text() for path in headers}, through_includes),
    ]
    return list(dict.fromkeys(lines))


def broken_promises(released, current):
    """A fact may be gained but not lost. For a requirement it is the other way round."""
    released, current = set(released), set(current)
    broken = []
    for line in released - current:
        subject, _, fact = line.partition(": ")
        is_relaxed = fact.startswith("requires ") or (
            fact.startswith("accepts ") and f"{subject}: {ANY_TEXT}" in current
        )
        if not is_relaxed:
            broken.append(f"lost: {line}")
    for line in current - released:
        subject, _, fact = line.partition(": ")
        if fact.startswith("requires ") and f"{subject}: exists" in released:
            broken.append(f"new: {line}")
    return sorted(broken)
