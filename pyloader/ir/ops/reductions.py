"""Operators that look along whole axes.

On quantized values they compute what TFLite Micro does. `quantization` is the result's, and is by
default the input's.
"""

import math
from collections.abc import Sequence

import numpy as np

from pyloader.ir.checks import REAL, axes_of, axis_of, output_quantization, require
from pyloader.ir.fixed_point import scale_fields
from pyloader.ir.kernels import attributes, kernel, scale, suffix, zero_point
from pyloader.ir.operator import Built, operator
from pyloader.ir.ops.movement import lowered_transpose
from pyloader.ir.values import Quantization, TensorType, Value
from pyloader.runtime.attributes import kind_number


def _reduction_scale(value: Value, length: int) -> dict[str, int]:
    if value.dtype != np.int8 or value.op not in ("reduce_sum", "reduce_mean"):
        return scale_fields(1)
    factor = scale_fields(scale(value.inputs[0]) / scale(value))
    if value.op == "reduce_sum":
        return factor
    # The multiplier takes the division, after as many more bits as it has room for.
    extra = min(length.bit_length() - 1, 31 + factor["shift"])
    return {
        "multiplier": (factor["multiplier"] << extra) // length,
        "shift": factor["shift"] - extra,
    }


def _lower_reduction(value: Value) -> Value:
    """The kernel reduces one run of axes, so any others between them are moved out first."""
    (x,) = value.inputs
    axes = [value.attrs["axis"]] if value.op == "arg_max" else list(value.attrs["axes"])
    axes = [axis for axis in axes if x.shape[axis] != 1]
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    outer = [axis for axis in kept if axis < max(axes, default=0)]
    inner = kept[len(outer) :]
    length = math.prod(x.shape[axis] for axis in axes)
    attrs = attributes(
        "reduce",
        kind=kind_number("reduce", value.op.removeprefix("reduce_")),
        outer=math.prod(x.shape[axis] for axis in outer),
        length=length,
        inner=math.prod(x.shape[axis] for axis in inner),
        input_zero_point=zero_point(x),
        scale=_reduction_scale(value, length),
        range={"zero_point": zero_point(value), "low": -128, "high": 127},
    )
    gathered = lowered_transpose(x, outer + axes + inner)
    return kernel(f"reduce_{suffix(x)}", value.type, gathered, attrs)


def _reduce(
    x: Value, axes: int | Sequence[int], keep_dims: bool, quantization: Quantization | None
) -> Built:
    reduced = axes_of(axes, len(x.shape))
    require(all(x.shape[axis] for axis in reduced), f"an axis to reduce is empty in {x.type}")
    shape = tuple(
        1 if axis in reduced else dim
        for axis, dim in enumerate(x.shape)
        if keep_dims or axis not in reduced
    )
    return (
        [x],
        TensorType(shape, x.dtype, quantization),
        {"axes": reduced, "keep_dims": bool(keep_dims)},
    )


def _rescaling_reduce(
    x: Value, axes: int | Sequence[int], keep_dims: bool, quantization: Quantization | None
) -> Built:
    inputs, result, attrs = _reduce(x, axes, keep_dims, output_quantization(quantization, x))
    return inputs, result, {**attrs, "quantization": result.quantization}


@operator(types=REAL, lower=_lower_reduction)
def reduce_mean(
    x: Value,
    axes: int | Sequence[int],
    keep_dims: bool = False,
    quantization: Quantization | None = None,
) -> Built:
    return _rescaling_reduce(x, axes, keep_dims, quantization)


@operator(types=REAL, lower=_lower_reduction)
def reduce_sum(
    x: Value,
    axes: int | Sequence[int],
    keep_dims: bool = False,
    quantization: Quantization | None = None,
) -> Built:
    return _rescaling_reduce(x, axes, keep_dims, quantization)


@operator(types=REAL, lower=_lower_reduction)
def reduce_max(x: Value, axes: int | Sequence[int], keep_dims: bool = False) -> Built:
    return _reduce(x, axes, keep_dims, x.quantization)


@operator(types=REAL, lower=_lower_reduction)
def arg_max(x: Value, axis: int, dtype: str = "int32") -> Built:
    """The index of the first largest value."""
    name = np.dtype(dtype).name
    require(name in ("int32", "int64"), "the result must be int32 or int64")
    _, result, _ = _reduce(x, axis, False, None)
    return (
        [x],
        TensorType(result.shape, np.dtype(name)),
        {"axis": axis_of(axis, len(x.shape)), "dtype": name},
    )
