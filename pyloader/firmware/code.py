"""Filling in templates/. Text from a model enters C only through `c_string` and `c_words`."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pyloader.firmware.control.options import SECTION_KINDS
from pyloader.firmware.stages import ExportedStage
from pyloader.runtime.plan import TensorSpec

if TYPE_CHECKING:
    import jinja2

_C_TYPES = {
    "float32": "float",
    "float64": "double",
    "bool": "bool",
    **{f"int{bits}": f"int{bits}_t" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"uint{bits}_t" for bits in (8, 16, 32, 64)},
}
_DECIMALS = [f"{value}," for value in range(256)]
_BYTES_PER_LINE = 24


def _c_string(text: str) -> str:
    data = text.encode(errors="surrogateescape")
    shown = (chr(b) if bytes([b]).isalnum() or b in b" _.:-" else f"\\{b:03o}" for b in data)
    return f'"{"".join(shown)}"'


def c_words(name: str) -> str:
    """Lower case, and empty if the name has no ASCII letter or digit."""
    return "_".join(re.findall(r"[a-z0-9]+", name.lower()))[:40].rstrip("_")


def alias_macros(stages: Sequence[ExportedStage]) -> dict[str, str]:
    """How the macros of a port start when named by its alias, by how its numbered ones start.

    An alias that would give another's macros gets none.
    """
    macros: dict[str, str] = {}
    taken: list[str] = []
    for stage in stages:
        model = f"MODEL_{stage.identifier.upper()}"
        taken += [f"{model}_{memory}" for memory in ("ARENA", "VARIABLE", "FAST", "SLOW")]
        sides = {"INPUT": stage.packed.input_specs, "OUTPUT": stage.packed.output_specs}
        for side, specs in sides.items():
            for index, spec in enumerate(specs):
                taken.append(numbered := f"{model}_{side}{index}")
                if words := c_words(spec.alias or ""):
                    macros[numbered] = f"{model}_{side}_{words.upper()}"
    uses = Counter([*taken, *macros.values()])
    return {numbered: named for numbered, named in macros.items() if uses[named] == 1}


def _c_type(spec: TensorSpec) -> str:
    return _C_TYPES.get(spec.dtype.name, "void")


def _c_bytes(data: bytes) -> str:
    lines = (data[at : at + _BYTES_PER_LINE] for at in range(0, len(data), _BYTES_PER_LINE))
    return "\n".join("".join(map(_DECIMALS.__getitem__, line)) for line in lines)


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        c_string=_c_string, c_type=_c_type, c_bytes=_c_bytes, product=math.prod
    )
    environment.globals.update(alias_macros=alias_macros, section_kinds=SECTION_KINDS)
    return environment


def render(template: str, **values: object) -> bytes:
    return _environment().get_template(f"{template}.jinja").render(values).encode()
