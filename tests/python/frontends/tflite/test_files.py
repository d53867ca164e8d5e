"""Unusual, unsupported and damaged TFLite files."""

import struct
import tracemalloc

import numpy as np
import pytest

import pyloader
import pyloader.graph
from pyloader.base.flatbuffer import FlatBuffer
from support import DATA, need_module
from support.tflite_builder import Operator, Tensor, run_litert, write_model
from support.tflite_editing import edited

DIGITS = (DATA / "tflite" / "digits_int8.tflite").read_bytes()


def floats(*shape):
    return Tensor(shape, "float32")


def stored(values, dtype="int32"):
    array = np.array(values, dtype)
    return Tensor(array.shape, dtype, data=array)


def assert_classifies_digits(data):
    recorded = np.load(DATA / "tflite" / "digits_int8.npz")
    model = pyloader.load(pyloader.from_tflite(data))
    for image, scores in zip(recorded["input0"], recorded["output0"], strict=True):
        assert np.array_equal(model.run([image])[0], scores)


def old_operator_codes(model):
    for code in model.operatorCodes:
        code.builtinCode = 0


def no_names(model):
    for tensor in model.subgraphs[0].tensors:
        tensor.name = None


def one_name(model):
    for tensor in model.subgraphs[0].tensors:
        tensor.name = "x"


def stale_shapes(model):
    main = model.subgraphs[0]
    for operator in main.operators:
        main.tensors[operator.outputs[0]].shape = [2**30, 2**30]


def bias_scales_on_axis_3(model):
    for tensor in model.subgraphs[0].tensors:
        if len(tensor.shape) == 1 and tensor.quantization:
            tensor.quantization.quantizedDimension = 3


@pytest.mark.parametrize(
    "change", [old_operator_codes, no_names, one_name, stale_shapes, bias_scales_on_axis_3]
)
def test_harmless_oddities(change):
    assert_classifies_digits(edited(DIGITS, change))


def test_buffers_after_the_flatbuffer():
    start, tail = 2 * len(DIGITS), bytearray()

    def move(model):
        for buffer in model.buffers:
            if buffer.data is not None:
                buffer.offset, buffer.size = start + len(tail), len(buffer.data)
                tail.extend(bytes(buffer.data))
                buffer.data = None

    head = edited(DIGITS, move).ljust(start, b"\0")
    assert_classifies_digits(head + tail)
    with pytest.raises(pyloader.FormatError, match="damaged at byte"):
        pyloader.from_tflite(head)


def test_float16_weights(x):
    half, w, y = stored(np.arange(8).reshape(2, 4) / 3, "float16"), floats(2, 4), floats(1, 2)
    data = write_model(
        [
            Operator("DEQUANTIZE", [half], [w]),
            Operator("FULLY_CONNECTED", [floats(1, 4), w, None], [y], "FullyConnected"),
        ]
    )
    graph = pyloader.from_tflite(data)
    assert "dequantize" not in [value.op for value in graph.values]
    np.testing.assert_allclose(pyloader.load(graph).run([x[None]]), run_litert(data, [x[None]]))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_shape_arithmetic_follows_the_given_shape(dtype):
    x, shape, scaled, target = floats(1, 6), *(Tensor((2,), dtype) for _ in range(3))
    data = write_model(
        [
            Operator("SHAPE", [x], [shape]),
            Operator("MUL", [shape, stored([3, 1], dtype)], [scaled]),
            Operator("SUB", [scaled, stored([0, 4], dtype)], [target]),
            Operator("RESHAPE", [x, target], [floats(3, 2)]),
        ]
    )
    for bind in True, False:
        assert pyloader.from_tflite(data, shapes={"t0": [5, 6]}, bind=bind).outputs[0].shape == (
            15,
            2,
        )


def test_everything_unsupported_is_listed_at_once():
    a, b, c, d = (floats(4) for _ in range(4))
    wide = [Tensor((4,), "int16", (0.5,)) for _ in range(2)]
    data = write_model(
        [
            Operator("RELU", [a], [b]),
            Operator("UNIQUE", [b], [c]),
            Operator("RFFT2D", [c], [d]),
            Operator("UNIQUE", [d], [floats(4)]),
            Operator("SIN", wide[:1], wide[1:]),
            Operator("RESHAPE", [a, Tensor((2,), "int32")], [floats(2, 2)]),
        ]
    )
    with pytest.raises(pyloader.UnsupportedError) as caught:
        pyloader.from_tflite(data)
    assert str(caught.value) == (
        "unsupported operators: UNIQUE (nodes 1, 3); RFFT2D (node 2); SIN with int16 (node 4); "
        "RESHAPE whose input 1 is not constant (node 5)"
    )
    assert caught.value.node == 1


def test_a_custom_operator_calls_a_function_of_its_name(x, tmp_path):
    def name_it(model):
        model.operatorCodes[0].customCode = "Offset"
        model.subgraphs[0].operators[0].customOptions = [2, 5]

    low, high = floats(4), floats(4)
    operators = [
        Operator("CUSTOM", [floats(4)], [low, high]),
        Operator("MUL", [low, high], [floats(4)]),
    ]
    path = tmp_path / "custom.tflite"
    path.write_bytes(edited(write_model(operators), name_it))

    def offset(x, options, first, second):
        first[...], second[...] = x - options[0], x + options[1]

    (y,) = pyloader.load(path, functions={"Offset": offset}).run([x])
    assert np.array_equal(y, (x - 2) * (x + 5))
    with pytest.raises(pyloader.Error, match="Offset"):
        pyloader.load(path)
    with pytest.raises(pyloader.UnsupportedError, match="shapes of a custom operator"):
        pyloader.from_tflite(path, shapes={"t0": [8]})


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        (
            Operator("RELU", [Tensor((2**18, 2**18), "float32", data=np.ones(1))], [floats(1)]),
            "has 8",
        ),
        (Operator("PAD", [stored([1], "float32"), stored([[0, 2**30]])], [floats(1)]), "too large"),
        (Operator("RELU", [floats(2**30, 2**30)], [floats(1)]), "not a valid shape"),
    ],
)
def test_huge_sizes_allocate_nothing(operator, message):
    data = write_model([operator])
    pyloader.from_tflite(DIGITS)
    tracemalloc.start()
    try:
        with pytest.raises(pyloader.Error, match=message):
            pyloader.from_tflite(data)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_other_files_are_named(tmp_path):
    with pytest.raises(pyloader.FormatError, match="expected a TFLite model, but this is"):
        pyloader.from_tflite(DATA / "digits" / "mlf.tar")
    (tmp_path / "model.tflite").write_bytes(b"")
    with pytest.raises(pyloader.FormatError, match=r"expected a TFLite model, but .*model\.tflite"):
        pyloader.load(tmp_path)


def test_a_cut_file_is_refused():
    for size in range(0, len(DIGITS) - 16, 13):
        with pytest.raises(pyloader.FormatError):
            pyloader.from_tflite(DIGITS[:size])


@pytest.mark.parametrize("name", ["digits_int8", "unet_int8", "upsampler_dynamic_batch_int8"])
def test_a_damaged_file_raises_only_our_errors(name):
    good, random = (DATA / "tflite" / f"{name}.tflite").read_bytes(), np.random.default_rng(0)
    refused = 0
    for _ in range(100):
        data = np.frombuffer(good, np.uint8).copy()
        data[random.integers(len(data), size=3)] = random.choice([0, 1, 2, 9, 127, 128, 255], 3)
        try:
            pyloader.graph.build(pyloader.from_tflite(data.tobytes()))
        except pyloader.Error:
            refused += 1
    assert 0 < refused < 100


def test_flatbuffer_fields():
    builder = need_module("flatbuffers").Builder()
    text, numbers = builder.CreateString("é"), builder.CreateNumpyVector(np.int16([1, -2, 3, 4]))
    builder.StartVector(4, 1, 4)
    builder.PrependUOffsetTRelative(text)
    texts = builder.EndVector()
    builder.StartObject(6)
    for field, offset in enumerate([text, numbers, texts]):
        builder.PrependUOffsetTRelativeSlot(field, offset, 0)
    builder.PrependInt64Slot(3, -7, 0)
    builder.PrependFloat32(0.5)
    builder.PrependUint32(9)
    builder.PrependStructSlot(5, builder.Offset(), 0)
    builder.Finish(builder.EndObject())
    root = FlatBuffer(builder.Output()).root
    assert (root.string(0), root.strings(2), root.scalar(3, "q")) == ("é", ["é"], -7)
    assert tuple(root.array(1, np.int16)) == root.numbers(1, "h") == (1, -2, 3, 4)
    assert (root.struct(5, "If"), root.struct(4, "I")) == ((9, 0.5), None)
    assert (root.scalar(4, "i", 3), root.tables(9), root.table(9).scalar(0, "i", 1)) == (3, [], 1)


def test_shared_offsets_do_not_blow_up():
    # One table, whose first field is a vector that holds 1000 offsets to one long string.
    count = 1000
    data = struct.pack("<IHHHxxiII", 12, 6, 8, 4, 8, 4, count)
    data += b"".join(struct.pack("<I", 4 * (count - at)) for at in range(count))
    data += struct.pack("<I", 50_000) + bytes(50_000)
    with pytest.raises(pyloader.FormatError, match="far too often"):
        FlatBuffer(data).root.strings(0)
