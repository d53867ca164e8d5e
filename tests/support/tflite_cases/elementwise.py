"""Elementwise operators beyond those of `arithmetic`, and those in their wider types."""

from dataclasses import replace

import numpy as np

from support.tflite_builder import Operator, Tensor, run_litert
from support.tflite_cases.arithmetic import EVERY_BYTE, broadcasting
from support.tflite_cases.draw import first_scale, reshaped

COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
QUANTIZED = ("int8", "int16")
MICRO_CASTS = ("int8", "int16", "int32", "float32")


def _values(draw, x, most=2**30):
    """Plain integers are within `most` of zero, and most are far smaller."""
    if x.dtype == "bool":
        return np.asarray(draw.random.random(x.shape) < 0.5)
    if x.dtype == "float32" or x.scales:
        return draw.values(x)
    most = min(most, np.iinfo(x.dtype).max)
    anywhere = draw.random.integers(max(-most, np.iinfo(x.dtype).min), most + 1, x.shape)
    return np.asarray(anywhere >> draw.random.integers(0, most.bit_length(), x.shape), x.dtype)


def _fed(draw, x, most=2**30):
    return replace(x, fed=_values(draw, x, most))


def _pair(draw, most=2**30):
    shape = [*draw.shape(0, 3, 4), draw.one_of(1, 3, 8, 21)]
    a, b = (_fed(draw, draw.tensor(broadcasting(draw, shape)), most) for _ in range(2))
    return a, b, np.broadcast_shapes(a.shape, b.shape)


def _one_maybe_stored(draw, a, b):
    return draw.one_of([a, b], [a, b], [replace(a, data=a.fed), b], [a, replace(b, data=b.fed)])


def _without_zeros(x):
    other = x.zero_point + (1 if x.zero_point < 0 else -1)
    x.fed = np.where(x.fed == x.zero_point, other, x.fed).astype(x.dtype)


def _levels(draw):
    return 2**15 if draw.dtype == "int16" else 2**7


def _litert_unless(draw, *micro_types):
    if draw.dtype not in micro_types:
        draw.reference = run_litert


def _activation(draw):
    return {"FusedActivationFunction": draw.activation()}


# ---- Two inputs


def arithmetic(draw, name):
    _litert_unless(draw, "int16", "int32")
    a, b, shape = _pair(draw, 2**15 if name == "MUL" else 2**29)
    if name == "MUL":
        y = draw.result(shape, first_scale(a) * first_scale(b), 2**14)
    else:
        y = draw.result(shape, max(first_scale(a), first_scale(b)))
    # TFLite Micro's int32 ADD ignores its activation.
    options = {} if (name, draw.dtype) == ("ADD", "int32") else _activation(draw)
    return Operator(name, _one_maybe_stored(draw, a, b), [y], name.title(), options)


def extreme(draw, name):
    a, b, shape = _pair(draw, 2**62)
    b.scales = a.scales
    return Operator(name, _one_maybe_stored(draw, a, b), [reshaped(a, shape)])


def divide(draw, name):
    _litert_unless(draw, "float32", "int8", "int32")
    a, b, shape = _pair(draw)
    _without_zeros(b)
    y = draw.result(shape, first_scale(a) / first_scale(b), 8 / _levels(draw))
    if y.scales:
        # The references shift too far where a quotient is under a step of the output.
        largest = np.abs(b.fed.astype(int) - b.zero_point).max() * b.scales[0]
        quotients = np.abs(a.fed.astype(int) - a.zero_point) * a.scales[0] / largest
        y.scales = (min(y.scales[0], _levels(draw) * a.scales[0] / largest / 4),)
        farthest = _levels(draw) - 1 if a.zero_point < 0 else -_levels(draw)
        a.fed = np.where(quotients < y.scales[0], farthest, a.fed).astype(a.dtype)
    return Operator(name, _one_maybe_stored(draw, a, b), [y], "Div", _activation(draw))


def floor_division(draw, name):
    _litert_unless(draw, "float32")
    a, b, shape = _pair(draw)
    a, b = (_fed(draw, Tensor(x.shape, x.dtype)) for x in (a, b))
    if draw.dtype == "float32":
        # Tenths make quotients that are all but whole.
        b.fed = np.asarray(np.round(b.fed * 4) / 10, np.float32)
    _without_zeros(b)
    return Operator(name, _one_maybe_stored(draw, a, b), [reshaped(a, shape)])


def power(draw, name):
    draw.reference = run_litert
    a, b, shape = _pair(draw, 9)
    if draw.dtype == "int32":
        b.fed = np.asarray(np.abs(b.fed))
    elif draw.chance():
        b.fed = np.asarray(np.round(b.fed))
    return Operator(name, _one_maybe_stored(draw, a, b), [reshaped(a, shape)])


def squared_difference(draw, name):
    a, b, shape = _pair(draw, 2**14)
    y = draw.result(shape, max(first_scale(a), first_scale(b)) ** 2, 2 * _levels(draw))
    return Operator(name, _one_maybe_stored(draw, a, b), [y])


def add_n(draw, name):
    _litert_unless(draw, "float32", "int8")
    x = draw.tensor(draw.shape())
    terms = [_fed(draw, x, 2**28) for _ in range(draw.between(2, 5))]
    return Operator(name, terms, [draw.result(x.shape, first_scale(x), 4)])


def prelu(draw, name):
    x = draw.tensor(draw.shape(2, 4, 6))
    alpha = draw.constant(draw.tensor(broadcasting(draw, x.shape[1:]), 0.005, "int8"))
    return Operator(name, [x, alpha], [draw.result(x.shape, first_scale(x))])


def comparison(draw, name):
    a, b, shape = _pair(draw, draw.one_of(3, 2**62))
    if draw.dtype == "int16":
        # TFLite Micro has only GREATER, which is always false. LiteRT orders stored values.
        draw.reference = run_litert
        b.scales = b.scales if name in ("EQUAL", "NOT_EQUAL") else a.scales
    if draw.chance():
        b = replace(a, shape=b.shape, fed=np.asarray(draw.random.choice(a.fed.ravel(), b.shape)))
    # Larger scales stop the references.
    a.scales, b.scales = (tuple(min(scale, 0.75) for scale in x.scales) for x in (a, b))
    return Operator(name, _one_maybe_stored(draw, a, b), [Tensor(shape, "bool")])


def logical(draw, name):
    a, b, shape = _pair(draw)
    if name == "LOGICAL_NOT":
        return Operator(name, [a], [Tensor(a.shape, "bool")])
    return Operator(name, _one_maybe_stored(draw, a, b), [Tensor(shape, "bool")])


def select(draw, name):
    a, b, shape = _pair(draw)
    if name == "SELECT":
        draw.reference = run_litert
        a, b = (_fed(draw, reshaped(a, shape)) for _ in range(2))
        truths = Tensor(draw.one_of(shape, shape[:1], ()), "bool")
    else:
        _litert_unless(draw, "float32", *QUANTIZED)
        b.scales, b.zero_point = a.scales, a.zero_point
        truths = Tensor(tuple(broadcasting(draw, [2, *shape][-4:])), "bool")
        shape = np.broadcast_shapes(shape, truths.shape)
    return Operator(
        name, [_fed(draw, truths), *_one_maybe_stored(draw, a, b)], [reshaped(a, shape)]
    )


# ---- One input


def cast(draw, name):
    x = _fed(draw, Tensor(tuple(draw.shape()), draw.dtype), 2**62)
    y = Tensor(x.shape, draw.one_of(*MICRO_CASTS, "bool", "uint8", "int64"))
    if x.dtype not in (*MICRO_CASTS, "bool") or y.dtype not in MICRO_CASTS:
        draw.reference = run_litert
    if (x.dtype, y.dtype) == ("float32", "uint8"):
        x.fed = np.abs(x.fed)
    return Operator(name, [x], [y])


def float_function(draw, name):
    if name == "SIGN":
        draw.reference = run_litert
    x = _fed(draw, draw.tensor(EVERY_BYTE))
    if draw.dtype == "float32":
        x.fed *= np.float32(draw.one_of(1, 1, 64, 1e-3, 1e6, 1e17))
    return Operator(name, [x], [reshaped(x, x.shape)])


def signed_function(draw, name):
    _litert_unless(draw, "float32", *(QUANTIZED if name == "ABS" else ()))
    x = _fed(draw, draw.tensor(draw.shape() if draw.dtype == "int64" else EVERY_BYTE))
    same = draw.chance(0.3)
    y = reshaped(x, x.shape) if same else draw.result(x.shape, first_scale(x))
    return Operator(name, [x], [y])


def positive_function(draw, name):
    """SQRT and RSQRT, which the references refuse for negative numbers."""
    if name == "SQRT":
        draw.reference = run_litert
    x = _fed(draw, draw.tensor(EVERY_BYTE))
    x.zero_point = min(x.zero_point, 0)
    x.fed = np.where(x.fed < x.zero_point, -1 - x.fed, x.fed) if x.scales else np.abs(x.fed)
    middle = (first_scale(x) * _levels(draw) / 4) ** (0.5 if name == "SQRT" else -0.5)
    return Operator(name, [x], [draw.result(x.shape, middle, 4 / _levels(draw))])


def smooth_function(draw, name):
    _litert_unless(draw, *{"GELU": (), "ELU": ("float32", "int8")}.get(name, ("float32",)))
    x = draw.tensor(EVERY_BYTE, 0.02)
    if name == "EXP" and x.scales:
        # The references overflow on huge results.
        x.scales = (min(x.scales[0], 4 / _levels(draw)),)
    y = draw.tensor(x.shape, 0.04)
    if name == "GELU":
        return Operator(name, [x], [y], "Gelu", {"Approximate": draw.chance()})
    return Operator(name, [x], [y])


def activation(draw, name):
    if name in ("RELU_N1_TO_1", "RELU_0_TO_1"):
        draw.reference = run_litert
    x = draw.tensor(EVERY_BYTE)
    if name in ("LOGISTIC", "TANH"):
        x.scales = (draw.one_of(*x.scales * 3, 2**-12, 2**-11, 2**-10, 0.3),)
        return Operator(name, [x], [replace(x, scales=(2**-15,))])
    same = name == "RELU6" or draw.chance(0.2)
    y = reshaped(x, x.shape) if same else draw.result(x.shape, first_scale(x))
    if name == "LEAKY_RELU":
        alpha = draw.one_of(0.0, 0.01, 0.2, 0.5, 1.5, draw.random.uniform(-1, 1))
        return Operator(name, [x], [y], "LeakyRelu", {"Alpha": alpha})
    return Operator(name, [x], [y])


def _with_any_quantization(draw, dtype, near):
    if dtype == "int32":
        return Tensor(EVERY_BYTE, dtype, (draw.scale(near / 2**16),), draw.between(-99, 99))
    return draw.tensor(EVERY_BYTE, near, dtype)


def quantize(draw, name):
    """The kind's dtype is the input's or the output's."""
    others = ("int8", "int16", "int32") if draw.dtype == "int16" else QUANTIZED
    types = [draw.dtype, draw.one_of(*others)][:: draw.one_of(1, -1)]
    x, y = (_with_any_quantization(draw, dtype, 0.05) for dtype in types)
    if x.dtype == "int32":
        x.fed = _values(draw, Tensor(x.shape, "int32"), 2**24)
    if y.dtype == "int32":
        # TFLite Micro overflows where the result does not fit.
        y.scales = (max(y.scales[0], x.scales[0] / 2**14),)
    if y.dtype == "int16" and draw.chance(0.4):
        x = Tensor(x.shape, "float32")
    return Operator(name, [x], [y])


def dequantize(draw, name):
    return Operator(name, [draw.tensor(EVERY_BYTE)], [Tensor(EVERY_BYTE, "float32")])


_REAL = ("float32", *QUANTIZED)
_FAMILIES = [
    (arithmetic, ["ADD", "SUB", "MUL"], ("int16", "int32", "int64")),
    (extreme, ["MAXIMUM", "MINIMUM"], ("int16", "int32", "int64")),
    (divide, ["DIV"], (*_REAL, "int32")),
    (floor_division, ["FLOOR_DIV", "FLOOR_MOD"], (*_REAL, "int32")),
    (power, ["POW"], ("float32", "int32")),
    (squared_difference, ["SQUARED_DIFFERENCE"], (*_REAL, "int32")),
    (add_n, ["ADD_N"], ("float32", "int8", "int32")),
    (prelu, ["PRELU"], ("int16",)),
    (comparison, COMPARISONS, (*_REAL, "int32", "int64")),
    (logical, ["LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT"], ("bool",)),
    (select, ["SELECT", "SELECT_V2"], (*_REAL, "int32")),
    (cast, ["CAST"], (*MICRO_CASTS, "bool", "uint8", "int64")),
    (float_function, ["SQUARE", "SIN", "COS", "CEIL", "FLOOR", "ROUND"], ("float32",)),
    (float_function, ["SIGN"], ("float32", "int32")),
    (signed_function, ["ABS"], (*_REAL, "int32")),
    (signed_function, ["NEG"], ("float32", "int32", "int64")),
    (positive_function, ["SQRT"], QUANTIZED),
    (positive_function, ["RSQRT"], _REAL),
    (smooth_function, ["EXP", "LOG", "GELU"], _REAL),
    (smooth_function, ["ELU"], ("float32", "int8")),
    (activation, ["RELU", "RELU6", "LEAKY_RELU", "LOGISTIC", "TANH"], ("int16",)),
    (activation, ["RELU_N1_TO_1", "RELU_0_TO_1"], ("float32", "int8")),
    (quantize, ["QUANTIZE"], ("int16", "int32")),
    (dequantize, ["DEQUANTIZE"], ("int16",)),
]
GENERATORS = {name: generator for generator, names, _ in _FAMILIES for name in names}
DTYPES = {name: dtypes for _, names, dtypes in _FAMILIES for name in names}
