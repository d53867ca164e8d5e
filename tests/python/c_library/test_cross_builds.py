"""The boards' start-up code, and the runtime on each of them."""

import json
import os
import select
import shutil
import signal
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import pyloader
from pyloader.targets.boards import BOARD_NAMES, FAULT_EXIT, STACK_OVERFLOW_EXIT, board_named
from pyloader.toolchain.emulator import emulate
from support import ROOT, need_tool, run, shared

pytestmark = pytest.mark.slow

PROBE = ROOT / "tests" / "c" / "board" / "probe.c"
BARE_METAL = [name for name in BOARD_NAMES if board_named(name).bare_metal]


def installed(name):
    board = board_named(name)
    need_tool(board.compiler)
    need_tool(board.emulator[0])
    return board


def link(board, source, program, **sizes):
    flags = ["-Os", "-Wall", "-Wextra", "-Werror", f"-I{board.sources[0].parent}"]
    run(
        *board.compile_command(),
        *flags,
        source,
        *board.sources,
        *board.link_flags(**sizes),
        "-o",
        program,
    )
    return program


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    return cache(lambda name: link(installed(name), PROBE, folder / name))


def greeting(process):
    data = b""
    while len(data) < 8:
        assert select.select([process.stdout], [], [], 60)[0]
        data += process.stdout.read(8 - len(data)) or pytest.fail(str(process.stderr.read()))
    return int.from_bytes(data, "little")


def ask(name, program, requests):
    with emulate(board_named(name), program) as process:
        assert greeting(process) == 42  # from .data, .bss and a constructor
        out, err = process.communicate(requests, timeout=120)
        return process.returncode, out, err


@pytest.mark.parametrize("name", BOARD_NAMES)
def test_a_board_echoes_prints_and_exits(probe, name):
    echoes = b"".join(b"e%c" % byte for byte in range(256))
    status, out, err = ask(name, probe(name), echoes + b"p.x\x2a")
    assert (status, out) == (42, bytes(range(256))) and b"printed\n" in err


@pytest.mark.parametrize("name", BOARD_NAMES)
def test_the_stack_is_measured(probe, name):
    shallow, deep = struct.unpack("<2Q", ask(name, probe(name), b"s\4s\10x\0")[1])
    assert 4000 < shallow < 5200 and 4096 <= deep - shallow < 5000


@pytest.mark.parametrize("name", BARE_METAL)
def test_instructions_are_counted_across_wraps(probe, name):
    short, again, long = struct.unpack("<3Q", ask(name, probe(name), b"i\12i\12i\31x\0")[1])
    assert short == again and 0 <= short - 2**11 < 50 and 0 <= long - 2**26 < 200


@pytest.mark.parametrize("name", BARE_METAL)
def test_a_fault_ends_the_emulator(probe, name):
    status, _, err = ask(name, probe(name), b"f.")
    assert status == FAULT_EXIT and b"faulted" in err


@pytest.mark.parametrize("name", BARE_METAL)
def test_memory_sizes_can_be_replaced(tmp_path, name):
    board, program = installed(name), tmp_path / "probe"
    link(board, PROBE, program, ram_bytes=4096)
    assert ask(name, program, b"s\3x\0")[0] == 0
    assert ask(name, program, b"s\5x\0")[0] == STACK_OVERFLOW_EXIT
    with pytest.raises(AssertionError, match=r"FLASH. overflowed"):
        link(board, PROBE, program, flash_bytes=256)


@pytest.mark.parametrize("name", ["cortex-m4", "rv32"])
def test_libm_links_and_malloc_does_not(tmp_path, name):
    board, source = installed(name), tmp_path / "main.c"
    source.write_text(
        "#include <errno.h>\n#include <math.h>\nvolatile float x = 3;\n"
        "int main(void) { errno = 5; x = expf(x); return (int)x + *(volatile int *)&errno; }"
    )
    program = link(board, source, tmp_path / "main")
    with emulate(board, program) as process:
        assert process.wait(60) == 25
    source.write_text("#include <stdlib.h>\nvoid *volatile p;\nint main(void) { p = malloc(1); }")
    with pytest.raises(AssertionError, match=r"undefined reference to .(_sbrk|__heap)"):
        link(board, source, program)


def test_a_missing_tool_names_its_package(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(pyloader.UnsupportedError, match="install gcc-arm-none-eabi libnewlib"):
        board_named("cortex-m4").compile_command()
    with pytest.raises(pyloader.UnsupportedError, match="install qemu-system-misc"):
        board_named("rv32").emulator_command("program")
    with pytest.raises(pyloader.InputError, match=r"no board 'z80'.*'rv32'"):
        board_named("z80")


def test_ci_and_the_presets_cover_every_board():
    words = (ROOT / ".ci" / "run").read_text().replace(")", " ").split()
    for board in map(board_named, BOARD_NAMES):
        assert {*board.packages, board.emulator_package} <= set(words)
    presets = json.loads((ROOT / "CMakePresets.json").read_text())
    assert tuple(preset["name"] for preset in presets["testPresets"]) == BOARD_NAMES


def test_the_emulator_lives_as_long_as_its_context(probe):
    context = emulate(board_named("cortex-m4"), probe("cortex-m4"))
    with ExitStack() as stack:
        with ThreadPoolExecutor(1) as thread:
            process = thread.submit(stack.enter_context, context).result()
        assert greeting(process) == 42
    assert process.returncode == -signal.SIGKILL


def test_the_emulator_dies_with_python(probe):
    script = (
        "import sys\nfrom pyloader.targets import boards\nfrom pyloader.toolchain import emulator\n"
        "with emulator.emulate(boards.board_named('rv32'), sys.argv[1], serial='null') as qemu:\n"
        "    print(qemu.pid, flush=True)\n    qemu.wait()"
    )
    command = [sys.executable, "-c", script, probe("rv32")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as python:
        pid = int(python.stdout.readline())
        python.kill()
    for _ in range(600):
        try:
            if ") Z " in Path(f"/proc/{pid}/stat").read_text():
                return
        except OSError:
            return
        time.sleep(0.1)
    os.kill(pid, signal.SIGKILL)
    pytest.fail("the emulator is still running")


def test_a_copy_of_a_boards_files_builds(tmp_path):
    board, folder = installed("cortex-m55"), tmp_path / "my project"
    for file in board.files:
        copy = folder / file.relative_to(board.sources[0].parents[1])
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(probe C)\nadd_subdirectory(boards)\n"
        f'add_executable(probe "{PROBE}")\ntarget_link_libraries(probe packrt::board)\n'
    )
    toolchain = folder / "boards" / "toolchains" / board.toolchain_file.name
    need_tool("ninja")
    run(
        need_tool("cmake"),
        "-S",
        folder,
        "-B",
        tmp_path / "build",
        "-GNinja",
        "--toolchain",
        toolchain,
    )
    run("cmake", "--build", tmp_path / "build")
    assert ask(board.name, tmp_path / "build" / "probe", b"x\7")[0] == 7


def cross_build(cmake_build, name, target="all"):
    installed(name)
    return cmake_build(name, "--preset", name, target=target)


@pytest.mark.parametrize("name", BOARD_NAMES)
def test_c_tests_pass(cmake_build, name):
    folder = cross_build(cmake_build, name)
    run("ctest", "--test-dir", folder, "--output-on-failure", "--no-tests=error")


@pytest.mark.parametrize(
    ("cpu", "extra"),
    [("max", {"neon dot", "neon dot dense", "neon dot stored"}), ("cortex-a53", set())],
)
def test_one_aarch64_build_runs_the_neon_loops_that_the_cpu_has(cmake_build, cpu, extra):
    program = cross_build(cmake_build, "aarch64", "test_loops") / "tests" / "c" / "test_loops"
    ran = {}
    command = board_named("aarch64").emulator_command(program, cpu=cpu)
    for line in subprocess.check_output(command, stderr=subprocess.STDOUT, text=True).splitlines():
        *loops, verdict = line.split(": ")
        ran[verdict] = {loop for loop in loops if loop.startswith("neon")}
    assert ran["ok conv_s8"] == {"neon", "neon dense", "neon stored", *extra}
    assert ran["ok conv_f32"] == {"neon", "neon dense", "neon stored"}
    assert ran["ok depthwise_s8"] == ran["ok depthwise_f32"] == {"neon", "neon stored"}
    assert ran["ok add_s8"] == {"neon"}


@pytest.fixture(scope="module")
def run_model(cmake_build, tmp_path_factory):
    """tests/c/run_model.c for AArch64, linked dynamically so that it can load kernels."""
    library = cross_build(cmake_build, "aarch64", "packrt") / "csrc" / "libpackrt.a"
    program = tmp_path_factory.mktemp("aarch64") / "run_model"
    sources = [f"-I{ROOT / 'csrc' / 'include'}", ROOT / "tests" / "c" / "run_model.c", library]
    run(
        *board_named("aarch64").compile_command(),
        *sources,
        "-pthread",
        "-ldl",
        "-lm",
        "-o",
        program,
    )
    return program


@pytest.mark.parametrize(
    "name",
    [
        "digits",
        "wiring",
        "dtypes",
        "sorting",
        "chain1000",
        "ad_int8",
        "kws_int8",
        "resnet8_int8",
        "vww_float32",
    ],
)
def test_tvms_aarch64_builds_give_its_answers(run_model, tmp_path, name):
    build = shared("tvm", name, "aarch64")
    inputs = dict(np.load(build.parent / "inputs.npz"))
    graph = json.loads((build / "graph.json").read_bytes())
    arguments = [graph["nodes"][node]["name"] for node in graph["arg_nodes"]]
    for index, key in enumerate(key for key in arguments if key in inputs):
        (tmp_path / f"input{index}").write_bytes(inputs[key].tobytes())
    files = [build / "graph.json", build / "model.params", build / "lib.so"]
    run(*board_named("aarch64").emulator_command(run_model, [tmp_path, "2", *files]))
    expected = dict(np.load(build.parent / "x86_64" / "expected.npz"))
    if name == "resnet8_int8":
        # TVM 0.18 ignores the stride of a 1x1 int8 convolution on AArch64 (nodes 52 and 77). This
        # is what its kernels give when a plain C program calls them, with a buffer for each tensor.
        expected["output0"] = np.int8([[-128, -119, -125, 76, -128, -128, -106, -128, -110, -128]])
    assert {path.name for path in tmp_path.glob("output*")} == expected.keys()
    for key, wanted in expected.items():
        found = np.fromfile(tmp_path / key, wanted.dtype).reshape(wanted.shape)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-4)
        elif name.endswith("int8"):
            np.testing.assert_allclose(found.astype(int), wanted.astype(int), rtol=0, atol=3)
        else:
            np.testing.assert_array_equal(found, wanted)


@pytest.mark.parametrize(("cpu", "status"), [(None, 0), ("cortex-a53", -signal.SIGILL)])
def test_aarch64_has_every_extension_unless_a_cpu_is_named(tmp_path, cpu, status):
    board, source = installed("aarch64"), tmp_path / "main.c"
    source.write_text(
        "#include <sys/resource.h>\n"
        "int main(void) { setrlimit(RLIMIT_CORE, &(struct rlimit){0});"
        '__asm__(".arch armv8.2-a+dotprod; sdot v0.4s, v1.16b, v2.16b"); }'
    )
    with emulate(board, link(board, source, tmp_path / "main"), cpu=cpu) as process:
        assert process.wait(60) == status
