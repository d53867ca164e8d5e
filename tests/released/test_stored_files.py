"""The files that each release wrote still open, and give the references' answers."""

import pickle
import re
import tarfile

import numpy as np
import pytest

import pyloader
from released import RELEASES
from support import DATA, need_tool
from support.references import arrays, assert_outputs, recorded_outputs

DIGITS = arrays(DATA / "tflite" / "digits_int8.npz")
X = np.float32([[1, -2], [3, -4]])


def both(x, same, negated):
    """The outside function that one of the saved graphs calls."""
    same[...], negated[...] = x, -x


FUNCTIONS = {"both": both}


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def operator_cases(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("operators")
    with tarfile.open(release / "operators.tar.xz") as archive:
        for entry in archive:
            (folder / entry.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / entry.name).write_bytes(archive.extractfile(entry).read())
    return sorted(folder.iterdir())


def assert_reads_digits(model):
    (image,), (scores,) = model.inputs, model.outputs
    assert (image.name, image.zero_point, scores.scale) == ("image", -128, 1 / 256)
    for sample, expected in zip(DIGITS["input0"], DIGITS["output0"], strict=True):
        assert_outputs(model.run(sample), [expected])


def assert_gives_answers(model, path):
    stored = arrays(path)
    inputs, expected = (
        [stored[name] for name in sorted(stored) if name.startswith(side)]
        for side in ("input", "output")
    )
    for output, wanted in zip(model.run(inputs), expected, strict=True):
        assert (output.shape, output.dtype) == (wanted.shape, wanted.dtype), path
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(output, wanted, rtol=1e-6, atol=1e-4, err_msg=str(path))
        else:
            np.testing.assert_array_equal(output, wanted, err_msg=str(path))


def unpickled(release, name):
    return pickle.loads((release / "pickles" / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", ["host.prt", "converted"])
def test_a_stored_model_runs(release, name):
    assert_reads_digits(pyloader.load(release / name))


@pytest.mark.parametrize("name", ["host.prt", "cortex-m4.prt"])
def test_a_bundle_unpacks(release, name, tmp_path):
    network = "digits" if name == "cortex-m4.prt" else None
    pyloader.unpack(release / name, tmp_path, network=network)
    assert_reads_digits(pyloader.load(tmp_path))


def test_folded_biases_run_on_the_microcontroller(release):
    need_tool("arm-none-eabi-gcc"), need_tool("qemu-system-arm")
    bundle = release / "cortex-m4.prt"
    with pyloader.open_board(bundle, "cortex-m4", network="digits") as model:
        assert "packrt.conv2d_s8_folded" in [node.function for node in model.nodes]
        assert_reads_digits(model)
    with pyloader.open_board(bundle, "cortex-m4", network="depthwise") as model:
        assert "packrt.depthwise_conv2d_s8_folded" in [node.function for node in model.nodes]
        assert_gives_answers(model, release / "depthwise.npz")


@pytest.mark.parametrize("form", ["primitives", "fused.prt", "unfused.prt"])
def test_every_operator_runs(operator_cases, form):
    for case in operator_cases:
        assert_gives_answers(pyloader.load(case / form, functions=FUNCTIONS), case / "answers.npz")


def test_the_cases_call_every_kernel_but_those_for_folded_biases(release, operator_cases):
    called = set()
    for case in operator_cases:
        for form in "fused.prt", "unfused.prt":
            called |= {
                node.function for node in pyloader.load(case / form, functions=FUNCTIONS).nodes
            }
    kernels = set(re.findall(r"(\S+): is a kernel", (release / "surface.txt").read_text()))
    assert kernels - called == {"packrt.conv2d_s8_folded", "packrt.depthwise_conv2d_s8_folded"}


@pytest.mark.parametrize("name", ["tflite", "folder", "bundle", "staged_bundle"])
def test_a_pickled_model_runs(release, name):
    model = unpickled(release, f"{name}_model")
    assert isinstance(model, pyloader.Model)
    assert_reads_digits(model)


def test_a_pickled_bundle_keeps_its_stages_and_dynamic_axis(release):
    images, scores = (np.concatenate(DIGITS[name][:3]) for name in ("input0", "output0"))
    assert_outputs(unpickled(release, "staged_bundle_model").run(images), [scores])


@pytest.mark.parametrize("name", ["package", "primitives_package"])
def test_a_pickled_package_loads_and_saves(release, name, tmp_path):
    package = unpickled(release, name)
    assert isinstance(package, pyloader.Package)
    assert_reads_digits(pyloader.load(package))
    package.save(tmp_path)
    assert_reads_digits(pyloader.load(tmp_path))


def test_a_pickled_model_keeps_its_compiled_kernels(release):
    outputs = unpickled(release, "compiled_model").run(arrays(DATA / "wiring" / "inputs.npz"))
    assert_outputs(outputs, recorded_outputs(DATA / "wiring" / "expected.npz"), tolerance=1e-5)


@pytest.mark.parametrize(
    ("device", "expected"), [("simulator", X + X), ("recorder", np.zeros_like(X))]
)
def test_a_pickled_model_keeps_its_device(release, device, expected):
    assert_outputs(unpickled(release, f"{device}_model").run(X), [expected])


def test_pickled_params_save_as_tvm_did(release):
    original = (DATA / "params" / "tvm-0.18" / "shapes.params").read_bytes()
    assert pyloader.save_params(unpickled(release, "params")) == original
