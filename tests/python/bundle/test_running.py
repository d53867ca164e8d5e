"""Loading bundles, and choosing, padding and trimming their stages."""

import json
import multiprocessing
import pickle
import sys

import numpy as np
import pytest

import pyloader
from pyloader.base.arrays import address
from pyloader.bundle.bundle import Bundle, open_bundle, read_bundle
from pyloader.bundle.file import Blob
from pyloader.bundle.running import bundle_model
from support import DATA, ROOT, imitation, linux_only, run
from support.graphs import Graph, chain

TFLITE = DATA / "tflite"
BATCHES = [{"image": (batch, 8, 8, 1)} for batch in (4, 1)]


def recorded(name):
    """TFLite's inputs and outputs, one sample in each row."""
    data = np.load(TFLITE / f"{name}.npz")
    return data["input0"], data["output0"]


@pytest.fixture(scope="module")
def products(tmp_path_factory):
    folder = tmp_path_factory.mktemp("products")
    models = {"sensor": TFLITE / "sensor_float32.tflite", "digits": TFLITE / "digits_int8.tflite"}
    for name, axes in (("static", None), ("dynamic", {"digits": [0]})):
        pyloader.pack(models, folder / name, shapes={"digits": BATCHES}, dynamic_axes=axes)
    return folder


def digits(count):
    images, scores = recorded("digits_int8")
    rows = np.arange(count) % len(images)
    return images[rows].reshape(count, 8, 8, 1), scores[rows].reshape(count, 10)


@pytest.mark.parametrize(
    ("kind", "count", "stage"),
    [("static", 1, 1), ("static", 4, 4), *(("dynamic", n, 4 if n > 1 else 1) for n in range(5))],
)
def test_the_smallest_stage_that_fits_runs(products, kind, count, stage):
    model = pyloader.load(products / kind, network="digits")
    images, scores = digits(count)
    seen = []
    for hook in (None, lambda node, outputs: seen.append(outputs[0].shape)):
        np.testing.assert_array_equal(model.run(images, hook=hook)[0], scores, strict=True)
    assert seen[-1] == (stage, 10)
    assert len(model.profile(images, runs=1)) == len(seen)


def test_a_plan_that_overwrites_its_inputs_is_profiled_on_them(tmp_path):
    pyloader.pack(TFLITE / "digits_int8.tflite", tmp_path / "digits.prt", reuse_inputs=True)
    model = pyloader.load(tmp_path / "digits.prt")
    seconds = model.profile(runs=3)
    assert len(seconds) == len(model.nodes) and all(time > 0 for time in seconds)


def test_the_second_network_runs(products):
    inputs, outputs = recorded("sensor_float32")
    model = pyloader.load(products / "dynamic", network="sensor")
    np.testing.assert_allclose(model.run(inputs[0])[0], outputs[0], atol=1e-5)


def test_refusals_list_what_there_is(products):
    for kind, count, stages in (
        ("static", 3, r"\[4, 8.*\[1, 8"),
        ("dynamic", 5, "up to 4.*up to 1"),
    ):
        with pytest.raises(pyloader.InputError, match=f"no stage of 'digits'.*{stages}"):
            pyloader.load(products / kind, network="digits").run(digits(count)[0])
    for network in (None, "other"):
        with pytest.raises(pyloader.InputError, match="'sensor', 'digits'"):
            pyloader.load(products / "static", network=network)
    with pytest.raises(pyloader.InputError, match=r"must be int8\[3.*quantize"):
        pyloader.load(products / "dynamic", network="digits").run(np.zeros((3, 8, 8, 1), "f4"))
    with pytest.raises(pyloader.InputError, match="pack it again"):
        pyloader.load(products / "static", {})


def test_inner_axes_are_padded_with_the_zero_point_and_trimmed_in_proportion(tmp_path):
    graph, seen = Graph(), []
    head = graph.call("halve", graph.argument("x", (4, 6), "int8"), shape=(4, 3), dtype="int8")
    document = graph.document(head)
    document["packrt"] = {"inputs": [{"name": "x", "scale": 1, "zero_point": -7}]}
    axes = {0: "rows", 1: "columns"}
    package = pyloader.Package(json.dumps(document).encode())
    pyloader.pack(package, tmp_path / "a.prt", dynamic_axes={"x": axes, "output0": axes})

    def halve(x, _):
        seen.append(x)
        return x[:, ::2]

    model = pyloader.load(tmp_path / "a.prt", functions={"halve": halve})
    model.run(np.ones((4, 6), np.int8))
    x = np.arange(6, dtype=np.int8).reshape(3, 2).T
    np.testing.assert_array_equal(model.run(x)[0], x[:, ::2], strict=True)
    np.testing.assert_array_equal(seen[-1], np.pad(x, ((0, 2), (0, 3)), constant_values=-7))


def test_kernel_names_resolve_in_each_stage_and_custom_comes_first(tmp_path, x):
    def model(factor, size):
        folder = tmp_path / f"times{factor}"
        folder.mkdir()
        (folder / "graph.json").write_bytes(chain("scale", shape=(size,)))
        imitation.library(folder / "lib.so", FACTOR=factor)
        return folder

    path, two, three = tmp_path / "a.prt", model(2, 4), model(3, 2)
    pyloader.pack({"both": [two, three], "three": three}, path)
    both = pyloader.load(path, network="both")
    assert [both.run(x)[0].tolist(), both.run(x[:2])[0].tolist()] == [[2, 4, 6, 8], [3, 6]]
    assert path.read_bytes().count((three / "lib.so").read_bytes()) == 1
    pyloader.pack(two, path, custom_module=three / "lib.so")
    assert pyloader.load(path).run(x)[0].tolist() == [3, 6, 9, 12]


@linux_only
def test_weights_are_used_in_the_mapped_file(products, monkeypatch):
    monkeypatch.setattr("pyloader.bundle.file.MAP_FROM_BYTES", 0)
    bundle = open_bundle(products / "static")
    start = address(np.frombuffer(bundle.payload, np.uint8))
    mapping = next(line for line in open("/proc/self/maps") if line.startswith(f"{start:x}-"))  # noqa: SIM115
    assert str(products / "static") in mapping
    weights = bundle_model(bundle, "sensor")._open().plan.weights().values()
    assert weights and all(0 < address(w) - start < len(bundle.payload) for w in weights)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_pickling_forking_and_closing(products, adder, tmp_path, x, w):
    pyloader.pack(adder, tmp_path / "a.prt")
    for model, (inputs, expected) in (
        (pyloader.load(products / "dynamic", threads=2, network="digits"), digits(3)),
        (pyloader.load(tmp_path / "a.prt"), (x, x + w)),
    ):

        def verify(model=model, inputs=inputs, expected=expected):
            np.testing.assert_array_equal(model.run(inputs)[0], expected)

        verify(pickle.loads(pickle.dumps(model)))
        child = multiprocessing.get_context("fork").Process(target=verify)
        child.start()
        child.join()
        assert child.exitcode == 0
        model.close()
        with pytest.raises(pyloader.Error, match="closed"):
            model.run(inputs)


def test_graph_module_sets_a_weight(adder, tmp_path, x):
    pyloader.pack(adder, tmp_path / "a.prt", strip_graph=True)
    module = pyloader.GraphModule(pyloader.load(tmp_path / "a.prt"))
    module.run(x=x, w=x)
    assert module.get_output(0).tolist() == [2, 4, 6, 8]


def test_every_truncation_and_bit_flip_is_refused(tmp_path, w):
    graph = Graph()
    package = pyloader.Package(
        graph.json(graph.call("f", graph.argument("x"), graph.argument("w"))), {"w": w}
    )
    pyloader.pack(package, tmp_path / "a.prt", strip_graph=True, dynamic_axes=[0])
    data = (tmp_path / "a.prt").read_bytes()
    assert len(read_bundle(data).stages) == 1
    damaged = [data + b"\0", *(data[:size] for size in range(len(data)))]
    number = int.from_bytes(data, "little")
    damaged += [(number ^ 1 << bit).to_bytes(len(data), "little") for bit in range(8 * len(data))]
    for each in damaged:
        with pytest.raises((pyloader.FormatError, pyloader.UnsupportedError)):
            read_bundle(each)


def test_a_bmodel_needs_its_hardware(tmp_path):
    (tmp_path / "a.bmodel").write_bytes(b"\xee\xaa\x55\xff" + bytes(60))
    for call in (pyloader.load, pyloader.check):
        with pytest.raises(pyloader.UnsupportedError, match="needs Sophgo's hardware"):
            call(tmp_path / "a.bmodel")


def test_commands_take_a_network(products, command, tmp_path):
    images, scores = digits(3)
    np.save(tmp_path / "x.npy", images)
    chosen = (products / "dynamic", "--network", "digits")
    command("run", *chosen, "-i", tmp_path / "x.npy", "-o", tmp_path / "y.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), scores)
    assert json.loads(
        command("bench", *chosen, "-i", tmp_path / "x.npy", "--runs", 2, "--json").out
    )["nodes"]
    listed = json.loads(command("info", *chosen, "--json").out)["stages"]
    assert [stage["inputs"][0]["shape"][0] for stage in listed] == [4, 1]
    assert "'digits' stage 1 (dynamic" in command("info", products / "dynamic").out
    assert "int8[1, 8, 8, 1]" in command("info", *chosen, "--stage", 1).out
    assert "--stage" in command("info", *chosen, "--graph", status=1).err


def test_the_example():
    lines = run(sys.executable, ROOT / "examples" / "bundle" / "main.py").splitlines()
    pairs = [line.removeprefix("I see ").split(" and the labels are ") for line in lines]
    assert len(pairs) == 2 and all(seen == labels for seen, labels in pairs)


PLAN_HEADER, ARENA, RECORD = 56, 24, 32
X, MIDDLE, RESULT, VIEW = (PLAN_HEADER + ARENA + RECORD * tensor + 24 for tensor in range(4))
FIRST_SCRATCH = PLAN_HEADER + ARENA + RECORD * 4 + 16


@pytest.mark.parametrize(
    ("moved", "onto"),
    [(MIDDLE, X), (FIRST_SCRATCH, X), (FIRST_SCRATCH, MIDDLE), (VIEW, X)],
    ids=["output onto input", "scratch onto input", "scratch onto output", "view off its port"],
)
def test_a_plan_whose_call_overwrites_its_own_data_is_refused(tmp_path, moved, onto):
    graph = Graph()
    result = graph.call("g", graph.call("f", graph.argument("x")))
    package = pyloader.Package(graph.json(graph.call("__nop", result)), scratch={"f": 8})
    pyloader.pack(package, tmp_path / "a.prt")
    (stage,) = open_bundle(tmp_path / "a.prt").stages
    plan = bytearray(stage.parts.plan.data)

    def with_checksums():
        return Bundle("any", [stage.changed(plan=Blob(plan))]).to_bytes()

    assert len(read_bundle(with_checksums()).stages) == 1
    plan[moved : moved + 8] = plan[onto : onto + 8]
    with pytest.raises(pyloader.FormatError, match=r"the record at byte \d+ is not valid"):
        read_bundle(with_checksums())
