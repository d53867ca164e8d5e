"""Matching what a user passes to the inputs that a model has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyloader.base.arrays import Array, type_text
from pyloader.base.errors import InputError, listing, quoted
from pyloader.runtime.plan import TensorSpec
from pyloader.runtime.tensors import as_array, is_tensor


def _quantizing_advice(spec: TensorSpec, scale: float, array: Array) -> str:
    limits, zero, name = np.iinfo(spec.dtype), spec.zero_point or 0, spec.dtype.name
    advice = (
        f"; quantize it first, with scale {scale:.9g} and zero point {zero}: for real values x, "
        f"np.clip(np.round(x / {scale:.9g}) {'-' if zero < 0 else '+'} {abs(zero)}, "
        f"{limits.min}, {limits.max}).astype('{name}')"
    )
    if {array.dtype.name, name} != {"uint8", "int8"}:
        return advice
    given = np.iinfo(array.dtype)
    low, high = scale * (limits.min - zero), scale * (limits.max - zero)
    return (
        f"{advice}; or, if {given.min} to {given.max} stand for {low:.3g} to {high:.3g}, "
        f"(x.astype('int16') {'-' if name == 'int8' else '+'} 128).astype('{name}')"
    )


def _type_advice(spec: TensorSpec, array: Array) -> str:
    """Never a cast that would wrap, truncate or overflow these values."""
    name = spec.dtype.name
    if spec.scale and spec.dtype.kind in "iu":
        return _quantizing_advice(spec, spec.scale, array)
    if array.dtype.kind == "c" and spec.dtype.kind != "c":
        return f"; {name} has no imaginary part"
    try:
        with np.errstate(all="ignore"):
            cast = array.astype(spec.dtype)
            if "float" in name or spec.dtype.kind == "c":
                fits = np.array_equal(np.isfinite(cast), np.isfinite(array))
            else:
                fits = np.array_equal(cast, array)
    except (TypeError, ValueError):
        return ""
    if fits:
        return f"; convert it with .astype('{name}')"
    return f"; {name} cannot hold its values, so scale or round them as the model expects"


def _advice(spec: TensorSpec, array: Array) -> str:
    if array.shape == spec.shape:
        return _type_advice(spec, array)
    if (1, *array.shape) == spec.shape:
        return "; it lacks the batch axis, which [None] adds"
    if array.ndim == len(spec.shape) > 1 and sorted(array.shape) == sorted(spec.shape):
        return "; its axes are in another order"
    return ""


def checked_input(spec: TensorSpec, value: Any, *, any_shape: bool = False) -> Array:
    """Any layout or byte order will do. Only plain Python numbers take the input's type."""
    array = as_array(value, f"the input {quoted(spec.name)}")
    if not is_tensor(value) and not isinstance(value, np.generic):
        with np.errstate(all="ignore"):
            converted = array.astype(spec.dtype)
        if spec.dtype.kind not in "iub" or np.array_equal(converted, array):
            array = converted
    elif array.dtype == np.dtype(f"V{spec.dtype.itemsize}") and spec.dtype.isbuiltin == 2:
        # This is how .npy files hold bfloat16 and the other types that NumPy lacks.
        array = array.view(spec.dtype)
    if any_shape and array.dtype.name != spec.dtype.name:
        spec = replace(spec, shape=array.shape)
    if (array.shape != spec.shape and not any_shape) or array.dtype.name != spec.dtype.name:
        raise InputError(
            f"the input {quoted(spec.name)} must be {type_text(spec.dtype, spec.shape)}, "
            f"but is {type_text(array.dtype, array.shape)}{_advice(spec, array)}"
        )
    return array


def positions(specs: Sequence[TensorSpec]) -> dict[str, int]:
    """By name and by alias. A name comes before an alias, and an earlier port before a later."""
    found: dict[str, int] = {}
    for names in ([spec.name for spec in specs], [spec.alias for spec in specs]):
        for index, name in enumerate(names):
            if name is not None:
                found.setdefault(name, index)
    return found


def in_order(specs: Sequence[TensorSpec], inputs: Any) -> list[Any]:
    """One value for each input, from a mapping by name, alias or index, a list, or a lone
    tensor."""
    if inputs is None:
        inputs = {}
    if not isinstance(inputs, Mapping):
        inputs = dict(enumerate(inputs if isinstance(inputs, list | tuple) else [inputs]))
    names = positions(specs)
    if unknown := [key for key in inputs if key not in names and key not in range(len(specs))]:
        raise InputError(
            f"the model has no input {listing(unknown)}; its inputs are {listing(names)}"
        )
    values: dict[int, Any] = {}
    for key, value in inputs.items():
        index = names.get(key, key)
        if index in values:
            ways = "by name and by index" if index in inputs else "by name and by alias"
            raise InputError(f"{quoted(specs[index].name)} is given both {ways}")
        values[index] = value
    # Where several inputs share a name, its value goes to each.
    values |= {i: inputs[spec.name] for i, spec in enumerate(specs) if spec.name in inputs}
    if missing := [spec.name for i, spec in enumerate(specs) if i not in values]:
        raise InputError(
            f"no value for {listing(missing)}: each is an input, or a weight that the params lack"
        )
    return [values[index] for index in range(len(specs))]


def checked_inputs(specs: Sequence[TensorSpec], inputs: Any) -> list[Array]:
    return [checked_input(*pair) for pair in zip(specs, in_order(specs, inputs), strict=True)]


def samples_in(specs: Sequence[TensorSpec], inputs: Any) -> list[Any]:
    """Arrays that all have one more axis than the model's inputs hold a sample in each row."""
    arrays = [as_array(value, "an input") for value in in_order(specs, inputs)]
    if not arrays or any(a.ndim != len(s.shape) + 1 for a, s in zip(arrays, specs, strict=True)):
        return [inputs]
    if len(counts := sorted({len(array) for array in arrays})) > 1 or not counts[0]:
        raise InputError(f"each input must have as many samples, and some, but they have {counts}")
    return [[array[row, ...] for array in arrays] for row in range(counts[0])]


def seeded_input(spec: TensorSpec, random: np.random.Generator) -> Array:
    if spec.dtype.kind not in "iub":
        return np.asarray(random.standard_normal(spec.shape)).astype(spec.dtype)
    if spec.dtype.kind != "b" and (spec.scale is not None or spec.dtype.itemsize == 1):
        limits = np.iinfo(spec.dtype.name)
        return np.asarray(
            random.integers(limits.min, limits.max, spec.shape, endpoint=True)
        ).astype(spec.dtype)
    # A wider integer is likely to be an index.
    return np.asarray(random.integers(0, 2, spec.shape)).astype(spec.dtype)
