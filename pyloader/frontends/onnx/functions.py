"""Operators that are defined by other nodes: a model's own functions, and many of ONNX's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
from onnx import AttributeProto, FunctionProto, NodeProto, OperatorSetIdProto

from pyloader.frontends.onnx.file import text
from pyloader.ir.values import Value


def domain_of(stored: str | bytes) -> str:
    return "" if stored == "ai.onnx" else text(stored)


def opsets_of(imports: Sequence[OperatorSetIdProto]) -> dict[str, int]:
    return {domain_of(each.domain): each.version for each in imports}


@dataclass(frozen=True)
class Function:
    body: FunctionProto
    defaults: Mapping[str, AttributeProto]
    attribute_names: Sequence[str]


def local_functions(model: onnx.ModelProto) -> dict[tuple[str, str, str], Function]:
    """By domain, name and overload."""
    functions = {}
    for body in model.functions:
        defaults = {text(each.name): each for each in body.attribute_proto}
        key = domain_of(body.domain), text(body.name), text(body.overload)
        functions[key] = Function(body, defaults, [*map(text, body.attribute), *defaults])
    return functions


def _schema(op_type: str, opset: int) -> Any:
    """An OpSchema, whose stub lacks the methods for functions; or None."""
    if not (op_type.isascii() and 0 < opset < 2**31 and onnx.defs.has(op_type)):
        return None
    try:
        return onnx.defs.get_schema(op_type, opset)
    except onnx.defs.SchemaError:
        return None


def has_standard_body(op_type: str, opset: int) -> bool:
    schema = _schema(op_type, opset)
    return bool(schema and (schema.has_function or schema.has_context_dependent_function))


def _type_of(value: Value | None) -> bytes:
    if value is None:
        return b""
    code = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
    return bytes(onnx.helper.make_tensor_type_proto(code, value.shape).SerializeToString())


def _nearest(versions: Sequence[int], opset: int) -> int:
    return max((version for version in versions if version <= opset), default=min(versions))


def standard_function(
    node: NodeProto,
    attributes: Mapping[str, AttributeProto],
    inputs: Sequence[Value | None],
    opset: int,
) -> Function | None:
    """The body that ONNX's standard gives the operator. None if it has none for this node."""
    schema = _schema(text(node.op_type), opset)
    if schema is None or not schema.min_input <= len(inputs) <= schema.max_input:
        return None
    declared = schema.attributes
    # ONNX's own code builds the body, and trusts the node to be well formed.
    if any(
        name in declared and each.type != declared[name].type for name, each in attributes.items()
    ):
        return None
    if any(each.required and name not in attributes for name, each in declared.items()):
        return None
    if None in inputs[: schema.min_input] or len(node.output) < schema.min_output:
        return None
    if schema.has_function:
        stored = schema.get_function_with_opset_version(
            _nearest(schema.function_opset_versions, opset)
        )
    else:
        bound = NodeProto(op_type=node.op_type, input=node.input, output=node.output)
        for name, attribute in attributes.items():
            bound.attribute.add().CopyFrom(attribute)
            bound.attribute[-1].name = name
        stored = schema.get_context_dependent_function_with_opset_version(
            _nearest(schema.context_dependent_function_opset_versions, opset),
            bound.SerializeToString(),
            [_type_of(value) for value in inputs],
        )
    defaults = {
        name: each.default_value for name, each in declared.items() if each.default_value.name
    }
    return Function(FunctionProto.FromString(stored), defaults, list(declared)) if stored else None
