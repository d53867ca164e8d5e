"""Runs one operator of the private graph in each way that it can be computed."""

import numpy as np

import pyloader
from pyloader import graph as g
from pyloader.ir.passes.folding import fold_graph


def random_array(random, shape, dtype):
    """Few different values, so that there are ties."""
    values = random.integers(0, 2, shape) if dtype == "bool" else random.integers(-9, 10, shape)
    return np.asarray(values, dtype)


def assert_computes(build, operands, expected, tolerance=0):
    """`build` takes a value for each operand. Its kernels, its fold and its saved form must each
    give `expected`, which is an array or a tuple of them."""
    inputs = [g.input(f"x{at}", x.shape, x.dtype.name) for at, x in enumerate(operands)]
    graph = g.Graph(build(*inputs), inputs)
    runs = [
        pyloader.load(graph).run(operands),
        pyloader.load(g.from_package(g.to_package(graph))).run(operands),
        pyloader.load(fold_graph(g.Graph(build(*map(g.constant, operands))))).run([]),
    ]
    wanted = expected if isinstance(expected, tuple) else (expected,)
    for outputs in runs:
        for output, array in zip(outputs, map(np.asarray, wanted), strict=True):
            assert (output.shape, output.dtype) == (array.shape, array.dtype)
            if tolerance:
                np.testing.assert_allclose(output, array, rtol=tolerance, atol=tolerance)
            else:
                np.testing.assert_array_equal(output, array)
