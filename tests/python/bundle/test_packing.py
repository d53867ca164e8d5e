"""Packing, unpacking, checking and changing bundles."""

import json
from dataclasses import replace

import numpy as np
import pytest

import pyloader
from pyloader.api.pack_options import PackOptions
from pyloader.api.packing import build_bundle
from pyloader.bundle import rules
from pyloader.bundle.bundle import Bundle, open_bundle
from pyloader.bundle.container import Module
from pyloader.bundle.running import bundle_model
from pyloader.inspection.outline import Outline
from pyloader.targets.cpus import this_machine
from support import DATA, DIGITS, imitation
from support.graphs import Graph, chain, weighted

INT8 = DATA / "tflite" / "digits_int8.tflite"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.prt"


def packed(models, **options):
    return build_bundle(models, PackOptions(**options))


def test_packing_is_reproducible(tmp_path, path, monkeypatch):
    results = []
    for attempt in "ab":
        monkeypatch.setenv("PACKRT_CACHE_DIR", str(tmp_path / attempt))
        pyloader.pack({"compiled": DIGITS, "tflite": INT8}, path)
        results.append(path.read_bytes())
    assert results[0] == results[1] == packed(path).to_bytes()


def test_stages_come_out_as_they_went_in_and_share_weights(adder, w):
    portable = packed(pyloader.Package(weighted(), {"w": w}), name="portable")
    native = packed(adder)
    both = rules.combined([portable, native])
    assert (portable.target, both.target) == ("any", this_machine())
    assert both.to_bytes().count(w.tobytes()) == 1
    assert [part.to_bytes() for part in rules.extracted(both).values()] == [
        portable.to_bytes(),
        native.to_bytes(),
    ]


def test_a_board_gets_source_and_the_least_alignment(path, command):
    for model, alignment in ((DIGITS, 16), (INT8, 8)):
        command("pack", model, "--target", "cortex-m4", "-o", path)
        bundle = open_bundle(path)
        assert bundle.summary()["alignment"] == alignment
        assert ((DIGITS / "kernels.c").read_bytes() in path.read_bytes()) == (model == DIGITS)
        if model == DIGITS:
            with pytest.raises(pyloader.UnsupportedError, match=f"cortex-m4.*{this_machine()}"):
                pyloader.load(path)
        simulated = bundle_model(bundle) if model == DIGITS else pyloader.load(path)
        image = np.ones(simulated.inputs[0].shape, simulated.inputs[0].dtype)
        np.testing.assert_array_equal(simulated.run(image), pyloader.load(model).run(image))
        facts = json.loads(command("info", path, "--json").out)
        assert facts["inputs"][0]["name"] == "image"
        assert facts["tensor_bytes"] < facts["ram_bytes"] < simulated.ram_bytes


def test_a_bare_bundle_has_only_what_a_device_reads():
    bundle = packed(DIGITS, target="rv32", bare=True, alignment=32)
    sizes = bundle.stages[0].part_sizes()
    assert [part for part, size in sizes.items() if size] == ["plan", "weights"]
    assert bundle.summary()["alignment"] == 32


def test_packing_runs_nothing_unless_asked(adder, path, monkeypatch, x):
    trace = adder / "trace"
    monkeypatch.setenv("IMITATION_TRACE", str(trace))
    pyloader.pack(adder, path)
    assert not trace.exists()
    pyloader.pack(adder, path, reference_inputs=x)
    assert trace.exists()


def test_measured_scratch_is_planned(tmp_path, kernels, path, command):
    (tmp_path / "graph.json").write_bytes(chain("reverse"))
    command("pack", tmp_path, "--lib", kernels, "--measure-scratch", "-o", path)
    assert pyloader.load(path).nodes[0].scratch_bytes == 4096


def test_linked_params_are_stored(tmp_path, path, x, w):
    library = imitation.library(tmp_path / "lib.so", LINKED_STORAGE_ID=1)
    pyloader.pack(pyloader.Package(weighted()), path, lib=library)
    np.testing.assert_array_equal(pyloader.load(path).run(x)[0], x + w)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "rv32"}, "kernels are for .*, but the target is rv32"),
        ({"target": "z80"}, "no target 'z80'"),
        ({"name": ""}, "printable"),
        ({"dynamic_axes": [1]}, "has no axis 1"),
        ({"dynamic_axes": {"y": [0]}}, "no input or output 'y'"),
        ({"dynamic_axes": {"x": {0: "n"}, "output0": {0: "m"}}}, "no input has .* 'm'"),
        ({"shapes": [{}, {}]}, "duplicate stage"),
        ({"reference_inputs": np.zeros(3, "f4")}, r"must be float32\[4\]"),
    ],
)
def test_bad_options_write_nothing(adder, path, options, message):
    with pytest.raises(pyloader.Error, match=message):
        pyloader.pack(adder, path, **options)
    assert not path.exists()


@pytest.mark.parametrize("strip", [False, True])
def test_unpacking_gives_a_model_back(adder, path, tmp_path, command, x, w, strip):
    pyloader.pack({"adder": adder, "digits": INT8}, path, strip_graph=strip)
    assert (b"arg_nodes" not in path.read_bytes()) == strip
    first, second = command("unpack", path, "-o", tmp_path / "out").out.split()
    np.testing.assert_array_equal(pyloader.load(first).run(x)[0], x + w)
    assert (tmp_path / "out/net0_stage0/model.params").read_bytes() == imitation.params_blob(
        {"w": w}
    )
    data, model = np.load(INT8.with_suffix(".npz")), pyloader.load(second)
    np.testing.assert_array_equal(model.run(data["input0"][0])[0], data["output0"][0])
    assert model.outputs == pyloader.load(INT8).outputs


def test_a_stripped_graph_is_rebuilt_with_its_wiring():
    graph = Graph()
    halves = graph.call_many("split", [graph.argument("x", (2, 4))], [(2, 2)] * 2, Compiler="npu")
    view = graph.call("__nop", halves[1])
    flat = graph.call(
        "f", halves[1], graph.argument("y", (), "int8x4"), shape=(2, 2), flatten_data="1"
    )
    original = json.loads(graph.json(flat, view, halves[0]))
    (stage,) = packed(graph.package(flat, view, halves[0]), strip_graph=True).stages
    rebuilt = json.loads(stage.package().graph_json)
    storage = rebuilt["attrs"].pop("storage_id")[1]
    del original["attrs"]["storage_id"]
    assert rebuilt == original
    assert storage[2] == storage[3] and len(set(storage)) == 5


def test_reused_inputs_end_at_their_last_use():
    package = pyloader.Package(chain("f", "f", "f", shape=(256,)))
    kept, reused = (packed(package, reuse_inputs=reuse).stages[0] for reuse in (False, True))
    assert (kept.plan.arenas[1], reused.plan.arenas[1]) == (3072, 2048)
    assert [Outline(s.plan, s.output_specs).blocks()[0].last for s in (kept, reused)] == [4, 1]


def test_check_finds_a_changed_kernel(tmp_path, path, kernels, command, x):
    (tmp_path / "graph.json").write_bytes(chain("scale"))
    np.save(tmp_path / "x.npy", x)
    arguments = ("pack", f"net={tmp_path}", "--lib", kernels, "-o", path)
    command(*arguments)
    assert "no reference data" in command("check", path, status=1).err
    command(*arguments, "--reference", tmp_path / "x.npy")
    assert (2 * x).tobytes() in path.read_bytes()
    assert command("check", path).out == "'net' stage 0: ok\n"
    near = imitation.library(tmp_path / "near.so", FACTOR=2.001)
    pyloader.pack(path, path, lib=near)
    assert "4 of 4 values differ" in command("check", path, status=1).out
    assert pyloader.check(path, tolerance=1e-3) and not pyloader.check(path, tolerance=1e-5)


def test_the_command_makes_dynamic_stages(path, command):
    shapes = ("--shape", "image=1,8,8,1", "--shape", "image=4,8,8,1")
    command("pack", INT8, *shapes, "--dynamic", "image:0=n", "--dynamic", "output0:0=n", "-o", path)
    assert pyloader.load(path).run(np.zeros((2, 8, 8, 1), "i1"))[0].shape == (2, 10)


def test_a_new_weight_drops_stale_references_and_spares_other_networks(adder, x, w):
    bundle = packed({"a": adder, "b": adder}, reference_inputs=x)
    first = bundle.stages[0]
    (weight,) = first.weights()
    with pytest.warns(UserWarning, match="dropped the reference outputs of 'a'"):
        changed = bundle.with_weight(weight, memoryview(x.tobytes()), [first])
    assert [any(stage.references()) for stage in changed.stages] == [False, True]
    np.testing.assert_array_equal(
        [bundle_model(changed, n).run(x)[0] for n in "ab"], [x + x, x + w]
    )
    with pytest.raises(pyloader.InputError, match="the new one has 8"):
        bundle.with_weight(weight, memoryview(bytes(8)), [first])
    for other in ({"dtype": "int32"}, {"shape": (2, 2)}):
        with pytest.raises(pyloader.InputError, match=r"is float32\[4\], not"):
            bundle.with_weight(replace(weight, **other), weight.data, [first])


@pytest.mark.parametrize(("name", "source"), [("w", "v"), ("v", "w")])
def test_an_unknown_layout_is_neither_updated_nor_unpacked(adder, path, name, source):
    stage = packed(adder).stages[0].noting(derived={name: {"layout": "tiled", "from": [source]}})
    bundle = Bundle(this_machine(), [stage])
    with pytest.raises(pyloader.UnsupportedError, match="'tiled'"):
        bundle.with_weight(stage.weights()[0], memoryview(bytes(16)), [stage])
    path.write_bytes(bundle.to_bytes())
    with pytest.raises(pyloader.UnsupportedError, match="'tiled'"):
        pyloader.unpack(path, path.parent / "out")


def test_a_new_library_gets_the_alignment_that_it_needs(kernels, x, w):
    bundle = packed(pyloader.Package(weighted(), {"w": w}), alignment=8)
    changed = bundle.with_module(
        "kernel", Module("lib.so", memoryview(kernels.read_bytes())), bundle.stages
    )
    assert changed.target == this_machine() and changed.summary()["alignment"] >= 64
    np.testing.assert_array_equal(bundle_model(changed).run(x)[0], x + w)
