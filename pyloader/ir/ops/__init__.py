"""Every operator, with a module for each family."""

from pyloader.ir.ops.basic import call, constant, input, result
from pyloader.ir.ops.binary import add, bias_add, maximum, minimum, multiply, prelu, subtract
from pyloader.ir.ops.images import average_pool2d, max_pool2d, resize_bilinear, resize_nearest
from pyloader.ir.ops.movement import (
    concatenate,
    gather,
    layout_transform,
    pad,
    shape_of,
    strided_slice,
    transpose,
)
from pyloader.ir.ops.products import batch_matmul, conv2d, conv2d_transpose, dense, depthwise_conv2d
from pyloader.ir.ops.quantization import dequantize, quantize, requantize
from pyloader.ir.ops.reductions import arg_max, reduce_max, reduce_mean, reduce_sum, softmax
from pyloader.ir.ops.unary import clip, hard_swish, leaky_relu, logistic, lookup, relu, sqrt, tanh
from pyloader.ir.ops.views import expand_dims, reinterpret, reshape, squeeze

__all__ = [
    "add",
    "arg_max",
    "average_pool2d",
    "batch_matmul",
    "bias_add",
    "call",
    "clip",
    "concatenate",
    "constant",
    "conv2d",
    "conv2d_transpose",
    "dense",
    "depthwise_conv2d",
    "dequantize",
    "expand_dims",
    "gather",
    "hard_swish",
    "input",
    "layout_transform",
    "leaky_relu",
    "logistic",
    "lookup",
    "max_pool2d",
    "maximum",
    "minimum",
    "multiply",
    "pad",
    "prelu",
    "quantize",
    "reduce_max",
    "reduce_mean",
    "reduce_sum",
    "reinterpret",
    "relu",
    "requantize",
    "reshape",
    "resize_bilinear",
    "resize_nearest",
    "result",
    "shape_of",
    "softmax",
    "sqrt",
    "squeeze",
    "strided_slice",
    "subtract",
    "tanh",
    "transpose",
]
