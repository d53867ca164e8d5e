"""Writes that are cut short, data races and leaks."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from support import DATA, ROOT, imitation, need_tool, run
from support.graphs import Graph

STRESS = ROOT / "tests" / "c" / "stress"
TFLITE = DATA / "tflite" / "digits_int8.tflite"
OLD = b"the old contents"

# A command, and a file that it replaces.
WRITES = [
    ("run adder -i x.npy -o out/y.npz", "y.npz"),
    ("run adder -i x.npy -o out/y.npy", "y.npy"),
    ("info adder --dot out/g.dot", "g.dot"),
    ("info adder --svg out/g.svg", "g.svg"),
    ("params convert adder/model.params out/w.params", "w.params"),
    ("params convert adder/model.params out/w.npz", "w.npz"),
    ("params convert adder/model.params out/w.safetensors", "w.safetensors"),
    ("params convert adder/model.params out", "params_shard_0.bin"),
    ("convert digits.tflite -o out", "graph.json"),
    ("pack adder -o out/a.prt", "a.prt"),
    ("unpack a.prt -o out", "graph.json"),
    ("export digits.tflite --target cortex-m4 -o out", "models.c"),
    ("bundle extract a.bmodel -o out", "bm_net0_stage0.bmodel"),
    ("bundle combine a.prt -o out/a.prt", "a.prt"),
    ("bundle dump-kernel a.prt -o out/k.so", "k.so"),
    ("bundle update-kernel a.prt adder/lib.so -o out/a.prt", "a.prt"),
    ("bundle update-kernel out/a.bmodel adder/lib.so", "a.bmodel"),
]

# Runs each command in a fork, which gets the signal once it has begun to write a file. With no
# signal, its files cannot pass a size.
CUT_SHORT = """
import io, json, os, resource, signal, sys
from pyloader.cli import main

def strike(frame, event, function):
    writes = event == "c_return" and function.__name__ == "write"
    if writes and isinstance(function.__self__, io.BufferedWriter):
        function.__self__.flush()
        signal.raise_signal(fault)

fault, results = int(sys.argv[1]), []
for folder, words in json.loads(sys.argv[2]):
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.chdir(folder)
        os.dup2(writer, 1), os.dup2(writer, 2)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if fault:
            sys.setprofile(strike)
        else:
            resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[3]),) * 2)
        # A library is loaded from a copy in memory, which the limit would stop too.
        from pyloader import register_function
        register_function("add", lambda x, w, out: x + w)
        os._exit(main(words))
    os.close(writer)
    with open(reader) as pipe:
        results.append((pipe.read(), os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])))
print(json.dumps(results))
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("fault", "status"),
    [(0, 1), (signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)],
    ids=["full disk", "kill", "Ctrl-C"],
)
def test_a_write_that_is_cut_short_leaves_the_old_files(tmp_path, adder, x, fault, status):
    # An unused weight makes each form of the params long enough to be cut.
    (adder / "model.params").write_bytes(imitation.params_blob({"w": x, "more": np.tile(x, 20)}))
    start = tmp_path / "start"
    shutil.copytree(adder, start / "adder")
    (start / "adder" / "lib.so").unlink()
    np.save(start / "x.npy", x)
    pyloader.pack(adder, start / "a.prt")
    shutil.copyfile(TFLITE, start / "digits.tflite")
    shutil.copyfile(DATA / "bmodel" / "samples" / "alpha_b1.bmodel", start / "a.bmodel")
    jobs, before = [], []
    for number, (line, name) in enumerate(WRITES):
        folder = shutil.copytree(start, tmp_path / str(number))
        (folder / "out").mkdir()
        if line.startswith("export"):
            pyloader.export(TFLITE, folder / "out", target="rv32")
        elif name == "a.bmodel":
            shutil.copyfile(start / name, folder / "out" / name)
        else:
            (folder / "out" / name).write_bytes(OLD)
        jobs.append((str(folder), line.replace("adder/lib.so", "../adder/lib.so").split()))
        before.append(contents(folder / "out"))
    # Past the header of a .npy file, and within every one of the files.
    limit = 136
    results = json.loads(
        run(sys.executable, "-B", "-c", CUT_SHORT, int(fault), json.dumps(jobs), limit)
    )
    for number, ((line, _), (text, code)) in enumerate(zip(WRITES, results, strict=True)):
        left = contents(tmp_path / str(number) / "out")
        if fault == signal.SIGKILL:
            left = {name: data for name, data in left.items() if not name.endswith(".partial")}
        assert code == status and left == before[number], (line, text)
        assert "Traceback" not in text and "internal error" not in text, (line, text)
        assert fault or "cannot write 'out/" in text, (line, text)


@pytest.fixture
def doubler(adder):
    """`2 * (x + w)`, whose second kernel is parallel, as a folder and as a bundle."""
    graph = Graph()
    total = graph.call("add", graph.argument("x"), graph.argument("w"))
    (adder / "graph.json").write_bytes(graph.json(graph.call("scale", total)))
    pyloader.pack(adder, adder.with_suffix(".prt"))
    return adder


def tensor_files(folder, given, expected):
    given.tofile(folder / "input"), expected.tofile(folder / "expected")
    return folder / "input", folder / "expected"


@pytest.mark.parametrize(("suffix", "threads"), [("", 2), (".prt", 1)])
def test_ten_thousand_cycles_from_python_leak_nothing(doubler, suffix, threads):
    script = ROOT / "tests" / "support" / "cycles.py"
    gained = json.loads(run(sys.executable, script, doubler.with_suffix(suffix), threads))
    assert gained["descriptors"] == gained["threads"] == 0, gained
    # Caches and tables settle slowly. The smallest leak would be one object, or 32 bytes, a cycle.
    assert gained["mappings"] < 20 and gained["objects"] < 2000, gained
    assert gained["heap_bytes"] < 200_000, gained


def test_ten_thousand_cycles_from_c_leak_nothing(tmp_path, static_library, doubler, x, w):
    program = tmp_path / "cycles"
    run(need_tool("cc"), "-Wall", "-Werror", STRESS / "cycles.c", *static_library, "-o", program)
    parts = [doubler / name for name in ("graph.json", "model.params", "lib.so")]
    run(program, *parts, doubler.with_suffix(".prt"), *tensor_files(tmp_path, x, 2 * (x + w)))


@pytest.fixture(scope="module")
def under_thread_sanitizer(cmake_build, tmp_path_factory):
    flag, program = "-fsanitize=thread", tmp_path_factory.mktemp("races") / "shared_model"
    built = cmake_build("threads", "-DCMAKE_BUILD_TYPE=Debug", f"-DCMAKE_C_FLAGS={flag}")
    flags = [flag, "-g", "-Wall", "-Werror", f"-I{ROOT / 'csrc' / 'include'}", "-o", program]
    libraries = [built / "csrc" / "libpackrt.a", "-pthread", "-ldl", "-lm"]
    run(need_tool("cc"), *flags, STRESS / "shared_model.c", *libraries)
    # Older sanitizers cannot start where addresses are widely randomised.
    fixed = ["setarch", os.uname().machine, "-R"]
    allowed = shutil.which("setarch") and not subprocess.run([*fixed, "true"]).returncode
    return [*fixed, program] if allowed else [program]


def parallel_tvm_kernel(path, library):
    graph, given = Graph(), np.arange(64, dtype=np.float32)
    value = graph.argument("x", given.shape)
    for function in ("scale", "reverse", "scale"):
        value = graph.call(function, value, shape=given.shape)
    pyloader.pack(graph.package(value), path, lib=library)
    return given, 4 * given[::-1]


def float_convolution(path, library):
    # Small whole numbers, so that the order of the sums does not matter.
    draw = np.random.default_rng(0).integers
    given, weight = (
        draw(-4, 5, shape).astype(np.float32) for shape in ((1, 24, 24, 32), (64, 1, 1, 32))
    )
    pyloader.pack(g.Graph(g.conv2d(g.input("x", given.shape), g.constant(weight))), path)
    return given, given @ weight[:, 0, 0].T


def int8_network(path, library):
    recorded = np.load(TFLITE.with_suffix(".npz"))
    rows = np.arange(32) % len(recorded["input0"])
    pyloader.pack(TFLITE, path, shapes={"image": (len(rows), 8, 8, 1)})
    return recorded["input0"][rows], recorded["output0"][rows]


@pytest.mark.parametrize("make", [parallel_tvm_kernel, float_convolution, int8_network])
def test_executors_with_pools_share_a_model_without_races(tmp_path, under_thread_sanitizer, make):
    library, bundle = tmp_path / "lib.so", tmp_path / "model.prt"
    flags = ["-fsanitize=thread", "-shared", "-fPIC", f"-I{ROOT / 'csrc' / 'abi' / 'include'}"]
    run("cc", *flags, ROOT / "tests" / "support" / "imitation.c", "-o", library)
    files = tensor_files(tmp_path, *make(bundle, imitation.library(tmp_path / "plain.so")))
    strict = {**os.environ, "TSAN_OPTIONS": "halt_on_error=1"}
    printed = run(*under_thread_sanitizer, bundle, library, *files, env=strict)
    pool_threads, shared_bytes = map(int, printed.split())
    assert pool_threads == 3 * 2
    if make is not parallel_tvm_kernel and " avx2 " in Path("/proc/cpuinfo").read_text():
        assert shared_bytes > 0
