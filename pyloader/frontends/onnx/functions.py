"""Operators that are defined by other nodes: a model's own functions, and many of ONNX's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
from onnx import AttributeProto, FunctionProto, NodeProto

from pyloader.base.errors import FormatError, quoted
from pyloader.frontends.onnx.file import text
from pyloader.frontends.onnx.opsets import domain_of, schema_of
from pyloader.ir.values import Value

# ONNX's C++ code builds these bodies from the node, which it trusts. Each of these has been fuzzed
# with nodes that pass `_check_fit`. A body that is the same for every node needs no such care.
VETTED_BUILDERS = frozenset(
    {
        "Attention",
        "CausalConvWithState",
        "CenterCropPad",
        "GeGLU",
        "GroupNormalization",
        "GroupedMatMul",
        "LayerNormalization",
        "LogCumSumExp",
        "LogSoftmax",
        "MeanVarianceNormalization",
        "NegativeLogLikelihoodLoss",
        "RMSNormalization",
        "RotaryEmbedding",
        "SoftmaxCrossEntropyLoss",
    }
)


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


def has_standard_body(op_type: str, opset: int) -> bool:
    schema = schema_of(op_type, opset)
    is_vetted = schema and schema.has_context_dependent_function and op_type in VETTED_BUILDERS
    return bool(schema and (schema.has_function or is_vetted))


def _type_of(value: Value | None) -> bytes:
    if value is None:
        return b""
    code = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
    return bytes(onnx.helper.make_tensor_type_proto(code, value.shape).SerializeToString())


def _nearest(versions: Sequence[int], opset: int) -> int:
    return max((version for version in versions if version <= opset), default=min(versions))


def _check_fit(
    schema: Any,
    node: NodeProto,
    attributes: Mapping[str, AttributeProto],
    inputs: Sequence[Value | None],
) -> None:
    if None in inputs[: schema.min_input]:
        raise FormatError(f"input {inputs.index(None)} is missing")
    if not schema.min_output <= len(node.output) <= schema.max_output:
        raise FormatError(f"it cannot have {len(node.output)} outputs")
    for name, declared in schema.attributes.items():
        if declared.required and name not in attributes:
            raise FormatError(f"it lacks {name}")
        if name in attributes and attributes[name].type != declared.type:
            kind = declared.type.name.lower()
            raise FormatError(f"the attribute {quoted(name)} must be of the type {kind}")


def standard_function(
    node: NodeProto,
    attributes: Mapping[str, AttributeProto],
    inputs: Sequence[Value | None],
    opset: int,
) -> Function | None:
    """For an operator that `has_standard_body`, with a right count of inputs. None if ONNX gives no
    body for this node."""
    schema = schema_of(text(node.op_type), opset)
    _check_fit(schema, node, attributes, inputs)
    declared = schema.attributes
    if schema.has_function:
        stored = schema.get_function_with_opset_version(
            _nearest(schema.function_opset_versions, opset)
        )
    else:
        # The builder sees no name from the file, and no attribute that it does not declare.
        bound = NodeProto(
            op_type=schema.name,
            input=[f"input{at}" if value else "" for at, value in enumerate(inputs)],
            output=[f"output{at}" if name else "" for at, name in enumerate(node.output)],
        )
        for name in sorted(attributes.keys() & declared.keys()):
            bound.attribute.add().CopyFrom(attributes[name])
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
