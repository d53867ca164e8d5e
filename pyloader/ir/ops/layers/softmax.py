"""Softmax. On quantized values it computes what TFLite Micro does."""

import numpy as np

from pyloader.ir import curves, kernels
from pyloader.ir.checks import REAL, require
from pyloader.ir.kernels import kernel, scale
from pyloader.ir.operator import Built, operator
from pyloader.ir.ops.elementwise.unary import with_fixed_range
from pyloader.ir.values import Value


def _lower_softmax(value: Value) -> Value:
    (x,), beta = value.inputs, value.attrs["beta"]
    if x.dtype == np.float32:
        return kernel("softmax_f32", value.type, x, kernels.table(np.array([beta], np.float32)))
    return kernel("softmax_s8", value.type, x, kernels.table(curves.softmax_table(scale(x), beta)))


@operator(types=REAL, lower=_lower_softmax)
def softmax(x: Value, beta: float = 1.0) -> Built:
    """Along the last axis. An int8 result has the scale 1/256 and the zero point -128."""
    require(x.shape and beta > 0, "needs an axis, and a positive beta")
    return with_fixed_range(x, 1 / 256, -128, beta=float(beta))
