"""Filling in templates/. Text from a model enters C only through the filter `c_string`."""

import math
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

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
    return environment


def render(template: str, **values: object) -> bytes:
    return _environment().get_template(f"{template}.jinja").render(values).encode()
