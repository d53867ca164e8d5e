"""Every operator, with a module for each family."""

from pyloader.ir.ops.basic import call, constant, input, result, results
from pyloader.ir.ops.control import carried, repeat, variable
from pyloader.ir.ops.elementwise.binary import (
    add,
    bias_add,
    maximum,
    minimum,
    multiply,
    prelu,
    subtract,
)
from pyloader.ir.ops.elementwise.casts import cast
from pyloader.ir.ops.elementwise.logic import (
    equal,
    greater,
    greater_equal,
    is_nan,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    not_equal,
    select,
)
from pyloader.ir.ops.elementwise.quantization import dequantize, quantize, requantize
from pyloader.ir.ops.elementwise.unary import (
    clip,
    hard_swish,
    leaky_relu,
    logistic,
    lookup,
    relu,
    sqrt,
    tanh,
)
from pyloader.ir.ops.indexing import dynamic_slice, update_slice
from pyloader.ir.ops.layers.detection import detect_boxes
from pyloader.ir.ops.layers.images import (
    average_pool2d,
    max_pool2d,
    resize_bilinear,
    resize_nearest,
)
from pyloader.ir.ops.layers.integer_lstm import integer_lstm
from pyloader.ir.ops.layers.products import (
    batch_matmul,
    conv2d,
    conv2d_transpose,
    dense,
    depthwise_conv2d,
)
from pyloader.ir.ops.layers.recurrent import gru, lstm, rnn
from pyloader.ir.ops.layers.softmax import softmax
from pyloader.ir.ops.layers.svdf import svdf
from pyloader.ir.ops.movement import (
    concatenate,
    gather,
    layout_transform,
    pad,
    shape_of,
    strided_slice,
    transpose,
)
from pyloader.ir.ops.reductions import arg_max, reduce_max, reduce_mean, reduce_sum
from pyloader.ir.ops.views import expand_dims, reinterpret, reshape, squeeze

__all__ = [
    "add",
    "arg_max",
    "average_pool2d",
    "batch_matmul",
    "bias_add",
    "call",
    "carried",
    "cast",
    "clip",
    "concatenate",
    "constant",
    "conv2d",
    "conv2d_transpose",
    "dense",
    "depthwise_conv2d",
    "dequantize",
    "detect_boxes",
    "dynamic_slice",
    "equal",
    "expand_dims",
    "gather",
    "greater",
    "greater_equal",
    "gru",
    "hard_swish",
    "input",
    "integer_lstm",
    "is_nan",
    "layout_transform",
    "leaky_relu",
    "less",
    "less_equal",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logistic",
    "lookup",
    "lstm",
    "max_pool2d",
    "maximum",
    "minimum",
    "multiply",
    "not_equal",
    "pad",
    "prelu",
    "quantize",
    "reduce_max",
    "reduce_mean",
    "reduce_sum",
    "reinterpret",
    "relu",
    "repeat",
    "requantize",
    "reshape",
    "resize_bilinear",
    "resize_nearest",
    "result",
    "results",
    "rnn",
    "select",
    "shape_of",
    "softmax",
    "sqrt",
    "squeeze",
    "strided_slice",
    "subtract",
    "svdf",
    "tanh",
    "transpose",
    "update_slice",
    "variable",
]
