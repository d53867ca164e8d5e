"""Chains of layers that run row by row."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import pyloader
from pyloader import containers
from pyloader import graph as g
from pyloader.api.pack_options import PackOptions
from pyloader.api.packing import build_bundle
from pyloader.bundle.rows.reading import chained_kernels
from pyloader.ir import ops
from pyloader.ir.values import Graph
from pyloader.runtime.functions import FunctionTable
from pyloader.runtime.memory import pointer_to
from pyloader.runtime.native import Outcome, ffi, lib
from pyloader.targets.boards import board_named
from support import need_module, need_tool, packrt, shared
from support.image_networks import image_network
from support.tflite_builder import run_micro

M4 = "cortex-m4"
SMALLEST = PackOptions(target=M4, reuse_inputs=True, arena_limit=1)
GUARD = 64


def run_in_noise(stage, inputs):
    """In an arena of exactly the stated size."""
    plan, table, outcome = stage.plan, FunctionTable({}), Outcome()
    size = plan.ram_bytes()
    noise = np.random.default_rng(1).integers(0, 256, size + 2 * GUARD, np.uint8)
    memory = noise.copy()
    executor, arena = ffi.new("packrt_executor *"), pointer_to(memory[GUARD:].data)
    options = ffi.new("packrt_executor_options *", {"functions": table.pointer})
    outcome.check(
        lib.packrt_executor_init(executor, plan.pointer, options, arena, size, outcome.error)
    )
    tensor, outputs = ffi.new("packrt_tensor *"), []
    for index, array in enumerate(inputs):
        outcome.check(lib.packrt_input_buffer(executor, index, tensor, outcome.error))
        ffi.memmove(tensor.data, array.tobytes(), array.nbytes)
    outcome.check(lib.packrt_run(executor, outcome.error))
    for index, spec in enumerate(plan.outputs):
        outcome.check(lib.packrt_get_output(executor, index, tensor, outcome.error))
        data = bytes(ffi.buffer(tensor.data, spec.nbytes))
        outputs.append(np.frombuffer(data, spec.dtype).reshape(spec.shape))
    for guard in (slice(GUARD), slice(-GUARD, None)):
        np.testing.assert_array_equal(memory[guard], noise[guard])
    return outputs


def assert_same(ours, theirs, note=""):
    for one, other in zip(ours, theirs, strict=True):
        tolerance = 1e-4 if one.dtype.kind == "f" else 0
        np.testing.assert_allclose(one, other, tolerance, tolerance, err_msg=note)


def noise_for(model):
    random = np.random.default_rng(0)
    return [random.integers(-99, 99, spec.shape).astype(spec.dtype) for spec in model.inputs]


@pytest.mark.parametrize(("dtype", "count"), [("int8", 200), ("float32", 50)])
def test_random_networks_give_tflite_micros_results(dtype, count):
    need_module("tflite_micro")
    kernels, chained = set(), 0
    for seed in range(count):
        data, x = image_network(seed, dtype)
        package, expected = pyloader.from_tflite(data), run_micro(data, [x])
        (stage,) = build_bundle(package, SMALLEST).stages
        assert_same(run_in_noise(stage, [x]), expected, f"seed {seed}")
        assert_same(pyloader.load(stage.package()).run([x]), expected, f"seed {seed}, unpacked")
        kernels |= chained_kernels(stage.plan).keys()
        chained += stage.has_chains
    assert chained > count / 2
    addition = "add_s8" if dtype == "int8" else "binary_f32"
    for word in ("transpose", "depthwise", "pool2d", addition, "concatenate", "copy", "average"):
        assert any(word in kernel for kernel in kernels), word


@pytest.mark.parametrize(
    ("name", "budget"),
    [
        ("kws_int8", 8_000),
        ("vww_int8", 32_000),
        ("resnet_int8", 21_000),
        ("mobilenet_v2_050_int8", 76_000),
        ("upsampler_int8", 11_500),
        ("resnet_float32", 4 * 21_000),
    ],
)
def test_reference_models_fit_their_budgets(name, budget):
    path = shared("tflite", f"{name}.tflite")
    (stage,) = build_bundle(path, PackOptions(target=M4, reuse_inputs=True, optimize="ram")).stages
    assert stage.ram_bytes(M4) <= budget
    model = pyloader.load(path)
    assert_same(run_in_noise(stage, noise_for(model)), model.run(noise_for(model)))


@pytest.fixture
def network():
    """Its chain ends in a dense layer."""
    random, q = np.random.default_rng(0), g.Quantization(0.05, 3)

    def weights(name, *shape):
        return g.constant(random.integers(-99, 99, shape, np.int8), g.Quantization(0.002, 0), name)

    y = g.input("x", (1, 32, 32, 1), "int8", q)
    for name, depth in (("first", 1), ("second", 16), ("third", 16)):
        y = g.conv2d(y, weights(name, 16, 3, 3, depth), padding="same")
        y = g.requantize(y, q).named(f"{name}_layer")
    y = g.dense(g.reshape(y, (1, 32 * 32 * 16)), weights("last", 3, 32 * 32 * 16))
    return g.build(g.Graph([g.requantize(y, g.Quantization(0.9, 0))]))


def negated(package, name):
    return replace(package, params={**package.params, name: -package.params[name]})


@pytest.mark.parametrize("strip_graph", [False, True])
def test_unpacking_and_updating_see_the_plain_model(network, tmp_path, strip_graph):
    bundle, x = tmp_path / "model.prt", noise_for(pyloader.load(network))
    pyloader.pack(network, bundle, optimize="ram", strip_graph=strip_graph)
    arena = pyloader.load(bundle).ram_bytes
    assert arena < 32 * 32 * 16
    (folder,) = pyloader.unpack(bundle, tmp_path / "plain")
    unpacked = pyloader.load_params(folder / "model.params")
    assert unpacked.keys() == network.params.keys()
    assert_same([unpacked[name] for name in network.params], network.params.values())

    for name in ("second", "last"):
        network = negated(network, name)
        pyloader.pack(network, tmp_path / "new.prt")
        containers.update_weight(bundle, name, tmp_path / "new.prt")
        assert_same(pyloader.load(bundle).run(x), pyloader.load(network).run(x))
        assert pyloader.load(bundle).ram_bytes <= arena

    pyloader.pack(bundle, bundle, optimize="speed")
    assert "packrt.chain" not in [node.function for node in pyloader.load(bundle).nodes]


def test_a_bundle_without_metadata_unpacks_but_refuses_weights(network):
    (stage,) = build_bundle(network, replace(SMALLEST, bare=True)).stages
    x = noise_for(stage.plan)
    assert_same(pyloader.load(stage.package()).run(x), pyloader.load(network).run(x))
    with pytest.raises(pyloader.UnsupportedError, match="pack the original model again"):
        stage.refuse_new_weights()


def test_variables_last_between_runs(tmp_path):
    weights = np.random.default_rng(0).uniform(-0.2, 0.2, (3, 8, 3, 3, 8)).astype(np.float32)
    x, kept = (
        g.input("x", (1, 24, 8, 8), "float32"),
        ops.variable(g.constant(np.zeros((1, 24, 8, 8), "f"))),
    )
    y = g.add(x, kept)
    for each in weights:
        y = g.conv2d(y, g.constant(each), padding="same")
    package = g.build(Graph([g.average_pool2d(y, (24, 8))], updates={kept: g.add(kept, x)}))
    pyloader.pack(package, tmp_path / "model.prt", optimize="ram")
    chained, plain = pyloader.load(tmp_path / "model.prt"), pyloader.load(package)
    assert "packrt.chain" in [node.function for node in chained.nodes]
    for _ in range(3):
        assert_same(chained.run(noise_for(plain)), plain.run(noise_for(plain)))


def test_a_damaged_program_is_refused_or_stays_in_its_arena(network):
    (stage,) = build_bundle(network, SMALLEST).stages
    package, random = stage.planned_package(), np.random.default_rng(0)
    name, refused = stage.plan.nodes[0].inputs[-1].name, 0
    for _ in range(300):
        words = package.params[name].copy()
        at = random.integers(len(words))
        words[at] = random.choice([-1, 0, 1 << 30, -(1 << 31), words[at] + 8, words[at] - 1])
        damaged = replace(package, params={**package.params, name: words}, scratch={})
        try:
            (stage,) = build_bundle(damaged, PackOptions()).stages
            if stage.plan.ram_bytes() < 1 << 20:
                run_in_noise(stage, noise_for(stage.plan))
        except pyloader.Error:
            refused += 1
    assert refused > 100


def test_a_model_that_does_not_fit_gets_the_quickest_plan_that_does(network, tmp_path):
    with pytest.warns(UserWarning, match="row by row"):
        roomy = pyloader.export(network, tmp_path / "roomy", target=M4, ram=16_000)
    with pytest.raises(pyloader.UnsupportedError, match="even row by row") as refusal:
        pyloader.export(network, tmp_path / "none", target=M4, ram=2_000)
    least = int(re.search(r"needs ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    assert least < roomy.arena_bytes < 16_000
    with pytest.warns(UserWarning, match="row by row"):
        assert (
            pyloader.export(network, tmp_path / "least", target=M4, ram=least).arena_bytes == least
        )


def test_bad_options(network, tmp_path):
    with pytest.raises(pyloader.InputError, match="'speed' or 'ram', not 'size'"):
        pyloader.pack(network, tmp_path / "model.prt", optimize="size")
    with pytest.raises(pyloader.InputError, match="not row by row"):
        pyloader.export(network, tmp_path / "c", target=M4, optimize="ram", from_json=True)


def test_info_shows_the_plan_for_a_target(network, tmp_path):
    network.save(tmp_path / "model")
    command = ["info", tmp_path / "model", "--target", M4, "--optimize", "ram"]
    facts = json.loads(packrt(*command, "--json", "--svg", tmp_path / "plan.svg").stdout)
    exported = pyloader.export(network, tmp_path / "c", target=M4, optimize="ram")
    assert facts["ram_bytes"] == exported.arena_bytes
    assert [chain["layers"] for chain in facts["chains"]] == [4]
    assert facts["peak"]["function"] == "packrt.chain"
    assert "packrt.chain" in (tmp_path / "plan.svg").read_text()
    assert "Peak:" in packrt(*command).stdout

    overlapped = json.loads(packrt(*command[:-2], "--reuse-inputs", "--json").stdout)
    assert 32 * 32 * 16 < overlapped["peak"]["bytes"] <= overlapped["tensor_bytes"]


def test_on_a_board_a_mismatch_is_traced_to_its_layer(network):
    need_tool(board_named(M4).emulator[0])
    report = pyloader.validate(network, M4, optimize="ram", reference=negated(network, "second"))
    assert report.mismatch.node_name == "second_layer"
    assert [node.function for node in report.nodes] == ["packrt.chain"]
    assert report.mismatch.in_node.elements == 32 * 32 * 16


@pytest.mark.parametrize("board", [M4, "cortex-m55", "s390x"])
def test_on_a_board(board):
    need_tool(board_named(board).emulator[0])
    report = pyloader.validate(shared("tflite", "resnet_int8.tflite"), board, optimize="ram")
    assert report.match
    assert report.nodes[0].function == "packrt.chain"
