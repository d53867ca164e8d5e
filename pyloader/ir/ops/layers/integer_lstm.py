"""An LSTM in fixed point, with the arithmetic of TFLite Micro."""

import math
from collections.abc import Sequence

import numpy as np

from pyloader.base.errors import UnsupportedError
from pyloader.ir.checks import of_dtype, quantization_of, require, same_dtype
from pyloader.ir.curves import logistic_points
from pyloader.ir.fixed_point import scale_fields
from pyloader.ir.kernels import attributes, kernel, scale, suffix, table, zero_point
from pyloader.ir.operator import Built, operator
from pyloader.ir.ops.layers.recurrent import of_shape, state_shape, with_last_two_states
from pyloader.ir.values import TensorType, Value

_GATE_SUM_SCALE = 2.0**-12
_GATE_SCALE = 2.0**-15


def _to_gates(vector: Value, weight_scales: Sequence[float]) -> list[dict[str, int]]:
    return [scale_fields(scale(vector) * each / _GATE_SUM_SCALE) for each in weight_scales]


def _fraction_bits(cell: Value) -> int:
    return round(-math.log2(scale(cell)))


def _lower(value: Value) -> Value:
    x, w, r, bias, hidden, cell = value.inputs
    low, high = -(2**15), 2**15 - 1
    if value.attrs["cell_clip"]:
        high = int(min(value.attrs["cell_clip"] / scale(cell), high))
        low = -high
    attrs = attributes(
        "lstm_integer",
        order={"time_major": value.attrs["time_major"]},
        input_zero_point=zero_point(x),
        hidden_zero_point=zero_point(hidden),
        input_scales=_to_gates(x, value.attrs["w_scales"]),
        recurrent_scales=_to_gates(hidden, value.attrs["r_scales"]),
        to_cell=scale_fields(_GATE_SCALE**2 / scale(cell)),
        to_hidden=scale_fields(_GATE_SCALE**2 / scale(hidden)),
        cell_fraction_bits=_fraction_bits(cell),
        cell={"low": low, "high": high},
    )
    arguments = x, w, r, bias, table(logistic_points()), hidden, cell, attrs
    return kernel(f"lstm_{suffix(x)}", with_last_two_states(value), *arguments)


@operator(types=["int8", "int16"], lower=_lower, outputs=with_last_two_states)
def integer_lstm(
    x: Value,
    w: Value,
    r: Value,
    bias: Value,
    hidden: Value,
    cell: Value,
    *,
    w_scales: Sequence[float],
    r_scales: Sequence[float],
    time_major: bool = True,
    cell_clip: float = 0.0,
) -> Built:
    """As `lstm`. The weights are plain int8, with a scale for each gate. The bias has the scales of
    the products with `w`, and is int32, or int64 for int16 values. The cell is int16, and its scale
    is taken for a power of two. The output has the hidden state's quantization."""
    _, units = shape = state_shape(x, w, r, 4, time_major)
    same_dtype(x, of_shape(hidden, shape, "the hidden state"))
    of_dtype(of_shape(cell, shape, "the cell state"), "int16")
    of_dtype(of_shape(bias, (4 * units,), "the bias"), "int32" if x.dtype == np.int8 else "int64")
    of_dtype(w, "int8")
    same_dtype(w, r)
    require(
        all(quantization_of(each).axis is None for each in (x, hidden, cell)),
        "needs one scale for the input, and one for each state",
    )
    require(
        len(w_scales) == len(r_scales) == 4 and min(*w_scales, *r_scales) > 0,
        "needs a positive scale for each gate's weights",
    )
    require(cell_clip >= 0, f"cannot clip at {cell_clip}")
    if not 0 <= _fraction_bits(cell) <= 30:
        raise UnsupportedError(f"the cell's scale must be from 2**-30 to 1, not {scale(cell)}")
    attrs = {
        "w_scales": tuple(map(float, w_scales)),
        "r_scales": tuple(map(float, r_scales)),
        "time_major": bool(time_major),
        "cell_clip": float(cell_clip),
    }
    result = TensorType((*x.shape[:2], units), x.dtype, hidden.quantization)
    return [x, w, r, bias, hidden, cell], result, attrs
