"""Products of matrices and tensors."""

import math
from typing import Any

from pyloader.frontends.onnx.converter import FLOAT, FLOAT32, MICROSOFT, STRING, converts, one_of
from pyloader.frontends.onnx.node import Node, scalar
from pyloader.frontends.onnx.operators.convolutions import activated
from pyloader.ir import ops
from pyloader.ir.checks import of_rank, require
from pyloader.ir.values import Value

_FLAG = one_of(0, 1)
GEMM_ATTRIBUTES: dict[str, Any] = {"alpha": 1.0, "transA": _FLAG, "transB": _FLAG}


def _reshaped(x: Value, shape: tuple[int, ...]) -> Value:
    return x if x.shape == shape else ops.reshape(x, shape)


def _scaled(x: Value, factor: float) -> Value:
    return x if factor == 1 else ops.multiply(x, scalar(factor, x))


def _swapped(x: Value) -> Value:
    *batch, rows, columns = range(len(x.shape))
    return ops.transpose(x, (*batch, columns, rows))


def matmul(node: Node, a: Value, b: Value) -> Value:
    """As NumPy's. A constant matrix on the right makes a dense layer."""
    require(a.shape and b.shape, f"cannot multiply {a.type} by {b.type}")
    if len(b.shape) == 1:
        return ops.squeeze(matmul(node, a, ops.reshape(b, (*b.shape, 1))), -1)
    if len(a.shape) == 1:
        return ops.squeeze(matmul(node, ops.reshape(a, (1, *a.shape)), b), -2)
    if math.prod(b.shape[:-2]) != 1 or not node.constants.note(b):
        return ops.batch_matmul(a, b)
    rows = _reshaped(a, (math.prod(a.shape[:-1]), a.shape[-1]))
    products = ops.dense(rows, _swapped(_reshaped(b, b.shape[-2:])))
    return _reshaped(products, (*b.shape[: -len(a.shape)], *a.shape[:-1], b.shape[-1]))


@converts("MatMul", FLOAT32)
def _convert_matmul(node: Node) -> Value:
    return matmul(node, node.input(0), node.input(1))


def gemm(node: Node, a: Value, b: Value, c: Value | None) -> Value:
    """The node has GEMM_ATTRIBUTES. `c` is added as it is."""
    of_rank(a, 2), of_rank(b, 2, "the second input")
    rows = _swapped(a) if node.attrs.transA else a
    products = _scaled(ops.dense(rows, b if node.attrs.transB else _swapped(b)), node.attrs.alpha)
    if c is None:
        return products
    units = products.shape[1]
    if c.shape in ((units,), (1, units)):
        return ops.bias_add(products, _reshaped(c, (units,)))
    sums = ops.add(products, c)
    require(sums.shape == products.shape, f"cannot add {c.type} to {products.type}")
    return sums


@converts("Gemm", FLOAT32, **GEMM_ATTRIBUTES, beta=1.0)
def _convert_gemm(node: Node) -> Value:
    c, beta = node.optional(2), node.attrs.beta
    return gemm(node, node.input(0), node.input(1), _scaled(c, beta) if c and beta else None)


@converts(
    MICROSOFT + "FusedGemm",
    FLOAT32,
    **GEMM_ATTRIBUTES,
    beta=1.0,
    activation=STRING,
    activation_alpha=FLOAT,
    activation_beta=FLOAT,
)
def _fused_gemm(node: Node) -> Value:
    given = node.attrs.activation_alpha, node.attrs.activation_beta
    parameters = [each for each in given if each is not None]
    return activated(_convert_gemm(node), node.attrs.activation, parameters)


def _operand(x: Value, transposed: bool, rows_lead: bool) -> Value:
    if rows_lead:
        last = len(x.shape) - 1
        x = ops.transpose(x, (*range(1, last), 0, last))
    return _swapped(x) if transposed and len(x.shape) > 1 else x


@converts(
    MICROSOFT + "FusedMatMul", FLOAT32, **GEMM_ATTRIBUTES, transBatchA=_FLAG, transBatchB=_FLAG
)
def _fused_matmul(node: Node) -> Value:
    a = _operand(node.input(0), node.attrs.transA, node.attrs.transBatchA)
    b = _operand(node.input(1), node.attrs.transB, node.attrs.transBatchB)
    return _scaled(matmul(node, a, b), node.attrs.alpha)
