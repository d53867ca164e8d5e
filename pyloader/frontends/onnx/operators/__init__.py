"""A converter for each of ONNX's operators, with a module for each family."""

from pyloader.frontends.onnx.converter import CONVERTERS
from pyloader.frontends.onnx.operators import quantized

__all__ = ["CONVERTERS", "quantized"]
