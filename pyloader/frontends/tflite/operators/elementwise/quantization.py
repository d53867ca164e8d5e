"""QUANTIZE and DEQUANTIZE."""

from pyloader.base.errors import FormatError
from pyloader.frontends.tflite.converter import converts
from pyloader.frontends.tflite.node import Node, relabelled
from pyloader.ir import ops
from pyloader.ir.values import Value


@converts("QUANTIZE", types=("float32", "int8", "uint8", "int16", "int32"))
def _quantize(node: Node) -> Value:
    # Only here does the quantization that a file states for int32 count.
    x, source = node.input(), node.operator.inputs[0]
    quantization = node.quantization or node.operator.outputs[0].stated_quantization()
    if quantization is None:
        raise FormatError(f"the output is {node.dtype} with no quantization")
    if x.type.dtype_name == "float32":
        return ops.quantize(x, quantization, node.dtype)
    if source and source.dtype == "int32":
        x = relabelled(x, source.stated_quantization())
    return ops.requantize(x, quantization, node.dtype)


@converts("DEQUANTIZE", types=("int8", "uint8", "int16", "float16"))
def _dequantize(node: Node) -> Value:
    return ops.dequantize(node.input())
