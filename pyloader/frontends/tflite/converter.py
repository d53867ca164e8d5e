"""How the converter of one of TFLite's operators is defined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from pyloader.frontends.tflite.node import Node
from pyloader.frontends.tflite.schema import NO_OPTIONS, Options
from pyloader.ir.checks import REAL
from pyloader.ir.values import Value

Convert: TypeAlias = Callable[[Node], Value | Sequence[Value]]
ANY = (*REAL, "bool", "uint8", "int16", "uint16", "float16", "int32", "uint32", "int64", "float64")


@dataclass(frozen=True)
class Converter:
    convert: Convert
    options: Options
    types: Sequence[str]
    data_input: int
    fixed: Sequence[int]


CONVERTERS: dict[str, Converter] = {}
"""By the operator's name. Importing `operators` fills it."""


def converts(
    name: str,
    options: Options = NO_OPTIONS,
    *,
    types: Sequence[str] = REAL,
    data_input: int = 0,
    fixed: Sequence[int] = (),
) -> Callable[[Convert], Convert]:
    """Registers a converter.

    Args:
        options: the table that `node.options` is read from.
        types: those that the input `data_input` may have.
        fixed: the inputs that must not depend on the values of the model's inputs.
    """

    def register(convert: Convert) -> Convert:
        CONVERTERS[name] = Converter(convert, options, types, data_input, fixed)
        return convert

    return register
