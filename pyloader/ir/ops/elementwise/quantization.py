"""Between floats, int32 sums and 8 bits."""

import numpy as np

from pyloader.base.arrays import dtype_name
from pyloader.base.errors import InputError
from pyloader.ir import curves, kernels
from pyloader.ir.checks import EIGHT_BITS, quantization_of, require
from pyloader.ir.kernels import attributes, kernel, output_range, scale, zero_point
from pyloader.ir.operator import Built, Fused, Fuses, lowered, operator
from pyloader.ir.ops.basic import constant
from pyloader.ir.ops.elementwise.binary import multiply
from pyloader.ir.ops.elementwise.unary import curve_results, lookup_kernel
from pyloader.ir.ops.views import reinterpret
from pyloader.ir.values import Quantization, TensorType, Value


def _to_8_bits(x: Value, quantization: Quantization, dtype: str) -> Built:
    name = dtype_name(np.dtype(dtype))
    require(
        name in EIGHT_BITS and quantization.axis is None,
        "the result must be int8 or uint8, with one scale",
    )
    result = TensorType(x.shape, np.dtype(name), quantization)
    return [x], result, {"quantization": quantization, "dtype": name}


def _quantization_attributes(value: Value) -> Value:
    return attributes("quantization", scale=scale(value), zero_point=zero_point(value))


def _lower_quantize(value: Value) -> Value:
    return kernel("quantize", value.type, value.inputs[0], _quantization_attributes(value))


@operator(types=["float32"], lower=_lower_quantize)
def quantize(x: Value, quantization: Quantization, dtype: str = "int8") -> Built:
    return _to_8_bits(x, quantization, dtype)


def rescaling_factors(requantized: Value) -> Value:
    """The scales that take a `requantize` from its input to its result."""
    sums = quantization_of(requantized.inputs[0])
    return kernels.scales(sums.scales, scale(requantized))


def _lower_requantize(value: Value, fused: Fused) -> Value:
    (x,) = value.inputs
    if x.dtype.itemsize == 1:
        return lookup_kernel(value, curve_results(value, curves.requantize), fused.activation)
    # The kernel works in int8, and adds 128 for a uint8 result.
    offset = 128 if value.dtype == np.uint8 else 0
    limits = {key: number - offset for key, number in output_range(value, fused.activation).items()}
    attrs = attributes("requantize", input_zero_point=zero_point(x), range=limits)
    return kernel("requantize", value.type, x, rescaling_factors(value), attrs)


@operator(types=(*EIGHT_BITS, "int32"), lower=_lower_requantize, fuses=Fuses.ACTIVATION)
def requantize(x: Value, quantization: Quantization, dtype: str = "int8") -> Built:
    """From 8 bits, or from int32 with one scale or a scale along the last axis."""
    allowed = (None, len(x.shape) - 1) if x.type.dtype_name == "int32" else (None,)
    if quantization_of(x).axis not in allowed:
        raise InputError(f"cannot requantize along that axis of {x.type}")
    return _to_8_bits(x, quantization, dtype)


def _lower_dequantize(value: Value) -> Value:
    (x,) = value.inputs
    if x.quantization is None or x.quantization.axis is None:
        return kernel("dequantize", value.type, x, _quantization_attributes(x))
    steps = lowered(dequantize(reinterpret(x, Quantization(1, zero_point(x)))))
    along_axis = (-1, *(1 for _ in x.shape[x.quantization.axis + 1 :]))
    factors = np.array(x.quantization.scales, np.float32).reshape(along_axis)
    return lowered(multiply(steps, constant(factors)))


@operator(types=(*EIGHT_BITS, "float16"), lower=_lower_dequantize)
def dequantize(x: Value) -> Built:
    """From 8 bits, per tensor or per channel, or from float16."""
    if x.dtype != np.float16:
        quantization_of(x)
    return [x], TensorType(x.shape, np.dtype(np.float32)), {}
