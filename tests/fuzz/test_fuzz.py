"""A short, seeded round of every target, and each input that once found a fault."""

import random
from pathlib import Path

import pytest

from fuzz import c_seeds, corpus, python_targets
from support import missing, need_tool, run

C_RUNS = 20_000
PYTHON_RUNS = 400


@pytest.mark.parametrize("name", corpus.C_TARGETS)
def test_c_target(name, cmake_build, tmp_path):
    if not list(
        Path(run(need_tool("clang"), "-print-resource-dir").strip()).rglob("libclang_rt.fuzzer*")
    ):
        missing("clang's fuzzing runtime is not installed (libclang-rt-dev)")
    program = cmake_build("fuzz", *corpus.CMAKE_OPTIONS) / "tests" / "fuzz" / f"fuzz_{name}"
    corpus.write_corpus(tmp_path, name, getattr(c_seeds, f"{name}_seeds")())
    run(program, tmp_path, "-seed=1", f"-runs={C_RUNS}", "-timeout=25", cwd=tmp_path)


def damaged(data, draw):
    data = bytearray(data)
    for _ in range(draw.randint(1, 3)):
        at = draw.randrange(min(len(data), draw.choice([200, 2000, len(data)])))
        new = draw.choice(
            [draw.randbytes(1), b"\0", b"\xff" * 4, b"\xff\xff\xff\x7f", b"9", b"-", b"[]"]
        )
        data[at : at + len(new)] = new
    return bytes(data[: draw.randrange(len(data))] if draw.random() < 0.1 else data)


@pytest.mark.parametrize("name", python_targets.TARGETS)
def test_python_target(name, tmp_path_factory):
    target, draw = python_targets.TARGETS[name], random.Random(1)
    seeds, folder = target.seeds(tmp_path_factory.mktemp("seeds")), tmp_path_factory.mktemp("files")
    for data in corpus.findings(name) + [
        damaged(draw.choice(seeds), draw) for _ in range(PYTHON_RUNS)
    ]:
        target.run(data, folder)
