"""Between real values and the stored values of a model's inputs and outputs, for `predict`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import InputError, quoted
from pyloader.runtime.inputs import in_order
from pyloader.runtime.plan import TensorSpec
from pyloader.runtime.tensors import as_array, is_tensor


def is_quantized(spec: TensorSpec) -> bool:
    return spec.scale is not None and spec.dtype.kind in "iu"


def quantized(spec: TensorSpec, real: Array) -> Array:
    """As TFLite's QUANTIZE: it divides in float32, rounds halves away from zero, and saturates."""
    steps = (real.astype(np.float32) / np.float32(spec.scale or 0)).astype(np.float64)
    if np.isnan(steps).any():
        raise InputError(f"the input {quoted(spec.name)} has a NaN, which cannot be quantized")
    rounded = np.trunc(steps + np.copysign(0.5, steps)) + (spec.zero_point or 0)
    limits = np.iinfo(spec.dtype)
    # A float64 rounds the largest 64-bit integers up, out of their type.
    highest = limits.max if limits.bits < 64 else np.nextafter(float(limits.max), 0)
    return np.asarray(np.clip(rounded, limits.min, highest)).astype(spec.dtype)


def dequantized(spec: TensorSpec, stored: Array) -> Array:
    """What is not quantized is returned as it is."""
    if not is_quantized(spec):
        return stored
    real = (stored.astype(np.float64) - (spec.zero_point or 0)) * (spec.scale or 0)
    return np.asarray(real, np.float32)


def real_range(spec: TensorSpec, margin: int = 0) -> tuple[float, float]:
    """The least and the greatest value of a quantized tensor, each `margin` steps further out."""
    limits, zero, scale = np.iinfo(spec.dtype), spec.zero_point or 0, spec.scale or 0
    return (limits.min - margin - zero) * scale, (limits.max + margin - zero) * scale


def _stored(spec: TensorSpec, value: Any) -> Array:
    """What cannot be converted is returned as it is, for `run` to refuse."""
    array = as_array(value, f"the input {quoted(spec.name)}")
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        return array
    if is_quantized(spec):
        changes = (spec.scale, spec.zero_point or 0) != (1, 0)
        if changes and is_tensor(value) and array.dtype == spec.dtype:
            raise InputError(
                f"the input {quoted(spec.name)} is {spec.dtype.name}, so it may be quantized "
                "already: give real values as floats, or stored ones to `run`"
            )
        return quantized(spec, array)
    converted = array.astype(spec.dtype, copy=False)
    return converted if spec.dtype.kind not in "iub" or np.array_equal(converted, array) else array


def stored_inputs(specs: Sequence[TensorSpec], inputs: Any) -> list[Array]:
    with np.errstate(all="ignore"):
        return list(map(_stored, specs, in_order(specs, inputs)))


def real_outputs(specs: Sequence[TensorSpec], outputs: Sequence[Array]) -> dict[str, Array]:
    """By alias, or else by name. An output whose name is taken has its index added to it."""
    found: dict[str, Array] = {}
    for index, (spec, array) in enumerate(zip(specs, outputs, strict=True)):
        key = spec.alias or spec.name
        while key in found:
            key += f"_{index}"
        found[key] = dequantized(spec, array)
    return found
