"""Compiles a Relax module into the folder given, and runs it from there. Needs packrt[tvm]."""

import sys

import numpy as np
from tvm import relax

import pyloader

x = relax.Var("x", relax.TensorType((1, 8), "float32"))
weight = relax.Var("dense.weight", relax.TensorType((4, 8), "float32"))
builder = relax.BlockBuilder()
with builder.function("main", [x, weight]):
    builder.emit_func_output(relax.op.nn.relu(relax.op.linear(x, weight)))

random = np.random.default_rng(0)
values = random.normal(size=(4, 8)).astype("float32")
pyloader.from_relax(builder.get(), {"dense.weight": values}).save(sys.argv[1])

# From here on, nothing needs TVM.
sample = random.normal(size=(1, 8)).astype("float32")
(result,) = pyloader.load(sys.argv[1]).run(sample)
print(result, "matches NumPy:", np.allclose(result, np.maximum(sample @ values.T, 0), atol=1e-5))
