"""`packrt bundle` and pyloader.containers, on bundles and bmodels alike."""

import hashlib
import json
import shutil
import struct
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from compat.bundle_format import read_bundle

import pyloader
from pyloader import containers
from pyloader import graph as g
from pyloader.api.container_files import open_container
from pyloader.bundle.container import Module
from pyloader.cli import progress
from support import DATA

BMODELS = {
    "one": "alpha_b1",
    "four": "alpha_b4",
    "other": "beta_reloc",
    "retrained": "alpha_b1_retrained",
    "dynamic": "alpha_dyn_1x16",
    "renamed": "alpha_b2_renamed",
    "foreign": "beta_bm1690",
}
REFERENCES = ("input_ref_data.dat", "output_ref_data.dat")
WEIGHT = np.float32([10, 20, 30, 40])


def pack_adder(path, name="alpha", batch=1, weight=WEIGHT, input_name="x", **options):
    graph = g.Graph({"y": g.add(g.input(input_name, (batch, 4)), g.input("w", weight.shape))})
    pyloader.pack(graph, path, name=name, params={"w": weight}, **options)


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    pack_adder(folder / "one", target="x86_64")
    pack_adder(folder / "four", batch=4)
    pack_adder(folder / "other", "beta", batch=2)
    pack_adder(folder / "retrained", weight=WEIGHT + 1)
    pack_adder(folder / "dynamic", batch=8, dynamic_axes=[0])
    pack_adder(folder / "renamed", batch=2, input_name="picture")
    pack_adder(folder / "foreign", "beta", target="cortex-m4")
    return folder


@pytest.fixture(params=[".prt", ".bmodel"])
def files(request, bundles, tmp_path, monkeypatch):
    """The working folder has one file for each key of BMODELS. Only its content tells its
    format."""
    monkeypatch.chdir(tmp_path)
    for name, bmodel in BMODELS.items():
        source = (
            bundles / name
            if request.param == ".prt"
            else DATA / "bmodel/samples" / f"{bmodel}.bmodel"
        )
        shutil.copyfile(source, name)
    return SimpleNamespace(suffix=request.param, is_bundle=request.param == ".prt")


only_bundles = pytest.mark.parametrize("files", [".prt"], indirect=True)
only_bmodels = pytest.mark.parametrize("files", [".bmodel"], indirect=True)


@pytest.fixture
def refused(command):
    """Checks that an action fails, says why, and leaves the working folder as it was."""

    def snapshot():
        return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}

    def run(*args, saying):
        before = snapshot()
        assert saying in command("bundle", *args, status=1).err
        assert snapshot() == before

    return run


def batches(path):
    networks = containers.info(path)["networks"]
    return [
        (n["name"], [stage["inputs"][0]["shape"][0] for stage in n["stages"]]) for n in networks
    ]


def first_weights(path):
    return [bytes(stage.weights()[0].data) for stage in open_container(path).stages]


def make_folder(name):
    """Each reference file repeats the model's name, so that its place in a joined one shows."""
    folder = Path(f"{name}_folder")
    folder.mkdir()
    facts = containers.info(name)
    shutil.copyfile(
        name, folder / f"compilation.{'prt' if facts['format'] == 'bundle' else 'bmodel'}"
    )
    (stage,) = facts["networks"][0]["stages"]
    for file, side in zip(REFERENCES, ("inputs", "outputs"), strict=True):
        size = sum(np.prod(p["shape"]) * np.dtype(p["dtype"]).itemsize for p in stage[side])
        (folder / file).write_bytes(((name + side).encode() * size)[:size])
    return folder


def test_listings(files, command):
    command("bundle", "combine", "four", "other", "one", "-o", "all")
    assert [name for name, _ in batches("all")] == ["alpha", "beta"]
    assert batches("all")[0] == ("alpha", [4, 1])
    facts = json.loads(command("bundle", "info", "all", "--json").out)
    assert (facts["format"], facts["target"]) == (
        ("bundle", "x86_64") if files.is_bundle else ("bmodel", "BM1684X")
    )
    assert "alpha, stage 1, static" in command("bundle", "info", "all").out
    assert "alpha, stage 0, dynamic" in command("bundle", "info", "dynamic").out
    assert "name: " in command("bundle", "print", "all").out
    details = json.loads(command("bundle", "print", "all", "--json").out)
    assert len(details["stages" if files.is_bundle else "net"]) == (3 if files.is_bundle else 2)
    weight = json.loads(command("bundle", "weights", "all", "--json").out)[-1]
    assert (weight["network"], weight["stage"]) == ("beta", 0)
    assert f"{weight['offset']:#010x}" in command("bundle", "weights", "all").out


def test_combining_then_extracting_gives_back_each_file(files, command):
    command("bundle", "combine", "four", "other", "one")
    command("bundle", "extract", f"compilation{files.suffix}", "-o", "parts")
    parts = sorted(Path("parts").iterdir())
    prefix = "" if files.is_bundle else "bm_"
    stems = ["net0_stage0", "net0_stage1", "net1_stage0"]
    assert [part.name for part in parts] == [prefix + stem + files.suffix for stem in stems]
    for part, original in zip(parts, ["four", "one", "other"], strict=True):
        assert batches(part) == batches(original)
        assert first_weights(part) == first_weights(original)
        if files.is_bundle:
            assert part.read_bytes() == Path(original).read_bytes()


@only_bundles
def test_networks_share_identical_weights(files):
    data = containers.combine(["one", "four", "other"]).read_bytes()
    assert data.count(WEIGHT.tobytes()) == 1
    assert [stage.weights["w"] for stage in read_bundle(data).stages] == [WEIGHT.tobytes()] * 3


@pytest.mark.parametrize(
    ("second", "reason", "saying"),
    [
        ("dynamic", "dynamic", "one is static and one is dynamic"),
        ("retrained", "duplicate", "duplicate stage"),
        ("renamed", "input_name", "input 0 has the name"),
        ("foreign", "target", "different targets"),
    ],
)
def test_what_does_not_combine(files, refused, second, reason, saying):
    Path("old").write_text("kept")
    refused("combine", "one", second, "-o", "old", saying=saying)
    with pytest.raises(containers.CombineError) as caught:
        containers.combine(["one", second])
    assert caught.value.reason == reason


@only_bmodels
def test_the_formats_do_not_mix(files, bundles, refused):
    refused("combine", "one", bundles / "other", saying="some are bmodels")
    refused("update-weight", "one", bundles / "one", "--offset", 0, saying="between a bundle and")


def test_a_default_output_never_replaces_an_input(files, refused):
    name = f"compilation{files.suffix}"
    shutil.copyfile("one", name)
    refused("combine", name, "four", saying="is an input")
    containers.combine([name, "four"], name)
    assert batches(name) == [("alpha", [1, 4])]
    first = containers.extract(name)[0]
    shutil.copyfile(name, first)
    refused("extract", first, saying="would replace the input")


def test_a_file_that_cannot_be_written_stops_them_all(files, refused):
    containers.combine(["one", "four"], "both")
    first, second = containers.extract("both")
    first.write_text("kept")
    second.unlink()
    second.mkdir()
    refused("extract", "both", saying="cannot write")


def test_reference_data_follows_the_order_of_the_output(files, command):
    four, other, one = map(make_folder, ["four", "other", "one"])
    command("bundle", "combine-dir", four, other, "-o", "two")
    command("bundle", "combine-dir", "two", one, "-o", "new/three")
    assert batches(f"new/three/compilation{files.suffix}")[0] == ("alpha", [4, 1])
    for name in REFERENCES:
        wanted = b"".join((folder / name).read_bytes() for folder in (four, one, other))
        assert Path("new/three", name).read_bytes() == wanted


def test_incomplete_folders(files, refused):
    one, four = make_folder("one"), make_folder("four")
    for path in list(four.iterdir()):
        data = path.read_bytes()
        path.unlink()
        refused("combine-dir", one, four, "-o", "out", saying=path.name)
        for wrong in (data[:-1], data + b"\0") if path.name in REFERENCES else ():
            path.write_bytes(wrong)
            refused("combine-dir", one, four, "-o", "out", saying=f"take {len(data):,}")
        path.write_bytes(data)
    refused("combine-dir", one, one, "-o", "out", saying="duplicate")


def share_with_another_network(files):
    """Writes "both", whose networks alpha and gamma have the same weights."""
    if files.is_bundle:
        pack_adder(Path("twin"), "gamma")
    else:
        Path("twin").write_bytes(Path("one").read_bytes().replace(b"alpha\0", b"gamma\0"))
    containers.combine(["one", "twin"], "both")


@pytest.mark.parametrize("everywhere", [False, True])
def test_an_update_reaches_other_networks_only_when_told_to(files, command, everywhere):
    share_with_another_network(files)
    (old,), (new,) = first_weights("one"), first_weights("retrained")
    assert old != new
    offsets = [containers.weights(name)[0]["offset"] for name in ("both", "retrained")]
    choice = ["--network", "alpha", "--offset", hex(offsets[0]), "--source-offset", offsets[1]]
    command(
        "bundle", "update-weight", "both", "retrained", *choice, *["--all-networks"] * everywhere
    )
    assert first_weights("both") == [new, new if everywhere else old]


@only_bundles
def test_an_update_by_name_changes_every_stage(files, command):
    before = containers.combine(["one", "four"], "both").read_bytes()
    command("bundle", "update-weight", "both", "retrained", "--name", "w", "-o", "new")
    stages = read_bundle(Path("new").read_bytes()).stages
    assert [stage.weights["w"] for stage in stages] == [(WEIGHT + 1).tobytes()] * 2
    assert Path("both").read_bytes() == before


@only_bmodels
def test_an_update_refreshes_the_check_code(files):
    containers.update_weight("one", 0, "retrained")
    memory = containers.details("one")["net"][0]["parameter"][0]["coeff_mem"]
    block = containers.dump("one", output="block", **memory["binary_coeff"]).read_bytes()
    assert memory["check_code"] == hashlib.sha256(block).hexdigest()


def test_weights_that_cannot_be_updated(files, refused):
    share_with_another_network(files)
    offset = containers.weights("both")[0]["offset"]
    update = ["update-weight", "both", "retrained"]
    refused(*update, "--offset", offset, saying="name one of the networks: 'alpha', 'gamma'")
    refused(*update, "--offset", offset, "--network", "delta", saying="no network 'delta'")
    update += ["--network", "alpha"]
    refused(*update, "--offset", offset + 1, saying="no weight of 'alpha' starts at")
    refused(*update, "--name", "nothing", saying="no weight 'nothing'")
    refused(*update, "--offset", offset, "--stage", 1, saying="no stage 1")
    if files.is_bundle:
        pack_adder(Path("retrained"), weight=WEIGHT.reshape(1, 4))
        refused(*update, "--name", "w", saying="float32 [4] with float32 [1, 4]")
    else:
        first, *rest = containers.weights("retrained")
        unlike = next(weight["offset"] for weight in rest if weight["name"] != first["name"])
        refused(*update, "--offset", 0, "--source-offset", unlike, saying="cannot replace")


def test_dumping_a_range(files, command, refused):
    data = Path("one").read_bytes()
    payload = data if files.is_bundle else data[sum(struct.unpack_from("<II", data, 4)) :]
    command("bundle", "dump", "one", "0x10", len(payload) - 16, "-o", "range")
    assert Path("range").read_bytes() == payload[16:]
    refused("dump", "one", 16, len(payload) - 15, "-o", "range", saying="outside")
    refused("dump", "one", 0, 0, "-o", "range", saying="0 bytes")
    refused("dump", "one", 0, 8, "-o", "one", saying="is the input")
    with pytest.raises(pyloader.InputError, match="outside"):
        containers.dump("one", -4, 2, "range")


def test_each_module_survives_an_update_of_the_other(files, command, refused, kernels):
    custom = kernels.read_bytes() + b"another"
    Path("custom.so").write_bytes(custom)
    refused("dump-kernel", "four", "--custom", saying="no custom-operator module")
    command("bundle", "update-custom", "four", "custom.so")
    command("bundle", "update-kernel", "four", kernels)
    command("bundle", "dump-kernel", "four")
    command("bundle", "dump-kernel", "four", "--custom", "-o", "dumped")
    assert Path("lib.so").read_bytes() == kernels.read_bytes()
    assert Path("dumped").read_bytes() == custom
    Path("empty.so").touch()
    refused("update-kernel", "four", "empty.so", saying="is empty")


@only_bundles
def test_each_network_of_a_bundle_keeps_its_module(files, refused, kernels):
    Path("second.so").write_bytes(kernels.read_bytes() + b"another")
    containers.update_module("four", kernels)
    containers.combine(["four", "other"], "both")
    containers.update_module("both", "second.so", network="beta")
    refused("dump-kernel", "both", saying="name a network")
    for network, module in (("alpha", kernels), ("beta", Path("second.so"))):
        dumped = containers.dump_module("both", "dumped", network=network)
        assert dumped.read_bytes() == module.read_bytes()


@pytest.mark.parametrize("name", ["../out.so", ".profile", "a\\b.so", "line\nbreak.so"])
def test_a_stored_name_is_not_a_path(files, refused, kernels, name):
    container = open_container("four")
    module = Module(name, memoryview(kernels.read_bytes()))
    with open("named", "wb") as file:
        container.with_module("kernel", module, container.stages).write(file)
    Path("inner").mkdir()
    refused("dump-kernel", "named", "-o", "inner", saying="not a plain file name")


def test_damaged_files(files, refused):
    data = Path("one").read_bytes()
    damaged = [data[:size] for size in (0, 3, 40, 100, len(data) // 2, len(data) - 1)]
    damaged += [b"other" + data[5:], data[:64] + b"\xff" * 4 + data[68:]]
    if files.is_bundle:
        damaged.append(data.replace(WEIGHT.tobytes(), bytes(16)))
    for content in damaged:
        Path("bad").write_bytes(content)
        refused("info", "bad", saying="bad: ")
        refused("extract", "bad", saying="bad: ")
        refused("combine", "four", "bad", saying="bad: ")


@only_bundles
def test_a_newer_version(files, refused):
    data = Path("one").read_bytes()
    Path("one").write_bytes(data[:8] + b"\3" + data[9:])
    refused("extract", "one", saying="format version 3")


def test_progress(files, command, monkeypatch):
    calls = []
    size = containers.combine(["one", "four"], progress=lambda *c: calls.append(c)).stat().st_size
    assert calls == sorted(calls) and calls[-1][0] == calls[-1][1] >= size // 2
    assert command("bundle", "combine", "one", "four").err == ""
    monkeypatch.setattr(progress, "SHOWN_FROM_BYTES", 1)
    assert command("bundle", "combine", "one", "four").err.endswith("MB: 100%\n")


@pytest.mark.parametrize(
    ("reason", "inputs"),
    [
        ("input_count", [("x", "int8", 0.5, 0), ("z", "int8", 0.5, 0)]),
        ("input_dtype", [("x", "uint8", 0.5, 0)]),
        ("input_scale", [("x", "int8", 0.25, 0)]),
        ("input_zero_point", [("x", "int8", 0.5, 1)]),
    ],
)
def test_the_stages_of_a_network_have_the_same_inputs(tmp_path, reason, inputs):
    for batch, ports in ((1, [("x", "int8", 0.5, 0)]), (2, inputs)):
        values = [g.input(name, (batch, 2), dtype, g.Quantization(*q)) for name, dtype, *q in ports]
        graph = g.Graph([g.transpose(value, (1, 0)) for value in values])
        pyloader.pack(graph, tmp_path / f"{batch}.prt")
    with pytest.raises(containers.CombineError) as caught:
        containers.combine([tmp_path / "1.prt", tmp_path / "2.prt"], tmp_path / "both.prt")
    assert caught.value.reason == reason
