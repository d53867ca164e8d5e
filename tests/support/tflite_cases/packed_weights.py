"""Weights with 4 bits, and sparse ones."""

from dataclasses import replace

import numpy as np

from support.tflite_builder import Operator, Sparsity, run_litert
from support.tflite_cases import layers


def int4_layer(draw, name):
    draw.dtype = "int8"
    operator = layers.GENERATORS[name](draw, name)
    weights = operator.inputs[1]
    nibbles = np.append(draw.values(weights), np.zeros(weights.data.size % 2, np.int8)) & 15
    weights.dtype, weights.data = "int4", nibbles[::2] | nibbles[1::2] << 4
    weights.scales = tuple(16 * scale for scale in weights.scales)
    if name == "FULLY_CONNECTED":
        weights.scales = weights.scales[:1]  # TFLite Micro takes the first for every channel
    for bias in filter(None, operator.inputs[2:]):
        bias.scales = tuple(16 * scale for scale in bias.scales[: len(weights.scales)])
        bias.data //= 16
    return operator


def sparse(draw, tensor):
    """A constant with random positions of its axes left out, perhaps in blocks."""
    rank = len(tensor.shape)
    lengths, blocked, blocks = list(tensor.shape), [], []
    for axis in range(rank):
        if lengths[axis] % 2 == 0 and draw.chance():
            size = 4 if lengths[axis] % 4 == 0 else 2
            lengths[axis] //= size
            blocked.append(axis)
            blocks.append(size)
    order = [*map(int, draw.random.permutation(rank)), *range(rank, rank + len(blocks))]
    levels, count = [], 1
    for axis in order:
        length = (lengths + blocks)[axis]
        if axis < rank and draw.chance(0.6):
            kept = draw.random.random((count, length)) < 0.6
            kept[0, -1] = True
            segments = np.append(0, kept.sum(axis=1).cumsum())
            dtype = draw.one_of("int32", "uint16", "uint8" if kept.sum() < 256 else "int32")
            levels.append((segments.astype(dtype), kept.nonzero()[1].astype(dtype)))
            count = int(kept.sum())
        else:
            levels.append(length)
            count *= length
    data = draw.values(replace(tensor, shape=(count,)))
    return replace(tensor, data=data, sparsity=Sparsity(order, blocked, levels))


def densify(draw, name):
    draw.reference = run_litert
    dense = replace(draw.tensor(draw.shape(1, 4, 8)), zero_point=0)
    return Operator(name, [sparse(draw, dense)], [dense])


GENERATORS = {
    **dict.fromkeys(["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"], int4_layer),
    "DENSIFY": densify,
}
DTYPES = {**dict.fromkeys(GENERATORS, ("int4",)), "DENSIFY": ("int8", "float16", "float32")}
