"""Elementwise arithmetic, functions and quantization where TFLite is no guide, against NumPy."""

import math

import numpy as np
import pytest

from pyloader.ir import ops
from pyloader.ir.passes import folding
from pyloader.ir.values import Quantization
from support.elementwise import assert_both_ways, edge_values, run

Q = Quantization


def wrapped(function, dtype, *arrays):
    """Python's own integers, wrapped round to the type."""
    bits = np.iinfo(dtype).bits
    exact = np.frompyfunc(lambda *numbers: function(*numbers) % 2**bits, len(arrays), 1)
    return exact(*(each.astype(object) for each in arrays)).astype(f"uint{bits}").view(dtype)


def truncated(a, b):
    return b and abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def whole_power(a, b):
    return pow(a, abs(b), 2**64) if b >= 0 or abs(a) == 1 else 0


ON_INTEGERS = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "maximum": max,
    "minimum": min,
    "squared_difference": lambda a, b: (a - b) ** 2,
    "divide": truncated,
    "fmod": lambda a, b: b and a - truncated(a, b) * b,
    "floor_divide": lambda a, b: b and a // b,
    "floor_mod": lambda a, b: b and a % b,
}


@pytest.mark.parametrize("dtype", ["int16", "int32", "int64"])
@pytest.mark.parametrize("name", ON_INTEGERS)
def test_integer_arithmetic(name, dtype):
    pair = edge_values(dtype)[:, None], edge_values(dtype)
    expected = wrapped(ON_INTEGERS[name], dtype, *pair)
    build = getattr(ops, name)
    assert_both_ways(build, pair, expected)
    assert_both_ways(lambda a, b: ops.clip(build(a, b), -5, 300), pair, np.clip(expected, -5, 300))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integer_powers_and_signs(dtype):
    x = edge_values(dtype)
    assert_both_ways(ops.power, [x[:, None], x], wrapped(whole_power, dtype, x[:, None], x))
    assert_both_ways(ops.negative, [x], wrapped(lambda a: -a, dtype, x))
    assert_both_ways(ops.absolute, [x], wrapped(abs, dtype, x))
    assert_both_ways(ops.sign, [x], np.sign(x))


def test_shape_arithmetic_loads_no_model(monkeypatch):
    monkeypatch.setattr(folding, "Model", None)
    shape = ops.shape_of(ops.input("x", (7, 10)), "int64")
    halves = ops.divide(ops.add(shape, shape), ops.constant(np.int64(4)))
    chosen = ops.select(ops.less(halves, ops.constant(np.int64(4))), ops.negative(halves), shape)
    assert folding.evaluate([ops.cast(chosen, "int32")])[0].tolist() == [-3, 10]


@pytest.mark.parametrize("name", ["divide", "fmod", "power"])
def test_float_function_of_two(name):
    pair = edge_values("float32")[:, None], edge_values("float32")
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(*(x.astype(float) for x in pair)).astype(np.float32)
    np.testing.assert_allclose(run(getattr(ops, name), *pair), expected, rtol=2e-7)


FLOAT_FUNCTIONS = {
    "erf": (ops.erf, np.vectorize(math.erf)),
    "softplus": (ops.softplus, lambda x: np.logaddexp(x, 0)),
    "silu": (ops.silu, lambda x: x / (1 + np.exp(-x))),
    "gelu": (ops.gelu, lambda x: x / 2 * np.vectorize(math.erfc)(-x / math.sqrt(2))),
    "elu": (lambda x: ops.elu(x, 1.7), lambda x: np.where(x < 0, 1.7 * np.expm1(x), x)),
    "square": (lambda x: ops.power(x, ops.constant(np.float32(2))), np.square),
}


@pytest.mark.parametrize("name", FLOAT_FUNCTIONS)
def test_float_function(name):
    build, exact = FLOAT_FUNCTIONS[name]
    x = np.append(np.linspace(-12, 12, 1001), [1e-20, np.inf, np.nan]).astype(np.float32)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(run(build, x), exact(x.astype(float)), rtol=1e-6, atol=1e-44)


@pytest.mark.parametrize("build", [ops.sin, ops.cos])
def test_a_large_angle_changes_no_other_result(build):
    x = np.linspace(-2000, 2000, 1001, dtype=np.float32)
    assert run(build, np.append(x, np.float32(1e20)))[:-1].tobytes() == run(build, x).tobytes()


def test_every_nan_has_the_same_bits():
    x = np.uint32([0xFFC00001, 0x7F800001, 0xBF800000]).view(np.float32)
    assert run(ops.log, x).view(np.uint32).tolist() == [0x7FC00000] * 3


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("scales", [[0.5], [0.5, 0.3, 2]])
def test_quantize_to_even(scales, dtype):
    x = np.append(np.arange(-600, 600) / 4, [1e9, -1e9, np.inf]).astype(np.float32)
    x = np.tile(x, (3, 1))
    steps = np.rint(x / np.float32(scales)[:, None])
    expected = np.clip(steps + 3, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    assert_both_ways(lambda x: ops.quantize_to_even(x, Q(scales, 3, 0), dtype), [x], expected)


@pytest.mark.parametrize("dtype", ["int16", "int32"])
@pytest.mark.parametrize("scales", [[0.1], [0.5, 0.3, 2]])
def test_dequantize_wide_integers(scales, dtype):
    x = np.tile(edge_values("int16").astype(dtype), (3, 1))
    expected = (x.astype(np.float32) - 3) * np.float32(scales)[:, None]
    assert_both_ways(lambda x: ops.dequantize(ops.reinterpret(x, Q(scales, 3, 0))), [x], expected)


def test_requantize_saturates_where_int32_would_overflow():
    x = np.int16([-32768, -1, 0, 32767])
    result = run(lambda x: ops.requantize(ops.reinterpret(x, Q(2**20)), Q(1), "int16"), x)
    assert result.tolist() == [-32768, -32768, 0, 32767]


def test_quantized_quotient_is_within_a_step_and_saturates_over_zero():
    a, b = np.arange(-128, 128, dtype=np.int8)[:, None], np.arange(-128, 128, dtype=np.int8)
    with np.errstate(all="ignore"):
        exact = np.clip(np.nan_to_num(a / b) / 0.7, -128, 127)
    result = run(lambda *pair: ops.divide(*(ops.reinterpret(x, Q(1)) for x in pair), Q(0.7)), a, b)
    assert np.abs(result - exact).max() < 1


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_quantized_negative_goes_by_real_values(dtype):
    x = np.array([-100, 0, 7, 50], dtype)
    result = run(lambda x: ops.negative(ops.reinterpret(x, Q(0.5, 7)), Q(0.25, -90)), x)
    assert result.tolist() == np.maximum([124, -76, -90, -176], np.iinfo(dtype).min).tolist()


@pytest.mark.parametrize(("dtype", "unit"), [("int16", 1e-5), ("int8", 3), ("uint8", 0.1)])
def test_quantized_order_goes_by_real_values(dtype, unit):
    a, b = edge_values(dtype)[:, None], edge_values(dtype)

    def build(a, b):
        return ops.less(ops.reinterpret(a, Q(unit, 1)), ops.reinterpret(b, Q(2 * unit)))

    assert_both_ways(build, [a, b], a.astype(int) - 1 < 2 * b.astype(int))
