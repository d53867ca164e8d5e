"""A converter for each of ONNX's operators, with a module for each family."""

from pyloader.frontends.onnx.converter import CONVERTERS
from pyloader.frontends.onnx.operators import (
    convolutions,
    images,
    normalization,
    products,
    quantized,
)

__all__ = ["CONVERTERS", "convolutions", "images", "normalization", "products", "quantized"]
