"""From the int64 sums of a product of int16 values back to int16."""

import numpy as np

from pyloader.base.errors import UnsupportedError
from pyloader.ir import kernels
from pyloader.ir.checks import of_dtype, quantization_of, require
from pyloader.ir.kernels import attributes, bounds, kernel, scale
from pyloader.ir.operator import Built, Fused, Fuses, operator
from pyloader.ir.values import Quantization, TensorType, Value

_LARGEST_FACTOR = 2**13


def _lower(value: Value, fused: Fused) -> Value:
    sums, bias = value.inputs
    factors = kernels.scales(quantization_of(sums).scales, scale(value))
    attrs = attributes("narrow_sums", bounds=bounds(value, fused.activation))
    return kernel("narrow_sums_s16", value.type, sums, bias, factors, attrs)


@operator(types=["int64"], lower=_lower, fuses=Fuses.ACTIVATION)
def narrow_sums(sums: Value, bias: Value, quantization: Quantization) -> Built:
    """Adds a bias along the last axis, which may be empty, and rescales to int16.

    The bias's dtype decides the arithmetic, as in TFLite Micro. With int64, the factor has 16 bits
    and rounds once. With int32, the sums wrap to 32 bits, and round as `requantize` does.
    """
    of_dtype(bias, "int32", "int64")
    source = quantization_of(sums)
    require(
        sums.shape and bias.shape in ((0,), sums.shape[-1:]),
        f"a bias of {list(bias.shape)} does not fit {sums.type}",
    )
    require(source.axis in (None, len(sums.shape) - 1), "the scales must follow the last axis")
    if source.zero_point or quantization.zero_point:
        raise UnsupportedError("an int16 layer's zero points must be 0")
    if max(source.scales) / quantization.scale >= _LARGEST_FACTOR:
        raise UnsupportedError("the scales of the sums and the output differ by 2**13 or more")
    result = TensorType(sums.shape, np.dtype(np.int16), quantization)
    return [sums, bias], result, {"quantization": quantization}
