"""The recurrent layers of floats give the results of their equations, worked out with NumPy."""

import re

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from pyloader.ir import ops
from support.operator_checks import assert_computes

GATES = {"lstm": 4, "gru": 3, "rnn": 1}


def logistic(x):
    return 1 / (1 + np.exp(-x))


def held(x, limit):
    return np.clip(x, -limit, limit) if limit else x


def lstm_step(from_input, r, peepholes, hidden, cell, clip, cell_clip):
    opening, showing, keeping, candidate = np.split(from_input + hidden @ r.T, 4, axis=1)
    to_open, to_show, to_keep = np.split(peepholes, 3) if peepholes.size else (0, 0, 0)
    kept = logistic(held(keeping + to_keep * cell, clip)) * cell
    added = logistic(held(opening + to_open * cell, clip)) * np.tanh(held(candidate, clip))
    cell = held(kept + added, cell_clip)
    return logistic(held(showing + to_show * cell, clip)) * np.tanh(cell), cell


def gru_step(from_input, r, bias, hidden, clip, linear_before_reset):
    def from_state(state):
        return np.split(state @ r.T + (bias if bias.size else 0), 3, axis=1)

    inputs, states = np.split(from_input, 3, axis=1), from_state(hidden)
    update, reset = (logistic(held(inputs[gate] + states[gate], clip)) for gate in (0, 1))
    remembered = reset * states[2] if linear_before_reset else from_state(reset * hidden)[2]
    return ((1 - update) * np.tanh(held(inputs[2] + remembered, clip)) + update * hidden,)


def rnn_step(from_input, r, hidden, clip, activation):
    activate = {"tanh": np.tanh, "logistic": logistic, "relu": lambda x: np.maximum(x, 0)}
    return (activate[activation](held(from_input + hidden @ r.T, clip)),)


def expected_results(name, operands, time_major, reverse, **options):
    step = {"lstm": lstm_step, "gru": gru_step, "rnn": rnn_step}[name]
    x, w, r, bias, *rest = (array.astype(float) for array in operands)
    extra, states = ([], rest) if name == "rnn" else (rest[:1], rest[1:])
    x = x if time_major else x.swapaxes(0, 1)
    y = np.zeros((*x.shape[:2], r.shape[1]))
    for time in range(len(x))[:: -1 if reverse else 1]:
        states = step(x[time] @ w.T + bias, r, *extra, *states, **options)
        y[time] = states[0]
    y = y if time_major else y.swapaxes(0, 1)
    return tuple(array.astype(np.float32) for array in (y, *states))


def drawn(name, seed):
    random = np.random.default_rng(seed)
    steps, batches = random.choice([0, 1, 2, 5, 9]), random.integers(1, 4)
    depth, units = random.choice([1, 3, 8, 21, 40], 2)
    rows, state = GATES[name] * units, (batches, units)
    options = {"time_major": seed % 2 == 0, "reverse": seed % 3 == 0}
    options["clip"] = float(random.choice([0, 0, 0.7]))
    extra = (3 * units * random.integers(2),)
    last_shapes, more = {
        "lstm": ([extra, state, state], {"cell_clip": float(random.choice([0, 0.4]))}),
        "gru": ([extra, state], {"linear_before_reset": bool(random.integers(2))}),
        "rnn": ([state], {"activation": str(random.choice(["tanh", "logistic", "relu"]))}),
    }[name]
    sequence = (steps, batches, depth) if options["time_major"] else (batches, steps, depth)
    shapes = [sequence, (rows, depth), (rows, units), (rows,), *last_shapes]
    operands = [random.normal(size=shape).astype(np.float32) for shape in shapes]
    operands[2] /= np.float32(units**0.5)
    return operands, options | more


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("name", GATES)
def test_gives_the_results_of_its_equations(name, seed):
    operands, options = drawn(name, seed)
    expected = expected_results(name, operands, **options)

    def build(*values):
        return ops.results(getattr(ops, name)(*values, **options))

    def with_constant_weights(x):
        return build(x, *map(g.constant, operands[1:]))

    assert_computes(build, operands, expected, 5e-5)
    assert_computes(with_constant_weights, operands[:1], expected, 5e-5)


@pytest.mark.parametrize("name", GATES)
def test_what_is_left_out_is_zero(name):
    operands, options = drawn(name, 1)
    zeroed = [*operands[:3], *map(np.zeros_like, operands[3:])]
    expected = expected_results(name, zeroed, **options)[0]
    assert_computes(lambda *some: getattr(ops, name)(*some, **options), zeroed[:3], expected, 5e-5)


@pytest.mark.parametrize("name", GATES)
def test_states_that_are_variables_are_updated_in_place(name):
    operands, options = drawn(name, 1)
    count = 2 if name == "lstm" else 1
    x, *constants = operands[:-count]
    states = operands[-count:]
    variables = [ops.variable(g.constant(state)) for state in states]
    arguments = g.input("x", x.shape), *map(g.constant, constants), *variables
    y, *updated = ops.results(getattr(ops, name)(*arguments, **options))
    package = g.build(g.Graph(y, updates=dict(zip(variables, updated, strict=True))))
    called = set(re.findall(rb"packrt\.(\w+)", package.graph_json))
    assert called == {b"variable", f"{name}_f32".encode()}
    model = pyloader.load(package)
    for _ in range(3):
        expected, *states = expected_results(name, [x, *constants, *states], **options)
        np.testing.assert_allclose(model.run(x)[0], expected, rtol=5e-5, atol=5e-5)


def floats(*shape):
    return g.constant(np.zeros(shape, np.float32))


X, W, R = floats(5, 2, 3), floats(4, 3), floats(4, 1)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: ops.lstm(floats(5, 3), W, R), "must have rank 3"),
        (lambda: ops.gru(X, W, R), r"the input's weights must have the shape \[3, 3\]"),
        (lambda: ops.lstm(X, W, R, floats(8)), "the bias must have"),
        (lambda: ops.lstm(X, W, R, peepholes=floats(4)), "the peepholes must have"),
        (lambda: ops.lstm(X, W, R, cell=floats(2, 1), time_major=False), r"cell state .* \[5, 1\]"),
        (lambda: ops.lstm(X, W, R, clip=-1), "cannot clip at -1"),
        (lambda: ops.rnn(X, W, floats(4, 4), activation="elu"), "no activation 'elu'"),
    ],
)
def test_refuses_what_does_not_fit(make, words):
    with pytest.raises(pyloader.InputError, match=words):
        make()
