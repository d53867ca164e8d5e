"""Bundles, decoded from their specification; and the version 1 file that every release opens."""

import hashlib

import numpy as np
import pytest

import pyloader
from compat.bundle_format import read_bundle, write_bundle
from pyloader import containers
from pyloader import graph as g
from support import DATA, DIGITS, imitation, packrt
from support.references import arrays, assert_outputs

KEPT = DATA / "bundles" / "version1.prt"
KEPT_STAGES = [
    ("digits", False, 1),
    ("digits", False, 4),
    ("digits_dynamic", True, 4),
    ("digits_dynamic", True, 1),
    ("upsampler", False, 1),
]
TFLITE = sorted((DATA / "tflite").glob("*.tflite"))


def decoded(path):
    data = path.read_bytes()
    bundle = read_bundle(data)
    assert write_bundle(bundle) == data
    return bundle


def recorded(network, batch):
    """TFLite Micro's samples as one batch."""
    name = "upsampler_dynamic_batch_int8" if network == "upsampler" else "digits_int8"
    samples = arrays(DATA / "tflite" / f"{name}.npz")
    assert samples["oracle"] == "tflite-micro"
    return samples["input0"][:batch, 0], samples["output0"][:batch, 0]


def test_the_kept_bundle_is_never_regenerated():
    assert hashlib.sha256(KEPT.read_bytes()).hexdigest().startswith("27f3a9d455d3142a410faf21")


def test_the_kept_bundle_holds_tflite_micros_answers():
    bundle = decoded(KEPT)
    assert bundle.target == "any"
    assert [(s.network, s.dynamic, s.plan.inputs[0].shape[0]) for s in bundle.stages] == KEPT_STAGES
    for stage, (network, dynamic, batch) in zip(bundle.stages, KEPT_STAGES, strict=True):
        inputs, outputs = recorded(network, batch)
        assert stage.parts["reference_inputs"] == inputs.tobytes()
        assert stage.parts["reference_outputs"] == outputs.tobytes()
        assert [axis[:3] for axis in stage.axes] == [(0, 0, 0), (1, 0, 0)] * dynamic


@pytest.mark.parametrize(
    ("network", "batch"),
    [("digits", 1), ("digits", 4), ("digits_dynamic", 1), ("digits_dynamic", 3), ("upsampler", 1)],
)
def test_the_kept_bundle_runs(network, batch):
    inputs, outputs = recorded(network, batch)
    assert_outputs(pyloader.load(KEPT, network=network).run(inputs), [outputs])


def test_the_kept_bundle_checks_and_unpacks(tmp_path):
    assert packrt("check", KEPT).returncode == 0
    folders = pyloader.unpack(KEPT, tmp_path)
    for folder, (network, _, batch) in zip(folders, KEPT_STAGES, strict=True):
        inputs, outputs = recorded(network, batch)
        assert_outputs(pyloader.load(folder).run(inputs), [outputs])


def test_the_kept_bundle_comes_apart_and_together(tmp_path):
    parts = containers.extract(KEPT, tmp_path)
    assert [decoded(part).stages[0].network for part in parts] == [s[0] for s in KEPT_STAGES]
    assert containers.combine(parts, tmp_path / "again.prt").read_bytes() == KEPT.read_bytes()


@pytest.mark.parametrize("model", [DIGITS, *TFLITE], ids=lambda path: path.stem)
def test_a_plan_says_what_its_graph_does(model, tmp_path):
    pyloader.pack(model, tmp_path / "model.prt")
    (stage,) = decoded(tmp_path / "model.prt").stages
    calls = [node for node in stage.graph["nodes"] if node["op"] != "null"]
    assert [(node.name, node.function, len(node.inputs)) for node in stage.plan.nodes] == [
        (call["name"], call["attrs"]["func_name"], len(call["inputs"])) for call in calls
    ]
    shapes, rows = stage.graph["attrs"]["shape"][1], stage.graph["node_row_ptr"]
    heads = [shapes[rows[node] + output] for node, output, *_ in stage.graph["heads"]]
    assert [list(tensor.shape) for tensor in stage.plan.outputs] == heads


def test_weights_are_stored_as_they_were_given(tmp_path):
    pyloader.pack(DIGITS, tmp_path / "digits.prt")
    (stage,) = decoded(tmp_path / "digits.prt").stages
    params = pyloader.load_params(next(DIGITS.glob("*.params")))
    assert stage.weights == {name: array.tobytes() for name, array in params.items()}
    assert stage.parts["kernel_module"]


def test_a_shared_weight_gets_the_largest_alignment(tmp_path):
    graph = g.Graph(g.add(g.input("x", (3,)), g.constant(np.float32([1, 2, 3]))))
    plain, aligned = tmp_path / "plain.prt", tmp_path / "aligned.prt"
    pyloader.pack(graph, plain, name="plain", strip_graph=True)
    library = imitation.library(tmp_path / "lib.so")
    pyloader.pack(graph, aligned, name="aligned", custom_module=library)
    first, second = decoded(containers.combine([plain, aligned], tmp_path / "both.prt")).stages
    assert first.plan.alignment < second.plan.alignment
    assert first.graph is None and second.parts["custom_module"] == library.read_bytes()
