"""A converter for each of ONNX's operators, with a module for each family."""

from pyloader.frontends.onnx.converter import CONVERTERS
from pyloader.frontends.onnx.operators import (
    activations,
    arithmetic,
    convolutions,
    generating,
    images,
    logic,
    movement,
    normalization,
    products,
    qlinear,
    quantized,
    recurrent,
    reductions,
)

__all__ = [
    "CONVERTERS",
    "activations",
    "arithmetic",
    "convolutions",
    "generating",
    "images",
    "logic",
    "movement",
    "normalization",
    "products",
    "qlinear",
    "quantized",
    "recurrent",
    "reductions",
]
