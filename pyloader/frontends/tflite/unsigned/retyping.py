"""Showing a converter int8 tensors in place of an operator's uint8 ones.

Each result is flipped back to uint8, which is what the model's outputs and custom operators see.
An operator that is itself converted as int8 looks through that flip, so a chain of them has none.
"""

from collections.abc import Sequence
from dataclasses import replace

from pyloader.frontends.tflite.converter import Converter
from pyloader.frontends.tflite.file import Operator
from pyloader.frontends.tflite.node import Node, relabelled
from pyloader.frontends.tflite.tensor import Tensor
from pyloader.frontends.tflite.unsigned.rounding import OWN_ROUNDING
from pyloader.ir import ops
from pyloader.ir.values import Value, name_if_new

# These read or write stored values, and take no account of a zero point.
_RAW = frozenset(
    """ADD_N BITCAST BITWISE_XOR CAST FILL FLOOR_DIV FLOOR_MOD NEG ONE_HOT RANGE RANK RIGHT_SHIFT
    SHAPE ZEROS_LIKE""".split()  # noqa: SIM905
)


def _unsigned_tensors(op: Operator) -> list[Tensor]:
    return [each for each in op.inputs + op.outputs if each and each.dtype == "uint8"]


def can_run_as_int8(op: Operator, converter: Converter) -> bool:
    data = op.inputs[converter.data_input] if converter.data_input < len(op.inputs) else None
    if data is None or data.dtype != "uint8" or "int8" not in converter.types or op.name in _RAW:
        return False
    return all(
        any(t.stored_quantization.scale) and not t.is_variable for t in _unsigned_tensors(op)
    )


def _is_flipped(value: Value | None) -> bool:
    return value is not None and value.op == "flip_sign"


def _is_better_as_uint8(node: Node, converter: Converter) -> bool:
    """Some converters take uint8 too, and a flip before them would be wasted."""
    if "uint8" not in converter.types or node.operator.name in OWN_ROUNDING:
        return False
    quantizations = {each.quantization for each in _unsigned_tensors(node.operator)}
    if node.operator.name == "CONCATENATION" and len(quantizations) > 1:
        return True  # TFLite rescales uint8 parts in a way of their own
    return not any(map(_is_flipped, node.inputs))


def _signed_tensor(tensor: Tensor) -> Tensor:
    return tensor.as_int8() if tensor.dtype == "uint8" else tensor


class Retyper:
    def __init__(self) -> None:
        self._flips: dict[Value, Value] = {}

    def _signed(self, value: Value | None) -> Value | None:
        if value is None or value.type.dtype_name != "uint8":
            return value
        if _is_flipped(value):
            return value.inputs[0]
        if value not in self._flips:
            self._flips[value] = ops.flip_sign(value)
        return self._flips[value]

    def convert(self, converter: Converter, node: Node) -> Value | Sequence[Value]:
        """Converts any operator: as int8 where it should be, and otherwise as it is."""
        op = node.operator
        if not can_run_as_int8(op, converter) or _is_better_as_uint8(node, converter):
            return converter.convert(node)
        signed_op = replace(
            op,
            inputs=tuple(each and _signed_tensor(each) for each in op.inputs),
            outputs=tuple(map(_signed_tensor, op.outputs)),
        )
        signed = replace(node, operator=signed_op, inputs=list(map(self._signed, node.inputs)))
        made = OWN_ROUNDING.get(op.name, converter.convert)(signed)
        results = [made] if isinstance(made, Value) else list(made)
        for index, (tensor, result) in enumerate(zip(op.outputs, results, strict=False)):
            if tensor.dtype == "uint8" and result.type.dtype_name == "int8":
                result = relabelled(result, signed_op.outputs[index].quantization)
                name_if_new(result, f"{tensor.name}.int8")
                results[index] = ops.flip_sign(result)
        return results
