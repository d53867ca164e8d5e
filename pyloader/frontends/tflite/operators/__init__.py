"""A converter for each of TFLite's operators, with a module for each family."""

from pyloader.frontends.tflite.converter import CONVERTERS
from pyloader.frontends.tflite.operators import elementwise, layers, logic, movement, reductions

__all__ = ["CONVERTERS", "elementwise", "layers", "logic", "movement", "reductions"]
