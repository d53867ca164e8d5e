"""Reading a node's attributes as its converter declares them."""

from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from onnx import AttributeProto, NodeProto

from pyloader.base.errors import FormatError, printable, quoted
from pyloader.frontends.onnx.converter import Attribute
from pyloader.frontends.onnx.file import TensorReader, text

_FIELDS: dict[int, str] = {
    AttributeProto.INT: "i",
    AttributeProto.FLOAT: "f",
    AttributeProto.STRING: "s",
    AttributeProto.TENSOR: "t",
    AttributeProto.GRAPH: "g",
    AttributeProto.INTS: "ints",
    AttributeProto.FLOATS: "floats",
    AttributeProto.STRINGS: "strings",
}


def bound_attributes(
    node: NodeProto, callers: Mapping[str, AttributeProto]
) -> dict[str, AttributeProto]:
    """Inside a function, an attribute may stand for one of the caller's, which may be absent."""
    found = {
        text(each.name): callers.get(text(each.ref_attr_name)) if each.ref_attr_name else each
        for each in node.attribute
    }
    if len(found) < len(node.attribute):
        raise FormatError("two of its attributes share a name")
    return {name: each for name, each in found.items() if each is not None}


def _plain(stored: AttributeProto, kind: int) -> Any:
    contents = getattr(stored, _FIELDS[kind])
    if kind == AttributeProto.STRINGS:
        return [text(each) for each in contents]
    if kind in (AttributeProto.INTS, AttributeProto.FLOATS):
        return list(contents)
    return text(contents) if kind == AttributeProto.STRING else contents


def attribute_problems(
    given: Mapping[str, AttributeProto], declared: Mapping[str, Attribute]
) -> Iterator[str]:
    """In words to follow the operator's name."""
    for name, stored in given.items():
        if name not in declared:
            yield f" with the attribute {quoted(name)}"
            continue
        wanted = declared[name]
        has_choices = wanted.choices and stored.type == wanted.kind
        if has_choices and (value := _plain(stored, wanted.kind)) not in wanted.choices:
            yield f" with {name}={printable(value)}"


def read_attributes(
    given: Mapping[str, AttributeProto], declared: Mapping[str, Attribute], tensors: TensorReader
) -> SimpleNamespace:
    values = {name: each.default for name, each in declared.items()}
    for name, stored in given.items():
        kind = declared[name].kind
        if stored.type != kind:
            wanted = AttributeProto.AttributeType.Name(kind).lower()
            raise FormatError(f"the attribute {quoted(name)} must be of the type {wanted}")
        values[name] = (
            tensors.array(stored.t) if kind == AttributeProto.TENSOR else _plain(stored, kind)
        )
    return SimpleNamespace(**values)
