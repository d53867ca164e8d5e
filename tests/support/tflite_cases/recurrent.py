"""Layers whose state is in variable tensors."""

from dataclasses import replace

import numpy as np

from support.tflite_builder import Operator, Tensor
from support.tflite_cases.draw import first_scale, reshaped

TANH = 4


def _size(draw):
    """Around the widths of the vector loops."""
    return draw.one_of(1, draw.between(2, 7), draw.between(2, 7), 8, draw.between(9, 45))


def _depth(draw):
    return draw.one_of(_size(draw), _size(draw), _size(draw), 32, draw.between(250, 600))


def _weights(draw, shape, dtype="int8"):
    """Their products with values near 1 are near 1."""
    spread = shape[1] ** -0.5
    if draw.dtype == "float32":
        return Tensor(shape, "float32", data=draw.random.normal(0, spread / 2, shape).astype("f"))
    return draw.constant(Tensor(shape, dtype, (draw.scale(spread / np.iinfo(dtype).max),)))


def _bias(draw, units, scale, dtype="int32"):
    real = draw.random.normal(0, 1, units)
    if draw.dtype == "float32":
        return Tensor((units,), "float32", data=real.astype("f"))
    stored = np.clip(real / scale, -(2**24), 2**24).astype(dtype)
    return Tensor((units,), dtype, (float(np.float32(scale)),), data=stored)


def _variable(tensor):
    return replace(tensor, is_variable=True)


def lstm(draw, name):
    steps, batches, depth, units = draw.between(1, 6), draw.between(1, 3), _depth(draw), _size(draw)
    time_major = draw.chance()
    x = draw.tensor((steps, batches, depth) if time_major else (batches, steps, depth), 1 / 64)
    hidden = _variable(draw.tensor((batches, units), 1 / 128))
    cell = _variable(Tensor((batches, units), "float32"))
    if draw.dtype != "float32":
        scale = 2.0 ** -draw.between(8, 16) * draw.one_of(1, 1, 1, 1.2, 0.8)
        cell = replace(cell, dtype="int16", scales=(scale,))
    w = [_weights(draw, (units, depth)) for _ in range(4)]
    r = [_weights(draw, (units, units)) for _ in range(4)]
    bias_type = "int64" if draw.dtype == "int16" else "int32"
    biases = [_bias(draw, units, first_scale(x) * first_scale(each), bias_type) for each in w]
    inputs = [x, *w, *r, *[None] * 3, *biases, None, None, hidden, cell, *[None] * 4]
    y = replace(reshaped(hidden, (*x.shape[:2], units)), is_variable=False)
    options = {
        "FusedActivationFunction": TANH,
        "TimeMajor": time_major,
        "CellClip": draw.one_of(0.0, 10.0, 0.3),
    }
    return Operator(name, inputs, [y], "UnidirectionalSequenceLSTM", options)


def svdf(draw, name):
    batches, depth, units = draw.between(1, 3), _depth(draw), _size(draw)
    rank, memory = draw.between(1, 3), draw.one_of(1, draw.between(2, 5), 8, 19)
    filters, history = units * rank, draw.one_of("int16", "int8")
    x = draw.tensor((batches, depth), 1 / 64)
    feature_weights = _weights(draw, (filters, depth))
    time_weights = _weights(draw, (filters, memory), history)
    state = _variable(draw.tensor((batches, filters * memory), 1 / 64, time_weights.dtype))
    unit = first_scale(state) * first_scale(time_weights)
    y = draw.result((batches, units), unit, 1 / 32 / unit)
    inputs = [x, feature_weights, time_weights, _bias(draw, units, unit), state]
    options = {"Rank": rank, "FusedActivationFunction": draw.activation()}
    return Operator(name, inputs, [y], "SVDF", options)


GENERATORS = {"UNIDIRECTIONAL_SEQUENCE_LSTM": lstm, "SVDF": svdf}
DTYPES = {"UNIDIRECTIONAL_SEQUENCE_LSTM": ("float32", "int8", "int16")}
