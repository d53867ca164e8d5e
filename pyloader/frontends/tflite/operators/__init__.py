"""A converter for each of TFLite's operators, with a module for each family."""

from pyloader.frontends.tflite.converter import CONVERTERS
from pyloader.frontends.tflite.operators import (
    detection,
    elementwise,
    filling,
    indexing,
    layers,
    movement,
    recurrent,
    reductions,
)

__all__ = [
    "CONVERTERS",
    "detection",
    "elementwise",
    "filling",
    "indexing",
    "layers",
    "movement",
    "recurrent",
    "reductions",
]
