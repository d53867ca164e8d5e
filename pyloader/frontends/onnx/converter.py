"""How the converter of one of ONNX's operators is defined, with the attributes that it takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from onnx import AttributeProto

from pyloader.frontends.onnx.file import ANY
from pyloader.frontends.onnx.node import Node
from pyloader.ir.values import Value

Convert: TypeAlias = Callable[[Node], Value | Sequence[Value | None]]
_Convert = TypeVar("_Convert", bound=Convert)
FLOAT32 = ("float32",)
"""A converter of these is also given float16 inputs as float32, and its results are narrowed."""
MICROSOFT = "com.microsoft."
"""Starts the names of ONNX Runtime's own operators."""


@dataclass(frozen=True)
class Attribute:
    kind: int
    """An AttributeProto.AttributeType."""
    default: Any = None
    choices: tuple[Any, ...] = ()
    """The values that are supported. Empty for any."""


# Attributes that are None when a node leaves them out.
INT, INTS = Attribute(AttributeProto.INT), Attribute(AttributeProto.INTS)
FLOAT, FLOATS = Attribute(AttributeProto.FLOAT), Attribute(AttributeProto.FLOATS)
STRING, STRINGS = Attribute(AttributeProto.STRING), Attribute(AttributeProto.STRINGS)
TENSOR, GRAPH = Attribute(AttributeProto.TENSOR), Attribute(AttributeProto.GRAPH)
_KINDS = {int: AttributeProto.INT, float: AttributeProto.FLOAT, str: AttributeProto.STRING}


def one_of(default: int | str, *others: int | str) -> Attribute:
    """Any other value is refused."""
    return Attribute(_KINDS[type(default)], default, (default, *others))


@dataclass(frozen=True)
class Converter:
    convert: Convert
    types: Sequence[str]
    attributes: Mapping[str, Attribute]


CONVERTERS: dict[str, Converter] = {}
"""By the operator's name, after its domain if that is not ONNX's. `operators` fills it."""


def converts(
    name: str, types: Sequence[str] = ANY, /, **attributes: Attribute | int | float
) -> Callable[[_Convert], _Convert]:
    """Registers a converter. Its docstring, if it has one, is the operator's note in the manual.

    Args:
        types: those that the first input may have.
        attributes: every attribute that the converter understands, in any opset. A number stands
            for an attribute with that default. A node with any other attribute is refused.
    """
    declared = {
        key: each if isinstance(each, Attribute) else Attribute(_KINDS[type(each)], each)
        for key, each in attributes.items()
    }

    def register(convert: _Convert) -> _Convert:
        CONVERTERS[name] = Converter(convert, types, declared)
        return convert

    return register
