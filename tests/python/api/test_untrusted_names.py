"""Names come from files, so none may steer a terminal, a compiler, a path or the build cache."""

import json
import os
import re
import stat
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyloader
from pyloader.bundle.bundle import Bundle, open_bundle
from support import imitation, need_tool, run
from support.graphs import Graph, weighted

NAMES = {
    "quotes": "a\"b'c\\",
    "newlines": "a\r\n#error injected\nmessage(FATAL_ERROR injected)",
    "comment": "*/ injected /* ??/",
    "path": "../../escaped",
    "absolute": "/escaped",
    "escape": "\x1b]0;title\x07\x1b[2J\x9b\u202e",
    "shell": "$(touch injected) `touch injected` ${X};",
    "option": "-Wl,-o,injected",
}
SOURCE = b"""#include "tvm/runtime/c_runtime_api.h"
int add(TVMValue *args, int *codes, int count, TVMValue *result, int *code, void *context) {
  float *data[3];
  for (int i = 0; i < 3; i++) data[i] = ((DLTensor *)args[i].v_handle)->data;
  for (int i = 0; i < 4; i++) data[2][i] = data[0][i] + data[1][i];
  return 0;
}
"""
STEERING = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|^(#error|message.FATAL)", re.MULTILINE)


@pytest.fixture(params=NAMES.values(), ids=NAMES)
def name(request):
    return request.param


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """The current folder, deep enough to catch what climbs out of it."""
    folder = tmp_path / "a" / "b" / "c"
    folder.mkdir(parents=True)
    monkeypatch.chdir(folder)
    yield folder
    strays = [p for p in tmp_path.rglob("*") if p.is_file() and folder not in p.parents]
    assert not strays and not list(tmp_path.rglob("injected"))


def named_model(name, w, function="add"):
    graph = Graph()
    total = graph.call(function, graph.argument(f"{name} x"), graph.argument(f"{name} w"))
    graph.nodes[-1]["name"] = f"{name} node"
    folder = Path("model")
    folder.mkdir()
    (folder / "graph.json").write_bytes(graph.json(total))
    weights = {f"{name} w": w, name: w}
    (folder / "model.params").write_bytes(imitation.params_blob(weights))
    (folder / "lib.c").write_bytes(SOURCE)
    return folder


def test_no_command_prints_a_name_raw(command, workplace, name, x, w):
    model = named_model(name, w)
    np.save("x.npy", x)
    pyloader.pack(model, "a.prt", reference_inputs=x)
    # Packing refuses some of these names, but another writer might not.
    packed = open_bundle("a.prt")
    renamed = Bundle(packed.target, [packed.stages[0].changed(network=name)])
    Path("a.prt").write_bytes(renamed.to_bytes())
    pyloader.save_params({name: 2 * w}, "other.params")
    lines = {
        0: [
            "run model -i x.npy",
            "run a.prt -i x.npy",
            "bench model --runs 1 --all",
            "info model --all --measure-scratch",
            "info model --graph",
            "info model --json",
            "info a.prt --all",
            "params list model/model.params",
            "params explain model/model.params",
            "params convert model/model.params cache",
            "params list cache",
            "check a.prt",
            "unpack a.prt -o unpacked",
            "bundle info a.prt",
            "bundle print a.prt",
            "bundle weights a.prt",
            "bundle extract a.prt",
            "bundle dump-kernel a.prt",
            "tpu_model --info a.prt",
            "tpu_model --print a.prt",
            "tpu_model --weight a.prt",
        ],
        1: [
            "run model",
            "run a.prt --network other",
            "params diff model/model.params other.params",
            "bundle combine a.prt a.prt -o twice.prt",
            "bundle update-weight a.prt a.prt --name other",
        ],
    }
    for status, some in lines.items():
        for line in some:
            printed = command(*line.split(), status=status)
            assert not STEERING.search(printed.out + printed.err), line
    assert list(pyloader.load_params("cache")) == [f"{name} w", name]
    assert_array_equal(pyloader.load("unpacked").run({f"{name} x": x}), [x + w])


def test_a_missing_function_is_named_safely(command, workplace, name, w):
    model = named_model(name, w, function=name)
    export = ("export", model, "--target", "rv32", "-o", "out")
    for words in (("run", model), ("bench", model), export):
        printed = command(*words, status=1)
        assert not STEERING.search(printed.out + printed.err), words


def test_exported_names_stay_inside_strings(command, workplace, name, x, w):
    model = named_model(name, w)
    network = "".join(filter(str.isprintable, name))
    made = pyloader.export({network: model}, "out", target="rv32")
    (macro,) = map(str.upper, made.arenas)
    Path("use.c").write_text(
        '#include <stdio.h>\n#include "models.h"\n'
        f'int main(void) {{ printf("%s|%s", MODEL_{macro}_NETWORK, MODEL_{macro}_INPUT0_NAME); }}'
    )
    flags = ["-std=c11", "-Wall", "-Werror", "-Iout", "-Iout/packrt/include"]
    run(need_tool("cc"), *flags, "-Iout/packrt/abi/include", "-fsyntax-only", "out/models.c")
    run("cc", *flags, "use.c", "-o", "use")
    assert subprocess.check_output(["./use"]).decode() == f"{network}|{name} x"
    for listing in ("CMakeLists.txt", "sources.txt"):
        assert not re.search("injected|escaped", Path("out", listing).read_text())


def test_an_archive_writes_nothing_and_follows_no_link(workplace, name, x, w):
    parts = {f"{name}.json": weighted(), f"{name}.c": SOURCE}
    path = imitation.write_tar(Path("m.tar"), parts)
    Path("outside.params").write_bytes(imitation.params_blob({"w": w}))
    with tarfile.open(path, "a") as archive:
        link = tarfile.TarInfo("model.params")
        link.type, link.linkname = tarfile.SYMTYPE, str(workplace / "outside.params")
        archive.addfile(link)
    model = pyloader.load(path)
    assert [spec.name for spec in model.inputs] == ["x", "w"]
    assert_array_equal(model.run([x, w]), [x + w])
    assert sorted(os.listdir()) == ["m.tar", "outside.params"]


LOAD = """
import json, sys, numpy as np, pyloader
print(json.dumps(pyloader.load(sys.argv[1]).run(np.float32([1, 2, 3, 4]))[0].tolist()))
"""


@pytest.fixture
def unbuilt(adder, tmp_path, monkeypatch):
    """`x + w` with its kernels as an object, and an empty place for the cache."""
    (adder / "lib.so").unlink()
    imitation.library(adder / "lib.o", link=False)
    monkeypatch.setenv("PACKRT_CACHE_DIR", str(tmp_path / "cache"))
    return adder


def test_processes_fill_a_private_cache_at_once(unbuilt, tmp_path, monkeypatch, x, w):
    command = [sys.executable, "-c", LOAD, unbuilt]
    children = [subprocess.Popen(command, stdout=subprocess.PIPE, umask=0) for _ in range(4)]
    assert [json.loads(child.communicate()[0]) for child in children] == [(x + w).tolist()] * 4
    assert len(list((tmp_path / "cache").iterdir())) == 1
    assert stat.S_IMODE((tmp_path / "cache").stat().st_mode) == 0o700
    monkeypatch.setenv("PATH", "")
    assert_array_equal(pyloader.load(unbuilt).run(x), [x + w])


def test_a_cache_that_others_can_write_is_not_read(unbuilt, tmp_path, monkeypatch):
    pyloader.load(unbuilt)
    (tmp_path / "cache").chmod(0o770)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(pyloader.UnsupportedError, match="need a C compiler"):
        pyloader.load(unbuilt)


def test_a_damaged_cache_entry_is_built_again(unbuilt, tmp_path, x, w):
    pyloader.load(unbuilt)
    (entry,) = (tmp_path / "cache").iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(whole[: len(whole) // 2])
    assert_array_equal(pyloader.load(unbuilt).run(x), [x + w])
    assert len(entry.read_bytes()) == len(whole)
