"""Runs the examples, which also cover the three ways to use the C library from another project."""

import os
import re
import sys

import pytest

from support import DIGITS, ROOT, need_module, need_tool, run

pytestmark = pytest.mark.slow

EXAMPLES = ROOT / "examples"
MODEL_FILES = (DIGITS / "graph.json", DIGITS / "model.params")


def build(example, folder, *options):
    run("cmake", "-S", EXAMPLES / example, "-B", folder, "-GNinja", *options)
    run("cmake", "--build", folder)
    return folder / example


@pytest.fixture(scope="module", params=["static", "shared"])
def prefix(request, installed_library):
    return installed_library(request.param)


def test_digits_are_classified_as_tvm_does():
    assert "194 of 200" in run(sys.executable, EXAMPLES / "digits" / "classify.py")


def test_c_on_linux_through_find_package(prefix, tmp_path):
    program = build("c_linux", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    scores = [
        float(line.split()[1])
        for line in run(program, *MODEL_FILES, tmp_path / "libdigits.so").splitlines()
    ]
    assert len(scores) == 10 and scores.index(max(scores)) == 1


def test_c_with_no_heap_through_add_subdirectory(tmp_path):
    program = build("c_static", tmp_path)
    assert run(program) == "I see a 1\n"
    assert "alloc" not in run("nm", "--undefined-only", program)


def test_custom_function_in_c_through_pkg_config(prefix, tmp_path):
    (found,) = prefix.rglob("packrt.pc")
    settings = {
        **os.environ,
        "PKG_CONFIG_PATH": str(found.parent),
        "LD_LIBRARY_PATH": str(found.parents[1]),
    }
    flags = run(need_tool("pkg-config"), "--cflags", "--libs", "packrt", env=settings).split()
    folder = EXAMPLES / "custom_function"
    run("cc", "-Wall", "-Wextra", "-Werror", folder / "main.c", *flags, "-o", tmp_path / "custom")
    assert (
        run(tmp_path / "custom", folder / "graph.json", env=settings)
        == "in a graph: 1 4 9 16\nby name: 1 4 9 16\n"
    )


def test_custom_function_in_python():
    assert (
        run(sys.executable, EXAMPLES / "custom_function" / "main.py").count("[ 1.  4.  9. 16.]")
        == 2
    )


def test_ctypes_drives_the_shared_library_through_the_stack(installed_library, tmp_path):
    (library,) = installed_library("shared").rglob("libpackrt.so")
    kernels = tmp_path / "kernels.so"
    run(
        "cc",
        "-shared",
        "-fPIC",
        f"-I{ROOT}/csrc/abi/include",
        DIGITS / "kernels.c",
        "-lm",
        "-o",
        kernels,
    )
    script = EXAMPLES / "ctypes_stack" / "main.py"
    assert run(sys.executable, "-S", script, library, *MODEL_FILES, kernels) == "I see a 1\n"


def test_onnx_to_firmware():
    need_module("onnxruntime"), need_tool("arm-none-eabi-gcc"), need_tool("qemu-system-arm")
    printed = run(sys.executable, EXAMPLES / "onnx_to_firmware" / "main.py")
    as_float, as_int8 = re.findall(r"matches the host, in ([\d,]+) instructions", printed)
    assert int(as_int8.replace(",", "")) < int(as_float.replace(",", "")) * 2 / 3
    assert "models.h" in printed


def test_field_update():
    need_tool("arm-none-eabi-gcc"), need_tool("qemu-system-arm")
    first, updated, damaged = run(sys.executable, EXAMPLES / "field_update/main.py").splitlines()
    assert (first, updated) == ("ready [2.0, 4.0, 6.0]", "accepted [10.0, 20.0, 30.0]")
    assert damaged.endswith("fail their checksum [10.0, 20.0, 30.0]")
