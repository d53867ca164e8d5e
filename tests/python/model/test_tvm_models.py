"""Models that TVM compiled give the outputs that TVM's executor gave."""

import gc
import json
import platform
import tarfile

import numpy as np
import pytest

import pyloader
from support import DATA, DIGITS, missing, need_module, shared
from support.references import arrays, assert_outputs, recorded_outputs, x86_build

WITH_C_BUILD = [
    "digits",
    "wiring",
    "dtypes",
    "chain1000",
    "kws_int8",
    "ad_int8",
    "resnet8_int8",
    "vww_float32",
    "upsampler_int8",
]


def check(model, build, tolerance=0):
    inputs = arrays(build.parent / "inputs.npz")
    for _ in range(2):
        assert_outputs(model.run(inputs), recorded_outputs(build / "expected.npz"), tolerance)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("case", [*WITH_C_BUILD, "sorting"])
def test_x86_64_build_matches_to_the_bit(case, threads):
    build = x86_build(case, "x86_64")
    check(pyloader.load(build, threads=threads), build)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "packaging", ["factory.so", "linked_params.so", "objects.tar", "tvmc.tar", "system-lib"]
)
def test_packaging_of_digits_matches_to_the_bit(packaging, threads):
    model = pyloader.load(x86_build("digits", "packaged-x86_64", packaging), threads=threads)
    check(model, x86_build("digits", "x86_64"))


@pytest.mark.parametrize("case", WITH_C_BUILD)
def test_c_build_matches(case):
    build = shared("tvm", case, "c")
    check(pyloader.load(build), build, 1e-5)


@pytest.mark.parametrize(
    ("case", "path"),
    [
        ("digits", DIGITS),
        ("digits", DATA / "digits" / "mlf.tar"),
        ("wiring", DATA / "wiring"),
        ("dtypes", DATA / "dtypes"),
    ],
    ids=["digits", "mlf", "wiring", "dtypes"],
)
def test_bundled_model_matches(case, path):
    outputs = pyloader.load(path).run(arrays(DATA / case / "inputs.npz"))
    assert_outputs(outputs, recorded_outputs(DATA / case / "expected.npz"), 1e-5)


def test_unpacked_model_library_format_states_its_scratch(tmp_path):
    with tarfile.open(DATA / "digits" / "mlf.tar") as archive:
        for member in filter(tarfile.TarInfo.isreg, archive):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    model = pyloader.load(tmp_path)
    measured = model.measure_scratch()
    assert any(measured.values())
    assert all(
        n.scratch_bytes >= measured[n.function] for n in model.nodes if n.function in measured
    )


def test_digits_classifies_194_of_200():
    model, test_set = pyloader.load(DIGITS), arrays(DIGITS.parent / "test_set.npz")
    answers = [model.run(image[None])[0].argmax() for image in test_set["images"]]
    assert (len(answers), np.sum(answers == test_set["labels"])) == (200, 194)


def test_resnet18_runs_on_its_published_weights(tmp_path):
    build = x86_build("resnet18", "x86_64")
    hub, safetensors = need_module("huggingface_hub"), need_module("safetensors.numpy")
    try:
        published = hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except OSError as error:
        missing(f"resnet18's weights could not be downloaded: {error}")
    pyloader.save_params(safetensors.load_file(published), tmp_path / "resnet18.params")
    for threads in (1, 2):
        check(pyloader.load(build, tmp_path / "resnet18.params", threads=threads), build)


def test_sorting_outlives_an_earlier_load_of_itself():
    build = x86_build("sorting", "x86_64")
    first, second = pyloader.load(build), pyloader.load(build)
    check(first, build)
    first.close()
    gc.collect()
    check(second, build)


@pytest.mark.parametrize(("name", "words"), [("relay_vm.so", "Relay VM"), ("aot.so", "AOT")])
def test_another_executor_is_refused(name, words):
    with pytest.raises(pyloader.UnsupportedError, match=words):
        pyloader.load(shared("tvm", "digits", "refuse", name))


@pytest.mark.parametrize(
    "packaging", ["factory.so", "linked_params.so", "objects.tar", "tvmc.tar", "system-lib"]
)
def test_another_cpus_packaging_is_described_but_not_run(packaging, command):
    other = "aarch64" if platform.machine() == "x86_64" else "x86_64"
    path = shared("tvm", "digits", f"packaged-{other}", packaging)
    facts = json.loads(command("info", path, "--json").out)
    assert (facts["inputs"][0]["name"], facts["outputs"][0]["shape"]) == ("image", [1, 10])
    with pytest.raises(pyloader.UnsupportedError, match=f"{other}.*{platform.machine()}"):
        pyloader.load(path)


def test_two_devices_is_described_but_not_run(command):
    facts = json.loads(command("info", DATA / "two_devices", "--json").out)
    (device,) = facts["devices"]
    functions = {function["name"]: print for function in facts["functions"]}
    with pytest.raises(pyloader.UnsupportedError, match=f"device type {device['type']}"):
        pyloader.load(DATA / "two_devices", functions=functions)


def test_info_reads_every_file_from_the_wild(command):
    graphs, params = (
        sorted(shared("wild").glob(f"*/{name}")) for name in ("graph.json", "*.params")
    )
    assert graphs and params
    for path in graphs:
        graph, facts = (
            json.loads(path.read_bytes()),
            json.loads(command("info", path, "--json").out),
        )
        shapes, rows = graph["attrs"]["shape"][1], graph["node_row_ptr"]
        assert [o["shape"] for o in facts["outputs"]] == [
            shapes[rows[h[0]] + h[1]] for h in graph["heads"]
        ]
        names = {spec["name"] for spec in facts["inputs"] + facts["weights"]}
        assert names == {graph["nodes"][index]["name"] for index in graph["arg_nodes"]}
        assert "Memory" in command("info", path.parent).out
    for path in params:
        listed = json.loads(command("info", path, "--json").out)["weights"]
        assert len(listed) == int.from_bytes(path.read_bytes()[16:24], "little")
