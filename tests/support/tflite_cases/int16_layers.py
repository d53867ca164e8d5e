"""Layers and softmax with int16 inputs or outputs, and L2_POOL_2D."""

from support.tflite_builder import Operator, Tensor
from support.tflite_cases import layers


def softmax(draw, name):
    x = draw.tensor([*draw.shape(0, 3, 3), draw.one_of(1, 2, 10, 37, 300)], draw.one_of(0.01, 0.1))
    y = Tensor(x.shape, "int16", (1 / 32768,))
    if draw.chance(0.4):
        x = draw.tensor(x.shape, dtype="int8")
        y = Tensor(x.shape, "int16", (1 / 65536,), -32768)
    return Operator(name, [x], [y], "Softmax", {"Beta": draw.one_of(1.0, 1.0, 0.3, 2.5)})


GENERATORS = {**layers.GENERATORS, "SOFTMAX": softmax}
DTYPES = dict.fromkeys(GENERATORS, ("int16",))
GENERATORS["L2_POOL_2D"], DTYPES["L2_POOL_2D"] = layers.pool, ("float32",)
