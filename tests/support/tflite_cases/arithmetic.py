"""Elementwise operators and reductions."""

import math
from dataclasses import replace

import numpy as np

from support.tflite_builder import Operator, Tensor, run_litert
from support.tflite_cases.draw import first_scale, integers, reshaped

EVERY_BYTE = (2, 128)


def broadcasting(draw, shape):
    if draw.chance(0.4):
        return shape
    return [draw.one_of(1, dim) for dim in shape[draw.between(0, len(shape)) :]]


def _pair(draw):
    shape = [*draw.shape(0, 3, 4), draw.one_of(1, 3, 8, 21)]
    a, b = (draw.tensor(broadcasting(draw, shape)) for _ in range(2))
    return a, b, np.broadcast_shapes(a.shape, b.shape)


def _one_maybe_constant(draw, a, b):
    return draw.one_of([a, b], [a, b], [draw.constant(a), b], [a, draw.constant(b)])


def binary(draw, name):
    a, b, shape = _pair(draw)
    scales = first_scale(a), first_scale(b)
    y = (
        draw.result(shape, math.prod(scales), 64)
        if name == "MUL"
        else draw.result(shape, max(scales))
    )
    options = {"FusedActivationFunction": draw.activation()}
    return Operator(name, _one_maybe_constant(draw, a, b), [y], name.title(), options)


def extreme(draw, name):
    a, b, shape = _pair(draw)
    return Operator(name, _one_maybe_constant(draw, a, reshaped(a, b.shape)), [reshaped(a, shape)])


def prelu(draw, name):
    x = draw.tensor(draw.shape(2, 4, 6))
    alpha = draw.constant(draw.tensor(broadcasting(draw, x.shape[1:]), 0.005))
    return Operator(name, [x, alpha], [draw.result(x.shape, first_scale(x))])


def _with_fixed_range(x, scale, zero_point):
    return replace(x, scales=(scale,) if x.scales else (), zero_point=zero_point)


def unary(draw, name):
    x = draw.tensor(EVERY_BYTE)
    if name == "LOGISTIC":
        return Operator(name, [x], [_with_fixed_range(x, 1 / 256, -128)])
    if name == "TANH":
        return Operator(name, [x], [_with_fixed_range(x, 1 / 128, 0)])
    same = name == "RELU6" or draw.chance(0.2)
    y = reshaped(x, x.shape) if same else draw.result(x.shape, first_scale(x))
    if name == "LEAKY_RELU":
        alpha = draw.one_of(0.0, 0.01, 0.2, 0.5, 1.5, draw.random.uniform(-1, 1))
        return Operator(name, [x], [y], "LeakyRelu", {"Alpha": alpha})
    return Operator(name, [x], [y])


def square_root(draw, name):
    x = draw.tensor(EVERY_BYTE)
    x.fed = np.abs(draw.values(x)) * np.float32(draw.one_of(1e-40, 1e-3, 1, 1e30))
    return Operator(name, [x], [reshaped(x, x.shape)])


def softmax(draw, name):
    x = draw.tensor([*draw.shape(0, 3, 3), draw.one_of(1, 2, 10, 37, 256)], 0.1)
    options = {"Beta": draw.one_of(1.0, 1.0, 0.3, 2.5)}
    return Operator(name, [x], [_with_fixed_range(x, 1 / 256, -128)], "Softmax", options)


def quantize(draw, name):
    x = draw.tensor(EVERY_BYTE)
    y = draw.result(
        x.shape, first_scale(x) if x.scales else 0.05, dtype=draw.one_of("int8", "uint8")
    )
    if x.scales and draw.chance(0.3):
        y.scales = x.scales
    if y.dtype == "uint8" and x.dtype != "int8":
        draw.reference = run_litert
    return Operator(name, [x], [y])


def dequantize(draw, name):
    x = draw.tensor(EVERY_BYTE)
    if draw.dtype == "float16":
        draw.reference = run_litert
        x = draw.maybe_constant(x)
    return Operator(name, [x], [Tensor(x.shape, "float32")])


def reduce(draw, name):
    x = draw.tensor(draw.shape(1, 4, 7))
    rank, keep = len(x.shape), draw.chance()
    axes = [draw.spelling(draw.between(0, rank - 1), rank) for _ in range(draw.between(1, rank))]
    if rank == 4 and draw.chance():
        axes = draw.one_of([1, 2], [2, 1])
    shape = np.zeros(x.shape).sum(tuple({axis % rank for axis in axes}), keepdims=keep).shape
    if name == "REDUCE_MAX" or draw.chance(0.3):
        y = reshaped(x, shape)
    else:
        y = draw.result(shape, first_scale(x), 8 if name == "SUM" else 1)
    return Operator(name, [x, integers(axes)], [y], "Reducer", {"KeepDims": keep})


def arg_max(draw, name):
    x = draw.tensor(draw.shape(1, 4, 7))
    axis = draw.spelling(draw.between(0, len(x.shape) - 1), len(x.shape))
    dtype, code = draw.one_of(("int32", 2), ("int64", 4))
    if dtype == "int64":
        draw.reference = run_litert
    y = Tensor(np.zeros(x.shape).argmax(axis).shape, dtype)
    return Operator(name, [x, integers(axis)], [y], "ArgMax", {"OutputType": code})


GENERATORS = {
    **dict.fromkeys(["ADD", "SUB", "MUL"], binary),
    **dict.fromkeys(["MAXIMUM", "MINIMUM"], extreme),
    **dict.fromkeys(["RELU", "RELU6", "LEAKY_RELU", "HARD_SWISH", "LOGISTIC", "TANH"], unary),
    **dict.fromkeys(["MEAN", "SUM", "REDUCE_MAX"], reduce),
    "PRELU": prelu,
    "SQRT": square_root,
    "SOFTMAX": softmax,
    "QUANTIZE": quantize,
    "DEQUANTIZE": dequantize,
    "ARG_MAX": arg_max,
}
DTYPES = {
    "SQRT": ("float32",),
    "QUANTIZE": ("int8", "uint8", "float32"),
    "DEQUANTIZE": ("int8", "uint8", "float16"),
}
