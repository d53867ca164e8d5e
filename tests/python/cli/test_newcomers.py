"""What the commands say to someone who has not read the manual."""

import json
import re
import zipfile

import numpy as np
import pytest

from support import DATA

INT8, FLOAT = (DATA / "tflite" / f"digits_{kind}.tflite" for kind in ("int8", "float32"))
RECORDED = DATA / "tflite" / "digits_int8.npz"


@pytest.fixture(autouse=True)
def image(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("image.npy", np.load(RECORDED)["input0"][0])


def test_run_shows_the_real_values_of_a_quantized_output(command):
    (shown,) = re.findall("real values: (.*)", command("run", INT8, "-i", "image.npy").out)
    stored = np.load(RECORDED)["output0"][0].ravel()
    np.testing.assert_allclose(np.float64(shown.split()), (stored + 128.0) / 256, rtol=1e-5)
    np.save("floats.npy", np.zeros((1, 8, 8, 1), np.float32))
    assert "real values" not in command("run", FLOAT, "-i", "floats.npy").out


def test_run_names_the_option_for_inputs(command):
    assert "'image': give the samples with -i" in command("run", INT8, status=1).err


def test_samples_without_their_option_get_advice(command):
    assert "samples go after -i" in command("run", INT8, "image.npy", status=2).err
    assert "-i" not in command("run", INT8, "--wrong", status=2).err
    assert "give the samples with -i" in command("evaluate", INT8, "image.npy", status=2).err
    two_models = command("evaluate", INT8, FLOAT, "-i", "image.npy", status=2)
    assert "give a reference with --against" in two_models.err


@pytest.mark.parametrize("member", ["model.weights.h5", "model/data.pkl"], ids=["keras", "torch"])
def test_a_frameworks_own_file_is_to_be_converted(command, member):
    with zipfile.ZipFile("saved", "w") as archive:
        archive.writestr(member, "weights")
    assert "convert it to TFLite or ONNX" in command("info", "saved", status=1).err
    assert "convert" not in command("info", "image.npy", status=1).err


def test_run_warns_of_a_name_that_promises_another_format(command):
    assert "will be an .npz" in command("run", INT8, "-i", "image.npy", "-o", "out.csv").err
    assert not command("run", INT8, "-i", "image.npy", "-o", "out.npz").err


def test_info_says_whether_a_model_fits(command):
    arguments = "info", INT8, "--target", "cortex-m4", "--flash", "64K", "--ram", 512
    facts = json.loads(command(*arguments, "--json").out)
    flash, ram = facts["fit"]["flash"], facts["fit"]["ram"]
    assert ram == {"bytes": facts["ram_bytes"], "part_bytes": 512}
    assert facts["weight_bytes"] < flash["bytes"] < flash["part_bytes"] == 65536
    printed = command(*arguments).out
    assert f"{65536 - flash['bytes']:,} left for the code" in printed
    assert f"{ram['bytes'] - 512:,} TOO MANY" in printed


def test_a_plan_for_the_host_says_so(command, tmp_path):
    for target, is_the_hosts in ([], True), (["--target", "cortex-m4"], False):
        printed = command("info", INT8, *target, "--html", "page.html").out
        for text in printed, (tmp_path / "page.html").read_text(encoding="utf-8"):
            assert ("This plan is the host's" in text) == is_the_hosts


def test_export_says_that_it_has_not_counted_the_code(command):
    arguments = "export", INT8, "--target", "cortex-m4", "--layout", "single", "-o", "firmware"
    assert "without the code" in command(*arguments, "--flash", "8K").out
    assert "without the code" not in command(*arguments).out


@pytest.mark.parametrize(
    "arguments",
    [["info"], ["bench", "--runs", 1], ["evaluate", "-i", "image.npy", "--against", FLOAT]],
    ids=lambda arguments: arguments[0],
)
def test_a_fused_layer_goes_by_its_first_name(command, monkeypatch, arguments):
    monkeypatch.setenv("COLUMNS", "80")
    printed = command(arguments[0], INT8, *arguments[1:]).out
    assert "model/conv2d/Relu;…" in printed and "model/conv2d_1/Relu;…" in printed
