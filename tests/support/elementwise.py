"""Running one operator of the graph on arrays."""

import numpy as np

import pyloader
from pyloader.ir import ops
from pyloader.ir.passes.folding import evaluate
from pyloader.ir.values import Graph


def edge_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if np.dtype(dtype).kind == "f":
        limits = np.finfo(dtype)
        sizes = [0, limits.smallest_subnormal, limits.tiny, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 300.75]
        sizes = np.array([*sizes, limits.max, np.inf], dtype)
        return np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    numbers = [least, least + 1, -300, -7, -2, -1, 0, 1, 2, 3, 7, 256, most // 3, most - 1, most]
    return np.array([number for number in numbers if least <= number <= most], dtype)


def run(build, *arrays):
    """With the kernels."""
    inputs = [ops.input(f"x{index}", each.shape, each.dtype) for index, each in enumerate(arrays)]
    with pyloader.load(Graph(build(*inputs), inputs)) as model:
        return model.run(list(arrays))[0]


def assert_both_ways(build, arrays, expected):
    """The kernels and constant folding must each give exactly this, with the signs of its zeros."""
    (folded,) = evaluate([build(*map(ops.constant, arrays))])
    for result in run(build, *arrays), folded:
        np.testing.assert_array_equal(result, expected, strict=True)
        zeros = expected == 0
        np.testing.assert_array_equal(np.signbit(result[zeros]), np.signbit(expected[zeros]))
