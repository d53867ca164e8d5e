"""Which versions of the operators a model or a function uses, and ONNX's schemas of those."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import onnx
from onnx import NodeProto, OperatorSetIdProto

from pyloader.base.errors import FormatError, UnsupportedError
from pyloader.frontends.onnx.file import text

OLDEST_OPSET = 7


def domain_of(stored: str | bytes) -> str:
    return "" if stored == "ai.onnx" else text(stored)


@lru_cache(maxsize=1024)
def schema_of(op_type: str, opset: int) -> Any:
    """An OpSchema, whose stub lacks the methods for functions; or None."""
    if not (op_type.isascii() and 0 < opset < 2**31 and onnx.defs.has(op_type)):
        return None
    try:
        return onnx.defs.get_schema(op_type, opset)
    except onnx.defs.SchemaError:
        return None


def has_changed_since(op_type: str, opset: int) -> bool:
    """Any other operator means the same in an opset before OLDEST_OPSET as in that one."""
    schema = schema_of(op_type, OLDEST_OPSET)
    return bool(schema and schema.since_version > opset)


def check_input_count(op_type: str, opset: int, count: int) -> None:
    schema = schema_of(op_type, opset)
    if schema and count > schema.max_input:
        raise FormatError(f"it takes at most {schema.max_input} inputs")
    if schema and count < schema.min_input:
        raise FormatError(f"input {count} is missing")


def checked_opsets(
    imports: Sequence[OperatorSetIdProto], nodes: Sequence[NodeProto]
) -> dict[str, int]:
    """By domain."""
    opsets = {domain_of(each.domain): each.version for each in imports}
    newest = onnx.defs.onnx_opset_version()
    opset = opsets.get("", newest)
    standard = (text(node.op_type) for node in nodes if not domain_of(node.domain))
    is_too_old = opset < OLDEST_OPSET and any(has_changed_since(each, opset) for each in standard)
    if is_too_old or not 0 < opset <= newest:
        raise UnsupportedError(
            f"it has opset {opset}, but only {OLDEST_OPSET} to {newest} are supported; "
            "convert the model with onnx.version_converter"
        )
    return opsets
