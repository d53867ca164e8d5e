"""What the cases of single operators leave out, for int16, uint8 and packed or compact weights."""

import struct
from dataclasses import replace

import numpy as np
import pytest

import pyloader
import pyloader.graph
from pyloader.frontends.importing import ImportOptions
from pyloader.frontends.tflite import tflite_package
from support import need_module
from support.tflite_builder import (
    Operator,
    Sparsity,
    Tensor,
    model_inputs,
    run_litert,
    run_micro,
    write_model,
)
from support.tflite_cases import layers
from support.tflite_cases.draw import Draw, integers, reshaped
from support.tflite_cases.packed_weights import sparse
from support.tflite_cases.unsigned import unsigned

LAYERS = ["CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"]


def load(model):
    return pyloader.load(tflite_package(memoryview(model), ImportOptions()))


def drawn_inputs(draw, operators):
    return [draw.values(tensor) for tensor in model_inputs(operators)]


def outputs_and_reference(draw, operators, reference=run_litert):
    model, inputs = write_model(operators), drawn_inputs(draw, operators)
    return load(model).run(inputs)[0], reference(model, inputs)[0]


def kernels_of(model):
    return [node.function.removeprefix("packrt.") for node in load(model).nodes]


# ---- int16


@pytest.mark.parametrize("bias_type", ["int32", "int64"])
def test_int16_sums_may_pass_32_bits_unless_the_bias_is_int32(bias_type):
    x = Tensor((1, 3000), "int16", (1.0,))
    weights = Tensor((5, 3000), "int8", (1.0,), data=np.full((5, 3000), -127, np.int8))
    bias = replace(integers(np.arange(5) << 20, bias_type), scales=(1.0,))
    y = Tensor((1, 5), "int16", (2.0**19,))
    model = write_model([Operator("FULLY_CONNECTED", [x, weights, bias], [y], "FullyConnected")])
    inputs = [np.full(x.shape, -32768, np.int16)]
    np.testing.assert_array_equal(load(model).run(inputs), run_micro(model, inputs))


def test_an_int16_layer_with_a_zero_point_is_refused():
    operator = layers.conv_2d(Draw(0, "int16"), "CONV_2D")
    operator.inputs[0].zero_point = 3
    with pytest.raises(pyloader.UnsupportedError, match="zero points must be 0"):
        load(write_model([operator]))


# ---- uint8


def test_uint8_fully_connected_is_within_a_step_of_litert_which_rounds_once():
    for seed in range(20):
        draw = Draw(seed, "uint8")
        output, expected = outputs_and_reference(draw, [unsigned(draw, "FULLY_CONNECTED")])
        assert output.dtype == np.uint8
        assert np.abs(output.astype(int) - expected).max() <= 1


def uint8_chain(draw):
    x = draw.tensor([2, 6])
    total, product = draw.tensor([2, 6]), draw.tensor([6, 4], 0.2)
    turned, padded = reshaped(total, [6, 2]), reshaped(total, [6, 4])
    return [
        Operator("ADD", [x, x], [total], "Add"),
        Operator("TRANSPOSE", [total, integers([1, 0])], [turned]),
        Operator("PAD", [turned, integers([[0, 0], [1, 1]])], [padded]),
        Operator("MUL", [padded, draw.constant(draw.tensor([4]))], [product], "Mul"),
    ]


def test_signs_are_flipped_only_at_the_ends_of_a_chain():
    kernels = kernels_of(write_model(uint8_chain(Draw(0, "uint8"))))
    assert [at for at, name in enumerate(kernels) if name == "lookup"] == [0, len(kernels) - 1]


@pytest.mark.parametrize("last", ["CAST", "DEQUANTIZE", "CONCATENATION", "QUANTIZE"])
def test_what_follows_uint8_arithmetic_sees_uint8(last):
    for seed in range(10):
        draw = Draw(seed, "uint8")
        chain = uint8_chain(draw)
        (x,) = chain[-1].outputs
        if last == "CONCATENATION":
            end = Operator(last, [x, chain[-2].outputs[0]], [draw.tensor([12, 4])], "Concatenation")
        else:
            y = draw.tensor(x.shape, 0.2, "int8" if last == "QUANTIZE" else "float32")
            end = Operator(last, [x], [y])
        np.testing.assert_array_equal(*outputs_and_reference(draw, [*chain, end]))


def test_a_product_with_a_vanishing_scale_saturates():
    x = Tensor((3,), "uint8", (0.1,), 100)
    y = Tensor((3,), "uint8", (3e-35,), 7)
    ones = replace(x, data=np.full(3, 110, np.uint8))
    model = load(write_model([Operator("MUL", [x, ones], [y], "Mul")]))
    assert model.run([np.uint8([99, 100, 101])])[0].tolist() == [0, 7, 255]


# ---- Sparse weights


def test_a_layer_takes_sparse_weights():
    for seed in range(10):
        draw = Draw(seed, "float32")
        layer = layers.fully_connected(draw, "FULLY_CONNECTED")
        x, stored = layer.inputs[0], sparse(draw, layer.inputs[1])
        dense = reshaped(layer.inputs[1], stored.shape)
        layer.inputs[1], inputs = dense, [draw.values(x)]
        expected = run_litert(write_model([Operator("DENSIFY", [stored], [dense]), layer]), inputs)
        layer.inputs[1] = stored
        outputs = load(write_model([layer])).run(inputs)
        np.testing.assert_allclose(outputs, expected, rtol=1e-5, atol=1e-3)


def densified(shape, order, blocked, levels):
    levels = [each if isinstance(each, int) else tuple(map(np.int32, each)) for each in levels]
    stored = Tensor(shape, "int8", data=np.int8([1, 2]), sparsity=Sparsity(order, blocked, levels))
    return write_model([Operator("DENSIFY", [stored], [Tensor(shape, "int8")])])


@pytest.mark.parametrize(
    ("order", "blocked", "levels", "message"),
    [
        ([0, 0], [], [2, ([0, 1, 2], [0, 1])], "axes do not fit"),
        ([0, 1], [], [3, ([0, 1, 2], [0, 1])], "axes do not fit"),
        ([0, 1], [], [2, ([0, 3, 2], [0, 1])], "segments do not fit"),
        ([0, 1], [], [2, ([0, 2], [0, 1])], "segments do not fit"),
        ([0, 1], [], [2, ([0, 1, 2], [0, 4])], "outside its shape"),
        ([0, 1], [], [2, ([0, 1, 2], [-1, 0])], "outside its shape"),
        ([0, 1], [], [2, ([0, 1, 1], [0])], "takes 1 bytes, but has 2"),
        ([0, 1, 2], [1], [2, 1, 3], "blocks do not divide"),
        ([0, 1, 2], [2], [2, 2, 2], "wrong axes"),
    ],
)
def test_damaged_sparse_weights_are_refused(order, blocked, levels, message):
    with pytest.raises(pyloader.FormatError, match=message):
        load(densified((2, 4), order, blocked, levels))


def test_a_small_sparse_file_cannot_claim_much_memory():
    with pytest.raises(pyloader.UnsupportedError, match="too large"):
        load(densified((2, 2**29), [0, 1], [], [2, ([0, 1, 2], [0, 1])]))


# ---- MediaPipe's custom operator


def run_xnnpack(model, inputs):
    interpreter = need_module("ai_edge_litert.interpreter").Interpreter(model_content=model)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], inputs[0])
    interpreter.invoke()
    return [interpreter.get_tensor(interpreter.get_output_details()[0]["index"])]


def transpose_bias(draw, options, taps=(2, 2), size=(8, 12)):
    weights, bias = (draw.constant(draw.tensor(shape)) for shape in ([3, *taps, 5], [3]))
    inputs, y = [draw.tensor([1, 4, 6, 5]), weights, bias], draw.tensor([1, *size, 3])
    return [Operator("Convolution2DTransposeBias", inputs, [y], custom_options=options)]


@pytest.mark.parametrize(
    ("padding", "strides", "taps", "size"),
    [(1, (2, 2), (2, 2), (8, 12)), (1, (2, 3), (4, 5), (8, 18)), (2, (2, 1), (3, 2), (9, 7))],
)
def test_convolution_transpose_bias_agrees_with_xnnpack(padding, strides, taps, size):
    draw = Draw(0, "float32")
    operators = transpose_bias(draw, struct.pack("<3i", padding, *strides[::-1]), taps, size)
    np.testing.assert_allclose(*outputs_and_reference(draw, operators, run_xnnpack), atol=1e-4)


@pytest.mark.parametrize("options", [b"\1\0\0\0", struct.pack("<3i", 0, 2, 2)])
def test_convolution_transpose_bias_checks_its_options(options):
    with pytest.raises(pyloader.FormatError, match="kind of padding"):
        load(write_model(transpose_bias(Draw(0, "float32"), options)))


# ---- int8 and float16 weights under float activations


def with_compact_weights(draw, layer, dtype):
    floats = layer.inputs[1]
    stored = draw.constant(draw.tensor(floats.shape, 0.002, dtype))
    if dtype == "int8" and draw.chance():
        stored.axis = 3 if layer.name == "DEPTHWISE_CONV_2D" else 0
        stored.scales = tuple(draw.scale(0.002) for _ in range(stored.shape[stored.axis]))
    layer.inputs[1] = reshaped(floats, floats.shape)
    return [Operator("DEQUANTIZE", [stored], [layer.inputs[1]]), layer]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float16"])
@pytest.mark.parametrize("name", LAYERS)
def test_compact_weights_give_what_widened_ones_do(name, dtype):
    for seed in range(6):
        draw = Draw(seed, "float32")
        operators = with_compact_weights(draw, layers.GENERATORS[name](draw, name), dtype)
        model, inputs = write_model(operators), drawn_inputs(draw, operators)
        widened = pyloader.load(pyloader.graph.build(pyloader.from_tflite(model)))
        assert any(kernel.endswith("_compact") for kernel in kernels_of(model))
        np.testing.assert_array_equal(load(model).run(inputs), widened.run(inputs))
        (operators[1].inputs[1].data,) = run_litert(write_model(operators[:1]), [])
        expected = run_micro(write_model(operators[1:]), inputs)
        np.testing.assert_allclose(widened.run(inputs), expected, rtol=1e-4, atol=1e-3)


def test_a_table_is_widened_after_its_rows_are_gathered():
    draw = Draw(0, "float16")
    table, floats = draw.constant(draw.tensor([50, 4])), Tensor((50, 4), "float32")
    rows = Operator("GATHER", [floats, Tensor((3,), "int32")], [reshaped(floats, [3, 4])], "Gather")
    model = write_model([Operator("DEQUANTIZE", [table], [floats]), rows])
    assert kernels_of(model) == ["gather", "dequantize"]
    (output,) = load(model).run([np.int32([49, 0, 7])])
    np.testing.assert_array_equal(output, table.data[[49, 0, 7]].astype(np.float32))
