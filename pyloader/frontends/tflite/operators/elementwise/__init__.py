"""Operators whose every result depends on one element of each input."""

from pyloader.frontends.tflite.operators.elementwise import (
    activations,
    arithmetic,
    functions,
    logic,
    quantization,
)

__all__ = ["activations", "arithmetic", "functions", "logic", "quantization"]
