"""A Python function as a graph's kernel, and called by name."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import pyloader


@pyloader.register_function("square")
def square(x: NDArray[np.float32], out: NDArray[np.float32]) -> None:
    out[...] = x * x


x = np.array([1, 2, 3, 4], np.float32)
print("in a graph:", pyloader.load(Path(__file__).parent / "graph.json").run({"x": x})[0])

out = np.empty_like(x)
pyloader.get_function("square")(x, out)
print("by name:", out)
