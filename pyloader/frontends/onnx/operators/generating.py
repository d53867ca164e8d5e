"""Operators that make a tensor from attributes, shapes or a few numbers."""

import math

import numpy as np

from pyloader.base.errors import FormatError
from pyloader.frontends.onnx.converter import FLOAT, FLOATS, INT, INTS, TENSOR, converts
from pyloader.frontends.onnx.elements import NUMBERS, as_type
from pyloader.frontends.onnx.file import dtype_of
from pyloader.frontends.onnx.node import Node, scalar
from pyloader.ir import ops
from pyloader.ir.checks import axis_of, of_rank, same_dtype
from pyloader.ir.values import Value


@converts(
    "Constant", value=TENSOR, value_int=INT, value_ints=INTS, value_float=FLOAT, value_floats=FLOATS
)
def _constant(node: Node) -> Value:
    given = {name: value for name, value in vars(node.attrs).items() if value is not None}
    if len(given) != 1:
        raise FormatError(f"it must have one value, not {len(given)}")
    ((name, value),) = given.items()
    if name == "value":
        return ops.constant(value)
    return ops.constant(np.array(value, np.int64 if "int" in name else np.float32))


@converts("ConstantOfShape", ["int64"], value=TENSOR)
def _constant_of_shape(node: Node) -> Value:
    """The shape must be constant."""
    value = np.zeros(1, np.float32) if node.attrs.value is None else node.attrs.value
    return ops.broadcast_to(ops.constant(value.reshape(())), node.integers(0))


@converts("Shape", start=0, end=INT)
def _shape(node: Node) -> Value:
    return ops.constant(np.array(node.input().shape[node.attrs.start : node.attrs.end], np.int64))


@converts("Size")
def _size(node: Node) -> Value:
    return ops.constant(np.array(math.prod(node.input().shape), np.int64))


@converts("Range", ["float32", "float64", "int16", "int32", "int64"], stash_type=1)
def _range(node: Node) -> Value:
    """Its inputs must be constant."""
    # The stash type is the least precision for the steps, and these are taken in float64.
    same_dtype(*node.all_inputs())
    start, limit, delta = (node.number(index) for index in range(3))
    dtype = node.input().dtype
    if delta == 0:
        raise FormatError("its step is 0")
    if dtype.kind == "f":
        count = max(math.ceil((limit - start) / delta), 0)
    else:
        count = max(-((start - limit) // delta), 0)
    node.constants.spend([count])
    return ops.constant((start + np.arange(count) * delta).astype(dtype))


@converts("EyeLike", dtype=INT, k=0)
def _eye_like(node: Node) -> Value:
    rows, columns = of_rank(node.input(), 2)
    dtype = node.input().dtype if node.attrs.dtype is None else dtype_of(node.attrs.dtype)
    node.constants.spend([rows, columns])
    return ops.constant(np.eye(rows, columns, node.attrs.k, dtype))


@converts("NonZero")
def _non_zero(node: Node) -> Value:
    """The input must be constant."""
    x = node.fixed(0)
    node.constants.spend([x.ndim, x.size])
    return ops.constant(np.argwhere(x).T.astype(np.int64))


@converts("Trilu", upper=1)
def _trilu(node: Node) -> Value:
    """The diagonal must be constant."""
    x = node.input()
    rows, columns = x.shape[-2:]
    diagonal = min(max(node.number(1, 0), -rows), columns)
    node.constants.spend([rows + 1, columns + 1])
    if node.attrs.upper:
        kept = ~np.tri(rows, columns, diagonal - 1, np.bool_)
    else:
        kept = np.tri(rows, columns, diagonal, np.bool_)
    return ops.select(ops.constant(kept), x, scalar(0, x))


@converts("OneHot", (*NUMBERS, "float16"), axis=-1)
def _one_hot(node: Node) -> Value:
    """The depth must be constant."""
    indices, depth, values = node.input(), int(node.number(1)), node.input(2)
    if depth < 1 or values.shape != (2,):
        raise FormatError(f"it needs a depth above 0 and two values, not {depth} and {values.type}")
    axis = axis_of(node.attrs.axis, len(indices.shape) + 1)
    is_narrow = indices.dtype.itemsize < 4 or indices.dtype == np.int32
    wanted = ops.expand_dims(as_type(indices, "int32" if is_narrow else "int64"), axis)
    if node.opset >= 11:
        from_end = ops.add(wanted, scalar(depth, wanted))
        wanted = ops.select(ops.less(wanted, scalar(0, wanted)), from_end, wanted)
    node.constants.spend([depth])
    places = np.arange(depth, dtype=wanted.dtype).reshape(-1, *[1] * (len(indices.shape) - axis))
    off, on = (ops.strided_slice(values, [at], [1]) for at in range(2))
    return ops.select(ops.equal(wanted, ops.constant(places)), on, off)
