"""Merging runs of constant factors and terms, such as a batch normalization.

A run goes into the weights and the bias of the layer before it, or else becomes one
multiplication and one addition.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from pyloader.base.arrays import Array
from pyloader.frontends.constants import Constants
from pyloader.frontends.onnx.passes.matching import Numbers
from pyloader.ir import ops
from pyloader.ir.patterns import Match, Pattern, is_op, rewrite, wildcard
from pyloader.ir.values import Graph, Value

_LONGEST_RUN = 8
_TERMS, _FACTORS = ("add", "bias_add", "subtract"), ("multiply", "divide")
# The axis of the weights that the output channels follow. The importer's layouts are all OHWI.
_OUTPUT_AXES = {"conv2d": 0, "conv2d_transpose": 0, "dense": 0, "depthwise_conv2d": 3}


def _stored(array: Array, name: str = "") -> Value:
    return ops.constant(array.astype(np.float32), name=name)


def _fits_floats(*arrays: Array) -> bool:
    return all(np.isfinite(array.astype(np.float32)).all() for array in arrays)


class _Runs:
    def __init__(self, graph: Graph, constants: Constants) -> None:
        self._graph, self._numbers = graph, Numbers(constants)

    # ---- Finding them

    def _operands(self, step: Value) -> tuple[Value, Value]:
        """The data, and then the constant."""
        a, b = step.inputs
        return (a, b) if self._numbers.is_constant(b) else (b, a)

    def _is_step(self, step: Value) -> bool:
        data, constant = self._operands(step)
        is_affine = step.op != "divide" or data is step.inputs[0]
        is_on_data = self._numbers.is_constant(constant) and not self._numbers.is_constant(data)
        return is_affine and is_on_data and data.shape == step.shape

    def _is_by_channel(self, step: Value) -> bool:
        return self._is_step(step) and math.prod(self._operands(step)[1].shape[:-1]) == 1

    def _is_bias(self, step: Value) -> bool:
        is_negated = step.op == "subtract" and self._numbers.is_constant(step.inputs[0])
        return self._is_by_channel(step) and not is_negated

    def _run(self, start: Pattern, kinds: Sequence[str], fits: Callable[[Value], bool]) -> Pattern:
        """One step or more after `start`."""
        constant, before = self._numbers.constant(), start
        for _ in range(_LONGEST_RUN):
            steps = before.then(kinds, constant) | constant.then("subtract", before)
            run = steps.where(fits)
            before = run | start
        return run

    def _has_own_floats(self, layer: Value) -> bool:
        """Whether its weights can change: they are constant, and neither quantized nor shared."""
        weights = layer.inputs[1]
        if not self._numbers.is_constant(weights):
            return False
        while len(self._graph.users[weights]) == 1 and weights.quantization is None:
            if not weights.inputs:
                return True
            weights = weights.inputs[0]
        return False

    def _has_constant_scale(self, norm: Value) -> bool:
        return all(map(self._numbers.is_constant, norm.inputs[1:]))

    # ---- Replacing them

    def _effect(self, steps: Sequence[Value], scale: Array, shift: Array) -> tuple[Array, Array]:
        """The scale and the shift after these steps, which are listed from the last."""
        for step in reversed(steps):
            data, constant = self._operands(step)
            numbers = self._numbers.array(constant)
            if step.op in _FACTORS:
                factor = numbers if step.op == "multiply" else 1 / numbers
                scale, shift = scale * factor, shift * factor
            elif step.op != "subtract":
                shift = shift + numbers
            elif data is step.inputs[0]:
                shift = shift - numbers
            else:
                scale, shift = -scale, numbers - shift
        return scale, shift

    def _into_layer(self, match: Match) -> Value:
        *steps, layer = match.operators
        channels, name = layer.shape[-1], match.root.name
        effect = self._effect(steps, np.ones(channels), np.zeros(channels))
        scale, shift = (each.reshape(channels) for each in effect)
        if [step.op for step in steps] == ["bias_add"] or not _fits_floats(scale, shift):
            return match.root
        if (scale != 1).any():
            x, weights = layer.inputs
            trailing = len(weights.shape) - 1 - _OUTPUT_AXES[layer.op]
            scaled = self._numbers.array(weights) * scale.reshape(-1, *[1] * trailing)
            layer = layer._with_inputs((x, _stored(scaled, weights.name)))
        return ops.bias_add(layer, _stored(shift)).named(name) if shift.any() else layer

    def _into_layer_norm(self, match: Match) -> Value:
        *steps, norm = match.operators
        own = [self._numbers.array(each) for each in norm.inputs[1:]]
        scale, shift = self._effect(steps, *own, *[np.ones(()), np.zeros(())][len(own) :])
        if not _fits_floats(scale, shift):
            return match.root
        merged = ops.layer_norm(norm.inputs[0], _stored(scale), _stored(shift), **norm.attrs)
        return merged.named(match.root.name)

    def _shortened(self, match: Match) -> Value:
        steps, result = match.operators, match["x"]
        shapes = [self._operands(step)[1].shape for step in steps]
        # Constants along different axes would make a larger one.
        if len(steps) < 2 or math.prod(np.broadcast_shapes(*shapes)) > max(map(math.prod, shapes)):
            return match.root
        scale, shift = self._effect(steps, np.ones(()), np.zeros(()))
        needed = [(ops.multiply, scale)] if (scale != 1).any() else []
        needed += [(ops.add, shift)] if shift.any() else []
        if len(needed) >= len(steps) or not _fits_floats(scale, shift):
            return match.root
        for step, numbers in needed:
            result = step(result, _stored(numbers)).named(match.root.name)
        return result

    def merged_into_layers(self) -> Graph:
        layer = is_op(list(_OUTPUT_AXES))
        by_channel = partial(self._run, fits=self._is_by_channel)
        norm = is_op("layer_norm").where(self._has_constant_scale)
        rules = [
            (by_channel(layer.where(self._has_own_floats), _TERMS + _FACTORS), self._into_layer),
            (self._run(layer, _TERMS, self._is_bias), self._into_layer),
            (by_channel(norm, _TERMS + _FACTORS), self._into_layer_norm),
        ]
        return rewrite(self._graph, rules)

    def shortened(self) -> Graph:
        run = self._run(wildcard("x"), _TERMS + _FACTORS, self._is_step)
        return rewrite(self._graph, [(run, self._shortened)])


def with_merged_constants(graph: Graph, constants: Constants) -> Graph:
    with np.errstate(all="ignore"):
        graph = _Runs(graph, constants).merged_into_layers()
        return _Runs(graph, constants).shortened()
