"""Operators that look along whole axes, and further types of those in arithmetic.py."""

import math

import numpy as np

from support.tflite_builder import Operator, Tensor, run_litert
from support.tflite_cases.draw import first_scale, integers, reshaped


def _input(draw):
    """Some have a last axis that is long enough for the vector loops."""
    shape = draw.shape(1, 4, 6)
    if draw.chance(0.2):
        shape = [*shape[:1], draw.between(30, 300)]
    return draw.tensor(shape)


def _axes(draw, x):
    """Some axes, whether they are kept, and the result's shape."""
    rank, keep = len(x.shape), draw.chance()
    axes = [draw.spelling(draw.between(0, rank - 1), rank) for _ in range(draw.between(1, rank))]
    shape = np.zeros(x.shape).sum(tuple({axis % rank for axis in axes}), keepdims=keep).shape
    return axes, keep, shape


def _reducer(name, x, axes, keep, y):
    return Operator(name, [x, integers(axes)], [y], "Reducer", {"KeepDims": keep})


def total(draw, name):
    if draw.dtype != "int16":
        draw.reference = run_litert
    x = _input(draw)
    axes, keep, shape = _axes(draw, x)
    y = draw.result(shape, first_scale(x), 8 if name == "SUM" else 1)
    return _reducer(name, x, axes, keep, y)


def product(draw, name):
    draw.reference = run_litert
    x = draw.tensor(draw.shape(1, 3, 3), 1 / 128)
    axes, keep, shape = _axes(draw, x)
    if x.scales:
        # Real values of at most 2, so that no product overflows.
        x.scales = (min(x.scales[0], 2**-7 if draw.dtype == "int8" else 2**-15),)
    return _reducer(name, x, axes, keep, draw.tensor(shape, 1 / 128))


def extreme(draw, name):
    if draw.dtype not in ("int8", "float32"):
        draw.reference = run_litert
    x = _input(draw)
    axes, keep, shape = _axes(draw, x)
    return _reducer(name, x, axes, keep, reshaped(x, shape))


def truth(draw, name):
    if name == "REDUCE_ANY":
        draw.reference = run_litert
    x = _input(draw)
    axes, keep, shape = _axes(draw, x)
    # So rare that about half of the results are each answer.
    rare = draw.random.random(x.shape) < 0.6 * math.prod(shape) / math.prod(x.shape)
    x.fed = rare if name == "REDUCE_ANY" else ~rare
    return _reducer(name, x, axes, keep, Tensor(shape, "bool"))


def index(draw, name):
    x = _input(draw)
    axis = draw.spelling(draw.between(0, len(x.shape) - 1), len(x.shape))
    dtype, code = draw.one_of(("int32", 2), ("int64", 4))
    if dtype == "int64" or draw.dtype == "int32":
        draw.reference = run_litert
    if draw.chance():
        x.fed = draw.random.integers(-2, 3, x.shape).astype(x.dtype)
    y = Tensor(np.zeros(x.shape).argmax(axis).shape, dtype)
    table = name.title().replace("_", "")
    return Operator(name, [x, integers(axis)], [y], table, {"OutputType": code})


def top_k(draw, name):
    draw.reference = run_litert
    x = _input(draw)
    shape = (*x.shape[:-1], draw.between(1, x.shape[-1]))
    return Operator(name, [x, integers(shape[-1])], [reshaped(x, shape), Tensor(shape, "int32")])


def cumsum(draw, name):
    if draw.dtype not in ("int8", "float32"):
        draw.reference = run_litert
    # Short enough that TFLite Micro's sums of int8 do not overflow.
    x = draw.tensor(draw.shape(1, 3, 14))
    axis = draw.spelling(draw.between(0, len(x.shape) - 1), len(x.shape))
    options = {"Exclusive": draw.chance(), "Reverse": draw.chance()}
    y = draw.result(x.shape, first_scale(x), 4)
    return Operator(name, [x, integers(axis)], [y], "Cumsum", options)


def _with_fixed_range(x, scale, zero_point):
    return Tensor(x.shape, x.dtype, (scale,), zero_point) if x.scales else reshaped(x, x.shape)


def l2_normalization(draw, name):
    x = _input(draw)
    if draw.chance(0.3):
        # Rows whose norm is tiny or zero.
        near_zero = x.zero_point + draw.random.integers(-1, 2, x.shape)
        x.fed = near_zero.clip(-128, 127).astype(x.dtype)
    return Operator(name, [x], [_with_fixed_range(x, 1 / 128, 0)], "L2Norm")


def log_softmax(draw, name):
    x = _input(draw)
    return Operator(name, [x], [_with_fixed_range(x, 1 / 16, 127)])


GENERATORS = {
    **dict.fromkeys(["MEAN", "SUM"], total),
    **dict.fromkeys(["REDUCE_MAX", "REDUCE_MIN"], extreme),
    **dict.fromkeys(["REDUCE_ALL", "REDUCE_ANY"], truth),
    **dict.fromkeys(["ARG_MAX", "ARG_MIN"], index),
    "REDUCE_PROD": product,
    "TOPK_V2": top_k,
    "CUMSUM": cumsum,
    "L2_NORMALIZATION": l2_normalization,
    "LOG_SOFTMAX": log_softmax,
}
_WIDE_INTEGERS = ("int16", "int32", "int64")
DTYPES = {
    **dict.fromkeys(["MEAN", "SUM", "REDUCE_MAX"], _WIDE_INTEGERS),
    **dict.fromkeys(["REDUCE_MIN", "REDUCE_PROD"], ("int8", "float32", *_WIDE_INTEGERS)),
    **dict.fromkeys(["REDUCE_ALL", "REDUCE_ANY"], ("bool",)),
    "ARG_MAX": ("int32",),
    "ARG_MIN": ("int8", "int32", "float32"),
    "CUMSUM": ("int8", "int32", "int64", "float32"),
}
