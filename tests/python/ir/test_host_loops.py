"""The shapes for which a host has loops of its own, against NumPy.

Floats are small whole numbers, whose sums are exact in any order.
"""

import math

import numpy as np
import pytest

import pyloader
from pyloader.ir import ops
from pyloader.ir.values import Graph, Quantization
from support.elementwise import run
from support.operator_checks import random_array

# Short and long rows that repeat, columns that do, both at once, and scalars.
BROADCASTS = [
    ((700, 3), (3,)),
    ((2, 45, 24), (2, 1, 24)),
    ((9, 200), (200,)),
    ((3, 300, 2), (300, 1)),
    ((5, 70), (5, 1)),
    ((300, 1), (1, 5)),
    ((1000,), ()),
    ((37,), (37,)),
]
EITHER_WAY = [*BROADCASTS, *(pair[::-1] for pair in BROADCASTS)]


def arrays(*shapes, dtype="float32"):
    random = np.random.default_rng(0)
    return [random_array(random, shape, dtype) for shape in shapes]


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize("shapes", EITHER_WAY, ids=str)
def test_broadcasting(shapes, dtype):
    a, b = arrays(*shapes, dtype=dtype)
    np.testing.assert_array_equal(run(ops.subtract, a, b), a - b)
    np.testing.assert_array_equal(run(ops.less, a, b), a < b)


def rescaled(values, factor):
    """With TFLite's two roundings."""
    fraction, exponent = math.frexp(factor)
    high = ((values << max(exponent, 0)) * round(fraction * 2**31) + 2**30) >> 31
    bits = max(-exponent, 0)
    return np.sign(high) * ((np.abs(high) + (1 << bits) // 2) >> bits)


@pytest.mark.parametrize("result_scale", [2**-5, 0.40625, 2**-22])
@pytest.mark.parametrize("shapes", BROADCASTS, ids=str)
def test_int8_products(shapes, result_scale):
    random = np.random.default_rng(0)
    stored = [random.integers(-128, 128, shape, np.int8) for shape in shapes]
    x = ops.input("x", shapes[0], "int8", Quantization(0.25, 5))
    y = ops.input("y", shapes[1], "int8", Quantization(2**-6, -128))
    result = Quantization(result_scale, -3)
    graph = Graph([ops.multiply(x, y, result), ops.prelu(x, y, result)], [x, y])
    a, b = stored[0].astype(np.int64) - 5, stored[1].astype(np.int64) + 128
    product = rescaled(a * b, 0.25 * 2**-6 / result_scale)
    kept = rescaled(a, 0.25 / result_scale)
    outputs = pyloader.load(graph).run(stored)
    for output, steps in zip(outputs, [product, np.where(a >= 0, kept, product)], strict=True):
        np.testing.assert_array_equal(output, np.clip(steps - 3, -128, 127))


@pytest.mark.parametrize("rows", [1, 6, 15])
@pytest.mark.parametrize("columns", [1, 3, 8, 45])
def test_batched_products(rows, columns):
    a, b = arrays((2, 1, rows, 11), (3, 11, columns))
    np.testing.assert_array_equal(run(ops.batch_matmul, a, b), a @ b)


@pytest.mark.parametrize("shape", [(19, 2), (8, 16), (11, 77)], ids=str)
def test_softmax(shape):
    (x,) = arrays(shape)
    x[:, -1] += np.arange(shape[0]) * 20
    powers = np.exp(x.astype(np.float64) - x.max(-1, keepdims=True))
    expected = powers / powers.sum(-1, keepdims=True)
    np.testing.assert_allclose(run(ops.softmax, x), expected, rtol=1e-5, atol=1e-30)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("taps", "stride", "multiplier"), [(3, 1, 1), (3, 2, 1), (5, 1, 1), (3, 1, 4), (7, 2, 2)]
)
def test_depthwise_on_a_wide_image(taps, stride, multiplier, threads):
    image, weights = arrays((1, 61, 61, 20), (1, taps, taps, 20 * multiplier))
    x = ops.input("x", image.shape, "float32")
    layer = ops.depthwise_conv2d(x, ops.constant(weights), strides=stride, padding=taps // 2)
    padded = np.pad(image[0], [(taps // 2,) * 2] * 2 + [(0, 0)]).repeat(multiplier, -1)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (taps, taps), (0, 1))
    expected = np.einsum("yxcij,ijc->yxc", windows[::stride, ::stride], weights[0])
    (output,) = pyloader.load(Graph(layer, [x]), threads=threads).run([image])
    np.testing.assert_array_equal(output[0], expected)


def test_an_infinity_stays_in_the_windows_that_hold_it():
    image, weights = np.ones((1, 1, 40, 1), np.float32), np.ones((1, 1, 21, 1), np.float32)
    image[0, 0, 30] = np.inf
    output = run(lambda x: ops.conv2d(x, ops.constant(weights)), image)
    np.testing.assert_array_equal(output.ravel(), [21] * 10 + [np.inf] * 10)


def test_joining_short_rows():
    parts = arrays(
        *((5, length) for length in (1, 2, 3, 4, 7, 8, 15, 16, 31, 32, 33)), dtype="int8"
    )
    joined = run(lambda *values: ops.concatenate(*values, axis=1), *parts)
    np.testing.assert_array_equal(joined, np.concatenate(parts, 1))


@pytest.mark.parametrize("shape", [(2, 2, 37), (2, 3, 37), (2, 37, 2), (2, 37, 3)], ids=str)
def test_transposing_few_lines(shape):
    (x,) = arrays(shape)
    np.testing.assert_array_equal(run(lambda x: ops.transpose(x, (0, 2, 1)), x), x.swapaxes(1, 2))


@pytest.mark.parametrize("shape", [(4, 8), (70, 21), (21, 70)], ids=str)
def test_transposing_blocks(shape):
    x = np.arange(math.prod(shape), dtype=np.float32).reshape(shape)
    np.testing.assert_array_equal(run(lambda x: ops.transpose(x, (1, 0)), x), x.T)


@pytest.mark.parametrize("length", [16, 21, 100])
def test_the_first_of_the_largest_bytes(length):
    random = np.random.default_rng(0)
    highest = np.arange(-127, 129)[:, None]
    rows = random.integers(-128, highest, (256, length), np.int8)
    x = ops.input("x", rows.shape, "int8", Quantization(1, 0))
    (indices,) = pyloader.load(Graph(ops.arg_max(x, axis=1), [x])).run([rows])
    np.testing.assert_array_equal(indices, rows.argmax(1))


def test_a_table_and_its_changes_of_sign_are_one_kernel():
    results = np.random.default_rng(0).permutation(256) - 128
    stored = np.arange(300).astype(np.uint8)
    x = ops.input("x", stored.shape, "uint8", Quantization(1, 128))
    signed = ops.flip_sign(x)
    alone = pyloader.load(Graph(signed, [x]))
    np.testing.assert_array_equal(alone.run([stored])[0], stored.astype(int) - 128)
    function = ops.lookup(signed, results.tolist(), Quantization(1, 0))
    model = pyloader.load(Graph(ops.flip_sign(function), [x]))
    assert len(model.nodes) == 1
    np.testing.assert_array_equal(model.run([stored])[0], results[stored ^ 128] + 128)


@pytest.mark.parametrize("resize", [ops.resize_bilinear, ops.resize_bilinear_in_floats])
def test_resizing_many_int8_channels_as_each_alone(resize):
    """One channel takes the plain loop, which the TFLite cases compare with TFLite's."""

    def resized(images):
        x = ops.input("x", images.shape, "int8", Quantization(1, 0))
        graph = Graph(resize(x, (20, 13), half_pixel_centers=True), [x])
        return pyloader.load(graph).run([images])[0]

    image = np.random.default_rng(0).integers(-128, 128, (1, 5, 7, 21), np.int8)
    np.testing.assert_array_equal(resized(image), resized(image.swapaxes(0, 3)).swapaxes(0, 3))
