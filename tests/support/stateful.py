"""Hand-built graphs with variables and loops, each with what NumPy makes of a sequence."""

import numpy as np

from pyloader.ir import ops
from pyloader.ir.values import Graph


def floats(*values):
    return ops.constant(np.float32(values))


def loop(count, initial, step):
    """What `count` calls of `step` make of the initial values."""
    carried = [ops.carried(value) for value in initial]
    return ops.results(ops.repeat(*carried, *step(*carried), count=count))


def running_sum():
    """It returns the variable as it was, and as it will be."""
    x, total = ops.input("x", [3]), ops.variable(floats(1, 2, 3)).named("total")
    following = ops.add(total, x)

    def expected(inputs):
        state = np.float32([1, 2, 3])
        for x in inputs:
            yield [state, state + x]
            state = state + x

    return Graph([total, following], updates={total: following}), expected


def rotation():
    """Variables that take each other's values, and the input's."""
    x = ops.input("x", [3])
    a, b, c = (ops.variable(floats(n, n, n)) for n in (1, 2, 0))

    def expected(inputs):
        a, b, c = (np.float32([n] * 3) for n in (1, 2, 0))
        for x in inputs:
            yield [a * x - b + c]
            a, b, c = b, a, x

    output = ops.add(ops.subtract(ops.multiply(a, x), b), c)
    return Graph(output, updates={a: b, b: a, c: x}), expected


def wake_word(shape=(2, 4, 3), added=1):
    """Joins new frames to the variable, uses that window, and keeps its end."""
    rows, kept, width = shape
    x = ops.input("x", [rows, added, width])
    initial = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    state = ops.variable(ops.constant(initial))
    window = ops.concatenate(state, x, axis=1)
    following = ops.strided_slice(window, [0, added, 0], shape)

    def expected(inputs):
        state = initial
        for x in inputs:
            window = np.concatenate([state, x], 1)
            yield [window * window]
            state = window[:, -kept:]

    return Graph(ops.multiply(window, window), updates={state: following}), expected


def delay_line():
    """The variable is the window: it drops its start, and then joins the new frames."""
    x, state = ops.input("x", [2]), ops.variable(floats(*[7] * 5))
    window = ops.concatenate(ops.strided_slice(state, [2], [3]), x, axis=0)

    def expected(inputs):
        state = np.float32([7] * 5)
        for x in inputs:
            state = np.concatenate([state[2:], x])
            yield [state]

    return Graph(window, updates={state: window}), expected


def scan(count=5):
    """As Keras writes a recurrent layer: each step reads one row, and writes one."""
    x, state = ops.input("x", [count, 3]), ops.variable(floats(0, 0, 0))
    doubled = ops.add(x, x)

    def step(index, hidden, rows):
        hidden = ops.subtract(ops.reshape(ops.gather(doubled, index), [3]), hidden)
        starts = ops.concatenate(index, ops.constant(np.int32([0])), axis=0)
        rows = ops.update_slice(rows, ops.reshape(hidden, [1, 3]), starts)
        return ops.add(index, ops.constant(np.int32([1]))), hidden, rows

    zeros = ops.constant(np.zeros((count, 3), np.float32))
    _, hidden, rows = loop(count, [ops.constant(np.int32([0])), state, zeros], step)

    def expected(inputs):
        hidden = np.zeros(3, np.float32)
        for x in inputs:
            yield [np.stack([hidden := 2 * row - hidden for row in x])]

    return Graph(rows, updates={state: hidden}), expected


def nested_loops():
    """The inner loop reads a value of the outer one, and one from outside both."""
    x = ops.input("x", [3])
    negated = ops.multiply(x, floats(-1))

    def outer_step(a, b):
        doubled = ops.add(a, a)
        (inner,) = loop(4, [b], lambda c: [ops.add(ops.subtract(doubled, c), negated)])
        (again,) = loop(3, [inner], lambda c: [ops.add(c, a)])
        return again, a

    def expected(inputs):
        for x in inputs:
            a, b = x, np.float32([1, 0, 2])
            for _ in range(3):
                for _ in range(4):
                    b = 2 * a - b - x
                a, b = b + 3 * a, a
            yield [a, b]

    return Graph(loop(3, [x, floats(1, 0, 2)], outer_step)), expected


CASES = [running_sum, rotation, wake_word, delay_line, scan, nested_loops]


def sequence(graph, length=6, seed=0):
    """Small whole numbers, so that no sum is rounded."""
    (x,) = graph.inputs
    return list(np.random.default_rng(seed).integers(-4, 5, (length, *x.shape)).astype(x.dtype))


def check(model, graph, expected):
    """Runs a sequence, and after a reset runs it again."""
    inputs = sequence(graph)
    for _ in range(2):
        for x, wanted in zip(inputs, expected(inputs), strict=True):
            for output, array in zip(model.run(x), wanted, strict=True):
                np.testing.assert_array_equal(output, array)
        model.reset()
