"""What the converters of TFLite's operators share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from pyloader import graph as g
from pyloader._arrays import Array
from pyloader._errors import FormatError, UnsupportedError
from pyloader.frontends.tflite_file import Operator
from pyloader.graph import Quantization, Value

RELU6 = 3
_ACTIVATION_BOUNDS = {1: (0.0, None), 2: (-1.0, 1.0), RELU6: (0.0, 6.0)}


@dataclass(frozen=True)
class Node:
    """An operator whose inputs have become values."""

    operator: Operator
    inputs: Sequence[Value | None]
    options_type: int
    known: Callable[[Value], Array | None]
    """The contents of a value that does not depend on the model's inputs."""
    resized: bool
    """Whether the user gave any of the model's inputs another shape."""

    def optional(self, index: int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def input(self, index: int = 0) -> Value:
        if (value := self.optional(index)) is None:
            raise FormatError(f"input {index} is missing")
        return value

    def all_inputs(self) -> list[Value]:
        return [self.input(index) for index in range(max(len(self.inputs), 1))]

    def fixed(self, index: int, count: int | None = None) -> Array:
        """The flattened contents of an input that the converter lists as `fixed`."""
        array = self.known(self.input(index))
        if array is None:
            raise UnsupportedError(f"input {index} must be constant")
        if count not in (None, array.size):
            raise FormatError(f"input {index} must have {count} values, not {array.size}")
        return array.reshape(-1)

    def integers(self, index: int, count: int | None = None) -> list[int]:
        if self.input(index).dtype.name not in ("int32", "int64"):
            raise FormatError(f"input {index} must be int32 or int64, not {self.input(index).type}")
        return list(self.fixed(index, count).tolist())

    def pairs(self, index: int, count: int) -> list[tuple[int, int]]:
        flat = self.integers(index, 2 * count)
        return list(zip(flat[::2], flat[1::2], strict=True))

    @property
    def _has_options(self) -> bool:
        # TFLite ignores options that are meant for another operator.
        return self.operator.options_type == self.options_type

    def option(self, field: int, code: str = "i", default: float = 0) -> Any:
        return self.operator.options.scalar(field, code, default) if self._has_options else default

    def list_option(self, field: int) -> tuple[int, ...]:
        return self.operator.options.numbers(field, "i") if self._has_options else ()

    @property
    def dtype(self) -> str:
        return self.operator.outputs[0].dtype

    @property
    def quantization(self) -> Quantization | None:
        return self.operator.outputs[0].quantization

    def required_quantization(self) -> Quantization:
        if self.quantization is None:
            raise FormatError(f"the output is {self.dtype} with no quantization")
        return self.quantization

    def result_quantization(self) -> Quantization | None:
        return self.required_quantization() if self.dtype == "int8" else None

    def activated(self, x: Value, field: int) -> Value:
        """Applies the fused activation that the option `field` names."""
        return activated(relabelled(x, self.quantization), self.option(field, "b"))


def relabelled(x: Value, quantization: Quantization | None) -> Value:
    """TFLite Micro's pools and data movers keep stored values, whatever the output's scale."""
    return x if quantization in (None, x.quantization) else g.reinterpret(x, quantization)


def _stored_bound(real: float, quantization: Quantization) -> int:
    # TFLite divides in single precision, and rounds halves away from zero.
    with np.errstate(over="ignore"):
        steps = min(float(np.float32(abs(real)) / np.float32(quantization.scale)), 256)
    stored = quantization.zero_point + int(steps + 0.5) * (-1 if real < 0 else 1)
    return min(max(stored, -128), 127)


def activation_bounds(activation: int) -> tuple[float | None, float | None]:
    if activation and activation not in _ACTIVATION_BOUNDS:
        name = {4: "TANH", 5: "SIGN_BIT"}.get(activation, activation)
        raise UnsupportedError(f"the fused activation {name} is not supported")
    return _ACTIVATION_BOUNDS.get(activation, (None, None))


def activated(x: Value, activation: int) -> Value:
    if not activation:
        return x
    bounds = activation_bounds(activation)
    if quantization := x.quantization:
        return g.clip(x, *(None if b is None else _stored_bound(b, quantization) for b in bounds))
    return g.clip(x, *bounds)


Convert: TypeAlias = Callable[[Node], Value | Sequence[Value]]
REAL = ("float32", "int8")
ANY = (*REAL, "bool", "uint8", "int16", "uint16", "float16", "int32", "uint32", "int64", "float64")


@dataclass(frozen=True)
class Converter:
    convert: Convert
    options_type: int
    types: Sequence[str]
    data_input: int
    fixed: Sequence[int]


CONVERTERS: dict[str, Converter] = {}


def converts(
    name: str,
    options_type: int = 0,
    *,
    types: Sequence[str] = REAL,
    data_input: int = 0,
    fixed: Sequence[int] = (),
) -> Callable[[Convert], Convert]:
    """Registers a converter.

    Args:
        options_type: the code of the operator's options in the schema's BuiltinOptions.
        types: those that the input `data_input` may have.
        fixed: the inputs that must not depend on the values of the model's inputs.
    """

    def register(convert: Convert) -> Convert:
        CONVERTERS[name] = Converter(convert, options_type, types, data_input, fixed)
        return convert

    return register
