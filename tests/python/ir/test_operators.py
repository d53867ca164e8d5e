"""What each operator of pyloader.graph infers and refuses, how graphs print, and how they save."""

import json

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from pyloader.ir.operator import OPERATORS
from pyloader.ir.ops import lookup
from support import DATA, DIGITS
from support.references import arrays, assert_outputs, recorded_outputs

Q = g.Quantization
A, B, BYTE = Q(0.5, 3), Q(0.25, -7), Q(1 / 256, -128)


def f(*shape, dtype="float32", q=None):
    return g.constant(np.ones(shape, dtype), q)


def q8(*shape, q=A):
    return f(*shape, dtype="int8", q=q)


def i32(*shape, q=None):
    return f(*shape, dtype="int32", q=q)


def typed(*shape, dtype="float32", q=None):
    return g.TensorType(shape, dtype, q)


def int8(*shape, q=A):
    return typed(*shape, dtype="int8", q=q)


IMAGE = f(1, 7, 9, 4)
PAIR = g.call(f(2), function="two", types=[typed(3), int8(4)], flatten_data=True, compiler="npu")
INFERRED = [
    (PAIR, typed(3)),
    (g.result(PAIR, 1), int8(4)),
    (g.add(q8(2, 1, 3), q8(4, 1), B), int8(2, 4, 3, q=B)),
    (g.subtract(q8(2), q8(q=B)), int8(2)),
    (g.multiply(f(), f(2, 3)), typed(2, 3)),
    (g.prelu(IMAGE, f(4)), IMAGE.type),
    (g.maximum(i32(3, 1), i32(2)), typed(3, 2, dtype="int32")),
    (g.minimum(q8(3), q8(1)), int8(3)),
    (g.clip(f(3), 0, np.inf), typed(3)),
    (g.relu(q8(3), B), int8(3, q=B)),
    (g.leaky_relu(f(3), 0.1), typed(3)),
    (g.hard_swish(q8(3)), int8(3)),
    (g.logistic(q8(3)), int8(3, q=BYTE)),
    (g.tanh(q8(3)), int8(3, q=Q(1 / 128))),
    (g.sqrt(f(3)), typed(3)),
    (lookup(q8(3), range(-128, 128), B), int8(3, q=B)),
    (g.softmax(q8(2, 3), 0.5), int8(2, 3, q=BYTE)),
    (g.quantize(f(3), A, "uint8"), typed(3, dtype="uint8", q=A)),
    (g.requantize(i32(3, 2, q=Q([1, 2], 0, 1)), B), int8(3, 2, q=B)),
    (g.dequantize(f(3, dtype="float16")), typed(3)),
    (g.reduce_mean(q8(2, 3, 4), (0, -1), True, B), int8(1, 3, 1, q=B)),
    (g.reduce_sum(f(2, 3, 4), 1), typed(2, 4)),
    (g.reduce_max(q8(2, 3), (0, 1)), int8()),
    (g.arg_max(q8(2, 3), -1, "int64"), typed(2, dtype="int64")),
    (g.conv2d(IMAGE, f(6, 3, 3, 2), groups=2, strides=2, padding="same"), typed(1, 4, 5, 6)),
    (g.conv2d(IMAGE, f(3, 2, 4, 5), dilations=2, kernel_layout="HWIO"), typed(1, 3, 7, 5)),
    (
        g.conv2d(q8(1, 3, 3, 1), q8(2, 1, 1, 1, q=Q([2, 4], 0, 0))),
        typed(1, 3, 3, 2, dtype="int32", q=Q([1, 2], 0, 3)),
    ),
    (g.depthwise_conv2d(IMAGE, f(1, 3, 3, 8), padding=(1, 0, 0, 2)), typed(1, 6, 9, 8)),
    (g.conv2d_transpose(IMAGE, f(2, 8, 8, 4), strides=2, padding=3), typed(1, 14, 18, 2)),
    (g.conv2d_transpose(IMAGE, f(2, 1, 1, 4), strides=3, padding="same"), typed(1, 21, 27, 2)),
    (g.dense(q8(2, 3), q8(5, 3, q=Q(0.25))), typed(2, 5, dtype="int32", q=Q(0.125))),
    (g.batch_matmul(f(2, 1, 3, 4), f(5, 4, 6)), typed(2, 5, 3, 6)),
    (g.bias_add(IMAGE, f(4)), IMAGE.type),
    (g.max_pool2d(IMAGE, 2), typed(1, 3, 4, 4)),
    (g.average_pool2d(IMAGE, (3, 2), strides=1, padding="same"), IMAGE.type),
    (g.resize_nearest(IMAGE, (2, 3), align_corners=True), typed(1, 2, 3, 4)),
    (g.resize_bilinear(IMAGE, 5), typed(1, 5, 5, 4)),
    (g.reshape(f(2, 6), (3, -1)), typed(3, 4)),
    (g.expand_dims(q8(2, q=Q([1, 2], 0, 0)), 0, 2), int8(1, 1, 2, q=Q([1, 2], 0, 2))),
    (g.squeeze(f(1, 2, 1)), typed(2)),
    (g.reinterpret(q8(2), B), int8(2, q=B)),
    (g.transpose(q8(2, 3, q=Q([1, 2], 0, 0)), (-1, 0)), int8(3, 2, q=Q([1, 2], 0, 1))),
    (g.layout_transform(f(1, 2, 3, 4), "IOHW", "HWIO"), typed(3, 4, 1, 2)),
    (g.pad(f(2, 3), [(1, 0), (2, 2)], -np.inf), typed(3, 7)),
    (g.concatenate(f(2, 3), f(2, 1), axis=-1), typed(2, 4)),
    (g.strided_slice(f(5, 4), (4, 0), (3, 2), (-2, 1)), typed(3, 2)),
    (g.gather(f(2, 3, 4), i32(2, 5), axis=1, batch_dims=1), typed(2, 5, 4)),
    (g.shape_of(IMAGE, "int64"), typed(4, dtype="int64")),
]
each_operator = pytest.mark.parametrize(
    ("value", "expected"), INFERRED, ids=[value.op for value, _ in INFERRED]
)


def test_every_public_operator_has_a_case():
    tested = {value.op for value, _ in INFERRED}
    # State and loops have tests of their own.
    assert tested >= {
        name for name in g.__all__ if name in OPERATORS and not OPERATORS[name].varies
    }


@each_operator
def test_type_is_inferred(value, expected):
    assert value.type == expected


@each_operator
def test_operator_is_read_back_the_same(value, expected):
    graph = g.Graph({"y": value})
    read = g.from_package(g.to_package(graph))
    assert (read.output_names, read.outputs[0].type) == (("y",), expected)
    for old, new in zip(graph.values, read.values, strict=True):
        assert (new.op, new.name, new.type, new.attrs) == (old.op, old.name, old.type, old.attrs)
        np.testing.assert_array_equal(new.data, old.data)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Q(0), "positive and finite"),
        (lambda: Q([1, 2]), "need an axis"),
        (lambda: q8(3, q=Q([1, 2], 0, 0)), "2 scales do not fit axis 0"),
        (lambda: q8(3, q=Q(1, 128)), "zero point 128 is outside int8"),
        (lambda: f(3, q=A), "float32 cannot be quantized"),
        (lambda: g.input("x", (-1, 2)), "not a valid shape"),
        (lambda: g.call(function="f", types=[]), "needs an output"),
        (lambda: g.call(function=len, types=[typed()]), "must be names"),
        (lambda: g.result(PAIR, 2), "no output 2"),
        (lambda: g.add(f(2), f(3)), "add: the shapes .* do not broadcast"),
        (lambda: g.subtract(f(2), i32(2)), "float32 and int32 differ"),
        (lambda: g.multiply(q8(2, q=None), q8(2)), "no quantization"),
        (lambda: g.prelu(i32(2), i32(2)), "not int32"),
        (lambda: g.maximum(f(2), q8(2)), "differ"),
        (lambda: g.clip(f(2), 2, 1), "2.0 is above 1.0"),
        (lambda: g.clip(f(2), np.nan), "not a number"),
        (lambda: g.relu(f(2), A), "cannot be quantized"),
        (lambda: g.leaky_relu(f(2), np.inf), "not finite"),
        (lambda: g.softmax(f()), "needs an axis"),
        (lambda: g.quantize(f(2), A, "int32"), "int8 or uint8"),
        (lambda: g.requantize(i32(2, 3, q=Q([1, 2], 0, 0)), A), "that axis"),
        (lambda: g.dequantize(f(2)), "not float32"),
        (lambda: g.reduce_mean(f(2), 1), "axis 1 is outside rank 1"),
        (lambda: g.reduce_max(f(0), 0), "empty"),
        (lambda: g.arg_max(f(2), 0, "int8"), "int32 or int64"),
        (lambda: g.conv2d(IMAGE, f(2, 3, 3, 3)), "do not fit 4 channels"),
        (lambda: g.conv2d(IMAGE, f(2, 8, 3, 4)), "window of .* does not fit"),
        (lambda: g.conv2d(IMAGE, f(2, 3, 3, 4), strides=0), "strides must be"),
        (lambda: g.conv2d(IMAGE, f(2, 3, 3, 4), padding="full"), "'same', 'valid'"),
        (lambda: g.conv2d(IMAGE, f(2, 3, 3, 4), kernel_layout="NHWC"), "order of OHWI"),
        (lambda: g.depthwise_conv2d(IMAGE, f(1, 3, 3, 6)), "do not fit 4 channels"),
        (lambda: g.conv2d_transpose(IMAGE, f(2, 1, 1, 4), padding=4), "output's size"),
        (lambda: g.dense(IMAGE, f(2, 4)), "must have rank 2"),
        (lambda: g.dense(q8(1, 2), q8(3, 2, q=Q([1, 2], 0, 1))), "output channels"),
        (lambda: g.batch_matmul(f(2, 3), f(2, 3)), "cannot multiply"),
        (lambda: g.bias_add(IMAGE, f(3)), "does not fit"),
        (lambda: g.max_pool2d(IMAGE, 2, padding=2), "smaller than the window"),
        (lambda: g.resize_nearest(f(1, 0, 2, 1), 2), "empty image"),
        (lambda: g.reshape(f(2, 3), (4, -1)), "cannot make"),
        (lambda: g.reshape(q8(2, 3, q=Q([1, 2], 0, 0)), (6,)), "break up the axis"),
        (lambda: g.expand_dims(f(2), 2), "outside rank"),
        (lambda: g.squeeze(f(1, 2), 1), "not all 1"),
        (lambda: g.transpose(f(2, 3), (0, 0)), "not an order"),
        (lambda: g.layout_transform(f(2, 3), "AB", "BC"), "different letters"),
        (lambda: g.pad(q8(2), [(1, 1)], 200), "outside int8"),
        (lambda: g.concatenate(f(2, 3), f(3, 3), axis=1), "differ off axis 1"),
        (lambda: g.strided_slice(f(4), (1,), (3,), (2,)), "leave an axis of 4"),
        (lambda: g.gather(f(4), f(2)), "int32 or int64"),
        (lambda: g.shape_of(f(4), "int8"), "int32 or int64"),
        (lambda: g.Graph(g.add(g.input("x", ()), g.input("x", ()))), "share a name"),
        (lambda: g.Graph(g.input("x", ()), []), "must list each"),
        (lambda: pyloader.load(3), "a Package or a Graph, not int"),
    ],
)
def test_mistake_is_named(make, words):
    with pytest.raises(pyloader.Error, match=words):
        make()


def test_constant_keeps_its_own_copy():
    data = np.arange(3, dtype=">i4")
    value = g.constant(data)
    data[0] = 9
    assert value.data.tolist() == [0, 1, 2] and not value.data.flags.writeable


def small():
    x, unused = g.input("x", (2,), "int8", A), g.input("unused", (1,))
    total = g.add(x, g.constant(np.int8([1, 2]), B, "offset"), A)
    return g.Graph({"y": g.reshape(g.clip(total, 0).named("top\n"), (1, 2))}, [unused, x])


def test_graph_prints_a_line_for_each_value():
    assert str(small()).splitlines() == [
        "graph(%unused: float32[1], %x: int8[2] q(0.5, 3)):",
        "  %0 = constant([1, 2]): int8[2] q(0.25, -7)  # offset",
        "  %1 = add(%x, %0): int8[2] q(0.5, 3)",
        "  %2 = clip(%1, low=0): int8[2] q(0.5, 3)  # top\\n",
        "  %3 = reshape(%2, shape=(1, 2)): int8[1, 2] q(0.5, 3)",
        "  return y=%3",
    ]


@pytest.mark.parametrize("save", [g.to_package, g.build])
def test_saved_graph_runs_and_keeps_its_ports(save, tmp_path, command):
    save(small()).save(tmp_path)
    model = pyloader.load(tmp_path)
    ports = [(s.name, s.scale, s.zero_point) for s in model.inputs + model.outputs]
    assert ports == [("unused", None, None), ("x", 0.5, 3), ("y", 0.5, 3)]
    assert model.run([np.zeros(1, "f"), np.int8([10, -50])])[0].tolist() == [[14, 0]]
    assert json.loads(command("info", tmp_path, "--json").out)["outputs"][0]["name"] == "y"


def test_built_view_shares_its_storage():
    document = json.loads(g.build(small()).graph_json)
    *_, source, view = document["nodes"]
    assert (source["name"], view["attrs"]["func_name"]) == ("top\n", "__nop")
    storage = document["attrs"]["storage_id"][1]
    assert storage[-1] == storage[-2] and len(set(storage)) == len(storage) - 1
    assert document["node_row_ptr"] == list(range(len(storage) + 1))


def test_weights_get_unique_names_and_equal_ones_are_stored_once():
    weights = [("", 1), ("", 1), ("p0", 2), ("w", 3), ("w", 4), ("w", 3), ("x", 5)]
    values = [g.constant(np.int32(number), name=name) for name, number in weights]
    package = g.build(g.Graph([g.input("x", (), "int32"), *values]))
    assert package.params == {"p1": 1, "p0": 2, "w": 3, "w.0": 4, "x.0": 5}
    assert pyloader.load(package).run(np.int32(0)) == [0, 1, 1, 2, 3, 4, 3, 5]


def test_load_binds_params_to_a_graph():
    model = pyloader.load(small(), {"unused": np.zeros(1, "f"), "other": np.zeros(1)})
    assert [spec.name for spec in model.inputs] == ["x"] and model.unused_params == ["other"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"packrt.graph.clip", b"packrt.graph.clap", "no operator 'clap'"),
        (b"packrt.graph.add", b"packrt.graph.tanh", "damaged"),
        (rb"\"low\":0", rb"\"low\":[]", "damaged"),
        (rb"\"low\":0", rb"\"low\"", "damaged"),
        (rb"\"shape\":[1,2]", rb"\"shape\":[2,1]", "but the file says int8.1, 2."),
        (rb"\"zero_point\":-7", rb"\"zero_point\":-700", "outside int8"),
        (rb"\"scale\":[0.25]", rb"\"scales\":[0.25]", "quantization|damaged"),
    ],
)
def test_damaged_file_is_an_error(old, new, words):
    saved = g.to_package(small())
    assert old in saved.graph_json
    with pytest.raises(pyloader.Error, match=words):
        pyloader.load(pyloader.Package(saved.graph_json.replace(old, new), saved.params))


@pytest.mark.parametrize(
    ("case", "path"), [("digits", DIGITS), ("wiring", DATA / "wiring"), ("dtypes", DATA / "dtypes")]
)
def test_model_from_tvm_survives_being_a_graph(case, path):
    graph = g.from_package(path)
    assert {v.op for v in graph.values} <= {"input", "constant", "call", "result", "reshape"}
    (source,) = path.glob("*.c")
    outputs = pyloader.load(graph, lib=source).run(arrays(DATA / case / "inputs.npz"))
    assert_outputs(outputs, recorded_outputs(DATA / case / "expected.npz"), 1e-5)


def test_call_keeps_flatten_data_and_its_compiler():
    (read,) = g.from_package(g.build(g.Graph(PAIR))).outputs
    assert (read.attrs["flatten_data"], read.attrs["compiler"]) == (True, "npu")
    matrix = g.input("x", (2, 3))
    flat = g.call(matrix, function="f", types=[typed(3, 2)], flatten_data=True)
    (read,) = g.from_package(g.build(g.Graph(flat))).outputs
    assert (read.inputs[0].shape, read.shape) == ((2, 3), (3, 2))


@pytest.mark.parametrize("threads", [2, 3, 5, 17])
@pytest.mark.parametrize(("rows", "columns", "channels"), [(37, 29, 50), (2, 3, 1500)])
def test_threads_share_out_a_large_convolution(threads, rows, columns, channels):
    # Small whole numbers, so that the order of the sums does not matter.
    draw = np.random.default_rng(threads).integers
    image = draw(-4, 5, (2, rows + 2, columns + 2, 24)).astype(np.float32)
    weight = draw(-4, 5, (channels, 3, 3, 24)).astype(np.float32)
    graph = g.Graph(g.conv2d(g.input("x", image.shape), g.constant(weight)))
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), (1, 2))
    model = pyloader.load(graph, threads=threads)
    for sign in (1, -1):
        expected = sign * np.einsum("nhwcyx,oyxc->nhwo", windows, weight)
        np.testing.assert_array_equal(model.run(sign * image)[0], expected)
