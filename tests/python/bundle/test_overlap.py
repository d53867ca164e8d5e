"""What the planner does with overlap and order, and what start-up makes of a damaged plan."""

import struct

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from pyloader.bundle.bundle import Bundle, read_bundle
from pyloader.bundle.file import Blob
from pyloader.ir import ops
from support.device_plans import NoisyArena, stage_of
from support.random_networks import random_network
from support.tflite_builder import write_model
from support.tflite_cases.draw import Draw

TIGHT = {"target": "cortex-m4", "reuse_inputs": True}


def test_only_a_plan_that_overlaps_needs_version_2():
    relu = g.Graph(g.relu(g.input("x", [64])))
    assert stage_of(relu, **TIGHT).parts.version == 2
    assert stage_of(relu, target="cortex-m4").parts.version == 1
    assert not stage_of(relu, reuse_inputs=True).plan.overlaps


def test_the_parts_of_a_joined_tensor_are_made_where_they_belong():
    x = g.input("x", [1, 64])
    plan = stage_of(g.Graph(ops.concatenate(g.relu(x), g.tanh(x), axis=1)), **TIGHT).plan
    first, second, _, whole = (plan.tensors[i].offset for i in plan.arguments(2))
    assert (first, second) == (whole, whole + 256)
    values = np.linspace(-2, 2, 64, dtype=np.float32)[None]
    wanted = np.hstack([np.maximum(values, 0), np.tanh(values)])
    np.testing.assert_allclose(NoisyArena(plan).run([values])[0], wanted, atol=1e-6)


def test_branches_run_in_the_order_with_the_lowest_peak():
    x = g.input("x", [1, 4])
    weights = np.random.default_rng(0).normal(size=(3, 1000, 4)).astype(np.float32)
    wide = [g.dense(x, g.constant(each)) for each in weights]
    back = g.constant(np.ones((2, 1000), np.float32))
    # As it is written, every branch is widened before the last of them is narrowed.
    total = g.dense(wide[2], back)
    for each in wide[1::-1]:
        total = g.add(
            g.dense(g.add(each, g.dense(total, g.constant(weights[0, :1, :2]))), back), total
        )
    graph = g.Graph(total)
    stage = stage_of(graph, **TIGHT)
    assert stage.ram_bytes("cortex-m4") < 5000
    assert stage_of(graph, reuse_inputs=True).ram_bytes("cortex-m4") > 12_000
    values = np.float32([[1, -2, 3, 0.5]])
    (wanted,) = pyloader.load(graph).run([values])
    np.testing.assert_allclose(NoisyArena(stage.plan).run([values])[0], wanted, rtol=1e-3)
    np.testing.assert_allclose(pyloader.load(stage.package()).run([values])[0], wanted, rtol=1e-3)


def convolution(side):
    weights = g.constant(np.ones((4, 1, 1, 4), np.float32))
    return g.Graph(g.conv2d(g.input("x", [1, side, side, 4]), weights))


def test_a_convolution_slides_only_if_that_saves_enough():
    small, large = (stage_of(convolution(side), **TIGHT).plan for side in (3, 16))
    assert (small.overlaps, large.overlaps) == (False, True)


def with_plan(stage, data):
    damaged = Bundle("cortex-m4", [stage.changed(plan=Blob(bytes(data)))])
    return read_bundle(damaged.to_bytes()).stages[0].plan


def nodes_that_slide(plan):
    """Each with its scratch's offset and size, as the plan stores them."""
    stored = bytes(plan.stored())
    for node in plan.nodes:
        first, *_, last = (plan.tensors[index] for index in plan.arguments(node.index))
        if "conv" in node.function and first.offset == last.offset:
            ends = first.offset + -(-max(first.spec.nbytes, last.spec.nbytes) // 8) * 8
            yield (
                ends,
                node.scratch_bytes,
                stored.index(struct.pack("<QQ", ends, node.scratch_bytes)),
            )


def test_a_plan_without_room_to_slide_is_refused():
    draws = (Draw(seed, "float32") for seed in range(20))
    stages = (
        stage_of(pyloader.from_tflite(write_model(random_network(d))), **TIGHT) for d in draws
    )
    refused = 0
    for stage in stages:
        for offset, size, position in nodes_that_slide(stage.plan):
            if not size:
                continue
            data = bytearray(stage.plan.stored())
            struct.pack_into("<QQ", data, position, offset, size - 8)
            with pytest.raises(pyloader.Error, match="which the kernel does not allow"):
                NoisyArena(with_plan(stage, data))
            refused += 1
    assert refused >= 3


def test_overlap_needs_its_flag():
    stage = stage_of(convolution(side=16), **TIGHT)
    data = bytearray(stage.plan.stored())
    data[4] &= ~4
    with pytest.raises(pyloader.FormatError, match="damaged"):
        with_plan(stage, data)
