"""Executors that share a model, under the thread sanitizer."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from support import DATA, QUICK_BUILD, ROOT, imitation, need_tool, run
from support.graphs import Graph

STRESS = ROOT / "tests" / "c" / "stress"
TFLITE = DATA / "tflite" / "digits_int8.tflite"


def tensor_files(folder, given, expected):
    given.tofile(folder / "input"), expected.tofile(folder / "expected")
    return folder / "input", folder / "expected"


@pytest.fixture(scope="module")
def under_thread_sanitizer(cmake_build, tmp_path_factory):
    flag, program = "-fsanitize=thread", tmp_path_factory.mktemp("races") / "shared_model"
    built = cmake_build("threads", QUICK_BUILD, f"-DCMAKE_C_FLAGS=-g1 {flag}")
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
