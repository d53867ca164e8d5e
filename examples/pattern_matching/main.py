"""Matches an int8 upsampler, as a backend for an accelerator would. Its weights start as inputs."""

import numpy as np

import pyloader
from pyloader import graph as g

image = g.input("image", (1, 6, 6, 4), "int8", g.Quantization(0.05, -3))
weight = g.input("weight", (4, 2, 8, 8), "int8", g.Quantization(0.002))
bias = g.input("bias", (2,), "int8", g.Quantization(0.02, 5))

kernel = g.layout_transform(weight, "IOHW", "HWIO")
sums = g.conv2d_transpose(image, kernel, strides=2, padding=3, kernel_layout="HWIO")
scaled = g.requantize(sums, g.Quantization(0.1, 2))
shifted = g.add(scaled, g.expand_dims(bias, 0, 3), g.Quantization(0.125, -10))
imported = g.Graph({"upsampled": g.clip(shifted, -100, 100)}, [image, weight, bias])

upsampler = (
    g.is_op("conv2d_transpose", g.wildcard("image"), g.is_constant("weight"), strides=2, padding=3)
    .then("requantize")
    .then("add", g.is_constant("bias"))
    .optional("clip")
)

print(imported)
print(upsampler.explain(imported))
print(g.explain_folding(imported), end="\n\n")

random = np.random.default_rng(0)
data = {value.name: random.integers(-128, 128, value.shape, np.int8) for value in imported.inputs}
params = {name: data[name] for name in ("weight", "bias")}
folded = g.fold_constants(g.bind_params(imported, params))

print(folded)
(match,) = upsampler.find_all(folded)
print(f"matched {len(match.operators)} operators, with weights of {match['weight'].type}")

(before,) = pyloader.load(imported).run(data)
(after,) = pyloader.load(folded).run(data["image"])
print(f"{np.sum(before == after)} of {before.size} outputs are unchanged")
