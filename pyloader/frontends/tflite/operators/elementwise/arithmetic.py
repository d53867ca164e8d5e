"""Arithmetic on two or more inputs."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from pyloader.frontends.tflite.converter import converts
from pyloader.frontends.tflite.node import Node
from pyloader.frontends.tflite.records import INT8
from pyloader.frontends.tflite.schema import Options
from pyloader.ir import ops
from pyloader.ir.checks import REAL, REAL_OR_INT16, quantization_of, require, same_dtype
from pyloader.ir.values import Quantization, Value

_NUMBERS = (*REAL_OR_INT16, "int32", "int64")
# ADD_N gives its int8 inputs this many more bits before it sums them.
_SUM_HEADROOM = 2**19


def _options(name: str, code: int) -> Options:
    return Options(name, code, fused_activation_function=INT8)


def _arithmetic(node: Node, build: Callable[..., Value]) -> Value:
    return node.activated(build(node.input(0), node.input(1), node.result_quantization()))


@converts("ADD", _options("AddOptions", 11), types=_NUMBERS)
def _add(node: Node) -> Value:
    return _arithmetic(node, ops.add)


@converts("SUB", _options("SubOptions", 28), types=_NUMBERS)
def _subtract(node: Node) -> Value:
    return _arithmetic(node, ops.subtract)


@converts("MUL", _options("MulOptions", 21), types=_NUMBERS)
def _multiply(node: Node) -> Value:
    return _arithmetic(node, ops.multiply)


@converts("DIV", _options("DivOptions", 29), types=_NUMBERS)
def _divide(node: Node) -> Value:
    """Over zero, plain integers give 0. Tiny quantized quotients overflow only in TFLite."""
    return _arithmetic(node, ops.divide)


@converts("FLOOR_DIV", types=_NUMBERS)
def _floor_divide(node: Node) -> Value:
    """Of stored values. An integer over zero gives 0."""
    return ops.floor_divide(node.input(0), node.input(1))


@converts("FLOOR_MOD", types=_NUMBERS)
def _floor_mod(node: Node) -> Value:
    """Of stored values. An integer over zero gives 0."""
    return ops.floor_mod(node.input(0), node.input(1))


@converts("POW", types=("float32", "int32"))
def _power(node: Node) -> Value:
    return ops.power(node.input(0), node.input(1))


@converts("SQUARED_DIFFERENCE", types=(*REAL_OR_INT16, "int32"))
def _squared_difference(node: Node) -> Value:
    return ops.squared_difference(node.input(0), node.input(1), node.result_quantization())


@converts("MAXIMUM", types=_NUMBERS)
def _maximum(node: Node) -> Value:
    return ops.maximum(node.input(0), node.input(1))


@converts("MINIMUM", types=_NUMBERS)
def _minimum(node: Node) -> Value:
    return ops.minimum(node.input(0), node.input(1))


@converts("ADD_N", types=(*REAL, "int32"))
def _add_n(node: Node) -> Value:
    """As TFLite Micro does, an int8 sum subtracts the inputs' zero point once too often."""
    terms = node.all_inputs()
    require(len(terms) > 1, "needs two inputs or more")
    same_dtype(*terms)
    if terms[0].dtype != np.int8:
        return reduce(ops.add, terms)
    source = quantization_of(terms[0])
    require(all(x.quantization == source for x in terms), "the inputs differ in quantization")
    offset = ops.constant(np.int32(-source.zero_point * (len(terms) + 1)))
    steps = reduce(ops.add, (ops.cast(x, "int32") for x in terms), offset)
    fine_steps = ops.multiply(steps, ops.constant(np.int32(_SUM_HEADROOM)))
    total = ops.reinterpret(fine_steps, Quantization(source.scale / _SUM_HEADROOM))
    return ops.requantize(total, node.required_quantization())
