"""Binding, folding and fusing leave a graph's outputs as they were."""

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from support import DATA, graphs, missing, need_module
from support.references import arrays, assert_outputs, recorded_outputs, x86_build

Q = g.Quantization
DATA_2_3_4 = np.arange(24, dtype="f").reshape(2, 3, 4)


def ops(graph):
    return [value.op for value in graph.values]


def layer():
    x, w = g.input("x", (1, 3)), g.input("w", (3, 2))
    return g.Graph({"y": g.dense(x, g.relu(g.transpose(w, (1, 0))))})


@pytest.mark.parametrize("stored", [dict, pyloader.save_params])
def test_bound_weights_fold(stored):
    w, x = np.float32([[1, -2], [3, 4], [-5, 6]]), np.float32([[1, 2, 3]])
    folded = g.fold_constants(g.bind_params(layer(), stored({"w": w})))
    assert ops(folded) == ["input", "constant", "dense"]
    assert (folded.values[1].name, folded.output_names) == ("w.folded", ("y",))
    np.testing.assert_array_equal(pyloader.load(folded).run(x)[0], x @ np.maximum(w, 0))


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"v": np.zeros((3, 2), "f")}, "no input 'v'; it has 'x', 'w'"),
        ({"w": np.zeros((2, 3), "f")}, r"'w' is float32\[3, 2\], but .* float32\[2, 3\]"),
        ({"w": np.zeros((3, 2))}, "params give float64"),
    ],
)
def test_wrong_params_are_refused(params, words):
    with pytest.raises(pyloader.InputError, match=words):
        g.bind_params(layer(), params)


def test_unbound_weight_is_reported():
    graph = layer()
    assert g.explain_folding(graph).splitlines() == [
        "%0 (transpose) is not folded, as it depends on the input 'w'",
        "%1 (relu) is not folded, as it depends on the input 'w'",
        "call bind_params with 'w', and then fold_constants",
    ]
    assert g.explain_folding(graph, ["x"]) == ""
    assert ops(g.fold_constants(graph)) == ops(graph)
    with pytest.raises(pyloader.InputError, match=r"input 'w'.*bind_params"):
        g.evaluate([graph.outputs[0].inputs[1]])


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda x: g.reshape(x, (4, -1)), DATA_2_3_4.reshape(4, 6)),
        (lambda x: g.transpose(x, (2, 0, 1)), np.moveaxis(DATA_2_3_4, 2, 0)),
        (lambda x: g.layout_transform(x, "ABC", "BCA"), np.einsum("abc->bca", DATA_2_3_4)),
        (lambda x: g.concatenate(x, x, axis=1), np.tile(DATA_2_3_4, (1, 2, 1))),
        (
            lambda x: g.strided_slice(x, (1, 2, 0), (1, 3, 2), (1, -1, 3)),
            DATA_2_3_4[1:, ::-1, ::3],
        ),
        (
            lambda x: g.pad(x, [(0, 1), (2, 0), (1, 1)], 7),
            np.pad(DATA_2_3_4, [(0, 1), (2, 0), (1, 1)], constant_values=7),
        ),
        (lambda x: g.gather(x, g.constant(np.int32([2, 0])), 1), DATA_2_3_4[:, [2, 0]]),
        (lambda x: g.squeeze(g.reduce_sum(x, (0, 1, 2), True)), np.float32(276)),
        (g.shape_of, np.int32([2, 3, 4])),
    ],
)
def test_evaluating_agrees_with_numpy_and_with_a_run(make, expected):
    (evaluated,) = g.evaluate([make(g.constant(DATA_2_3_4))])
    (computed,) = pyloader.load(g.Graph(make(g.input("x", (2, 3, 4))))).run(DATA_2_3_4)
    np.testing.assert_array_equal(evaluated, expected, strict=True)
    np.testing.assert_array_equal(computed, expected, strict=True)


def test_static_shape_folds_and_its_source_is_dropped():
    shape = g.shape_of(g.tanh(g.input("x", (2, 5))))
    folded = g.fold_constants(g.Graph(g.add(shape, shape)))
    assert ops(folded) == ["input", "constant"] and folded.outputs[0].data.tolist() == [4, 10]


def test_call_folds_only_when_its_function_is_given():
    one = g.constant(np.float32([1, 2]))
    both = g.call(one, function="both", types=[one.type] * 2)
    graph = g.Graph([both, g.result(both, 1)])
    assert ops(g.fold_constants(graph)) == ["constant", "call", "result"]
    folded = g.fold_constants(graph, functions={"both": lambda x, *_: (x + 1, x * 3)})
    assert [value.data.tolist() for value in folded.values] == [[2, 3], [3, 6]]


def test_long_chain_needs_no_recursion():
    value = g.constant(np.float32([0]))
    for _ in range(1500):
        value = g.add(value, g.constant(np.float32([1])))
    assert g.fold_constants(g.Graph(value)).outputs[0].data.tolist() == [1500]


def test_package_runs_its_weight_only_nodes_once():
    calls = []
    functions = {
        "double": lambda x, _: calls.append(1) or 2 * x,
        "add": lambda a, b, _: a + b,
    }
    graph = graphs.Graph()
    doubled = graph.call("__nop", graph.call("double", graph.argument("w", (2, 2)), shape=(2, 2)))
    text = graph.json(graph.call("add", graph.argument("x"), doubled))
    package = pyloader.Package(text, {"w": np.float32([[1, 2], [3, 4]])})
    model = pyloader.load(g.fold_constants(package, functions=functions), functions=functions)
    assert model.run(np.ones(4, "f"))[0].tolist() == [3, 5, 7, 9]
    assert ([node.function for node in model.nodes], calls) == (["add"], [1])


def test_package_folds_with_its_own_kernels():
    inputs = arrays(DATA / "wiring" / "inputs.npz")
    original = pyloader.load(DATA / "wiring")
    weights = {**pyloader.load_params(next((DATA / "wiring").glob("*.params"))), "a": inputs["a"]}
    folded = pyloader.load(g.fold_constants(DATA / "wiring", weights))
    assert len(folded.nodes) == len(original.nodes) - 2
    assert_outputs(folded.run([inputs[spec.name] for spec in folded.inputs]), original.run(inputs))


def test_package_on_other_devices_is_not_folded():
    with pytest.raises(pyloader.UnsupportedError):
        g.fold_constants(DATA / "two_devices")


def test_resnet18_folds_to_the_bit():
    build, hub = x86_build("resnet18", "x86_64"), need_module("huggingface_hub")
    try:
        published = hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except OSError as error:
        missing(f"resnet18's weights could not be downloaded: {error}")
    folded = pyloader.load(g.fold_constants(build, published))
    weights = {spec.name for spec in folded.weights}
    assert not any(weights.issuperset(s.name for s in node.inputs) for node in folded.nodes)
    assert len(folded.nodes) < len(pyloader.load(build, published).nodes)
    outputs = folded.run(arrays(build.parent / "inputs.npz"))
    assert_outputs(outputs, recorded_outputs(build / "expected.npz"))


def network(random, dtype):
    """Has each kind of chain that fusion merges."""
    is_int8 = dtype == "int8"

    def scale(size):
        return Q(size * random.uniform(0.8, 1.2), random.integers(-30, 30)) if is_int8 else None

    def weights(*shape, axis=None):
        if not is_int8:
            return g.constant(random.normal(0, 0.3, shape).astype(dtype))
        scales = random.uniform(0.002, 0.004, 1 if axis is None else shape[axis])
        return g.constant(random.integers(-127, 128, shape, dtype), Q(scales, 0, axis))

    def finish(sums, bias=True):
        if bias:
            sums = g.bias_add(
                sums, g.constant(random.normal(0, 2, sums.shape[-1]).astype(sums.dtype))
            )
        return g.clip(g.requantize(sums, scale(0.1)), -90, 110) if is_int8 else g.relu(sums)

    x = g.input("x", (1, 7, 6, 4), dtype, scale(0.05))
    padded = g.pad(x, [(0, 0), (1, 2), (0, 1), (0, 0)])
    a = finish(g.conv2d(padded, weights(4, 3, 2, 2, axis=0), groups=2, strides=(2, 1)))
    b = finish(g.depthwise_conv2d(a, weights(1, 3, 3, 4, axis=3), padding="same", dilations=2))
    c = g.clip(g.add(a, b, scale(0.15)), -50, 50)
    d = finish(g.conv2d_transpose(c, weights(3, 3, 3, 4, axis=0), strides=2, padding="same"))
    e = g.clip(g.average_pool2d(d, 2), -60, 60)
    rows = finish(g.dense(g.reshape(e, (4, -1)), weights(5, 18, axis=0)))
    return g.Graph([c, e, finish(g.batch_matmul(rows, weights(5, 3)), bias=False)])


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("seed", range(5))
def test_merging_changes_no_bit(seed, dtype):
    random = np.random.default_rng(seed)
    graph = network(random, dtype)
    x = random.uniform(-127, 127, graph.inputs[0].shape).astype(dtype)
    merged, separate = (pyloader.load(g.build(graph, merge=merge)) for merge in (True, False))
    assert len(merged.nodes) <= 9 and len(separate.nodes) >= 19
    assert len(np.unique(merged.run(x)[1])) > 5
    assert_outputs(merged.run(x), separate.run(x))
