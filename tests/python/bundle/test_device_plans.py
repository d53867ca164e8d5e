"""Every plan for a device gives what a host does with its own plan and its own loops."""

import os

import numpy as np
import pytest

import pyloader
from pyloader.api.pack_options import PackOptions
from pyloader.bundle.bundle import Bundle
from pyloader.bundle.running import bundle_model
from support import DATA, SHARED, shared, stateful
from support.device_plans import (
    DEVICE_PLANS,
    PLAIN_PLAN,
    assert_same,
    check_device_plans,
    stage_of,
)
from support.random_networks import random_network
from support.tflite_builder import model_inputs, write_model
from support.tflite_cases.draw import Draw

# Larger ones take too long in the portable loops. Only a run with more seeds takes all the rest.
LARGEST_FILE_BYTES = 1 << 20
MODELS = sorted(
    str(path.relative_to(SHARED))
    for suffix in ("tflite", "onnx")
    for path in SHARED.rglob(f"*.{suffix}")
    if path.stat().st_size < LARGEST_FILE_BYTES
)
if "PACKRT_TEST_SEEDS" not in os.environ:
    MODELS = MODELS[::5]


def any_inputs(model):
    random = np.random.default_rng(0)

    def values(spec):
        if spec.dtype.kind == "f":
            return random.uniform(-1, 1, spec.shape)
        # Wider integers are often indices or counts.
        return random.integers(-128, 128, spec.shape) if spec.dtype.itemsize < 4 else 1

    return [np.broadcast_to(values(spec), spec.shape).astype(spec.dtype) for spec in model.inputs]


@pytest.mark.parametrize(("dtype", "seeds"), [("int8", 200), ("int16", 40), ("float32", 60)])
def test_random_networks(dtype, seeds):
    overlapping = 0
    for seed in range(seeds):
        draw = Draw(seed, dtype)
        operators = random_network(draw)
        graph = pyloader.from_tflite(write_model(operators))
        package = pyloader.graph.build(graph)
        inputs = [draw.values(x) for x in model_inputs(operators)]
        wanted, what = pyloader.load(package).run(inputs), f"seed {seed}"
        stages = check_device_plans(package, inputs, [wanted, wanted], what)
        plain = stage_of(package, **PLAIN_PLAN)
        assert stages["default"].ram_bytes("cortex-m4") <= plain.ram_bytes("cortex-m4"), what
        tightest = stages["reusing inputs"]
        overlapping += tightest.plan.overlaps
        with bundle_model(Bundle("cortex-m4", [tightest]), threads=1 + seed % 2) as on_host:
            assert_same(on_host.run(inputs), wanted, what)
    assert overlapping > seeds // 2


@pytest.mark.parametrize("case", stateful.CASES)
def test_variables_and_loops(case):
    graph, _ = case()
    inputs = any_inputs(pyloader.load(graph))
    model = pyloader.load(graph)
    check_device_plans(graph, inputs, [model.run(inputs) for _ in range(3)], case.__name__)


@pytest.mark.parametrize("path", sorted(DATA.glob("onnx/*.onnx")), ids=lambda path: path.stem)
def test_onnx_models(path):
    model = pyloader.load(path)
    inputs = any_inputs(model)
    check_device_plans(path, inputs, [model.run(inputs)], path.stem)


@pytest.mark.parametrize("name", MODELS)
def test_reference_models(name):
    try:
        package = PackOptions().open(shared(name)).package
        model = pyloader.load(package)
        inputs = any_inputs(model)
        wanted = [model.run(inputs) for _ in range(2)]
    except pyloader.Error as error:
        pytest.skip(f"it does not run without options: {error}")
    check_device_plans(package, inputs, wanted, name, DEVICE_PLANS.keys() - {"default"})


@pytest.mark.parametrize(
    ("name", "most_bytes"),
    [
        ("kws_int8", 9_600),
        ("vww_int8", 39_000),
        ("resnet_int8", 36_000),
        ("mobilenet_v2_050_int8", 205_000),
        ("upsampler_int8", 22_500),
    ],
)
def test_arenas_on_the_cortex_m4(name, most_bytes):
    stage = stage_of(shared("tflite", f"{name}.tflite"), **DEVICE_PLANS["reusing inputs"])
    assert stage.ram_bytes("cortex-m4") <= most_bytes
