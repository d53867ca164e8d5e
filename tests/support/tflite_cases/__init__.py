"""Seeded models of one TFLite operator each, with a reference interpreter's answers."""

import zlib
from dataclasses import dataclass

from support.tflite_builder import model_inputs, write_model
from support.tflite_cases import arithmetic, layers, movement
from support.tflite_cases.draw import Draw

_GENERATORS = layers.GENERATORS | arithmetic.GENERATORS | movement.GENERATORS
_DTYPES = {
    "QUANTIZE": ("int8", "uint8", "float32"),
    "DEQUANTIZE": ("int8", "uint8", "float16"),
}
KINDS = [
    f"{name}-{dtype}" for name in _GENERATORS for dtype in _DTYPES.get(name, ("int8", "float32"))
]
"""Each operator with each dtype of its input."""


@dataclass
class Case:
    model: bytes
    inputs: list
    expected: list


def generate(kind, seed):
    name, dtype = kind.split("-")
    draw = Draw([zlib.crc32(kind.encode()), seed], dtype)
    operators = [_GENERATORS[name](draw, name)]
    model = write_model(operators)
    inputs = [draw.values(x) if x.fed is None else x.fed for x in model_inputs(operators)]
    return Case(model, inputs, draw.reference(model, inputs))
