"""Following quantized values through a graph that has them as floats, or as uint8."""

from collections.abc import Sequence

import numpy as np

from pyloader.base.errors import Error
from pyloader.frontends.constants import Constants
from pyloader.frontends.onnx.passes.layout import rebuilt
from pyloader.ir import ops
from pyloader.ir.checks import EIGHT_BITS, quantization_of
from pyloader.ir.values import Quantization, Value

# Operators whose every result is an element of their inputs: of all of them, or of the first.
_CHOOSE_AMONG_ALL = ("concatenate", "maximum", "minimum")
_CHOOSE_FROM_FIRST = (
    *("reshape", "expand_dims", "squeeze", "transpose", "strided_slice", "gather", "take"),
    *("broadcast_to", "pad", "pad_with_copies", "resize_nearest"),
    *("max_pool2d", "reduce_max", "reduce_min"),
)


def quantized_as_onnx(real: Value, quantization: Quantization) -> Value:
    return ops.quantize_to_even(real, quantization)


def stored_bound(real: float | None, quantization: Quantization, default: int) -> int:
    if real is None:
        return default
    with np.errstate(over="ignore"):
        steps = np.rint(np.float32(real) / np.float32(quantization.scale))
    return int(np.clip(np.nan_to_num(steps) + quantization.zero_point, -128, 127))


def data_inputs(value: Value) -> Sequence[Value]:
    """Empty unless the operator only chooses among their elements."""
    if value.op in _CHOOSE_AMONG_ALL:
        return value.inputs
    return value.inputs[:1] if value.op in _CHOOSE_FROM_FIRST else ()


def moved(value: Value, data: Sequence[Value]) -> Value:
    """The operator on real values, with int8 ones in place of its `data_inputs`."""
    inputs = [*data, *value.inputs[len(data) :]]
    if value.op != "pad":
        return rebuilt(value, inputs)
    return rebuilt(
        value, inputs, value=stored_bound(value.attrs["value"], quantization_of(data[0]), 0)
    )


def _is_half_weights(real: Value) -> bool:
    return (
        real.op == "dequantize"
        and real.inputs[0].op == "constant"
        and real.inputs[0].dtype == np.float16
    )


def _relabelled(x: Value, quantization: Quantization | None) -> Value:
    while x.op == "reinterpret":
        x = x.inputs[0]
    return x if x.quantization == quantization else ops.reinterpret(x, quantization)


class StoredValues:
    """The integer kernels take int8, so uint8 is moved down by 128 along with its zero point."""

    def __init__(self, constants: Constants) -> None:
        self._constants = constants
        self._of_real: dict[Value, Value] = {}
        self._of_bytes: dict[Value, Value] = {}

    def of(self, real: Value) -> Value | None:
        """The int8 value that means exactly these floats."""
        return self._of_real.get(real)

    @staticmethod
    def signed_quantization(value: Value) -> Quantization:
        given = quantization_of(value)
        offset = 128 if value.dtype == np.uint8 else 0
        return Quantization(given.scales, given.zero_point - offset, given.axis)

    def _signed(self, value: Value) -> Value:
        wanted = self.signed_quantization(value)
        if value in self._of_bytes:
            return _relabelled(self._of_bytes[value], wanted)
        raw = value
        while raw.op == "reinterpret":
            raw = raw.inputs[0]
        if raw.data is not None:
            signed = raw.data if raw.dtype == np.int8 else (raw.data ^ 128).view(np.int8)
            return ops.constant(np.asarray(signed), wanted, raw.name)
        if value.dtype == np.int8:
            return _relabelled(value, wanted)
        flipped = ops.requantize(_relabelled(value, Quantization(1, 128)), Quantization(1))
        self._of_bytes[value] = flipped.named(value.name)
        return _relabelled(self._of_bytes[value], wanted)

    def standing_for(self, quantized: Value, signed: Value) -> Value:
        """A value of the type that `quantized` has, which `follow` sees through."""
        result = signed
        if quantized.dtype == np.uint8:
            result = ops.requantize(signed, quantization_of(quantized), "uint8").named(
                quantized.name
            )
        self._of_bytes[result] = signed
        return result

    def _as_stored_weights(self, moved: Value) -> Value:
        """Moved weights become a constant at once, so that they stay small under a float layer."""
        if len(moved.inputs) != 1 or (weights := moved.inputs[0]).data is None:
            return moved
        return ops.constant(self._constants.known(moved), moved.quantization, weights.name)

    def _real(self, stored: Value, name: str) -> Value:
        real = ops.dequantize(self._as_stored_weights(stored)).named(name)
        self._of_real[real] = real.inputs[0]
        return real

    def _moved_reals(self, value: Value) -> Value:
        data = [self._of_real[each] for each in data_inputs(value)]
        is_exact = value.op != "pad" or value.attrs["value"] == 0
        if not is_exact or len({each.quantization for each in data}) > 1:
            return value
        try:
            return self._real(moved(value, data), value.name)
        except Error:
            # It would break up an axis that has a scale for each channel.
            return value

    def follow(self, value: Value) -> Value:
        """Notes what a value holds. Moving quantized floats becomes moving their bytes."""
        x, data = next(iter(value.inputs), value), data_inputs(value)
        if value.op == "dequantize" and x.type.dtype_name in EIGHT_BITS:
            return self._real(self._signed(x), value.name)
        if value.op == "reinterpret" and x in self._of_bytes:
            self._of_bytes[value] = self._of_bytes[x]
        elif data and value.op != "pad" and all(each in self._of_bytes for each in data):
            self._of_bytes[value] = moved(value, [self._of_bytes[each] for each in data])
        elif data and all(each in self._of_real for each in data):
            return self._moved_reals(value)
        elif value.op in ("reshape", "transpose") and _is_half_weights(x):
            return ops.dequantize(self._as_stored_weights(rebuilt(value, x.inputs)))
        return value
