"""The int8 cases of other modules, made uint8. LiteRT's reference kernels are the oracle."""

import numpy as np

from support.tflite_builder import run_litert
from support.tflite_cases import arithmetic, layers

_SIGNED = arithmetic.GENERATORS | layers.GENERATORS
_LAYERS = ["CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"]
_OTHERS = [
    *["AVERAGE_POOL_2D", "MAX_POOL_2D", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "SOFTMAX"],
    *["ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "PRELU", "MEAN", "SUM", "REDUCE_MAX", "ARG_MAX"],
    *["RELU", "RELU6", "LEAKY_RELU", "HARD_SWISH", "LOGISTIC", "TANH"],
]


def make_unsigned(tensor):
    if tensor and tensor.dtype == "int8":
        tensor.dtype, tensor.zero_point = "uint8", tensor.zero_point + 128
        if tensor.data is not None:
            tensor.data = tensor.data.view(np.uint8) ^ np.uint8(128)


def unsigned_layer(draw, name):
    """The weights have one scale and any zero point, and LiteRT needs a bias."""
    while True:
        operator = _SIGNED[name](draw, name)
        x, weights = operator.inputs[2 if name == "TRANSPOSE_CONV" else 0], operator.inputs[1]
        bias = operator.inputs[-1]
        is_grouped = name == "CONV_2D" and weights.shape[3] != x.shape[3]
        if bias and bias.dtype == "int32" and not is_grouped:
            break
    weights.scales, bias.scales = weights.scales[:1], bias.scales[:1]
    weights.zero_point = draw.one_of(-128, 0, 127, draw.between(-40, 40), draw.between(-40, 40))
    return operator


def unsigned(draw, name):
    draw.dtype = "int8"
    has_weights = name in [*_LAYERS, "FULLY_CONNECTED"]
    operator = (unsigned_layer if has_weights else _SIGNED[name])(draw, name)
    for tensor in operator.inputs + operator.outputs:
        make_unsigned(tensor)
    draw.reference = run_litert
    return operator


GENERATORS = dict.fromkeys(_LAYERS + _OTHERS, unsigned)
DTYPES = dict.fromkeys(GENERATORS, ("uint8",))
