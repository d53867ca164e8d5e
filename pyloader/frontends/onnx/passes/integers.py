"""Putting what stands between quantizers onto the integer kernels.

ONNX writes a quantized layer as `quantize(layer(dequantize(x), dequantize(w)))`. Each such
`quantize` becomes integer operators that come within a step of it. The floats are left to whatever
else needs them, and otherwise drop out of the graph.
"""

import math
from collections.abc import Callable

import numpy as np

from pyloader.base.errors import Error, UnsupportedError
from pyloader.frontends.constants import Constants
from pyloader.frontends.onnx.passes.layout import rebuilt
from pyloader.frontends.onnx.passes.stored import (
    StoredValues,
    data_inputs,
    moved,
    quantized_as_onnx,
    stored_bound,
)
from pyloader.ir import ops
from pyloader.ir.checks import quantization_of
from pyloader.ir.operator import is_elementwise
from pyloader.ir.values import Graph, Quantization, Value, in_order

_PRODUCTS = ("conv2d", "depthwise_conv2d", "conv2d_transpose", "dense", "batch_matmul")
_LONGEST_TABLE_CHAIN = 24
_DEEPEST_SEARCH = 8


def _table(
    x: Value, function: Callable[[Value], Value], wanted: Quantization, constants: Constants
) -> Value:
    """`function` of the real values of `x`, quantized. It is worked out for all 256 of them."""
    every_byte = ops.constant(np.arange(256, dtype=np.uint8).view(np.int8), x.quantization)
    results = constants.known(quantized_as_onnx(function(ops.dequantize(every_byte)), wanted))
    if np.array_equal(np.asarray(results), np.asarray(every_byte.data)):
        return x if x.quantization == wanted else ops.reinterpret(x, wanted)
    return ops.lookup(x, tuple(np.asarray(results).tolist()), wanted)


class _Integers:
    def __init__(self, constants: Constants) -> None:
        self._constants = constants
        self.stored = StoredValues(constants)
        self.reasons: dict[str, str] = {}
        """Why a layer stays float, by its name."""

    def _input(self, value: Value, what: str = "its input is") -> Value:
        if (found := self.stored.of(value)) is None:
            raise UnsupportedError(f"{what} not quantized to 8 bits with one zero point")
        return found

    def _rescaled(self, x: Value, wanted: Quantization) -> Value:
        if x.quantization == wanted:
            return x
        return _table(x, lambda real: real, wanted, self._constants)

    def _as_table(self, real: Value, wanted: Quantization) -> Value | None:
        """If it is a function of one quantized value, and of constant numbers."""
        leaves: dict[Value, Value] = {}
        pending, seen = [real], {real}
        while pending:
            value = pending.pop()
            if self._constants.note(value) and math.prod(value.shape) == 1:
                continue
            if (stored := self.stored.of(value)) and quantization_of(stored).axis is None:
                leaves[value] = stored
            elif is_elementwise(value) and len(seen) < _LONGEST_TABLE_CHAIN:
                pending += [each for each in value.inputs if each not in seen]
                seen.update(value.inputs)
            else:
                return None
        if len(set(leaves.values())) != 1 or (x := next(iter(leaves.values()))).shape != real.shape:
            return None
        if real in leaves:
            return self._rescaled(x, wanted)

        def function(argument: Value) -> Value:
            new = dict.fromkeys(leaves, argument)
            for value in in_order([real], known=leaves)[len(leaves) :]:
                is_number = self._constants.note(value)
                new[value] = value if is_number else rebuilt(value, [new[v] for v in value.inputs])
            return ops.reshape(new[real], [256])

        return _table(x, function, wanted, self._constants).named(real.name)

    def _split_bias(self, real: Value) -> tuple[Value, Value | None]:
        """The product, and a constant that is added to each of its channels."""
        if real.op in ("bias_add", "add"):
            for product, bias in real.inputs, real.inputs[::-1]:
                fits = product.op in _PRODUCTS and bias.shape in ((), product.shape[-1:])
                if fits and self._constants.note(bias):
                    return product, bias
        return real, None

    def _layer(self, product: Value, bias: Value | None, wanted: Quantization) -> Value:
        x, w = self._input(product.inputs[0]), self._input(product.inputs[1], "its weights are")
        sums = rebuilt(product, [x, w])
        if bias is not None:
            real = np.asarray(self._constants.known(bias), np.float64)
            steps = np.rint(real / np.array(quantization_of(sums).scales))
            if not (np.abs(steps) < 2**31 - 2**24).all():
                raise UnsupportedError("its bias is too large for 32 bits")
            whole = np.broadcast_to(steps, sums.shape[-1:]).astype(np.int32)
            sums = ops.bias_add(sums, ops.constant(whole, name=_weight_name(bias))).named(
                product.name
            )
        return ops.requantize(sums, wanted).named(product.name)

    def _average_pool(self, real: Value, wanted: Quantization) -> Value:
        x, attrs = self._input(real.inputs[0]), real.attrs
        if wanted.scale >= quantization_of(x).scale:
            return self._rescaled(rebuilt(real, [x]), wanted)
        # Finer steps than the input's need the sums themselves.
        if any(attrs["padding"]):
            raise UnsupportedError("it has padding, and its result has finer steps than its input")
        shape = (1, *attrs["window"], x.shape[3])
        ones = ops.constant(np.ones(shape, np.int8), Quantization(1 / math.prod(attrs["window"])))
        return ops.requantize(ops.depthwise_conv2d(x, ones, strides=attrs["strides"]), wanted)

    def _softmax(self, real: Value, wanted: Quantization) -> Value:
        result = rebuilt(real, [self._input(real.inputs[0])])
        if wanted.scale < 0.99 * quantization_of(result).scale:
            raise UnsupportedError(
                "its result has finer steps than the 1/256 of the integer kernel"
            )
        return self._rescaled(result, wanted)

    def _activation(self, real: Value, wanted: Quantization, depth: int) -> Value:
        low, high = (0, None) if real.op == "relu" else (real.attrs["low"], real.attrs["high"])
        result = self._integer(real.inputs[0], wanted, depth + 1)
        low, high = stored_bound(low, wanted, -128), stored_bound(high, wanted, 127)
        return result if (low, high) == (-128, 127) else ops.clip(result, low, high)

    def _computed(self, real: Value, wanted: Quantization, depth: int) -> Value:
        product, bias = self._split_bias(real)
        if product.op in _PRODUCTS:
            return self._layer(product, bias, wanted)
        if real.op in ("add", "subtract", "multiply", "prelu", "reduce_mean", "reduce_sum"):
            return rebuilt(real, [self._input(each) for each in real.inputs], quantization=wanted)
        if real.op == "average_pool2d":
            return self._average_pool(real, wanted)
        if real.op == "softmax":
            return self._softmax(real, wanted)
        if real.op == "resize_bilinear" and self._input(real.inputs[0]).quantization == wanted:
            return rebuilt(real, [self._input(real.inputs[0])])
        # The rest only choose among their inputs, so it is the same to quantize those.
        if real.op in ("relu", "clip") and depth < _DEEPEST_SEARCH:
            return self._activation(real, wanted, depth)
        if data_inputs(real) and depth < _DEEPEST_SEARCH:
            return moved(
                real, [self._integer(each, wanted, depth + 1) for each in data_inputs(real)]
            )
        raise UnsupportedError(f"there is no integer kernel for {real.op} here")

    def _integer(self, real: Value, wanted: Quantization, depth: int = 0) -> Value:
        if self._constants.note(real):
            return quantized_as_onnx(real, wanted)
        try:
            result = self._as_table(real, wanted) or self._computed(real, wanted, depth)
        except Error as error:
            self.reasons.setdefault(real.name, str(error))
            raise
        return result if result.name else result.named(real.name)

    def rewritten(self, value: Value) -> Value:
        """`value` has its new inputs."""
        if value.op != "quantize_to_even" or value.dtype.itemsize != 1:
            return self.stored.follow(value)
        wanted = self.stored.signed_quantization(value)
        try:
            result = self._integer(value.inputs[0], wanted)
        except Error:
            result = quantized_as_onnx(value.inputs[0], wanted).named(value.name)
        return self.stored.standing_for(value, result)


def _weight_name(constant: Value) -> str:
    while constant.inputs:
        constant = constant.inputs[0]
    return constant.name


def on_integer_kernels(graph: Graph, constants: Constants) -> tuple[Graph, dict[str, str]]:
    """The graph, and why layers that have quantizers around them stay float, by name."""
    integers = _Integers(constants)
    return graph._transformed(lambda _old, value, _new: integers.rewritten(value)), integers.reasons
