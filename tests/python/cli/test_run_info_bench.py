"""packrt run, info and bench."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyloader
from support import DATA, packrt
from support.graphs import Graph, chain
from support.imitation import params_blob
from support.references import assert_outputs, recorded_outputs


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch, x):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", x)
    np.save("short.npy", x[:2])
    np.savez("named.npz", x=x)
    np.savez_compressed("unnamed.npz", x)
    np.save("objects.npy", np.array([{}]))
    (tmp_path / "empty.params").write_bytes(params_blob({}))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "named.npz").read_bytes()[:-30])


@pytest.mark.parametrize("case", ["wiring", "dtypes"])
def test_run_writes_tvms_outputs(command, case):
    arguments = ("run", DATA / case, "-i", DATA / case / "inputs.npz")
    command(*arguments, "-o", "out.npz", "--threads", 2)
    expected = recorded_outputs(DATA / case / "expected.npz")
    assert_outputs(recorded_outputs("out.npz"), expected, 1e-5)
    assert f"output{len(expected) - 1}" in command(*arguments).out
    assert "write an .npz" in command(*arguments, "-o", "out.npy", status=1).err


@pytest.mark.parametrize("given", ["x.npy", "x=x.npy", "named.npz", "unnamed.npz"])
def test_run_reads_each_form_of_input(command, adder, given, x, w):
    command("run", adder, "-i", given, "-o", "out.npy")
    assert_array_equal(np.load("out.npy"), x + w)


def test_run_prints_a_summary(command, adder):
    out = command("run", adder, "--params", "empty.params", "-i", "x.npy", "-i", "x.npy").out
    assert "float32[4]" in out and "values: 2 4 6 8" in out and "max 8 at index 3" in out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "no value for 'x'"),
        (["-i", "short.npy"], "must be float32[4]"),
        (["-i", "y=x.npy"], "no input 'y'"),
        (["-i", "absent.npy"], "absent.npy"),
        (["-i", "cut.npz"], "truncated"),
        (["-i", "objects.npy"], "Python objects"),
        (["-i", "empty.params"], "a TVM params file"),
        (["-i", "named.npz", "-i", "x=x.npy"], "twice"),
        (["-i", "x.npy", "--lib", "x.npy"], "expected a kernel library"),
        (["-i", "x.npy", "-o", "absent/out.npz"], "cannot write"),
    ],
)
def test_bad_input_exits_1_and_keeps_the_old_output(command, adder, tmp_path, arguments, words):
    (tmp_path / "out.npz").write_text("old")
    done = command("run", adder, "-o", "out.npz", *arguments, status=1)
    assert done.err.startswith("packrt: error: ") and words in done.err and not done.out
    assert (tmp_path / "out.npz").read_text() == "old"


@pytest.mark.parametrize(
    "line", ["", "fly", "run", "info m --what", "run m --threads 0", "bench m --runs few"]
)
def test_wrong_usage_exits_2(command, line):
    assert "usage: packrt" in command(*line.split(), status=2).err


def test_exit_status_reaches_the_shell():
    assert packrt("--version").stdout == f"packrt {pyloader.__version__}\n"
    assert [packrt(*line).returncode for line in (["info", "absent"], ["info"])] == [1, 2]


def test_info_describes_a_model(command, adder):
    facts = json.loads(command("info", adder, "--json").out)
    assert facts["inputs"] == [{"name": "x", "shape": [4], "dtype": "float32", "bytes": 16}]
    assert facts["functions"] == [{"name": "add", "calls": 1, "compiler": None}]
    assert (facts["weight_bytes"], facts["scratch_known"]) == (16, False)
    out = command("info", adder).out
    assert all(
        part in out for part in ("Inputs (1)", "Outputs (1)", "Weights (1)", "add", "Memory")
    )


def test_info_reads_a_lone_params_file(command, adder):
    path = adder / "model.params"
    assert command("info", path).out.splitlines()[1].split()[:3] == ["w", "float32", "[4]"]
    path.write_bytes(path.read_bytes()[:-1])
    assert "truncated" in command("info", path, status=1).err


def test_info_on_a_lone_graph_shortens_lists_and_escapes_names(command, tmp_path):
    graph = Graph()
    (tmp_path / "graph.json").write_bytes(
        graph.json(*(graph.argument(f"\x1b[2Jin{i}") for i in range(30)))
    )
    short, whole = (command("info", "graph.json", *more).out for more in ([], ["--all"]))
    assert "in29" not in short and "in29" in whole and "\x1b" not in short + whole


def test_info_measures_scratch(command, tmp_path, kernels):
    (tmp_path / "graph.json").write_bytes(chain("reverse"))
    facts = json.loads(
        command("info", "graph.json", "--lib", kernels, "--measure-scratch", "--json").out
    )
    assert facts["scratch_known"] and facts["tensor_bytes"] > 4096


def test_bench(command, adder):
    report = json.loads(command("bench", adder, "--runs", 5, "--threads", 2, "--json").out)
    assert (report["runs"], report["threads"]) == (5, 2)
    assert [node["function"] for node in report["nodes"]] == ["add"]
    assert (
        report["latency_us"]["best"]
        <= report["latency_us"]["median"]
        <= report["latency_us"]["p90"]
    )
    assert "3 runs on the inputs" in command("bench", adder, "--runs", 3, "-i", "x.npy").out
    assert "must be float32[4]" in command("bench", adder, "-i", "short.npy", status=1).err
