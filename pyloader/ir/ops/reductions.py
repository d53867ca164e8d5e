"""Operators that look along whole axes.

On quantized values they compute what TFLite Micro does, or LiteRT for a product. `quantization` is
the result's, and is by default the input's. Plain integers wrap round when they overflow.
"""

import math
from collections.abc import Sequence

import numpy as np

from pyloader.base.errors import UnsupportedError
from pyloader.ir.checks import REAL, axes_of, axis_of, is_quantized, output_quantization, require
from pyloader.ir.fixed_point import scale_fields
from pyloader.ir.kernels import attributes, kernel, scale, suffix, zero_point
from pyloader.ir.operator import Built, lowered, operator
from pyloader.ir.ops.basic import constant
from pyloader.ir.ops.indexing import gather_elements
from pyloader.ir.ops.movement import broadcast_to, lowered_transpose
from pyloader.ir.values import Quantization, TensorType, Value
from pyloader.runtime.attributes import kind_number

NUMBERS = (*REAL, "int16", "int32", "int64")
SUMMABLE = (*REAL, "int32", "int64")
"""The types of `cumsum`."""

# A running sum of int8 has this many bits below one step of the input.
_CUMSUM_FRACTION_BITS = 19


def _middle_axis(x: Value, axes: Sequence[int]) -> tuple[Value, dict[str, int]]:
    """A kernel works on one run of axes, so any others between them are moved out first. Gives
    that input and its `prt_middle_axis`."""
    axes = [axis for axis in axes if x.shape[axis] != 1]
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    outer = [axis for axis in kept if axis < max(axes, default=0)]
    parts = {"outer": outer, "length": axes, "inner": kept[len(outer) :]}
    sizes = {name: math.prod(x.shape[axis] for axis in part) for name, part in parts.items()}
    return lowered_transpose(x, outer + axes + parts["inner"]), sizes


def _reduce(
    x: Value,
    axes: int | Sequence[int],
    keep_dims: bool,
    quantization: Quantization | None,
    may_be_empty: bool = False,
) -> Built:
    reduced = axes_of(axes, len(x.shape))
    require(
        may_be_empty or all(x.shape[axis] for axis in reduced),
        f"an axis to reduce is empty in {x.type}",
    )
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


def _of_no_elements(value: Value, identity: int) -> Value:
    return lowered(broadcast_to(constant(np.array(identity, value.dtype)), value.shape))


def _reduce_kernel(value: Value, x: Value, sizes: dict[str, int]) -> Value:
    """One kernel has the sum, mean, maximum and its index, for each of float32 and int8."""
    attrs = attributes(
        "reduce",
        kind=kind_number("reduce", value.op.removeprefix("reduce_")),
        **sizes,
        input_zero_point=zero_point(x),
        scale=_factor(value, sizes["length"]),
        range={"zero_point": zero_point(value), "low": -128, "high": 127},
    )
    return kernel(f"reduce_{suffix(x)}", value.type, x, attrs)


# ---- Sums, means and products


def _factor(value: Value, length: int) -> dict[str, int]:
    if not is_quantized(value) or value.op == "reduce_max":
        return scale_fields(1)
    (x,) = value.inputs
    if value.op == "reduce_prod":
        # Each of the multiplications is rescaled, and takes an equal share of the output's scale.
        share = scale(x) / scale(value) ** (1 / length)
        if share >= 2**13:
            raise UnsupportedError("the output's scale is too small for the input's")
        return scale_fields(share)
    factor = scale_fields(scale(x) / scale(value))
    if value.op == "reduce_sum":
        return factor
    # The multiplier takes the division, after as many more bits as it has room for.
    extra = min(length.bit_length() - 1, 31 + factor["shift"])
    return {
        "multiplier": (factor["multiplier"] << extra) // length,
        "shift": factor["shift"] - extra,
    }


def _lower_total(value: Value) -> Value:
    x, sizes = _middle_axis(value.inputs[0], value.attrs["axes"])
    multiplies = value.op == "reduce_prod"
    if not sizes["length"]:
        return _of_no_elements(value, 1 if multiplies else 0)
    if x.type.dtype_name in ("int32", "int64"):
        name = "total_integers"
    elif multiplies:
        name = "product_quantized" if is_quantized(x) else "product_f32"
    elif x.dtype == np.int16:
        name = "sum_s16"
    else:
        return _reduce_kernel(value, x, sizes)
    attrs = attributes(
        "total",
        axis=sizes,
        kind=kind_number("total", value.op.removeprefix("reduce_")),
        input_zero_point=zero_point(x),
        output_zero_point=zero_point(value),
        scale=_factor(value, sizes["length"]),
    )
    return kernel(name, value.type, x, attrs)


def _total(
    x: Value,
    axes: int | Sequence[int],
    keep_dims: bool,
    quantization: Quantization | None,
    may_be_empty: bool,
) -> Built:
    require(x.dtype != np.int16 or x.quantization, f"{x.type} has no quantization")
    scaling = output_quantization(quantization, x)
    inputs, result, attrs = _reduce(x, axes, keep_dims, scaling, may_be_empty and not scaling)
    return inputs, result, {**attrs, "quantization": scaling}


@operator(types=NUMBERS, lower=_lower_total)
def reduce_mean(
    x: Value,
    axes: int | Sequence[int],
    keep_dims: bool = False,
    quantization: Quantization | None = None,
) -> Built:
    """The mean of int32 or int64 is rounded towards zero."""
    return _total(x, axes, keep_dims, quantization, may_be_empty=False)


@operator(types=NUMBERS, lower=_lower_total)
def reduce_sum(
    x: Value,
    axes: int | Sequence[int],
    keep_dims: bool = False,
    quantization: Quantization | None = None,
) -> Built:
    return _total(x, axes, keep_dims, quantization, may_be_empty=True)


@operator(types=NUMBERS, lower=_lower_total)
def reduce_prod(
    x: Value,
    axes: int | Sequence[int],
    keep_dims: bool = False,
    quantization: Quantization | None = None,
) -> Built:
    return _total(x, axes, keep_dims, quantization, may_be_empty=True)


def _lower_cumsum(value: Value) -> Value:
    (x,), options = value.inputs, value.attrs
    if 0 in x.shape:
        return _of_no_elements(value, 0)
    factor = scale_fields(scale(x) / scale(value) / 2**_CUMSUM_FRACTION_BITS)
    if factor["shift"] > 0:
        raise UnsupportedError("the output's scale is too small for the input's")
    attrs = attributes(
        "cumsum",
        axis=_middle_axis(x, [options["axis"]])[1],
        exclusive=options["exclusive"],
        reverse=options["reverse"],
        input_zero_point=zero_point(x) if is_quantized(x) else 0,
        output_zero_point=zero_point(value),
        start=options["start"],
        scale=factor,
    )
    name = suffix(x) if x.type.dtype_name in REAL else "integers"
    return kernel(f"cumsum_{name}", value.type, x, attrs)


@operator(types=SUMMABLE, lower=_lower_cumsum)
def cumsum(
    x: Value,
    axis: int,
    exclusive: bool = False,
    reverse: bool = False,
    quantization: Quantization | None = None,
    start: int = 0,
) -> Built:
    """Running sums, from the end if `reverse`, and without each element itself if `exclusive`.
    Those of int8 begin at `start` steps of the input."""
    scaling = output_quantization(quantization, x)
    require(scaling or not start, "only int8 takes a start")
    attrs = {
        "axis": axis_of(axis, len(x.shape)),
        "exclusive": bool(exclusive),
        "reverse": bool(reverse),
        "quantization": scaling,
        "start": int(start),
    }
    return [x], TensorType(x.shape, x.dtype, scaling), attrs


# ---- The largest and the smallest


def _lower_extreme(value: Value) -> Value:
    gives_index, last = "axis" in value.attrs, value.op.startswith("last_")
    axes = [value.attrs["axis"]] if gives_index else value.attrs["axes"]
    x, sizes = _middle_axis(value.inputs[0], axes)
    if not sizes["length"]:
        return _of_no_elements(value, value.op == "reduce_all")
    may_be_infinite = value.attrs.get("may_be_infinite", False)
    if x.type.dtype_name in REAL and value.op in ("reduce_max", "arg_max") and not may_be_infinite:
        return _reduce_kernel(value, x, sizes)
    kind = "last_index" if last else "first_index" if gives_index else "value"
    smallest = value.op.endswith(("_min", "_all"))
    attrs = attributes(
        "extreme",
        axis=sizes,
        kind=kind_number("extreme", kind),
        smallest=smallest,
        may_be_infinite=may_be_infinite,
    )
    return kernel(f"extreme_{'s8' if x.dtype == bool else suffix(x)}", value.type, x, attrs)


def _extreme(x: Value, axes: int | Sequence[int], keep_dims: bool, may_be_infinite: bool) -> Built:
    inputs, result, attrs = _reduce(x, axes, keep_dims, x.quantization)
    if may_be_infinite and x.dtype.kind == "f":
        attrs["may_be_infinite"] = True
    return inputs, result, attrs


@operator(types=NUMBERS, lower=_lower_extreme)
def reduce_max(
    x: Value, axes: int | Sequence[int], keep_dims: bool = False, *, may_be_infinite: bool = False
) -> Built:
    """Unless it `may_be_infinite`, the maximum of only -inf is the lowest finite float."""
    return _extreme(x, axes, keep_dims, may_be_infinite)


@operator(types=NUMBERS, lower=_lower_extreme)
def reduce_min(
    x: Value, axes: int | Sequence[int], keep_dims: bool = False, *, may_be_infinite: bool = False
) -> Built:
    return _extreme(x, axes, keep_dims, may_be_infinite)


@operator(types=["bool"], lower=_lower_extreme)
def reduce_any(x: Value, axes: int | Sequence[int], keep_dims: bool = False) -> Built:
    return _reduce(x, axes, keep_dims, None, may_be_empty=True)


@operator(types=["bool"], lower=_lower_extreme)
def reduce_all(x: Value, axes: int | Sequence[int], keep_dims: bool = False) -> Built:
    return _reduce(x, axes, keep_dims, None, may_be_empty=True)


def _index_dtype(dtype: str) -> str:
    name = np.dtype(dtype).name
    require(name in ("int32", "int64"), "the result must be int32 or int64")
    return name


def _index_along(x: Value, axis: int, dtype: str) -> Built:
    name = _index_dtype(dtype)
    _, result, _ = _reduce(x, axis, False, None)
    attrs = {"axis": axis_of(axis, len(x.shape)), "dtype": name}
    return [x], TensorType(result.shape, np.dtype(name)), attrs


@operator(types=(*NUMBERS, "bool"), lower=_lower_extreme)
def arg_max(x: Value, axis: int, dtype: str = "int32") -> Built:
    """The index of the first largest value."""
    return _index_along(x, axis, dtype)


@operator(types=(*NUMBERS, "bool"), lower=_lower_extreme)
def arg_min(x: Value, axis: int, dtype: str = "int32") -> Built:
    """The index of the first smallest value."""
    return _index_along(x, axis, dtype)


@operator(types=(*NUMBERS, "bool"), lower=_lower_extreme)
def last_arg_max(x: Value, axis: int, dtype: str = "int32") -> Built:
    return _index_along(x, axis, dtype)


@operator(types=(*NUMBERS, "bool"), lower=_lower_extreme)
def last_arg_min(x: Value, axis: int, dtype: str = "int32") -> Built:
    return _index_along(x, axis, dtype)


def _lower_top_indices(value: Value) -> Value:
    if 0 in value.shape:
        return _of_no_elements(value, 0)
    x, sizes = _middle_axis(value.inputs[0], [value.attrs["axis"]])
    count, smallest = value.attrs["k"], not value.attrs["largest"]
    attrs = attributes("top_indices", axis=sizes, count=count, smallest=smallest)
    return kernel("top_indices", value.type, x, attrs)


@operator(types=(*NUMBERS, "uint8"), lower=_lower_top_indices)
def top_indices(
    x: Value, k: int, axis: int = -1, largest: bool = True, dtype: str = "int32"
) -> Built:
    """Of the `k` largest or smallest values, the most extreme first. Equal values keep their order,
    and a NaN is larger than any number."""
    at, name = axis_of(axis, len(x.shape)), _index_dtype(dtype)
    require(0 <= k <= x.shape[at], f"axis {at} of {x.type} does not have {k} values")
    result = TensorType((*x.shape[:at], k, *x.shape[at + 1 :]), np.dtype(name))
    return [x], result, {"k": int(k), "axis": at, "largest": bool(largest), "dtype": name}


def top_k(
    x: Value, k: int, axis: int = -1, largest: bool = True, dtype: str = "int32"
) -> tuple[Value, Value]:
    """The values at `top_indices`, and those indices."""
    indices = top_indices(x, k, axis, largest, dtype)
    return gather_elements(x, indices, axis), indices
