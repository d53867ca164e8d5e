"""The package as users get it: built in isolation, and run outside the checkout."""

import os
import shutil
import sys

import numpy as np
import pytest

from support import DATA, DIGITS, ROOT, missing, need_module, need_tool, run

pytestmark = pytest.mark.slow


def smoke_test(python, requirement, folder):
    run(python, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", "--quiet", requirement)
    shutil.copytree(DIGITS, folder / "model")
    settings = {**os.environ, "PACKRT_CACHE_DIR": str(folder / "cache")}
    command = [
        folder / "venv/bin/packrt",
        "run",
        "model",
        "-i",
        DATA / "digits/inputs.npz",
        "-o",
        "out.npz",
    ]
    run(*command, cwd=folder, env=settings)
    expected = np.load(DATA / "digits/expected.npz")["output0"]
    np.testing.assert_allclose(np.load(folder / "out.npz")["output0"], expected, atol=1e-5)


def test_wheel_built_from_the_sdist(tmp_path):
    need_module("build")
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT, cwd=tmp_path)
    (wheel,) = tmp_path.glob("packrt-*-abi3-*.whl")
    smoke_test(sys.executable, wheel, tmp_path)


def test_install_from_a_git_url(tmp_path):
    need_tool("git")
    if not (ROOT / ".git").exists():
        missing("this is not a git checkout")
    smoke_test(sys.executable, f"git+{ROOT.as_uri()}", tmp_path)
