"""Finding the activations, layer normalizations and softmaxes that a model spells out."""

import math
from collections.abc import Callable, Iterator
from functools import partial

from pyloader.frontends.constants import Constants
from pyloader.frontends.onnx.node import scalar
from pyloader.frontends.onnx.passes.matching import Numbers, in_place_of, is_float
from pyloader.ir import ops
from pyloader.ir.patterns import Match, Pattern, Rule, is_op, rewrite, wildcard
from pyloader.ir.values import Graph, Value

_X = wildcard("x").where(is_float)
_GELU_CUBIC, _GELU_GAIN = 0.044715, math.sqrt(2 / math.pi)


def _product(*factors: Pattern) -> Pattern:
    """Of two or three, in any order."""
    if len(factors) == 2:
        return is_op("multiply", *factors)
    a, b, c = factors
    return _product(_product(a, b), c) | _product(_product(a, c), b) | _product(_product(b, c), a)


def _square(x: Pattern, numbers: Numbers) -> Pattern:
    return _product(x, x) | x.then("power", numbers.between(2, 2))


# ---- Activations that are x times a gate


def _tanh_gelu_argument(numbers: Numbers) -> Pattern:
    square, cubic = _square(_X, numbers), numbers.near(_GELU_CUBIC)
    small_square = _product(square, cubic) | _product(_product(_X, cubic), _X)
    cube = _X.then("power", numbers.between(3, 3)) | _product(square, _X)
    small_cube = _product(cube, cubic) | _product(small_square, _X)
    factored = _product(_X, numbers.near(_GELU_GAIN), small_square.then("add", numbers.near(1)))
    return numbers.times(_X.then("add", small_cube), _GELU_GAIN) | factored


def _gates(numbers: Numbers) -> Iterator[tuple[Pattern, float, Callable[[Value], Value]]]:
    """Each with the value that it rises to, and the activation that it makes."""
    one = numbers.near(1)
    yield _X.then("logistic"), 1, ops.silu
    yield _X.then("add", numbers.near(3)).then("clip", low=0.0, high=6.0), 6, ops.hard_swish
    ramp = numbers.times(_X, 1 / 6).then("add", numbers.near(0.5))
    ramp |= numbers.times(_X.then("add", numbers.near(3)), 1 / 6)
    yield ramp.then("clip", low=0.0, high=1.0), 1, ops.hard_swish
    yield numbers.times(_X, math.sqrt(0.5)).then("erf").then("add", one), 2, ops.gelu
    by_tanh = _tanh_gelu_argument(numbers).then("tanh").then("add", one)
    yield by_tanh, 2, partial(ops.gelu, approximate=True)


def _gated(
    numbers: Numbers, height: float, activation: Callable[[Value], Value], match: Match
) -> Value:
    result = activation(match["x"]).named(match.root.name)
    factor = height * numbers.factor(match, "input", "gate", "product")
    if not math.isclose(factor, 1, rel_tol=1e-6):
        result = ops.multiply(result, scalar(factor, result))
    return in_place_of(match.root, result)


def _gated_rules(numbers: Numbers) -> Iterator[Rule]:
    for gate, height, activation in _gates(numbers):
        product = _product(numbers.scaled(_X, "input"), numbers.scaled(gate, "gate"))
        yield numbers.scaled(product, "product"), partial(_gated, numbers, height, activation)


# ---- Activations of straight lines


def _bounds(numbers: Numbers, step: Value) -> tuple[float, float]:
    if step.op == "relu":
        return 0, math.inf
    if step.op == "clip":
        low, high = step.attrs["low"], step.attrs["high"]
        return -math.inf if low is None else low, math.inf if high is None else high
    number = next(each for each in map(numbers.of, step.inputs) if not math.isnan(each))
    return (number, math.inf) if step.op == "maximum" else (-math.inf, number)


def _one_clip(numbers: Numbers, match: Match) -> Value:
    low, high = -math.inf, math.inf
    for step in reversed(match.operators):
        least, most = _bounds(numbers, step)
        low, high = (min(max(bound, least), most) for bound in (low, high))
    return in_place_of(match.root, ops.clip(match["x"], low, high))


def _straight_rules(numbers: Numbers) -> Iterator[Rule]:
    def leaky(match: Match) -> Value:
        return in_place_of(match.root, ops.leaky_relu(match["x"], numbers.of(match["slope"])))

    yield _X.then("maximum", _X.then("multiply", numbers.between(0, 1, "slope"))), leaky

    def limited(x: Pattern) -> Pattern:
        return x.then(("maximum", "minimum"), numbers.between(-1e38, 1e38))

    def bounded(x: Pattern) -> Pattern:
        return limited(x) | x.then(("relu", "clip"))

    data = _X.where(lambda value: not numbers.is_constant(value))
    yield bounded(bounded(data)) | limited(data), partial(_one_clip, numbers)


# ---- Layer normalization and softmax


def _ends_at_last_axis(reduction: Value) -> bool:
    axes, rank = reduction.attrs["axes"], len(reduction.shape)
    return bool(axes) and axes == tuple(range(axes[0], rank))


def _first_reduced_axis(match: Match) -> int | None:
    """None unless every reduction is over the same axes, and no constant adds an axis."""
    reduced = {each.attrs["axes"] for each in match.operators if each.op.startswith("reduce_")}
    is_alike = len(reduced) == 1 and match["x"].shape == match.root.shape
    return reduced.pop()[0] if is_alike else None


def _reduced(op: str, x: Pattern) -> Pattern:
    return x.then(op, keep_dims=True).where(_ends_at_last_axis)


def _layer_norm_rule(numbers: Numbers) -> Rule:
    """The scale and the bias are left after it, for the pass that takes those into layers."""
    mean = _reduced("reduce_mean", _X)
    centred = _X.then("subtract", mean)
    squares = _square(centred, numbers) | _X.then("squared_difference", mean)
    mean_square = _reduced("reduce_mean", _square(_X, numbers))
    variance = _reduced("reduce_mean", squares) | mean_square.then(
        "subtract", _square(mean, numbers)
    )
    widened = variance.then("add", numbers.between(0, 1, "epsilon"))
    inverse = widened.then("rsqrt") | widened.then("power", numbers.between(-0.5, -0.5))
    deviation = widened.then("sqrt") | widened.then("power", numbers.between(0.5, 0.5))
    inverse |= numbers.between(1, 1).then("divide", deviation)
    # TensorFlow has x * gain + (bias - mean * gain), where the gain includes the scale.
    gain = inverse.optional("multiply", numbers.constant("scale")).named("gain")
    bias = numbers.constant("bias")
    negated_mean = mean.then("negative") | numbers.times(mean, -1)
    offset = bias.then("subtract", _product(mean, gain))
    offset |= _product(negated_mean, gain).then("add", bias)

    def build(match: Match) -> Value:
        if (axis := _first_reduced_axis(match)) is None:
            return match.root
        result = ops.layer_norm(match["x"], axis=axis, epsilon=numbers.of(match["epsilon"]))
        for step, name in ((ops.multiply, "scale"), (ops.add, "bias")):
            if operand := match.get(name):
                result = step(result.named(match.root.name), operand)
        return result.named(match.root.name)

    plain = centred.then("divide", deviation) | _product(centred, inverse)
    return plain | _product(_X, gain).then("add", offset), build


def _keras_layer_norm_rule(numbers: Numbers) -> Rule:
    """Keras 2 has a batch normalization in training mode, over [1, rows, length, 1]."""
    x = _X.where(lambda value: len(value.shape) == 4 and value.shape[0] == value.shape[3] == 1)
    mean = x.then("reduce_mean", axes=(0, 2, 3), keep_dims=True)
    row_means = mean.then(("squeeze", "reshape")).then("reshape", name="means")
    total = _square(x.then("subtract", mean), numbers).then(
        "reduce_sum", axes=(0, 2, 3), keep_dims=False
    )
    variance = total.then("divide", numbers.between(1, math.inf, "length"))
    deviation = variance.then("add", numbers.between(0, 1, "epsilon")).then("sqrt")
    gain = numbers.filled_with(1).then("divide", deviation).then("reshape", name="gain")

    def build(match: Match) -> Value:
        _, rows, length, _ = shape = match["x"].shape
        fits = match["gain"].shape == match["means"].shape == (rows, 1, 1)
        if not fits or match.root.shape != shape or numbers.of(match["length"]) != length:
            return match.root
        matrix = ops.reshape(match["x"], (rows, length)).named(match.root.name)
        return in_place_of(match.root, ops.layer_norm(matrix, epsilon=numbers.of(match["epsilon"])))

    normalized = _product(x.then("subtract", row_means), gain)
    return normalized.then("add", numbers.filled_with(0)), build


def _softmax(match: Match) -> Value:
    if _first_reduced_axis(match) != len(match.root.shape) - 1:
        return match.root
    return ops.softmax(match["x"]).named(match.root.name)


def _softmax_rule(numbers: Numbers) -> Rule:
    shifted = _X.then("subtract", _reduced("reduce_max", _X)) | _X
    powers = shifted.then("exp", name="powers")
    total = _reduced("reduce_sum", powers)
    inverse = numbers.between(1, 1).then("divide", total)
    return powers.then("divide", total) | _product(powers, inverse), _softmax


def _attention_rule(numbers: Numbers) -> Rule:
    """The scores' scale becomes softmax's beta. PyTorch scales the queries and the keys."""
    queries, keys = (numbers.scaled(wildcard(name), f"scaled {name}") for name in ("q", "k"))
    scores = queries.then("batch_matmul", keys, name="x") | _X

    def build(match: Match) -> Value:
        factor, x = numbers.factor(match, "scores", "scaled q", "scaled k"), match["x"]
        if factor == 1:
            return match.root
        if match.get("q"):
            x = ops.batch_matmul(match["q"], match["k"]).named(x.name)
        return in_place_of(match.root, ops.softmax(x, match.root.attrs["beta"] * factor))

    return numbers.scaled(scores, "scores").then("softmax").where(is_float), build


def with_whole_rows(graph: Graph, constants: Constants) -> Graph:
    """Layer normalization and softmax, where they are over the last axes."""
    numbers = Numbers(constants)
    if any(value.op in ("reduce_mean", "reduce_sum") for value in graph.values):
        rules = _layer_norm_rule, _keras_layer_norm_rule, _softmax_rule
        graph = rewrite(graph, [rule(numbers) for rule in rules])
    if any(value.op == "softmax" for value in graph.values):
        graph = rewrite(graph, [_attention_rule(numbers)])
    return graph


def with_whole_activations(graph: Graph, constants: Constants) -> Graph:
    numbers = Numbers(constants)
    # The bounds come first, as hard swish may be spelt with those.
    graph = rewrite(graph, list(_straight_rules(numbers)))
    return rewrite(graph, list(_gated_rules(numbers)))
