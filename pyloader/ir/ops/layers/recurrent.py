"""Recurrent layers of floats, in one direction each.

They all take:

- `x`: [steps, batches, depth], or [batches, steps, depth] if not `time_major`.
- `w` and `r`: the weights of the input, [gates * units, depth], and of the hidden state,
  [gates * units, units]. The gates are in ONNX's order.
- `bias`: [gates * units], or None for zeros.
- `hidden`, and an LSTM's `cell`: the states to start from, [batches, units], or None for zeros.
- `reverse`: to go from the last step to the first. Each step's output stays beside its input.
- `clip`: if positive, holds every gate's sum between -clip and clip, before its activation.

The value is the hidden state after each step, shaped as `x` but with `units` for `depth`.
`results` gives that, and then the states after the step that is computed last.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyloader.base.arrays import Shape
from pyloader.base.errors import InputError
from pyloader.ir.checks import of_rank, require, same_dtype
from pyloader.ir.kernels import absent, attributes, kernel, table
from pyloader.ir.operator import Built, operator, output_types
from pyloader.ir.values import TensorType, Value
from pyloader.runtime.attributes import kind_number

_RNN_ACTIVATIONS = ("tanh", "logistic", "relu")


def of_shape(value: Value, shape: Shape, what: str) -> Value:
    if value.shape != shape:
        raise InputError(f"{what} must have the shape {list(shape)}, but is {value.type}")
    return value


def state_shape(x: Value, w: Value, r: Value, gates: int, time_major: bool) -> tuple[int, int]:
    """(batches, units), once the weights are seen to fit."""
    first, second, depth = of_rank(x, 3)
    units = of_rank(r, 2, "the recurrent weights")[1]
    require(units, "needs at least one unit")
    of_shape(w, (gates * units, depth), "the input's weights")
    of_shape(r, (gates * units, units), "the recurrent weights")
    return second if time_major else first, units


def with_last_state(value: Value) -> Sequence[TensorType]:
    return [value.type, value.inputs[-1].type]


def with_last_two_states(value: Value) -> Sequence[TensorType]:
    return [value.type, value.inputs[-2].type, value.inputs[-1].type]


def _or_zeros(value: Value | None, shape: Shape, what: str) -> Value:
    return table(np.zeros(shape, np.float32)) if value is None else of_shape(value, shape, what)


def _or_absent(value: Value | None, length: int, what: str, like: Value) -> Value:
    if value is None:
        return absent(like)
    return value if value.shape == (0,) else of_shape(value, (length,), what)


def _built(inputs: Sequence[Value], time_major: bool, reverse: bool, **attrs: Any) -> Built:
    same_dtype(*inputs)
    x, units = inputs[0], inputs[-1].shape[1]
    order = {"time_major": bool(time_major), "reverse": bool(reverse)}
    return inputs, TensorType((*x.shape[:2], units), x.dtype), {**order, **attrs}


def _limit(given: float) -> float:
    require(given >= 0, f"cannot clip at {given}")
    return float(given)


def _lower(value: Value) -> Value:
    fields = dict(value.attrs)
    order = {name: fields.pop(name) for name in ("time_major", "reverse")}
    if "activation" in fields:
        fields["activation"] = kind_number("rnn", fields["activation"])
    attrs = attributes("recurrent_f32", order=order, **fields)
    return kernel(f"{value.op}_f32", output_types(value), *value.inputs, attrs)


@operator(types=["float32"], lower=_lower, outputs=with_last_two_states)
def lstm(
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    peepholes: Value | None = None,
    hidden: Value | None = None,
    cell: Value | None = None,
    *,
    time_major: bool = True,
    reverse: bool = False,
    clip: float = 0.0,
    cell_clip: float = 0.0,
) -> Built:
    """The gates are input, output, forget and candidate. The results are (y, hidden, cell).

    Args:
        bias: the sum of the input's and the recurrent one, where a format has both.
        peepholes: [3 * units], the weights of the cell in the input, output and forget gates.
        cell_clip: if positive, holds each new cell state between -cell_clip and cell_clip.
    """
    _, units = shape = state_shape(x, w, r, 4, time_major)
    vectors = [
        _or_zeros(bias, (4 * units,), "the bias"),
        _or_absent(peepholes, 3 * units, "the peepholes", x),
        _or_zeros(hidden, shape, "the hidden state"),
        _or_zeros(cell, shape, "the cell state"),
    ]
    limits = {"clip": _limit(clip), "cell_clip": _limit(cell_clip)}
    return _built([x, w, r, *vectors], time_major, reverse, **limits)


@operator(types=["float32"], lower=_lower, outputs=with_last_state)
def gru(
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    recurrent_bias: Value | None = None,
    hidden: Value | None = None,
    *,
    time_major: bool = True,
    reverse: bool = False,
    clip: float = 0.0,
    linear_before_reset: bool = False,
) -> Built:
    """The gates are update, reset and candidate. The results are (y, hidden).

    Args:
        recurrent_bias: [3 * units], which is added to the product with `r`.
        linear_before_reset: whether the reset gate multiplies that sum, as in PyTorch and Keras,
            or else the hidden state before the product.
    """
    _, units = shape = state_shape(x, w, r, 3, time_major)
    vectors = [
        _or_zeros(bias, (3 * units,), "the bias"),
        _or_absent(recurrent_bias, 3 * units, "the recurrent bias", x),
        _or_zeros(hidden, shape, "the hidden state"),
    ]
    attrs = {"clip": _limit(clip), "linear_before_reset": bool(linear_before_reset)}
    return _built([x, w, r, *vectors], time_major, reverse, **attrs)


@operator(types=["float32"], lower=_lower, outputs=with_last_state)
def rnn(
    x: Value,
    w: Value,
    r: Value,
    bias: Value | None = None,
    hidden: Value | None = None,
    *,
    time_major: bool = True,
    reverse: bool = False,
    clip: float = 0.0,
    activation: str = "tanh",
) -> Built:
    """One gate, whose `activation` is "tanh", "logistic" or "relu". The results are (y, hidden)."""
    require(activation in _RNN_ACTIVATIONS, f"there is no activation {activation!r}")
    _, units = shape = state_shape(x, w, r, 1, time_major)
    vectors = [_or_zeros(bias, (units,), "the bias"), _or_zeros(hidden, shape, "the hidden state")]
    attrs = {"clip": _limit(clip), "activation": activation}
    return _built([x, w, r, *vectors], time_major, reverse, **attrs)
