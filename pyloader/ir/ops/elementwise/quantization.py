"""Between floats, int32 sums and quantized values."""

import numpy as np

from pyloader.base.arrays import dtype_name
from pyloader.base.errors import InputError
from pyloader.ir import curves, kernels
from pyloader.ir.checks import EIGHT_BITS, quantization_of, require
from pyloader.ir.fixed_point import scale_fields
from pyloader.ir.kernels import attributes, kernel, output_range, scale, zero_point
from pyloader.ir.operator import Built, Fused, Fuses, lowered, operator
from pyloader.ir.ops.basic import constant
from pyloader.ir.ops.elementwise.binary import multiply, subtract
from pyloader.ir.ops.elementwise.casts import cast_kernels
from pyloader.ir.ops.elementwise.division import divide
from pyloader.ir.ops.elementwise.unary import curve_results, lookup_kernel
from pyloader.ir.ops.views import reinterpret
from pyloader.ir.values import Quantization, TensorType, Value

_STORED = (*EIGHT_BITS, "int16")


def _quantized(x: Value, quantization: Quantization, dtype: str, *allowed: str) -> Built:
    name = dtype_name(np.dtype(dtype))
    require(name in allowed, f"the result must be {' or '.join(allowed)}, not {name}")
    result = TensorType(x.shape, np.dtype(name), quantization)
    return [x], result, {"quantization": quantization, "dtype": name}


def _channel_scales(value: Value) -> Value:
    """A float constant that broadcasts along the value's quantized axis."""
    quantization = quantization_of(value)
    later_axes = () if quantization.axis is None else value.shape[quantization.axis + 1 :]
    factors = np.array(quantization.scales, np.float32)
    return constant(factors.reshape(-1, *(1 for _ in later_axes)))


def _quantization_attributes(value: Value) -> Value:
    return attributes("quantization", scale=scale(value), zero_point=zero_point(value))


def _lower_quantize(value: Value) -> Value:
    (x,) = value.inputs
    name = "quantize_s16" if value.op == "quantize" and value.dtype == np.int16 else value.op
    if quantization_of(value).axis is None:
        return kernel(name, value.type, x, _quantization_attributes(value))
    steps = lowered(divide(x, _channel_scales(value)))
    attrs = attributes("quantization", scale=1, zero_point=zero_point(value))
    return kernel(name, value.type, steps, attrs)


@operator(types=["float32"], lower=_lower_quantize)
def quantize(x: Value, quantization: Quantization, dtype: str = "int8") -> Built:
    """To int8, uint8 or int16. Halves round away from zero, as in TFLite."""
    return _quantized(x, quantization, dtype, *_STORED)


@operator(types=["float32"], lower=_lower_quantize)
def quantize_to_even(x: Value, quantization: Quantization, dtype: str = "int8") -> Built:
    """As `quantize`, but halves round to the even side, as in ONNX."""
    return _quantized(x, quantization, dtype, *_STORED)


def rescaling_factors(requantized: Value) -> Value:
    """The scales that take a `requantize` from its input to its result."""
    sums = quantization_of(requantized.inputs[0])
    return kernels.scales(sums.scales, scale(requantized))


def _rescale_kernel(value: Value, activation: Value | None) -> Value:
    (x,) = value.inputs
    limits = output_range(value, activation)
    # The kernel counts steps from the zero point in int32.
    limits["low"] = max(limits["low"], zero_point(value) - 2**31)
    limits["high"] = min(limits["high"], zero_point(value) + 2**31 - 1)
    factor = scale_fields(scale(x) / scale(value))
    attrs = attributes("rescale", input_zero_point=zero_point(x), scale=factor, range=limits)
    return kernel("rescale", value.type, x, attrs)


def _lower_requantize(value: Value, fused: Fused) -> Value:
    (x,) = value.inputs
    if x.dtype == np.int16 or value.dtype.itemsize > 1:
        return _rescale_kernel(value, fused.activation)
    if x.dtype.itemsize == 1:
        return lookup_kernel(value, curve_results(value, curves.requantize), fused.activation)
    # The kernel works in int8, and adds 128 for a uint8 result.
    offset = 128 if value.dtype == np.uint8 else 0
    limits = {key: number - offset for key, number in output_range(value, fused.activation).items()}
    attrs = attributes("requantize", input_zero_point=zero_point(x), range=limits)
    return kernel("requantize", value.type, x, rescaling_factors(value), attrs)


@operator(types=(*_STORED, "int32"), lower=_lower_requantize, fuses=Fuses.ACTIVATION)
def requantize(x: Value, quantization: Quantization, dtype: str = "int8") -> Built:
    """Among int8, uint8, int16 and int32. From int32 to 8 bits, there may be a scale along the last
    axis."""
    from_sums = x.dtype == np.int32 and np.dtype(dtype).itemsize == 1
    if quantization_of(x).axis not in (None, len(x.shape) - 1 if from_sums else None):
        raise InputError(f"cannot requantize along that axis of {x.type}")
    require(quantization.axis is None, "the result must have one scale")
    return _quantized(x, quantization, dtype, *_STORED, "int32")


def _lower_dequantize(value: Value) -> Value:
    (x,) = value.inputs
    if x.dtype == np.int32:
        offset = constant(np.int32(zero_point(x)))
        steps = cast_kernels(lowered(subtract(x, offset)) if zero_point(x) else x, "float32")
    elif x.quantization and x.quantization.axis is not None:
        steps = lowered(dequantize(reinterpret(x, Quantization(1, zero_point(x)))))
    else:
        name = "dequantize_s16" if x.dtype == np.int16 else "dequantize"
        return kernel(name, value.type, x, _quantization_attributes(x))
    factors = _channel_scales(x) if x.shape else constant(np.float32(scale(x)))
    return lowered(multiply(steps, factors))


@operator(types=(*_STORED, "int32", "float16"), lower=_lower_dequantize)
def dequantize(x: Value) -> Built:
    """From integers, per tensor or per channel, or from float16."""
    if x.dtype != np.float16:
        quantization_of(x)
    return [x], TensorType(x.shape, np.dtype(np.float32)), {}
