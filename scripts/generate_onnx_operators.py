"""Writes docs/onnx-operators.md from the table of the ONNX importer's converters."""

import inspect
from pathlib import Path

import jinja2

from pyloader.base.writing import write_file
from pyloader.frontends.onnx.converter import Attribute, Converter
from pyloader.frontends.onnx.elements import NUMBERS
from pyloader.frontends.onnx.file import ANY
from pyloader.frontends.onnx.functions import VETTED_BUILDERS
from pyloader.frontends.onnx.operators import CONVERTERS
from pyloader.frontends.onnx.opsets import OLDEST_OPSET

_SCRIPTS = Path(__file__).resolve().parent


def _types(converter: Converter) -> str:
    types = set(converter.types)
    if types >= set(ANY):
        return "any"
    if "float32" in types:
        types.discard("float16")
    if types >= set(NUMBERS):
        return ", ".join(["numbers", *sorted(types - set(NUMBERS))])
    return ", ".join(name for name in converter.types if name in types)


def _attribute(name: str, attribute: Attribute) -> str:
    choices = ", ".join(str(choice) for choice in attribute.choices if choice != "")
    return f"`{name}` ({choices})" if choices else f"`{name}`"


def _row(name: str, converter: Converter) -> list[str]:
    attributes = ", ".join(_attribute(*each) for each in sorted(converter.attributes.items()))
    note = " ".join((inspect.getdoc(converter.convert) or "").split())
    return [name, _types(converter), attributes, note]


def generated_files() -> dict[Path, str]:
    template = jinja2.Template(
        (_SCRIPTS / "templates" / "onnx-operators.md.jinja").read_text(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    page = template.render(
        oldest_opset=OLDEST_OPSET,
        rows=[_row(name, CONVERTERS[name]) for name in sorted(CONVERTERS)],
        built=sorted(VETTED_BUILDERS - CONVERTERS.keys()),
    )
    return {_SCRIPTS.parent / "docs" / "onnx-operators.md": page}


if __name__ == "__main__":
    for path, text in generated_files().items():
        write_file(path, text.encode())
