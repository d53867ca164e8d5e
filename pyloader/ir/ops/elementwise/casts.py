"""From one element type to another."""

import numpy as np

from pyloader.base.arrays import Array, dtype_name
from pyloader.base.errors import UnsupportedError
from pyloader.ir.kernels import attributes, kernel
from pyloader.ir.operator import Built, lowered, operator
from pyloader.ir.ops.views import reshape
from pyloader.ir.values import TensorType, Value

CASTABLE = (
    *("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"),
    *("float16", "float32"),
)


def _lower(value: Value) -> Value:
    (x,) = value.inputs
    if x.dtype == np.float16 and value.dtype == np.float32:
        return kernel("dequantize", value.type, x, attributes("quantization"))
    if x.dtype.kind != "f" and value.dtype.kind != "f":
        return kernel("cast_integers", value.type, x)
    if x.dtype != np.float32 and value.dtype == np.float32:
        return kernel("cast_to_f32", value.type, x)
    if x.dtype == value.dtype:
        return reshape(x, x.shape)
    name = "cast_to_f16" if value.dtype == np.float16 else "cast_from_f32"
    return kernel(name, value.type, cast_kernels(x, "float32"))


def _compute(value: Value, x: Array) -> Array | None:
    if x.dtype.kind != "f" and value.dtype != np.float16:
        return x.astype(value.dtype)
    return None


@operator(types=CASTABLE, lower=_lower, compute=_compute)
def cast(x: Value, dtype: str) -> Built:
    """Converts stored values, so the result has no quantization.

    An integer that does not fit wraps round. A float first goes towards zero to an int32 (for int64
    and uint32, to an int64), which saturates, and a NaN becomes 0. Whatever is not 0 is true.
    """
    name = dtype_name(np.dtype(dtype))
    if name not in CASTABLE:
        raise UnsupportedError(f"gives {' or '.join(CASTABLE)}, not {name}")
    return [x], TensorType(x.shape, np.dtype(name)), {"dtype": name}


def cast_kernels(x: Value, dtype: str) -> Value:
    """For a lowering that needs its input in another type."""
    return x if x.type.dtype_name == dtype else lowered(cast(x, dtype))
