"""Each form that a model comes in, the forms that are refused, and the build cache."""

import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyloader
from pyloader import Error, FormatError, UnsupportedError
from support import imitation, need_tool
from support.graphs import Graph, chain, load_json, weighted


@pytest.fixture(
    params=[
        "folder",
        "graph",
        "library",
        "misnamed",
        "single",
        "old single",
        "objects",
        "tvmc",
        "gzip",
    ]
)
def packaged(request, adder, tmp_path, w):
    form = request.param
    parts = {f"mod{path.suffix}": path.read_bytes() for path in adder.iterdir()}
    if form in ("tvmc", "gzip"):
        return imitation.write_tar(tmp_path / "model", parts, "w:gz" if form == "gzip" else "w")
    if form in ("single", "old single", "objects"):
        key = "GraphRuntimeFactory" if form == "old single" else "GraphExecutorFactory"
        blob = imitation.module_blob(weighted(), {"w": w}, key)
        built = imitation.library(tmp_path / "model", blob=blob, link=form != "objects")
        return (
            imitation.write_tar(built, {"lib0.o": built.read_bytes()})
            if form == "objects"
            else built
        )
    if form == "misnamed":
        for index, path in enumerate(list(adder.iterdir())):
            path.rename(adder / f"{index}.bin")
    return adder / {"graph": "graph.json", "library": "lib.so"}.get(form, "")


def test_packaging_runs_and_takes_other_params(packaged, x, w):
    assert_array_equal(pyloader.load(packaged).run(x), [x + w])
    assert_array_equal(pyloader.load(packaged, {"w": -w}).run(x), [x - w])


def test_inspecting_executes_nothing(packaged, tmp_path, monkeypatch, command):
    trace = tmp_path / "trace"
    monkeypatch.setenv("IMITATION_TRACE", str(trace))
    assert json.loads(command("info", packaged, "--json").out)["weights"][0]["name"] == "w"
    assert not trace.exists()
    pyloader.load(packaged)
    assert trace.exists()


def test_linked_params_are_looked_up(tmp_path, x, w):
    model = load_json(weighted(), lib=imitation.library(tmp_path / "lib.so", LINKED_STORAGE_ID=1))
    assert [spec.name for spec in model.inputs] == ["x"]
    assert_array_equal(model.run(x), [x + w])


@pytest.mark.parametrize(
    ("module", "words"),
    [
        ({"key": "VMExecutable"}, "Relay VM"),
        ({"key": "AotExecutorFactory"}, "AOT"),
        ({"imported": "cuda"}, "GPU.*cuda"),
        ({"imported": "opencl"}, "GPU.*opencl"),
    ],
)
def test_other_modules_are_refused_unexecuted(module, words, adder, tmp_path, monkeypatch):
    monkeypatch.setenv("IMITATION_TRACE", str(tmp_path / "trace"))
    imitation.library(adder / "lib.so", blob=imitation.module_blob(weighted(), {}, **module))
    for path in (adder, adder / "lib.so"):
        with pytest.raises(UnsupportedError, match=words):
            pyloader.load(path)
    assert not (tmp_path / "trace").exists()


def test_model_library_format_for_aot_is_refused(tmp_path):
    metadata = json.dumps({"modules": {"default": {"executors": ["aot"]}}}).encode()
    with pytest.raises(UnsupportedError, match="AOT"):
        pyloader.load(imitation.write_tar(tmp_path / "mlf.tar", {"./metadata.json": metadata}))


@pytest.mark.parametrize(
    ("attrs", "words"),
    [
        ({"storage_scope": ["list_str", ["", "global.texture"]]}, "texture"),
        ({"device_index": ["list_int", [2, 2]]}, "device type 2"),
    ],
)
def test_gpu_storage_is_refused(attrs, words, kernels):
    graph = Graph()
    with pytest.raises(UnsupportedError, match=words):
        pyloader.load(graph.package(graph.call("scale", graph.argument("x")), **attrs), lib=kernels)


def test_truncated_packaging_is_refused(adder, tmp_path, w):
    parts = {path.name: path.read_bytes() for path in adder.iterdir()}
    single = imitation.library(tmp_path / "a.so", blob=imitation.module_blob(weighted(), {"w": w}))
    for path in (single, imitation.write_tar(tmp_path / "a.tar", parts)):
        whole = path.read_bytes()
        for size in (0, 10, 600, len(whole) // 3):
            path.write_bytes(whole[:size])
            with pytest.raises(FormatError):
                pyloader.load(path)


def test_nothing_to_load(tmp_path):
    with pytest.raises(FormatError, match="holds no model"):
        pyloader.load(tmp_path)
    with pytest.raises(Error, match=r"cannot read.*absent"):
        pyloader.load(tmp_path / "absent")


@pytest.mark.parametrize("name", ["printf", "__tvm_module_ctx"])
def test_only_the_librarys_own_code_is_a_kernel(name, kernels):
    with pytest.raises(Error, match=f"missing functions: '{name}'"):
        load_json(chain(name), lib=kernels)


def test_params_round_trip(tmp_path, x):
    weights = {"b": x.reshape(2, 2).T, "a/é": np.array(3, np.float32)}
    pyloader.save_params(weights, tmp_path / "saved")
    assert (
        (tmp_path / "saved").read_bytes()
        == pyloader.save_params(weights)
        == imitation.params_blob(weights)
    )
    loaded = pyloader.load_params(tmp_path / "saved")
    assert list(loaded) == list(weights)
    np.testing.assert_equal(dict(loaded), weights)


def test_saved_package_loads(tmp_path, kernels, x, w):
    pyloader.Package(weighted(), {"w": w}).save(tmp_path)
    shutil.copy(kernels, tmp_path)
    assert_array_equal(pyloader.load(tmp_path).run(x), [x + w])


class TestBuildCache:
    SOURCE = """#include "tvm/runtime/c_runtime_api.h"
    TVM_DLL int fill(TVMValue *args) {
      *(float *)((DLTensor *)args[1].v_handle)->data = %s;
      return 0;
    }
    """

    @pytest.fixture(autouse=True)
    def counting_compiler(self, tmp_path, monkeypatch):
        self.folder, self.cache, self.log = tmp_path, tmp_path / "cache", tmp_path / "log"
        compiler = tmp_path / "counting-cc"
        compiler.write_text(f'#!/bin/sh\nprintf . >> "{self.log}"\nexec "{need_tool("cc")}" "$@"\n')
        compiler.chmod(0o755)
        monkeypatch.setenv("CC", str(compiler))
        monkeypatch.setenv("PACKRT_CACHE_DIR", str(self.cache))

    def builds_after_running(self, value):
        (self.folder / "fill.c").write_text(self.SOURCE % value)
        model = load_json(chain("fill", shape=()), lib=self.folder / "fill.c")
        assert model.run(0) == [value]
        return len(self.log.read_text())

    def test_each_source_is_built_once(self):
        assert [self.builds_after_running(value) for value in (1, 1, 2, 1)] == [1, 1, 2, 2]

    def test_damaged_entry_is_built_again(self):
        self.builds_after_running(1)
        (entry,) = self.cache.iterdir()
        entry.write_bytes(entry.read_bytes()[:-100])
        assert [self.builds_after_running(1) for _ in range(2)] == [2, 2]

    def test_folder_that_others_can_write_is_not_used(self):
        self.builds_after_running(1)
        self.cache.chmod(0o777)
        assert self.builds_after_running(1) == 2

    def test_compiler_error_is_shown(self):
        with pytest.raises(Error, match=r"(?s)building the kernels failed.*no_such_name"):
            self.builds_after_running("no_such_name")
        assert not list(self.cache.iterdir())

    def test_missing_compiler_is_named(self, monkeypatch):
        monkeypatch.setenv("CC", "no-such-cc")
        with pytest.raises(UnsupportedError, match=r"need a C compiler.*no-such-cc"):
            self.builds_after_running(1)
