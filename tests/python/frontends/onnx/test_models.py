"""Whole ONNX models beside their recorded answers."""

import numpy as np
import onnx
import pytest

import pyloader
from support import DATA, SHARED
from support.onnx_runtime import assert_close, oracle_outputs
from support.references import arrays

FOLDERS = [SHARED / "zoo" / "onnx", SHARED / "made" / "onnx", DATA / "onnx"]
MODELS = {path.stem: path for folder in FOLDERS for path in sorted(folder.glob("*.onnx"))}
# The inputs that choose a branch.
FIXED = {"silero_vad": ["sr"]}
# Where the record is itself further than 1e-4 from the truth.
TOLERANCES = {
    # It takes logarithms of sums that nearly cancel. ONNX Runtime's own optimisations, or a change
    # of the inputs' last bit, move the outputs as far.
    "basic_pitch": {"share": 3e-4},
    # ONNX Runtime's sigmoid is off by up to 1e-7, and some outputs are hardly larger than that.
    "ppocrv3_det": {"floor": 2e-7},
    "yunet_n": {"floor": 2e-7},
    "yunet_s_dynamic": {"floor": 2e-7},
}
# Recorded with sums that saturated, so these are compared with ONNX Runtime's exact kernels.
# Each may differ by one step of its output.
SATURATED = {"transformer_qop": 0.0196}


def samples(path):
    """Each as the inputs by name, and the outputs."""
    recorded = arrays(path.with_suffix(".npz"))
    names = recorded["input_names"].tolist()
    outputs = [recorded[f"output{i}"] for i in range(len(recorded)) if f"output{i}" in recorded]
    for at in range(len(outputs[0])):
        feed = {name: recorded[f"input{i}"][at, ...] for i, name in enumerate(names)}
        yield feed, [each[at, ...] for each in outputs]


def is_quantized(path):
    return any(node.op_type == "QuantizeLinear" for node in onnx.load(path).graph.node)


def output_step(path, index):
    """What a difference of 1 in the output's stored integer is worth, or 0 if it has none."""
    graph = onnx.load(path).graph
    constants = {each.name: each for each in graph.initializer}
    for node in graph.node:
        is_output = node.op_type == "DequantizeLinear" and graph.output[index].name in node.output
        if is_output and node.input[1] in constants:
            return onnx.numpy_helper.to_array(constants[node.input[1]]).max()
    return 0


def assert_as_near_as_integers_get(path, feed, actual, expected):
    """The record is of floats between the quantizers, which no integer kernel gives exactly."""
    assert [(a.dtype, a.shape) for a in actual] == [(e.dtype, e.shape) for e in expected]
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        wanted = wanted.astype(np.float64)
        distance = np.abs(got - wanted).max()
        if not distance <= 0.03 * np.ptp(wanted):
            peers = oracle_outputs(str(path), feed, optimised=True)[index]
            # On a CPU with VNNI the peer can match the record, which would leave no margin at all.
            one_step = 1.001 * output_step(path, index)
            assert distance <= max(2 * np.abs(peers - wanted).max(), one_step)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_its_recorded_answers(name):
    path = MODELS[name]
    first, _ = next(samples(path))
    params = {port: first[port] for port in FIXED.get(name, ())}
    shapes = {port: array.shape for port, array in first.items() if port not in params}
    with pyloader.load(pyloader.from_onnx(path, shapes=shapes, params=params)) as model:
        for feed, expected in samples(path):
            actual = model.run({port: feed[port] for port in shapes})
            if name in SATURATED:
                exact = oracle_outputs(str(path), feed, optimised=True, exact_sums=True)
                assert_close(actual, exact, share=0, floor=SATURATED[name])
            elif is_quantized(path):
                assert_as_near_as_integers_get(path, feed, actual, expected)
            else:
                assert_close(actual, expected, **TOLERANCES.get(name, {}))
