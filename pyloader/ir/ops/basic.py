"""Inputs, constants, and calls to packed functions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pyloader.base.errors import InputError, quoted
from pyloader.ir.checks import require
from pyloader.ir.operator import OPERATORS, Built, operator, output_types
from pyloader.ir.values import Quantization, TensorType, Value, frozen
from pyloader.runtime.tensors import as_array


def input(
    name: str,
    shape: Sequence[int],
    dtype: DTypeLike = "float32",
    quantization: Quantization | None = None,
) -> Value:
    return Value("input", (), TensorType(tuple(shape), np.dtype(dtype), quantization), name=name)


def constant(data: Any, quantization: Quantization | None = None, name: str = "") -> Value:
    """Holds a copy of `data`, unless nothing can change it."""
    is_plain = type(data) is np.ndarray and data.dtype.kind in "biuf"
    array = frozen(data if is_plain else as_array(data, f"the constant {quoted(name)}"))
    return Value(
        "constant", (), TensorType(array.shape, array.dtype, quantization), name=name, data=array
    )


@operator(outputs=lambda value: value.attrs["types"])
def call(
    *inputs: Value,
    function: str,
    types: Sequence[TensorType],
    flatten_data: bool | None = None,
    compiler: str | None = None,
) -> Built:
    """Calls a packed function whose outputs have `types`. This is the first; `result` gives the
    rest."""
    require(types, "a call needs an output")
    require(
        isinstance(function, str) and function and isinstance(compiler or "", str),
        "the function and the compiler must be names",
    )
    return (
        inputs,
        types[0],
        {
            "function": function,
            "types": tuple(types),
            "flatten_data": flatten_data or None,
            "compiler": compiler or None,
        },
    )


@operator()
def result(of: Value, index: int) -> Built:
    """One output of a `call`, or of another operator that has several."""
    has_several = of.op in OPERATORS and OPERATORS[of.op].outputs
    if not has_several or not 0 <= index < len(output_types(of)):
        raise InputError(f"{of} has no output {index}")
    return [of], output_types(of)[index], {"index": index}


def results(of: Value) -> list[Value]:
    """Every output, in order."""
    return [of, *(result(of, index) for index in range(1, len(output_types(of))))]
