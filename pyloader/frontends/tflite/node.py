"""What the converters of TFLite's operators share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from pyloader.base.arrays import Array, DType
from pyloader.base.errors import FormatError, UnsupportedError
from pyloader.frontends.tflite.file import Operator
from pyloader.frontends.tflite.records import Record
from pyloader.frontends.tflite.tensor import Tensor
from pyloader.ir import ops
from pyloader.ir.kernels import integer_limits
from pyloader.ir.values import Quantization, Value

RELU_N1_TO_1, RELU6 = 2, 3
_ACTIVATION_BOUNDS = {1: (0.0, None), RELU_N1_TO_1: (-1.0, 1.0), RELU6: (0.0, 6.0)}


@dataclass
class Node:
    """An operator whose inputs have become values."""

    operator: Operator
    inputs: Sequence[Value | None]
    options: Record
    known: Callable[[Value], Array | None]
    """The contents of a value that does not depend on the model's inputs."""
    resized: bool
    """Whether the user gave any of the model's inputs another shape."""
    updates: dict[Tensor, Value] = field(default_factory=dict)

    def update(self, index: int, value: Value) -> None:
        """Leaves `value` in the variable tensor that is input `index`."""
        tensor = self.operator.inputs[index]
        if tensor is None or not tensor.is_variable:
            raise FormatError(f"input {index} must be a variable")
        self.updates[tensor] = value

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
        if self.input(index).type.dtype_name not in ("int32", "int64"):
            raise FormatError(f"input {index} must be int32 or int64, not {self.input(index).type}")
        return list(self.fixed(index, count).tolist())

    def pairs(self, index: int, count: int) -> list[tuple[int, int]]:
        flat = self.integers(index, 2 * count)
        return list(zip(flat[::2], flat[1::2], strict=True))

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
        """An int16 output with no quantization holds plain integers."""
        if self.dtype == "int8":
            return self.required_quantization()
        return self.quantization if self.dtype == "int16" else None

    def with_fixed_range(self, result: Value) -> Value:
        """For a function whose quantized result always has one scale and zero point."""
        fixed, stored = result.quantization, self.quantization
        if fixed and stored:
            close = math.isclose(fixed.scale, stored.scale, rel_tol=0.01)
            if not close or fixed.zero_point != stored.zero_point:
                raise UnsupportedError(f"the output must have {fixed}, not {stored}")
        return result

    def activated(self, x: Value) -> Value:
        """Applies the fused activation that the options name."""
        return activated(relabelled(x, self.quantization), self.options.fused_activation_function)


def relabelled(x: Value, quantization: Quantization | None) -> Value:
    """TFLite Micro's pools and data movers keep stored values, whatever the output's scale."""
    if quantization is None or quantization is x.quantization or quantization == x.quantization:
        return x
    return ops.reinterpret(x, quantization)


def _stored_bound(real: float, quantization: Quantization, dtype: DType) -> int:
    # TFLite divides in single precision, and rounds halves away from zero.
    steps = float(np.float32(min(abs(real) / quantization.scale, 2**16)))
    stored = quantization.zero_point + int(steps + 0.5) * (-1 if real < 0 else 1)
    least, most = integer_limits(dtype)
    return min(max(stored, least), most)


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
        stored = [None if b is None else _stored_bound(b, quantization, x.dtype) for b in bounds]
        return ops.clip(x, *stored)
    return ops.clip(x, *bounds)
