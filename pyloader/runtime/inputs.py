"""Matching what a user passes to the inputs that a model has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyloader._arrays import Array, type_text
from pyloader._errors import InputError, listing, quoted
from pyloader.runtime.plan import TensorSpec
from pyloader.runtime.tensors import as_array, is_tensor


def _advice(spec: TensorSpec, array: Array) -> str:
    if array.shape == spec.shape:
        if spec.scale and array.dtype.kind == "f":
            return (
                f"; quantize it first, with scale {spec.scale:g} and zero point {spec.zero_point}"
            )
        return f"; convert it with .astype('{spec.dtype.name}')"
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


def in_order(specs: Sequence[TensorSpec], inputs: Any) -> list[Any]:
    """One value for each input, from a mapping by name or index, a list, or a lone tensor."""
    if inputs is None:
        inputs = {}
    if not isinstance(inputs, Mapping):
        inputs = dict(enumerate(inputs if isinstance(inputs, list | tuple) else [inputs]))
    names = [spec.name for spec in specs]
    valid = {*names, *range(len(specs))}
    if unknown := [key for key in inputs if key not in valid]:
        raise InputError(
            f"the model has no input {listing(unknown)}; its inputs are {listing(names)}"
        )
    if twice := [name for i, name in enumerate(names) if i in inputs and name in inputs]:
        raise InputError(f"{listing(twice)} is given both by name and by index")
    if missing := [name for i, name in enumerate(names) if i not in inputs and name not in inputs]:
        raise InputError(
            f"no value for {listing(missing)}: each is an input, or a weight that the params lack"
        )
    return [inputs[i] if i in inputs else inputs[name] for i, name in enumerate(names)]


def checked_inputs(specs: Sequence[TensorSpec], inputs: Any) -> list[Array]:
    return [checked_input(*pair) for pair in zip(specs, in_order(specs, inputs), strict=True)]
