"""Turning a graph's operators into calls of the built-in kernels."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from pyloader.base.errors import Error, UnsupportedError, about
from pyloader.ir.kernels import BUILT_IN_PREFIX, table
from pyloader.ir.operator import OPERATORS, Fused, Fuses, lowered
from pyloader.ir.ops.layers.products import can_fuse_padding
from pyloader.ir.passes.windows import shift_windows
from pyloader.ir.patterns import Match, Pattern, Rule, is_op, rewrite, wildcard
from pyloader.ir.reading import read_graph
from pyloader.ir.values import Graph, Value
from pyloader.ir.writing import write_calls
from pyloader.package.package import Package
from pyloader.runtime.planning import ParsedGraph


def _is_float(value: Value) -> bool:
    return value.dtype.kind == "f"


def _activated(pattern: Pattern) -> Pattern:
    # A quantized ReLU rescales, so only a clip is free there.
    relu = pattern.then("relu", name="activation").where(_is_float)
    return relu | pattern.optional("clip", name="activation")


def _requantized(sums: Pattern) -> Pattern:
    return _activated(sums.then("requantize", name="requantize", dtype="int8"))


def _narrowed(sums: Pattern) -> Pattern:
    return sums.then("narrow_sums", wildcard("bias"), name="requantize")


def _adds_no_bias(narrowed: Value) -> bool:
    bias = narrowed.inputs[1]
    return bias.shape == (0,) and bias.type.dtype_name == "int64"


def _layer(product: Pattern) -> Pattern:
    padding = is_op("pad", name="padding").where(can_fuse_padding)
    padded = padding.then(("conv2d", "depthwise_conv2d"), wildcard(), name="operator")
    sums = (padded | product).optional("bias_add", wildcard("bias"))
    narrowed = _activated(_narrowed(padded | product))
    return _requantized(sums) | narrowed | _activated(sums).where(_is_float) | sums


def _with_neighbours(operator: Pattern, fuses: Fuses) -> Pattern:
    if fuses is Fuses.LAYER:
        return _layer(operator)
    if fuses is Fuses.REQUANTIZATION:
        narrowed = _activated(_narrowed(operator).where(_adds_no_bias))
        return _requantized(operator) | narrowed | operator
    return _activated(operator) if fuses is Fuses.ACTIVATION else operator


def _lower(match: Match) -> Value:
    fused = Fused(
        match.root,
        padding=match.get("padding"),
        bias=match.get("bias"),
        requantize=match.get("requantize"),
        activation=match.get("activation"),
    )
    try:
        return lowered(match["operator"], fused).named(match.root.name)
    except Error:
        with about(match.root):
            raise


@cache
def _rules(merge: bool) -> list[Rule]:
    rules: list[Rule] = []
    for fuses in Fuses:
        names = [name for name, each in OPERATORS.items() if each.lower and each.fuses is fuses]
        operator = is_op(names, name="operator")
        rules.append((_with_neighbours(operator, fuses) if merge else operator, _lower))
    return rules


def _is_lookup(call: Value) -> bool:
    return call.attrs["function"] == f"{BUILT_IN_PREFIX}lookup" and call.inputs[1].data is not None


def _join_tables(match: Match) -> Value:
    first, second = (
        np.asarray(match[name].data).ravel().view(np.uint8) for name in ("first", "second")
    )
    return match.root._with_inputs((match["x"], table(second[first])))


def _with_joined_tables(calls: Graph) -> Graph:
    """A function of uint8 is a table between two changes of sign, which are tables too."""
    first = is_op("call", wildcard("x"), wildcard("first")).where(_is_lookup)
    both = first.then("call", wildcard("second")).where(_is_lookup)
    rules = [(both, _join_tables)]
    return rewrite(rewrite(calls, rules), rules)


def fuse(graph: Graph, *, merge: bool = True) -> Graph:
    """Leaves only inputs, constants, views, calls, variables and loops. The outputs stay the same
    to the bit.

    With `merge=False`, each operator gets a kernel of its own.
    """
    for value in graph.values:
        is_operator = value.inputs and value.op not in ("call", "result")
        if is_operator and math.prod(filter(None, value.shape)) >= 2**31:
            raise UnsupportedError(
                f"{value} has 2**31 elements or more, which the built-in kernels do not take"
            )
    if not merge:
        return rewrite(graph, _rules(merge))
    calls = rewrite(shift_windows(graph), _rules(merge))
    return _with_joined_tables(calls) if any(x.op == "flip_sign" for x in graph.values) else calls


def build(graph: Graph, *, merge: bool = True) -> Package:
    """Fuses the graph into calls of kernels. Without `merge`, each primitive is lowered alone."""
    return write_calls(fuse(graph, merge=merge))


def build_saved(package: Package) -> Package:
    """Builds a package of primitives. Params that it does not use stay, to be reported."""
    built = build(read_graph(package))
    unused = package._unused_params(ParsedGraph(package.graph_json).arguments)
    params = {name: package.params[name] for name in unused} | dict(built.params)
    return replace(package, graph_json=built.graph_json, params=params, _scales=built._scales)
