"""Bundles with variables and loops."""

import struct

import numpy as np
import pytest

import pyloader
from pyloader import containers
from pyloader import graph as g
from pyloader.api.pack_options import PackOptions
from pyloader.api.packing import build_bundle
from pyloader.bundle.bundle import Bundle, read_bundle
from pyloader.bundle.file import Blob
from pyloader.bundle.running import bundle_model
from pyloader.ir import ops
from support import shared, stateful
from support.stateful import CASES, check

STATELESS = g.Graph(g.relu(g.input("x", [3])))


def packed(source, **options):
    return read_bundle(build_bundle(source, PackOptions(name="main", **options)).to_bytes())


def version(path):
    (stored,) = struct.unpack_from("<I", path.read_bytes(), 8)
    assert containers.info(path)["version"] == stored
    return stored


@pytest.mark.parametrize("strip_graph", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_it_runs_packed_and_unpacked(case, strip_graph, tmp_path):
    graph, expected = case()
    pyloader.pack(graph, tmp_path / "a.prt", strip_graph=strip_graph)
    assert version(tmp_path / "a.prt") == 2
    check(pyloader.load(tmp_path / "a.prt"), graph, expected)
    pyloader.unpack(tmp_path / "a.prt", tmp_path / "folder")
    check(pyloader.load(tmp_path / "folder"), graph, expected)


def test_only_a_bundle_with_state_has_version_2(tmp_path):
    pyloader.pack({"plain": STATELESS, "sum": stateful.running_sum()[0]}, tmp_path / "both.prt")
    plain, with_state = containers.extract(tmp_path / "both.prt", tmp_path)
    assert [version(path) for path in (tmp_path / "both.prt", plain, with_state)] == [2, 1, 2]


def counter(initial):
    x, total = ops.input("x", initial.shape), ops.variable(ops.constant(initial, name="start"))
    return g.Graph(total, updates={total: ops.add(total, x)})


def test_one_repeated_initial_value_costs_no_flash():
    small, large = (packed(counter(np.full(size, 1.5, np.float32))) for size in (10, 99))
    assert len(small.to_bytes()) == len(large.to_bytes())
    assert bundle_model(large).run(np.zeros(99, np.float32))[0].tolist() == [1.5] * 99
    signed = bundle_model(packed(counter(np.float32([0.0, -0.0])))).run(np.zeros(2, np.float32))
    assert np.signbit(signed[0]).tolist() == [False, True]


def test_an_initial_value_can_be_updated(tmp_path):
    for name, values in (("a.prt", [1, 2]), ("b.prt", [3, 4])):
        pyloader.pack(counter(np.float32(values)), tmp_path / name, strip_graph=True)
    containers.update_weight(tmp_path / "a.prt", "start", tmp_path / "b.prt")
    assert pyloader.load(tmp_path / "a.prt").run(np.zeros(2, np.float32))[0].tolist() == [3, 4]


def test_no_byte_of_a_plan_can_crash_or_hang_a_run():
    graph, _ = stateful.scan()
    (stage,), (x,) = packed(graph, target="cortex-m4").stages, stateful.sequence(graph, 1)
    plan, refused = bytes(stage.parts.plan.data), 0
    for at in range(4, len(plan), 4):
        damaged = Blob(plan[:at] + bytes([plan[at] ^ 8]) + plan[at + 1 :])
        data = Bundle("any", [stage.changed(plan=damaged)]).to_bytes()
        try:
            bundle_model(read_bundle(data)).run(x)
        except pyloader.Error:
            refused += 1
    assert refused > len(plan) // 16


@pytest.mark.parametrize("strip_graph", [False, True])
def test_a_wake_word_for_a_board(strip_graph):
    """Its biases have a layout, and TFLite Micro recorded the answers."""
    path = shared("zoo", "tflite", "mww_v2_okay_nabu.tflite")
    recorded = np.load(path.with_suffix(".npz"))
    bundle = packed(path, target="cortex-m4", strip_graph=strip_graph)
    (stage,) = bundle.stages
    assert list(stage.plan.functions).count("packrt.conv2d_s8_folded") == 1
    assert "__copy" not in {node.function for node in stage.plan.nodes}
    for model in (bundle_model(bundle), pyloader.load(stage.package())):
        answers = [model.run(x)[0] for x in recorded["input0"]]
        np.testing.assert_array_equal(answers, recorded["output0"])


def test_a_plan_cannot_pass_a_kernel_s_output_off_as_an_input():
    """No check of the plan would then cover what the kernel writes there."""
    (stage,) = packed(shared("zoo", "tflite", "tflm_trained_lstm_int8.tflite")).stages
    (inputs,) = (len(node.inputs) for node in stage.plan.nodes if len(node.outputs) == 3)
    counts, damaged = (struct.pack("<2H", inputs + more, 3 - more) for more in (0, 1))
    plan = Blob(bytes(stage.parts.plan.data).replace(counts, damaged))
    with pytest.raises(pyloader.Error, match="needs all its outputs"):
        bundle_model(read_bundle(Bundle("any", [stage.changed(plan=plan)]).to_bytes()))
