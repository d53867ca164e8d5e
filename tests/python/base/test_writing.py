"""No writer replaces an input, or a file that the user did not name. All sync what they write."""

import json
import os
import shutil
import stat
import time
from pathlib import Path

import numpy as np
import pytest

import pyloader
from pyloader import containers
from support import DATA, DIGITS, linux_only, need_tool

INT8, FLOAT = (DATA / "tflite" / f"digits_{kind}.tflite" for kind in ("int8", "float32"))
BMODEL = DATA / "bmodel/expected/tpu_model/combine_default_name--bm_combined.bmodel"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(INT8, "m.tflite")
    np.save("x.npy", np.zeros((1, 8, 8, 1), np.int8))


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def refused(command):
    def run(*args, saying, status=1):
        before = contents()
        done = command(*args, status=status)
        assert saying in done.err + done.out
        assert contents() == before

    return run


@pytest.mark.parametrize("name", ["m.tflite", "hard", pytest.param("soft", marks=linux_only)])
@pytest.mark.parametrize("words", ["run -i x.npy -o", "info --svg", "info --dot", "pack -o"])
def test_a_command_keeps_its_model(refused, words, name):
    os.link("m.tflite", "hard")
    if name == "soft":
        os.symlink("m.tflite", "soft")
    first, *rest = words.split()
    refused(first, "m.tflite", *rest, name, saying="is an input")


def test_a_command_keeps_its_other_inputs(command, refused):
    refused("run", "m.tflite", "-i", "x.npy", "-o", "x.npy", saying="is an input")
    refused("pack", "m.tflite", "--reference", "x.npy", "-o", "x.npy", saying="is an input")
    command("convert", "m.tflite")
    for part in ("m/graph.json", "m/model.params"):
        refused("pack", "m", "-o", part, saying="is an input")
    refused("params", "convert", "m/model.params", "m/model.params", saying="is an input")
    command("pack", "m", "-o", "m.prt")
    refused("run", "m.prt", "-i", "x.npy", "-o", "m.prt", saying="is an input")
    refused("info", "m", "--dot", "a", "--svg", "a", saying="the same file", status=2)


def test_a_function_keeps_its_inputs():
    pyloader.pack("m.tflite", "a.prt")
    pyloader.pack("m.tflite", "b.prt")
    weight = containers.weights("a.prt")[0]["name"]
    with pytest.raises(pyloader.InputError, match="is an input"):
        pyloader.pack("m.tflite", "m.tflite")
    with pytest.raises(pyloader.InputError, match="is an input"):
        containers.update_weight("a.prt", weight, "b.prt", output="b.prt")
    assert Path("m.tflite").read_bytes() == INT8.read_bytes()


@pytest.mark.parametrize(
    "words",
    [
        "run . -i x.npy -o y.npz",
        "pack . -o m.prt",
        "convert m.tflite",
        "convert m.tflite -o out",
        "export . --target cortex-m4 -o .",
    ],
)
def test_a_command_can_be_repeated(command, words):
    command(*words.split())
    first = contents()
    command(*words.split())
    assert contents() == first


def test_another_model_is_not_replaced(command, refused):
    shutil.copytree(DIGITS, "m")
    command("pack", "m.tflite", "-o", "m.prt")
    refused("convert", "m.tflite", saying=f"would replace '{Path('m/graph.json')}'")
    refused("convert", "m.tflite", "-o", "m", saying="would replace")
    refused("unpack", "m.prt", "-o", "m", saying="would replace")
    shutil.rmtree("m")
    command("convert", FLOAT, "-o", "m")
    refused("convert", "m.tflite", saying="with -o")


@pytest.mark.parametrize("output", [(), ("-o", "m")])
def test_a_retrained_model_converts_again(command, output):
    command("convert", "m.tflite", *output)
    shutil.copy(FLOAT, "m.tflite")
    command("convert", "m.tflite", *output)
    assert pyloader.load("m").inputs[0].dtype == np.float32


@linux_only
def test_a_link_in_a_folder_is_not_written_through(command, refused):
    command("convert", FLOAT, "-o", "m")
    os.rename("m/model.params", "shared.params")
    os.symlink("../shared.params", "m/model.params")
    refused("convert", "m.tflite", "-o", "m", saying="would replace 'm/model.params'")


def test_another_caches_shards_are_not_replaced(command, refused):
    for name, value in (("a", 1), ("b", 2)):
        np.savez(name, w=np.full(4, value))
    command("params", "convert", "a.npz", "a.json")
    refused("params", "convert", "b.npz", "b.json", saying="params_shard_0.bin")
    command("params", "convert", "b.npz", "a.json")
    assert pyloader.load_params("a.json")["w"].tolist() == [2] * 4


def test_a_default_name_replaces_nothing(command, refused):
    command("pack", "m.tflite", "-o", "a.prt")
    for name in ("compilation.prt", "net0_stage0.prt"):
        command("pack", FLOAT, "-o", name)
    refused("bundle", "combine", "a.prt", saying="would replace")
    refused("bundle", "extract", "a.prt", saying="would replace")
    refused("tpu_model", "--combine", "a.prt", saying="would replace", status=255)


@pytest.mark.parametrize("action", ["extract", "combine"])
def test_a_bmodel_can_be_made_again_later(command, monkeypatch, action):
    command("bundle", action, BMODEL)
    monkeypatch.setattr(time, "ctime", lambda: "Thu Jan  1 00:00:00 2099")
    command("bundle", action, BMODEL)


EXPORT = ("export", "m.tflite", "--target", "cortex-m4", "-o", "out")


def edit(name):
    path = Path("out", name)
    path.write_text(text := f"{path.read_text()}// mine\n")
    return text


def as_first_released():
    """Its manifest has no digests, every file has the same notice, and the arena has no section."""
    manifest = json.loads(Path("out/export.json").read_text())
    del manifest["sha256"]
    Path("out/export.json").write_text(json.dumps(manifest))
    for path in (Path("out/main.c"), Path("out/port.c")):
        rest = path.read_text().partition("\n")[2].replace(" MODELS_IN_ARENA_SECTION", "")
        path.write_text(f"// Written by `packrt export`, which replaces it.\n{rest}")


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("flags", [(), ("--agent",), ("--agent", "--from-json")])
def test_export_keeps_what_was_edited_and_renews_the_rest(command, released, flags):
    command(*EXPORT, *flags)
    if released:
        as_first_released()
    mine = edit("port.c")
    Path("out/firmware.elf").write_text("mine")
    for _ in range(2):
        said = command(EXPORT[0], "other=m.tflite", *EXPORT[2:]).err
        assert f"kept '{Path('out/port.c')}'" in said and "main.c" not in said
    assert Path("out/port.c").read_text() == mine
    assert Path("out/firmware.elf").read_text() == "mine"
    assert "model_other_start" in Path("out/main.c").read_text()


def test_export_refuses_to_undo_other_edits(command, refused):
    command(*EXPORT)
    Path("out/firmware.elf").write_text("mine")
    refused(*EXPORT, "--build", saying="'firmware.elf'")
    edit("packrt/boards/cortex-m4.ld")
    refused(*EXPORT, saying="cortex-m4.ld")


def test_export_builds_the_edited_main_and_removes_only_its_own_firmware(command):
    need_tool("arm-none-eabi-gcc")
    command(*EXPORT)
    Path("out/mine.h").write_text('static const char *volatile mark = "a main of my own";\n')
    Path("out/main.c").write_text('#include "mine.h"\nint main(void) { return *mark; }\n')
    for _ in range(2):
        assert "kept 'out/main.c'" in command(*EXPORT, "--build").err
    assert b"a main of my own" in Path("out/firmware.elf").read_bytes()
    command(*EXPORT)
    assert not Path("out/firmware.elf").exists()


@linux_only
@pytest.mark.parametrize("size", [1, 17 << 20])
def test_a_file_is_synced_before_its_rename_and_its_folder_after(monkeypatch, size):
    synced = []

    def note(descriptor):
        facts = os.fstat(descriptor)
        synced.append((stat.S_ISDIR(facts.st_mode), os.path.exists("w.params")))

    monkeypatch.setattr(os, "fsync", note)
    pyloader.save_params({"w": np.zeros(size, np.uint8)}, "w.params")
    assert synced == [(False, False), (True, True)]
