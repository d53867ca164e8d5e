"""A short, seeded round of every target, and each input that once found a fault."""

import random
from pathlib import Path

import pytest

from fuzz import c_seeds, corpus, python_targets
from fuzz.damage import damaged_seed
from support import missing, need_tool, run

pytestmark = pytest.mark.slow

C_RUNS = 20_000


@pytest.mark.parametrize("name", corpus.C_TARGETS)
def test_c_target(name, cmake_build, tmp_path):
    if not list(
        Path(run(need_tool("clang"), "-print-resource-dir").strip()).rglob("libclang_rt.fuzzer*")
    ):
        missing("clang's fuzzing runtime is not installed (libclang-rt-dev)")
    program = cmake_build("fuzz", *corpus.CMAKE_OPTIONS) / "tests" / "fuzz" / f"fuzz_{name}"
    corpus.write_corpus(tmp_path, name, getattr(c_seeds, f"{name}_seeds")())
    run(program, tmp_path, "-seed=1", f"-runs={C_RUNS}", "-timeout=25", cwd=tmp_path)


@pytest.mark.parametrize("name", python_targets.TARGETS)
def test_python_target(name, tmp_path_factory):
    target, draw = python_targets.TARGETS[name], random.Random(1)
    seeds, folder = target.seeds(tmp_path_factory.mktemp("seeds")), tmp_path_factory.mktemp("files")
    for data in corpus.findings(name) + [
        damaged_seed(target, seeds, draw) for _ in range(target.short_round)
    ]:
        target.run(data, folder)
