"""Whole TFLite models give the outputs that the reference interpreters recorded."""

import json
import shutil
import sys

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from support import DATA, DIGITS, ROOT, need_module, need_tool, run, shared
from support.tflite_builder import run_litert
from support.tflite_editing import edited

COPIED = sorted(path.stem for path in (DATA / "tflite").glob("*.tflite"))
SHARED = [
    *(f"{name}_{dtype}" for name in ("ad", "resnet", "vww") for dtype in ("int8", "float32")),
    *(f"{name}_int8" for name in ("kws", "mobilenet_v2_050", "resnet_large", "sww", "upsampler")),
]


def path_of(name):
    file = f"{name}.tflite"
    return DATA / "tflite" / file if name in COPIED else shared("tflite", file)


def samples(name):
    """Pairs of the inputs by name, and the outputs."""
    stored = dict(np.load(path_of(name).with_suffix(".npz")))
    outputs = [stored[f"output{i}"] for i in range(sum(k.startswith("output") for k in stored))]
    inputs = {str(key): stored[f"input{i}"] for i, key in enumerate(stored["input_names"])}
    return [
        ({key: array[i] for key, array in inputs.items()}, [array[i] for array in outputs])
        for i in range(len(outputs[0]))
    ]


def assert_matches(name, outputs, expected):
    for output, wanted in zip(outputs, expected, strict=True):
        assert (output.shape, output.dtype) == (wanted.shape, wanted.dtype)
        # LiteRT recorded this one, and rounds a dense layer once where TFLite Micro rounds twice.
        tolerance = 2 / 256 if name == "sensor_float_io_int8" else 1e-4
        np.testing.assert_allclose(output, wanted, rtol=0, atol=tolerance)


def assert_runs(name, model, weights=None):
    for inputs, expected in samples(name):
        assert_matches(name, model.run(inputs | (weights or {})), expected)


@pytest.mark.parametrize("name", COPIED + SHARED)
def test_recorded_outputs(name):
    assert_runs(name, pyloader.load(path_of(name)))


def test_int8_weights_under_float_activations():
    def dequantize(model):
        for tensor in model.subgraphs[0].tensors:
            if tensor.type == need_module("tflite").TensorType.INT8:
                buffer, scales = model.buffers[tensor.buffer], tensor.quantization
                shape = [1] * len(tensor.shape)
                shape[scales.quantizedDimension] = -1
                real = buffer.data.view(np.int8).reshape(tensor.shape) * scales.scale.reshape(shape)
                buffer.data = real.astype(np.float32).reshape(-1).view(np.uint8)
                tensor.type, tensor.quantization = 0, None

    path = path_of("kws_float32")
    floats, model = edited(path.read_bytes(), dequantize), pyloader.load(path)
    for inputs, _ in samples("kws_float32"):
        assert_matches("kws_float32", model.run(inputs), run_litert(floats, inputs.values()))


@pytest.mark.parametrize("name", [*COPIED, *SHARED, "kws_float32"])
def test_fusion_changes_no_output(name):
    graph = pyloader.from_tflite(path_of(name))
    fused, plain = (pyloader.load(g.build(graph, merge=merge)) for merge in (True, False))
    assert len(fused.nodes) < len(plain.nodes)
    for inputs, _ in samples(name)[:2]:
        for after, before in zip(fused.run(inputs), plain.run(inputs), strict=True):
            np.testing.assert_allclose(after, before, rtol=0, atol=1e-5 * ("float32" in name))


@pytest.mark.parametrize("name", COPIED)
def test_weights_as_inputs(name):
    data = path_of(name).read_bytes()
    graph, weights = pyloader.from_tflite(data, bind=False), pyloader.tflite_weights(data)
    assert [value.name for value in graph.inputs] == [*samples(name)[0][0], *weights]
    assert not any(value.op == "constant" for value in graph.values)
    assert_runs(name, pyloader.load(graph), weights)
    assert_runs(name, pyloader.load(g.fold_constants(g.bind_params(graph, weights))))


@pytest.mark.parametrize("name", COPIED)
def test_ports_keep_their_names_and_quantization(name):
    litert = need_module("ai_edge_litert.interpreter").Interpreter(str(path_of(name)))
    model = pyloader.load(path_of(name))
    assert [
        (port.name, port.shape, (port.scale or 0, port.zero_point or 0))
        for port in (*model.inputs, *model.outputs)
    ] == [
        (port["name"], tuple(port["shape"]), port["quantization"])
        for port in litert.get_input_details() + litert.get_output_details()
    ]


@pytest.mark.parametrize("name", ["upsampler_dynamic_batch_int8", "sensor_float32"])
def test_another_batch(name):
    inputs, outputs = zip(*samples(name)[:3], strict=True)
    batch = {key: np.concatenate([each[key] for each in inputs]) for key in inputs[0]}
    model = pyloader.load(path_of(name), shapes={key: a.shape for key, a in batch.items()})
    assert_matches(name, model.run(batch), list(map(np.concatenate, zip(*outputs, strict=True))))


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"picture": [1, 8, 8, 1]}, "no input 'picture'; the inputs are 'image'"),
        ({"image": [1, 8.5, 8, 1]}, "list of integers"),
        ({"image": [-1, 8, 8, 1]}, "not a valid shape"),
        ({"image": [1, 8, 8]}, r"node 0 \(CONV_2D\).*rank 4"),
        ([1, 8, 8, 1], "dict by name"),
    ],
)
def test_wrong_shapes(shapes, message):
    with pytest.raises(pyloader.InputError, match=message):
        pyloader.load(path_of("digits_int8"), shapes=shapes)


def test_a_compiled_model_takes_no_shapes():
    with pytest.raises(pyloader.InputError, match="only a TFLite or ONNX model"):
        pyloader.load(DIGITS, shapes={"image": [2, 8, 8, 1]})


def test_params_replace_weights(tmp_path):
    path, prefix = path_of("digits_float32"), "model/dense/"
    weights = {k: v for k, v in pyloader.tflite_weights(path).items() if k.startswith(prefix)}
    pyloader.save_params({key: array[::-1] for key, array in weights.items()}, tmp_path / "w")
    inputs, (scores,) = samples("digits_float32")[0]
    assert_matches("", pyloader.load(path, tmp_path / "w").run(inputs), [scores[:, ::-1]])
    with pytest.raises(pyloader.InputError, match="no weight 'image'"):
        pyloader.load(path, inputs)
    with pytest.raises(pyloader.InputError, match=r"params give float32\[1"):
        pyloader.load(path, {key: array[:1] for key, array in weights.items()})


def test_a_folder_is_searched_by_content(tmp_path):
    shutil.copy(path_of("digits_int8"), tmp_path / "net.bin")
    assert_runs("digits_int8", pyloader.load(tmp_path))
    shutil.copy(path_of("digits_float32"), tmp_path / "other.tflite")
    with pytest.raises(pyloader.FormatError, match="several files could be the model"):
        pyloader.load(tmp_path)


def test_commands_take_a_shape(command, tmp_path):
    name, port = "upsampler_dynamic_batch_int8", "serving_default_frame:0"
    stored = np.load(path_of(name).with_suffix(".npz"))
    np.save(tmp_path / "x.npy", stored["input0"][:2, 0])
    model = [path_of(name), "--shape", f"{port}=2,16,8,4"]
    command("convert", *model, "-o", tmp_path / "converted")
    for source in model, [tmp_path / "converted"]:
        command("run", *source, "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npz")
        assert np.array_equal(np.load(tmp_path / "y.npz")["output0"], stored["output0"][:2, 0])
        facts = json.loads(command("info", *source, "--json").out)
        assert facts["outputs"][0]["shape"] == [2, 32, 16]
    command("bench", *model, "-i", tmp_path / "x.npy", "--runs", 1)
    assert "for ONNX" in command("convert", *model, "--target", "c", status=2).err


def test_converted_folders_run_from_c(command, static_library, tmp_path):
    program = tmp_path / "run_model"
    run(need_tool("cc"), ROOT / "tests" / "c" / "run_model.c", *static_library, "-o", program)
    for name in COPIED:
        folder = tmp_path / name
        command("convert", path_of(name), "-o", folder)
        inputs, expected = samples(name)[0]
        for index, array in enumerate(inputs.values()):
            array.tofile(folder / f"input{index}")
        run(program, folder, 2, folder / "graph.json", folder / "model.params", "")
        outputs = [
            np.fromfile(folder / f"output{index}", like.dtype).reshape(like.shape)
            for index, like in enumerate(expected)
        ]
        assert_matches(name, outputs, expected)


def test_the_graph_package_is_imported_only_when_needed():
    code = "import sys, pyloader; print('pyloader.graph' in sys.modules)"
    assert run(sys.executable, "-c", code, cwd=ROOT) == "False\n"
