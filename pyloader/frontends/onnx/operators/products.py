"""Products of matrices and tensors."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyloader.frontends.onnx.converter import FLOAT, FLOAT32, MICROSOFT, STRING, converts, one_of
from pyloader.frontends.onnx.node import Node, scalar
from pyloader.frontends.onnx.operators.convolutions import activated
from pyloader.ir import ops
from pyloader.ir.checks import broadcast_shape, of_rank, require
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


def _as_rows(x: Value) -> Value:
    return _reshaped(x, (math.prod(x.shape[:-1]), x.shape[-1]))


def matmul(node: Node, a: Value, b: Value) -> Value:
    """As NumPy's. A constant matrix on the right makes a dense layer."""
    require(a.shape and b.shape, f"cannot multiply {a.type} by {b.type}")
    if len(b.shape) == 1:
        return ops.squeeze(matmul(node, a, ops.reshape(b, (*b.shape, 1))), -1)
    if len(a.shape) == 1:
        return ops.squeeze(matmul(node, ops.reshape(a, (1, *a.shape)), b), -2)
    if math.prod(b.shape[:-2]) != 1 or not node.constants.note(b):
        return ops.batch_matmul(a, b)
    products = ops.dense(_as_rows(a), _swapped(_reshaped(b, b.shape[-2:])))
    return _reshaped(products, (*b.shape[: -len(a.shape)], *a.shape[:-1], b.shape[-1]))


@converts("MatMul", FLOAT32)
def _convert_matmul(node: Node) -> Value:
    return matmul(node, node.input(0), node.input(1))


def gemm(node: Node, a: Value, b: Value, c: Value | None) -> Value:
    """The node has GEMM_ATTRIBUTES. `c` is added as it is."""
    of_rank(b, 2, "the second input")
    a = _swapped(a) if node.attrs.transA and len(a.shape) > 1 else a
    products = ops.dense(_as_rows(a), b if node.attrs.transB else _swapped(b))
    products, units = _scaled(products, node.attrs.alpha), products.shape[1]
    shape = (*a.shape[:-1], units)
    if c is None:
        return _reshaped(products, shape)
    require(broadcast_shape(shape, c.shape) == shape, f"cannot add {c.type} to {list(shape)}")
    if c.shape in ((units,), (1, units)):
        return _reshaped(ops.bias_add(products, _reshaped(c, (units,))), shape)
    return ops.add(_reshaped(products, shape), c)


def _float_gemm(node: Node) -> Value:
    c, beta = node.optional(2), node.attrs.beta
    return gemm(node, node.input(0), node.input(1), _scaled(c, beta) if c and beta else None)


converts("Gemm", FLOAT32, **GEMM_ATTRIBUTES, beta=1.0)(_float_gemm)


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
    return activated(_float_gemm(node), node.attrs.activation, parameters)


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


# ---- Einsum. An axis has a letter; those of an ellipsis count back from "-1".


@dataclass(frozen=True)
class _Term:
    """A value with a label for each axis. It has no axes of size 1, so none that broadcast."""

    value: Value
    labels: Sequence[str]

    def arranged(self, *groups: Sequence[str]) -> Value:
        """With one axis for each group of labels."""
        sizes = dict(zip(self.labels, self.value.shape, strict=True))
        order = [self.labels.index(label) for group in groups for label in group]
        shape = tuple(math.prod(sizes[label] for label in group) for group in groups)
        return _reshaped(ops.transpose(self.value, order), shape)

    def summed_but_for(self, needed: Collection[str]) -> "_Term":
        axes = [axis for axis, label in enumerate(self.labels) if label not in needed]
        kept = [label for label in self.labels if label in needed]
        return _Term(ops.reduce_sum(self.value, axes), kept) if axes else self


def _labels(subscripts: str, ellipsis_rank: int) -> list[str]:
    before, ellipsis, after = subscripts.partition("...")
    require(all(map(str.isalpha, before + after)), "the equation has a label that is no letter")
    return [*before, *map(str, range(-ellipsis_rank, 0) if ellipsis else ()), *after]


def _term(x: Value, labels: Sequence[str]) -> _Term:
    """Where a label is there twice, this takes the diagonal."""
    labels = [label for label, size in zip(labels, x.shape, strict=True) if size != 1]
    x = ops.squeeze(x)
    while twice := [label for label in labels if labels.count(label) > 1]:
        pair = [axis for axis, label in enumerate(labels) if label == twice[0]][:2]
        others = [axis for axis in range(len(labels)) if axis not in pair]
        moved = ops.transpose(x, others + pair)
        *leading, size, _ = moved.shape
        flat = ops.reshape(moved, (*leading, size * size))
        steps = [*[1] * len(leading), size + 1]
        x = ops.strided_slice(flat, [0] * len(steps), (*leading, size), steps)
        labels = [*(labels[axis] for axis in others), twice[0]]
    return _Term(x, labels)


def _contracted(
    node: Node, a: _Term, b: _Term, needed: Collection[str], sizes: Mapping[str, int]
) -> _Term:
    a, b = a.summed_but_for({*needed, *b.labels}), b.summed_but_for({*needed, *a.labels})
    batch = [label for label in a.labels if label in b.labels and label in needed]
    depth = [label for label in a.labels if label in b.labels and label not in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    product = matmul(node, a.arranged(batch, rows, depth), b.arranged(batch, depth, columns))
    labels = batch + rows + columns
    return _Term(ops.reshape(product, [sizes[label] for label in labels]), labels)


def _label_sizes(inputs: Sequence[Value], labels: Sequence[Sequence[str]]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for x, own in zip(inputs, labels, strict=True):
        require(len(own) == len(x.shape), f"the equation does not fit {x.type}")
        for label, size in zip(own, x.shape, strict=True):
            (sizes[label],) = broadcast_shape((sizes.get(label, 1),), (size,))
    return sizes


@converts("Einsum", FLOAT32, equation=STRING)
def _einsum(node: Node) -> Value:
    inputs = node.all_inputs()
    left, arrow, right = (node.attrs.equation or "").replace(" ", "").partition("->")
    require(left.count(",") + 1 == len(inputs) <= 32, "the equation does not fit the inputs")
    labels = [
        _labels(own, len(x.shape) - len(own.replace("...", "")))
        for own, x in zip(left.split(","), inputs, strict=True)
    ]
    sizes = _label_sizes(inputs, labels)
    if not arrow:
        once = (label for label in sizes if label.isalpha() and left.count(label) == 1)
        right = "..." + "".join(sorted(once))
    wanted = _labels(right, sum(not label.isalpha() for label in sizes))
    result, *others = map(_term, inputs, labels)
    for index, other in enumerate(others, 1):
        later = (label for term in others[index:] for label in term.labels)
        result = _contracted(node, result, other, {*wanted, *later}, sizes)
    return result.summed_but_for(wanted).arranged(
        *([label] if sizes[label] != 1 else [] for label in wanted)
    )
