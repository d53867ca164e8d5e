"""LSTM, GRU and RNN. Each direction is one kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pyloader.base.errors import UnsupportedError, listing
from pyloader.frontends.onnx.converter import FLOAT, FLOAT32, FLOATS, INT, STRINGS, converts, one_of
from pyloader.frontends.onnx.node import Node
from pyloader.ir import ops
from pyloader.ir.checks import of_rank, require
from pyloader.ir.values import Value

# None of the activations that are supported takes an alpha or a beta.
_ATTRIBUTES: dict[str, Any] = {
    "activation_alpha": FLOATS,
    "activation_beta": FLOATS,
    "activations": STRINGS,
    "clip": FLOAT,
    "direction": one_of("forward", "reverse", "bidirectional"),
    "hidden_size": INT,
    "layout": one_of(0, 1),
}
_X, _W, _R, _BIAS, _LENGTHS, _HIDDEN, _CELL, _PEEPHOLES = range(8)
_RNN_ACTIVATIONS = {"tanh": "tanh", "sigmoid": "logistic", "relu": "relu"}


def _part(x: Value, index: int, count: int, axis: int = 0) -> Value:
    """One of the `count` along an axis, without that axis."""
    require(x.shape[axis] == count, f"{x.type} does not fit {count} directions")
    if count > 1:
        begin = [index if each == axis else 0 for each in range(len(x.shape))]
        x = ops.strided_slice(x, begin, (*x.shape[:axis], 1, *x.shape[axis + 1 :]))
    return ops.squeeze(x, axis)


@dataclass(frozen=True)
class _Direction:
    """A node's share for one of its directions."""

    node: Node
    index: int
    count: int

    def weights(self, position: int) -> Value:
        return _part(self.node.input(position), self.index, self.count)

    def optional_weights(self, position: int) -> Value | None:
        return self.weights(position) if self.node.optional(position) else None

    def state(self, position: int) -> Value | None:
        given = self.node.optional(position)
        return given and _part(given, self.index, self.count, self.node.attrs.layout)

    def biases(self) -> tuple[Value, Value] | tuple[None, None]:
        """The input's, and the recurrent one."""
        if (both := self.optional_weights(_BIAS)) is None:
            return None, None
        halves = ops.reshape(both, (2, -1))
        return _part(halves, 0, 2), _part(halves, 1, 2)

    def summed_bias(self) -> Value | None:
        bias, recurrent_bias = self.biases()
        return ops.add(bias, recurrent_bias) if bias and recurrent_bias else None

    def activations(self, *usual: str) -> list[str]:
        given = self.node.attrs.activations or usual * self.count
        require(len(given) >= len(usual) * self.count, "there are too few activations")
        return [name.lower() for name in given[self.index * len(usual) :][: len(usual)]]

    def require_activations(self, *usual: str) -> None:
        if (given := self.activations(*usual)) != list(usual):
            raise UnsupportedError(f"the activations {listing(given)}")

    def layer(self, build: Callable[..., Value], *vectors: Value | None, **options: Any) -> Value:
        attrs = self.node.attrs
        return build(
            self.node.input(_X),
            self.weights(_W),
            self.weights(_R),
            *vectors,
            time_major=not attrs.layout,
            reverse=self.index == 1 or attrs.direction == "reverse",
            clip=attrs.clip or 0,
            **options,
        )


def _stacked(parts: Sequence[Value], axis: int) -> Value:
    expanded = [ops.expand_dims(part, axis) for part in parts]
    return ops.concatenate(*expanded, axis=axis) if len(parts) > 1 else expanded[0]


def _in_each_direction(node: Node, layer: Callable[[_Direction], Value]) -> list[Value]:
    layout, units = node.attrs.layout, of_rank(node.input(_R), 3, "the recurrent weights")[2]
    require(node.attrs.hidden_size in (None, units), "hidden_size does not fit the weights")
    steps = of_rank(node.input(_X), 3)[layout]
    if any(length != steps for length in node.optional_integers(_LENGTHS) or ()):
        raise UnsupportedError("sequences that are shorter than the input")
    count = 2 if node.attrs.direction == "bidirectional" else 1
    # A state that the node leaves out is a constant of zeros.
    node.constants.spend([node.input(_X).shape[1 - layout], units])
    results = [ops.results(layer(_Direction(node, index, count))) for index in range(count)]
    sequences, *states = zip(*results, strict=True)
    return [_stacked(sequences, layout + 1), *(_stacked(each, layout) for each in states)]


def _lstm(direction: _Direction) -> Value:
    direction.require_activations("sigmoid", "tanh", "tanh")
    vectors = direction.summed_bias(), direction.optional_weights(_PEEPHOLES)
    return direction.layer(ops.lstm, *vectors, direction.state(_HIDDEN), direction.state(_CELL))


@converts("LSTM", FLOAT32, **_ATTRIBUTES, input_forget=one_of(0))
def _convert_lstm(node: Node) -> list[Value]:
    """With the default activations, and sequences of full length."""
    return _in_each_direction(node, _lstm)


def _gru(direction: _Direction) -> Value:
    direction.require_activations("sigmoid", "tanh")
    vectors = *direction.biases(), direction.state(_HIDDEN)
    return direction.layer(
        ops.gru, *vectors, linear_before_reset=direction.node.attrs.linear_before_reset
    )


@converts("GRU", FLOAT32, **_ATTRIBUTES, linear_before_reset=0)
def _convert_gru(node: Node) -> list[Value]:
    """With the default activations, and sequences of full length."""
    return _in_each_direction(node, _gru)


def _rnn(direction: _Direction) -> Value:
    (name,) = direction.activations("tanh")
    if name not in _RNN_ACTIVATIONS:
        raise UnsupportedError(f"the activation {listing([name])}")
    vectors = direction.summed_bias(), direction.state(_HIDDEN)
    return direction.layer(ops.rnn, *vectors, activation=_RNN_ACTIVATIONS[name])


@converts("RNN", FLOAT32, **_ATTRIBUTES)
def _convert_rnn(node: Node) -> list[Value]:
    """With Tanh, Sigmoid or Relu, and sequences of full length."""
    return _in_each_direction(node, _rnn)
