"""Seeded models of one TFLite operator each, with a reference interpreter's answers.

A case module is any module of this folder that has `GENERATORS`: a dict from an operator's name to
a function `(draw, name) -> Operator`. Its `DTYPES`, if it has one, gives the input dtypes of the
operators that do not take `DEFAULT_DTYPES`. Two modules may cover one operator, for different
dtypes. After adding cases, record them: `python tests/record_operators.py NAME`.
"""

import importlib
import pkgutil
import zlib
from dataclasses import dataclass

from support.tflite_builder import model_inputs, write_model
from support.tflite_cases.draw import Draw

DEFAULT_DTYPES = ("int8", "float32")


def _find_generators():
    generators = {}
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        for name, generator in getattr(module, "GENERATORS", {}).items():
            for dtype in getattr(module, "DTYPES", {}).get(name, DEFAULT_DTYPES):
                kind = f"{name}-{dtype}"
                assert kind not in generators, f"two case modules have {kind}"
                generators[kind] = generator
    return generators


@dataclass
class Case:
    model: bytes
    inputs: list
    expected: list


def operator_of(kind):
    return kind.partition("-")[0]


def generate(kind, seed):
    name, dtype = kind.split("-")
    draw = Draw([zlib.crc32(kind.encode()), seed], dtype)
    operators = [GENERATORS_BY_KIND[kind](draw, name)]
    model = write_model(operators)
    inputs = [draw.values(x) if x.fed is None else x.fed for x in model_inputs(operators)]
    return Case(model, inputs, draw.reference(model, inputs))


GENERATORS_BY_KIND = _find_generators()
KINDS = sorted(GENERATORS_BY_KIND)
"""Each operator with each dtype of its input, like "ADD-int8"."""
