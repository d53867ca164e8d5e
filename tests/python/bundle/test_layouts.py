"""Zero points in the biases of a bundle for a microcontroller."""

import numpy as np
import pytest

import pyloader
from pyloader import containers
from pyloader.api.pack_options import PackOptions
from pyloader.api.packing import build_bundle
from pyloader.bundle.bundle import Bundle, open_bundle, read_bundle
from pyloader.bundle.running import FixedShapeModel
from pyloader.frontends.importing import ImportOptions
from support import DATA
from support.graphs import Graph

INT8 = DATA / "tflite" / "digits_int8.tflite"
BOARD = "cortex-m4"
SHAPE = (1, 3, 3, 4)
ZERO_POINT = -7


def attributes(groups=1, zero_point=ZERO_POINT, weight_zero_point=0):
    padded = [1, 1, 1, 1, 1, 1, groups]
    return np.array([*padded, zero_point, weight_zero_point, 0, -128, 127], np.int32)


def constants():
    random = np.random.default_rng(1)
    return {
        "w": random.integers(-128, 128, (4, 3, 3, 4), np.int8),
        "v": random.integers(-128, 128, (4, 3, 3, 4), np.int8),
        "d": random.integers(-128, 128, (1, 3, 3, 4), np.int8),
        "b": np.array([2**31 - 1, -(2**31), 5, -900], np.int32),
        "c": np.array([1, 2, 3, 4], np.int32),
        "e": np.array([9, 8, 7, 6], np.int32),
        "none": np.zeros(0, np.int32),
        "a": attributes(),
        "grouped": attributes(groups=4),
        "offset": attributes(weight_zero_point=3),
    }


CONV, DEPTHWISE = "conv2d_s8", "depthwise_conv2d_s8"
LAYERS = [(CONV, "w", "b", "a"), (CONV, "w", "c", "a"), (DEPTHWISE, "d", "e", "grouped")]


def model(layers=LAYERS, inputs=(), **changes):
    """Each layer reads `x`, and gives its int32 sums as an output."""
    graph, values = Graph(), {**constants(), **changes}
    used = dict.fromkeys(name for layer in layers for name in (*layer[1:], "none"))
    x = graph.argument("x", SHAPE, "int8")
    at = {name: graph.argument(name, values[name].shape, values[name].dtype.name) for name in used}
    heads = [
        graph.call(f"packrt.{f}", x, at[w], at[b], at["none"], at[a], shape=SHAPE, dtype="int32")
        for f, w, b, a in layers
    ]
    return pyloader.Package(graph.json(*heads), {n: values[n] for n in used if n not in inputs})


def packed(source, **options):
    options = PackOptions(**{"target": BOARD, "name": "main", **options})
    return read_bundle(build_bundle(source, options).to_bytes())


def folded(bundle):
    return [node.function.endswith("_folded") for node in bundle.stages[0].plan.nodes]


def assert_runs_like(bundle, source):
    random, plain = np.random.default_rng(2), pyloader.load(source)
    inputs = [random.integers(-128, 128, spec.shape, spec.dtype) for spec in plain.inputs]
    np.testing.assert_equal(
        FixedShapeModel(bundle.stages[0], 1, {}, {}).run(inputs), plain.run(inputs)
    )


def test_the_stored_bias_holds_the_zero_point():
    (stage,), values = packed(model()).stages, constants()
    for bias, weights, axes in (("b", "w", (1, 2, 3)), ("e", "d", (0, 1, 2))):
        wanted = values[bias] - ZERO_POINT * values[weights].astype(np.int64).sum(axes)
        np.testing.assert_array_equal(stage.plan.weights()[bias].view(np.uint32), wanted % 2**32)
    assert stage.metadata["derived"]["b"] == {"layout": "folded_bias", "from": ["b", "w", "a"]}


@pytest.mark.parametrize(
    ("layers", "inputs", "wanted"),
    [
        (LAYERS, (), [True, True, True]),
        ([(CONV, "w", "b", "a")] * 2, (), [True, True]),
        ([(CONV, "w", "b", "a"), (CONV, "v", "b", "a"), LAYERS[2]], (), [False, False, True]),
        ([(CONV, "w", "b", "a"), (CONV, "w", "b", "offset")], (), [False, False]),
        ([(CONV, "w", "b", "offset"), (CONV, "w", "none", "a")], (), [False, False]),
        ([("transpose_conv2d_s8", "w", "b", "a")], (), [False]),
        (LAYERS, ("w",), [False, False, True]),
        (LAYERS, ("c",), [True, False, True]),
    ],
)
def test_layers_fold_where_the_result_stays_the_same(layers, inputs, wanted):
    source = model(layers, inputs)
    bundle = packed(source)
    assert folded(bundle) == wanted
    assert_runs_like(bundle, source)


@pytest.mark.parametrize("target", [None, "aarch64"])
def test_only_a_microcontroller_gets_folded_biases(target):
    assert not any(folded(packed(model(), target=target)))


@pytest.mark.parametrize("options", [{}, {"strip_graph": True}])
def test_unpacking_gives_the_plain_model(tmp_path, options):
    source, path = model(), tmp_path / "a.prt"
    path.write_bytes(packed(source, **options).to_bytes())
    (folder,) = pyloader.unpack(path, tmp_path / "out")
    graph = (folder / "graph.json").read_bytes()
    assert b"_folded" not in graph and (options or graph == source.graph_json)
    np.testing.assert_equal(dict(pyloader.load_params(folder / "model.params")), source.params)
    assert_runs_like(open_bundle(path), folder)
    listed = {weight.name: bytes(weight.data) for weight in open_bundle(path).stages[0].weights()}
    assert listed == {name: value.tobytes() for name, value in source.params.items()}


@pytest.mark.parametrize("strip_graph", [False, True])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("w", constants()["v"]),
        ("b", constants()["e"]),
        ("a", attributes(zero_point=100)),
        ("a", attributes(weight_zero_point=1)),
    ],
)
def test_an_update_gives_what_packing_anew_does(tmp_path, strip_graph, name, value):
    path, donor, changed = tmp_path / "a.prt", tmp_path / "b.prt", model(**{name: value})
    path.write_bytes(packed(model(), strip_graph=strip_graph).to_bytes())
    donor.write_bytes(packed(changed, strip_graph=strip_graph).to_bytes())
    containers.update_weight(path, name, donor)
    assert path.read_bytes() == donor.read_bytes()
    assert_runs_like(open_bundle(path), changed)


def test_repacking_starts_from_the_plain_values(tmp_path):
    path, changed = tmp_path / "a.prt", model(w=constants()["v"])
    path.write_bytes(packed(model()).to_bytes())
    importing = ImportOptions(params=changed.params)
    assert packed(path, importing=importing).to_bytes() == packed(changed).to_bytes()
    for target in ("rv32", "aarch64"):
        assert packed(path, target=target).to_bytes() == packed(model(), target=target).to_bytes()
    aligned = read_bundle(Bundle(BOARD, [open_bundle(path).stages[0].aligned(64)]).to_bytes())
    assert all(folded(aligned))
    assert_runs_like(aligned, model())


def test_a_real_model_folds_and_keeps_its_node_names():
    bundle, plain = packed(INT8), packed(INT8, fold=False)
    assert any(folded(bundle)) and not any(folded(plain))
    names = [[node.name for node in b.stages[0].plan.nodes] for b in (bundle, plain)]
    assert names[0] == names[1]
    assert_runs_like(bundle, INT8)


@pytest.mark.parametrize(("bias", "attrs"), [("none", "a"), ("b", "offset")])
def test_a_folded_kernel_refuses_what_cannot_be_folded(bias, attrs):
    with pytest.raises(pyloader.Error, match="a bias, and weights with no zero point"):
        pyloader.load(model([(CONV + "_folded", "w", bias, attrs)]))
