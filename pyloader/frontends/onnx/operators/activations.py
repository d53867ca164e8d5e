"""Activations."""

import math

from pyloader.base.errors import FormatError
from pyloader.frontends.onnx.converter import FLOAT, FLOAT32, MICROSOFT, converts, one_of
from pyloader.frontends.onnx.elements import NUMBERS, as_type, if_above, plus, times, widened
from pyloader.frontends.onnx.node import Node, scalar
from pyloader.ir import ops
from pyloader.ir.checks import same_dtype
from pyloader.ir.values import Value

# ---- Made of straight lines


@converts("Relu", ["float32", "int8", "int16", "int32", "int64"])
def _relu(node: Node) -> Value:
    x = node.input()
    if x.dtype.kind == "f":
        return ops.relu(x)
    wide = widened(x)
    return as_type(ops.maximum(wide, scalar(0, wide)), x.dtype)


def _bound(node: Node, name: str, index: int) -> Value | None:
    bound = node.optional(index)
    if bound is None or node.known(index) is not None or getattr(node.attrs, name) is not None:
        number = node.attribute_or_number(name, index)
        return None if number is None else scalar(number, node.input())
    same_dtype(node.input(), bound)
    return ops.reshape(bound, ())


@converts("Clip", NUMBERS, min=FLOAT, max=FLOAT)
def _clip(node: Node) -> Value:
    x, bounds = node.input(), [_bound(node, "min", 1), _bound(node, "max", 2)]
    if x.dtype.name in ("float32", "int8", "uint8", "int32") and x.data is None:
        unbounded = -math.inf, math.inf
        low, high = (
            end if bound is None else math.nan if bound.data is None else bound.data.item()
            for bound, end in zip(bounds, unbounded, strict=True)
        )
        if low <= high and low < math.inf and high > -math.inf:
            return ops.clip(x, low, high)
    result = widened(x)
    for choose, bound in zip((ops.maximum, ops.minimum), bounds, strict=True):
        if bound is not None:
            result = choose(result, widened(bound))
    return as_type(result, x.dtype)


@converts("LeakyRelu", FLOAT32, alpha=0.01)
def _leaky_relu(node: Node) -> Value:
    return ops.leaky_relu(node.input(), node.attrs.alpha)


@converts("PRelu", ["float32", "int32", "int64"])
def _prelu(node: Node) -> Value:
    x, slope = node.input(), node.input(1)
    result = (
        ops.prelu(x, slope) if x.dtype.kind == "f" else if_above(x, 0, x, ops.multiply(x, slope))
    )
    if result.shape != x.shape:
        raise FormatError(f"the slope {slope.type} does not fit {x.type}")
    return result


@converts("ThresholdedRelu", FLOAT32, alpha=1.0)
def _thresholded_relu(node: Node) -> Value:
    x = node.input()
    return if_above(x, node.attrs.alpha, x, scalar(0, x))


@converts("Shrink", FLOAT32, bias=0.0, lambd=0.5)
def _shrink(node: Node) -> Value:
    x, bias, limit = node.input(), node.attrs.bias, node.attrs.lambd
    upper = if_above(x, limit, plus(x, -bias), scalar(0, x))
    return ops.select(ops.less(x, scalar(-limit, x)), plus(x, bias), upper)


@converts("HardSigmoid", FLOAT32, alpha=0.2, beta=0.5)
def _hard_sigmoid(node: Node) -> Value:
    return ops.clip(plus(times(node.input(), node.attrs.alpha), node.attrs.beta), 0, 1)


@converts("HardSwish", FLOAT32)
def _hard_swish(node: Node) -> Value:
    return ops.hard_swish(node.input())


# ---- Curves


@converts("Sigmoid", FLOAT32)
def _sigmoid(node: Node) -> Value:
    return ops.logistic(node.input())


@converts("Tanh", FLOAT32)
def _tanh(node: Node) -> Value:
    return ops.tanh(node.input())


@converts("Elu", FLOAT32, alpha=1.0)
def _elu(node: Node) -> Value:
    return ops.elu(node.input(), node.attrs.alpha)


@converts("Selu", FLOAT32, alpha=1.6732632423543772, gamma=1.0507009873554805)
def _selu(node: Node) -> Value:
    return times(ops.elu(node.input(), node.attrs.alpha), node.attrs.gamma)


@converts("Celu", FLOAT32, alpha=1.0)
def _celu(node: Node) -> Value:
    x, alpha = node.input(), node.attrs.alpha
    if alpha > 0:
        return times(ops.elu(times(x, 1 / alpha)), alpha)
    curve = times(plus(ops.exp(times(x, 1 / alpha)), -1), alpha)
    return if_above(x, 0, x, curve)


@converts("Softplus", FLOAT32)
def _softplus(node: Node) -> Value:
    return ops.softplus(node.input())


@converts("Softsign", FLOAT32)
def _softsign(node: Node) -> Value:
    x = node.input()
    return ops.divide(x, plus(ops.absolute(x), 1))


@converts("Mish", FLOAT32)
def _mish(node: Node) -> Value:
    x = node.input()
    return ops.multiply(x, ops.tanh(ops.softplus(x)))


@converts("Swish", FLOAT32, alpha=1.0)
@converts(MICROSOFT + "QuickGelu", FLOAT32, alpha=1.702)
def _swish(node: Node) -> Value:
    x, alpha = node.input(), node.attrs.alpha
    return ops.silu(x) if alpha == 1 else ops.multiply(x, ops.logistic(times(x, alpha)))


@converts("Gelu", FLOAT32, approximate=one_of("none", "tanh"))
def _gelu(node: Node) -> Value:
    return ops.gelu(node.input(), approximate=node.attrs.approximate == "tanh")


@converts(MICROSOFT + "Gelu", FLOAT32)
@converts(MICROSOFT + "BiasGelu", FLOAT32)
@converts(MICROSOFT + "FastGelu", FLOAT32)
def _gelu_after_bias(node: Node) -> Value:
    x, bias = node.input(), node.optional(1)
    biased = x if bias is None else ops.add(x, bias)
    return ops.gelu(biased, approximate=node.op_type == "FastGelu")
