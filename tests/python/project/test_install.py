"""The package as users get it: built in isolation, and run outside the checkout."""

import email
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from support import DATA, DIGITS, ROOT, finalizers, missing, need_module, need_tool, run
from support.finalizer_files import write_finalizer_files

pytestmark = pytest.mark.slow

PUBLIC_MODULES = "import pyloader.containers, pyloader.devices, pyloader.graph"
# Every other test runs the optimised extension, which takes three times as long to compile.
UNOPTIMISED = {"SKBUILD_CMAKE_BUILD_TYPE": "None"}


@pytest.fixture(scope="session")
def wheel(session_folder):
    """Built once, from the sdist that lies beside it."""
    need_module("build")
    folder = session_folder / "dist"
    with FileLock(session_folder / "dist.lock"):
        if not any(folder.glob("*.whl")):
            command = sys.executable, "-m", "build", "--outdir", folder, ROOT
            run(*command, cwd=session_folder, env=os.environ | UNOPTIMISED)
    (built,) = folder.glob("packrt-*-abi3-*.whl")
    return built


def metadata(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
        return email.message_from_bytes(archive.read(name))


def claimed_pythons(wheel):
    lines = metadata(wheel).get_all("Classifier")
    return [line.split()[-1] for line in lines if ":: Python :: 3." in line]


def find_python(version):
    """pyenv puts every version's name on PATH, whether it runs or not."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    candidates = [shutil.which(f"python{version}", path=path) for path in os.get_exec_path()]
    for python in filter(None, [*candidates, *pyenv.glob(f"versions/{version}.*/bin/python")]):
        if subprocess.run([python, "-c", "import ensurepip"], capture_output=True).returncode == 0:
            return python
    missing(f"Python {version} is not installed")


def smoke_test(python, requirements, folder):
    run(python, "-m", "venv", folder / "venv")
    pip = folder / "venv/bin/pip", "install", "--quiet", "--no-compile"
    run(*pip, *requirements, env=os.environ | UNOPTIMISED)
    settings = {**os.environ, "PACKRT_CACHE_DIR": str(folder / "cache")}
    settings.pop("PYTHONPATH", None)

    def installed(program, *args):
        return run(folder / "venv/bin" / program, *args, cwd=folder, env=settings)

    def output(model, inputs):
        installed("packrt", "run", model, "-i", inputs, "-o", "out.npy")
        return np.load(folder / "out.npy")

    installed("python", "-c", PUBLIC_MODULES)
    # The collector differs between Pythons.
    installed("python", finalizers.__file__, "all", write_finalizer_files(folder / "cycles"))

    shutil.copytree(DIGITS, folder / "model")
    expected = np.load(DATA / "digits/expected.npz")["output0"]
    np.testing.assert_allclose(output("model", DATA / "digits/inputs.npz"), expected, atol=1e-5)

    tflite, recorded = DATA / "tflite/digits_int8.tflite", np.load(DATA / "tflite/digits_int8.npz")
    np.save(folder / "image.npy", recorded["input0"][0])
    installed("packrt", "pack", tflite, "--reference", "image.npy", "-o", "digits.prt")
    installed("packrt", "check", "digits.prt")
    for model in (tflite, "digits.prt"):
        np.testing.assert_array_equal(output(model, "image.npy"), recorded["output0"][0])

    # Compiling for this machine shows that no source is missing, without a cross toolchain.
    firmware = folder / "firmware"
    installed("packrt", "export", f"a={tflite}", "b=model", "--target", "rv32", "-o", firmware)
    includes = ["-I.", "-Ipackrt/include", "-Ipackrt/abi/include", "-Ipackrt/boards"]
    sources = (firmware / "sources.txt").read_text().split()
    link = ["-shared", "-fPIC", "-Wl,--no-undefined", "-o", "models.so", "-lm"]
    run(need_tool("cc"), *includes, *sources, *link, cwd=firmware)


def test_the_oldest_python_with_the_oldest_dependencies(wheel, tmp_path):
    facts, oldest = metadata(wheel), claimed_pythons(wheel)[0]
    assert facts["Requires-Python"] == f">={oldest}"
    pins = [line.replace(">=", "==") for line in facts.get_all("Requires-Dist") if ";" not in line]
    assert pins and all("==" in pin for pin in pins)
    smoke_test(find_python(oldest), [wheel, *pins], tmp_path)


def test_the_newest_python(wheel, tmp_path):
    smoke_test(find_python(claimed_pythons(wheel)[-1]), [wheel], tmp_path)


def test_the_archives_hold_nothing_built_but_the_extension(wheel):
    with zipfile.ZipFile(wheel) as archive:
        installed = archive.namelist()
    with tarfile.open(*wheel.parent.glob("*.tar.gz")) as archive:
        sources = archive.getnames()
    built = [name for name in installed + sources if name.endswith((".so", ".o", ".a", ".pyc"))]
    assert built == ["pyloader/_native.abi3.so"]
    assert "pyloader/py.typed" in installed
    assert all(name.startswith(("pyloader/", "packrt-")) for name in installed)


def test_install_from_a_git_url(tmp_path):
    need_tool("git")
    if not (ROOT / ".git").exists():
        missing("this is not a git checkout")
    smoke_test(sys.executable, [f"git+{ROOT.as_uri()}"], tmp_path)
