"""`packrt tpu_model` against the recorded answers of the vendor's tool."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest

from pyloader import __version__, pack
from pyloader.cli import main
from support import DATA, DIGITS, SHARED, bmodels, packrt, shared
from support.bmodels import load, stages

LOCAL = DATA / "bmodel"
SOURCE = SHARED / "bmodel" if (SHARED / "bmodel").exists() else LOCAL
CASES = {
    case["name"]: case
    for case in json.loads((SOURCE / "cases.json").read_text())["cases"]
    if case["tool"] == "tpu_model"
}


def snapshot():
    return {str(path): path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture
def tool(tmp_path, monkeypatch, capsys):
    """Runs in a folder with a copy of the samples. Gives the exit code, text and changed files."""
    monkeypatch.chdir(tmp_path)
    for path in (SOURCE / "samples").rglob("*"):
        if path.is_file():
            copy = Path(str(path.relative_to(SOURCE)).replace(".so.txt", ".so"))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)

    def call(*words):
        before = snapshot()
        status = main(["tpu_model", *map(str, words)])
        text, call.errors = capsys.readouterr()
        after = snapshot()
        assert before.keys() <= after.keys() and "internal error" not in call.errors
        assert status == 0 or before == after
        return status, text, {k for k, v in after.items() if v is not False and before.get(k) != v}

    return call


def input_models(case):
    words = [case["copy_first"].get(word, word) for word in case["argv"][1:]]
    paths = [SOURCE / word for word in words if "samples/" in word]
    paths = [path / "compilation.bmodel" if path.is_dir() else path for path in paths]
    return [load(path) for path in paths if path.suffix == ".bmodel"]


def replay(tool, case):
    for name, source in case["copy_first"].items():
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copyfile(source, name)
    return tool(*case["argv"])


def matches(tool, case, mend=lambda model: None):
    """`mend` turns the vendor's faulty model into the right one."""
    status, text, changed = replay(tool, case)
    assert (status, text) == (case["exit"], (SOURCE / case["stdout"]).read_text())
    assert changed == set(case["produced"])
    for name, recorded in case["produced"].items():
        if not name.endswith(".bmodel"):
            assert Path(name).read_bytes() == (SOURCE / recorded).read_bytes()
            continue
        if recorded:
            expected = load(SOURCE / recorded, new_fields=False)
            mend(expected)
            assert load(name, new_fields=False) == expected
        if case["argv"][0] != "--update_weight":
            given = [stage for model in input_models(case) for stage in stages(model)]
            assert all(stage in given for stage in stages(load(name)))


def gives_the_vendors_answer(tool, case):
    """Not where the vendor's model differs from run to run, and so has no recording."""
    status, text, changed = replay(tool, case)
    recorded = case["exit"], (SOURCE / case["stdout"]).read_text(), set(case["produced"])
    return (status, text, changed) == recorded and all(
        path and load(name) == load(SOURCE / path)
        for name, path in case["produced"].items()
        if name.endswith(".bmodel")
    )


def keeps_modules(tool, case):
    def mend(model):
        for role in ("kernel", "cpuop"):
            given = [source[role] for source in input_models(case)]
            if not model[role]["data"] and (kept := [m for m in given if m["data"]]):
                model[role] = {"name": kept[0]["name"], "data": kept[0]["data"]}

    matches(tool, case, mend)


def extracts_whole(tool, case):
    (source,) = input_models(case)

    def mend(model):
        model["kernel"] = {key: source["kernel"][key] for key in ("name", "data")}
        model.update(cpuop=source["cpuop"], devices=source["devices"])

    matches(tool, case, mend)
    assert [s for name in case["produced"] for s in stages(load(name))] == stages(source)


def keeps_everything(tool, case):
    assert replay(tool, case)[::2] == (0, {"out.bmodel"})
    assert [load("out.bmodel")] == input_models(case)


def keeps_relocations(tool, case):
    keeps_everything(tool, case)
    assert re.search(r"'relocations': \[\(", str(load("out.bmodel")))


def refreshes_check_codes(tool, case):
    expected = (SOURCE / case["produced"]["m.bmodel"]).read_bytes()
    for stage in stages(bmodels.decode(expected)):
        weights = stage["coeff"]
        expected = expected.replace(weights["code"], hashlib.sha256(weights["data"]).digest())
    assert replay(tool, case) == (0, (SOURCE / case["stdout"]).read_text(), {"m.bmodel"})
    assert Path("m.bmodel").read_bytes() == expected


def refuses(cause):
    def check(tool, case):
        status, text, _ = replay(tool, case)
        assert status == 255 and text and re.search(cause, text + tool.errors)

    return check


def gives_own_version(tool, case):
    assert replay(tool, case) == (0, f"packrt {__version__}\n", set())


def uses_the_manuals_name(tool, case):
    name = "compilation.bmodel"
    assert replay(tool, case) == (0, f"Success: combined to [{name}].\n", {name})
    recorded = SOURCE / case["produced"]["bm_combined.bmodel"]
    assert load(name, new_fields=False) == load(recorded, new_fields=False)


EXCEPTIONS = {
    "version": gives_own_version,
    "combine_default_name": uses_the_manuals_name,
    "combine_different_chips": refuses("'BM1684X', 'BM1688'"),
    "combine_different_chips_same_name": refuses("'BM1684X', 'BM1688'"),
    "info_bad_empty": refuses("neither a bundle"),
    "info_bad_magic": refuses("neither a bundle"),
    "info_bad_truncated": refuses("truncated"),
    "info_bad_root_offset": refuses("damaged"),
    "info_bad_missing": refuses("open failed"),
    "combine_missing_input": refuses(r"File\[samples/missing.bmodel\] open failed"),
    "combine_input_name_differs": refuses(r"name is not the same, \[image\] vs \[[a-z]"),
    "combine_output_name_differs": refuses("output names"),
    "combine_dir_duplicate_stage": refuses("tensor shape should not be the same"),
    "update_weight_no_weights": refuses("get dst weight failed"),
    "combine_bm1690_alone": keeps_everything,
    "combine_reloc_alone": keeps_relocations,
    "combine_cpuop_first": keeps_modules,
    "kernel_update_with_cpuop": keeps_modules,
    "custom_ap_update_with_kernel": keeps_modules,
    **{f"extract_{x}": extracts_whole for x in ("multi", "multi_dyn", "ioalone", "bm1690")},
    **{
        f"update_weight_{x}": refreshes_check_codes
        for x in ("basic", "other_offset_decimal", "shared_block", "other_net")
    },
}


@pytest.mark.parametrize("name", CASES)
def test_recorded_case(tool, name):
    assert name in EXCEPTIONS or "vendor_defect" not in CASES[name], "do not copy this fault"
    EXCEPTIONS.get(name, matches)(tool, CASES[name])


@pytest.mark.parametrize("name", EXCEPTIONS)
def test_we_depart_from_the_vendor_only_for_its_faults_and_three_choices(tool, name):
    if name not in CASES:
        shared("bmodel", "cases.json")
    choices = {"version", "combine_default_name", "combine_different_chips_same_name"}
    assert "vendor_defect" in CASES[name] or name in choices
    assert not gives_the_vendors_answer(tool, CASES[name]), "this needs no exception"


def test_the_vendors_program_opens_what_we_write(tool):
    model_tool = bmodels.model_tool()
    written = 0
    for case in CASES.values():
        for name in replay(tool, case)[2] if case["produced"] else ():
            if name.endswith(".bmodel"):
                ours = load(name)
                listed = re.findall(r"net \d+: \[(.*)\]", model_tool("--info", name))
                assert listed == [net["name"] for net in ours["net"]]
                model_tool("--combine", name, "-o", "again.bmodel")
                assert load("again.bmodel")["net"] == ours["net"]
                written += 1
    assert written >= 10


def test_exit_code_of_the_process():
    done = packrt("tpu_model", "--nonsense")
    assert done.returncode == 255 and done.stdout.startswith("Usage:")
    assert "tpu_model" in packrt("--help").stdout


def test_a_default_name_never_replaces_an_input(tool):
    shutil.copy("samples/alpha_b1.bmodel", "compilation.bmodel")
    assert tool("--combine", "./compilation.bmodel", "samples/alpha_b4.bmodel")[0] == 255
    shutil.copytree("samples/alpha_b1_dir", "bm_combined")
    assert tool("--combine_dir", "bm_combined", "samples/alpha_b4_dir")[0] == 255
    shutil.copy("samples/alpha_b1.bmodel", "bm_net0_stage0.bmodel")
    assert tool("--extract", "bm_net0_stage0.bmodel")[0] == 255
    words = "compilation.bmodel", "samples/alpha_b4.bmodel", "-o", "compilation.bmodel"
    assert tool("--combine", *words)[0] == 0
    assert len(stages(load("compilation.bmodel"))) == 2


@pytest.mark.parametrize("name", [b"../evil.so", b".hidden.so", b"ev\x1b[1ml.so"])
def test_a_stored_name_is_not_trusted(tool, name):
    data = Path("samples/alpha_b1.bmodel").read_bytes()
    Path("m.bmodel").write_bytes(data.replace(b"dummy_a.so", name))
    status, text, _ = tool("--kernel_dump", "m.bmodel", "-o", "samples")
    assert status == 255 and "not a plain file name" in tool.errors
    assert "\x1b" not in text + tool.errors + tool("--info", "m.bmodel")[1]
    assert tool("--kernel_dump", "m.bmodel", "-o", "k.so")[::2] == (0, {"k.so"})


@pytest.mark.parametrize(
    "words",
    [
        "--info",
        "--combine",
        "--combine_dir -o out",
        "--kernel_dump samples/alpha_b1.bmodel -o",
        "--kernel_update samples/alpha_b1.bmodel",
        "--dump samples/alpha_b1.bmodel -1 4 out",
        "--dump samples/alpha_b1.bmodel 0 4k out",
        "--dump samples/alpha_b1.bmodel 0 4 samples/alpha_b1.bmodel",
        "--dump samples/alpha_b1.bmodel 0xffffffffffffffff 2 out",
        "--combine samples/alpha_b1.bmodel -o absent/out.bmodel",
        "--extract samples",
    ],
)
def test_wrong_arguments(tool, words):
    status, text, _ = tool(*words.split())
    assert status == 255 and text


def test_the_same_flags_work_on_bundles(tool):
    for name in ("one", "two"):
        pack(DIGITS, f"{name}.prt", name=name)
    done = "Success: combined to [compilation.prt].\n"
    assert tool("--combine", "one.prt", "two.prt") == (0, done, {"compilation.prt"})
    assert "net 1: [two]  static" in tool("--info", "compilation.prt")[1]
    assert json.loads(tool("--print", "compilation.prt")[1])
    assert tool("--combine", "one.prt", "samples/plain.bmodel", "-o", "out")[0] == 255
    assert "duplicate" in tool("--combine", "one.prt", "one.prt", "-o", "out")[1]

    name, start, end = re.search(
        r"(\S+) : \[(\w+), (\w+)\)", tool("--weight", "one.prt")[1]
    ).groups()
    assert tool("--dump", "one.prt", start, int(end, 16) - int(start, 16), "weight")[0] == 0
    original, weight = Path("one.prt").read_bytes(), Path("weight").read_bytes()
    assert weight == original[int(start, 16) : int(end, 16)]
    assert tool("--update_weight", "compilation.prt", "two", name, "one.prt", "one", start)[0] == 0
    assert tool("--kernel_dump", "compilation.prt", "-o", "k.so")[::2] == (0, {"k.so"})
    assert Path("k.so").read_bytes() in original

    assert tool("--extract", "compilation.prt")[::2] == (0, {"net0_stage0.prt", "net1_stage0.prt"})
    assert Path("net0_stage0.prt").read_bytes() == original
