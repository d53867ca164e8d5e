"""What a user is told about a graph: the names of its nodes and ports, and why layers are float."""

from collections.abc import Mapping
from dataclasses import replace

from pyloader.frontends.onnx.passes.stored import data_inputs
from pyloader.ir.checks import EIGHT_BITS
from pyloader.ir.operator import OPERATORS, Fuses
from pyloader.ir.values import Graph, Value

_FUSED_AFTER_A_LAYER = ("bias_add", "requantize", "relu", "clip")
_NO_ARITHMETIC = ("input", "constant", "variable", "result", "cast", "dequantize")


def named_after_layers(graph: Graph) -> Graph:
    """A fused node takes the name of its last operator, but users look for that of the layer."""

    def renamed(old: Value, value: Value, _: Mapping[Value, Value]) -> Value:
        if value.op not in _FUSED_AFTER_A_LAYER:
            return value
        layer = value.inputs[0]
        fuses = layer.op in OPERATORS and OPERATORS[layer.op].fuses is not Fuses.NOTHING
        is_only_user = len(graph.users[old.inputs[0]]) == 1
        return value.named(layer.name) if fuses and is_only_user and layer.name else value

    return graph._transformed(renamed)


def with_quantized_outputs(graph: Graph) -> Graph:
    """An integer output keeps its scale and zero point, for `predict` and the exported header."""

    def labelled(output: Value) -> Value:
        is_stripped = output.op == "reinterpret" and output.quantization is None
        return output.inputs[0] if is_stripped else output

    return graph._with_results([labelled(output) for output in graph.outputs], graph.updates)


def _is_quantized(value: Value) -> bool:
    return value.type.dtype_name in EIGHT_BITS and value.quantization is not None


def noting_float_layers(graph: Graph, reasons: Mapping[str, str]) -> Graph:
    """Of a quantized model. `reasons` are those of the layers whose results are quantized."""
    if not any(map(_is_quantized, graph.values)):
        return graph
    layers: dict[str, str] = {}
    for value in graph.values:
        is_layer = value.op not in _NO_ARITHMETIC and not data_inputs(value)
        if is_layer and value.dtype.kind == "f" and value.name:
            layers.setdefault(value.name, reasons.get(value.name, "its result is not quantized"))
    aliases = replace(graph.aliases, float_layers=layers)
    return Graph(
        graph.outputs, graph.inputs, graph.output_names, updates=graph.updates, aliases=aliases
    )
