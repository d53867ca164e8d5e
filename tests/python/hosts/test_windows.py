"""The package for Windows: built with MinGW, installed, and tested under Wine."""

import json
import re
import shutil
import sys
from xml.etree import ElementTree

import pytest

import pyloader
from pyloader.targets.boards import board_named
from pyloader.toolchain.emulator import emulate
from support import DATA, ROOT, linux_only, need_tool, run
from support.wine import started_wine, windows_path, windows_python

pytestmark = [linux_only, pytest.mark.slow]

# No code page of Windows has all of these letters.
ODD_NAME = "Zoë модели 模型"
TFLITE = DATA / "tflite" / "digits_int8.tflite"
ONNX = DATA / "onnx" / "cnn1d_qdq.onnx"

# Tests that run again on Windows. Those among them that need a compiler or TVM's kernels skip.
REPEATED = {
    "loading": [
        "python/hosts/test_any_system.py",
        "python/api/test_opening.py",
        "python/frontends/onnx/test_models.py",
        "python/weights/test_params.py",
        "released/test_stored_files.py",
    ],
    "running": [
        "python/frontends/tflite/test_operators.py::test_agrees_with_recorded_answers",
        "python/ir/test_host_loops.py",
        "python/ir/test_operators.py",
        "python/model/test_streams.py",
    ],
    "evaluating": ["python/analysis/test_evaluate.py", "python/datasets/test_reading.py"],
    "bundles": [
        "python/bundle/test_packing.py",
        "python/bundle/test_running.py",
        "python/bundle/test_state.py",
    ],
    "writing": [
        "python/base/test_writing.py",
        "python/cli/test_edited_files_and_odd_paths.py",
        "python/firmware/test_export.py",
    ],
}
# Each file costs Wine some 10 ms, and these write thousands.
LEFT_OUT = ["test_export_keeps_what_was_edited", "test_a_folder_loads_in_numeric_order"]


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    with started_wine(tmp_path_factory.mktemp("wine")) as started:
        yield started
    # It is some 700 MB, and pytest keeps the folders of several runs.
    shutil.rmtree(started.prefix, ignore_errors=True)


@pytest.fixture(scope="module")
def built(cmake_build):
    python = windows_python()
    return cmake_build(
        "windows",
        "-DCMAKE_SYSTEM_NAME=Windows",
        f"-DCMAKE_C_COMPILER={need_tool('x86_64-w64-mingw32-gcc')}",
        "-DPACKRT_TESTS=ON",
        "-DSKBUILD=2",
        f"-DPython_EXECUTABLE={sys.executable}",
        f"-DPython_INCLUDE_DIR={python / 'include'}",
        f"-DPython_SABI_LIBRARY={python / 'libs' / 'python3.lib'}",
    )


@pytest.fixture(scope="module")
def python(built, wine, tmp_path_factory):
    """Runs Windows' Python, with what a wheel holds installed under an odd name."""
    site = tmp_path_factory.mktemp("site") / ODD_NAME
    unwanted = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(ROOT / "pyloader", site / "pyloader", ignore=unwanted)
    run("cmake", "--install", built, "--prefix", site)
    wine.settings["PYTHONPATH"] = windows_path(site)

    def run_python(*args, cwd):
        return wine.run(windows_python() / "python.exe", *args, cwd=cwd)

    return run_python


def test_the_extension_needs_no_dll_of_the_compilers(built):
    listing = run(need_tool("x86_64-w64-mingw32-objdump"), "-p", built / "_native.pyd")
    needed = set(re.findall(r"DLL Name: (\S+)", listing))
    assert needed == {"python3.dll", "KERNEL32.dll", "msvcrt.dll"}


def test_the_c_tests_pass(built, wine, tmp_path):
    programs = sorted(built.glob("tests/c/test_*.exe"))
    assert {"test_loops", "test_pool", "test_bundle_session"} <= {p.stem for p in programs}
    for program in programs:
        wine.run(program, cwd=tmp_path)


@pytest.mark.parametrize("topic", REPEATED)
def test_the_python_tests_pass(python, tmp_path, topic):
    tests = [windows_path(ROOT / "tests" / name) for name in REPEATED[topic]]
    options = ["-q", "-pno:cacheprovider", "--junitxml=report.xml", f"--basetemp={ODD_NAME}"]
    options += ["-k", " and ".join(f"not {name}" for name in LEFT_OUT)]
    python("-m", "pytest", *options, *tests, cwd=tmp_path)
    cases = ElementTree.parse(tmp_path / "report.xml").iter("testcase")
    files_with_a_pass = {case.get("classname") for case in cases if case.find("skipped") is None}
    assert len(files_with_a_pass) == len(tests), files_with_a_pass


RUN_COMMANDS = (
    "import json, sys; from pyloader.cli import main;"
    "sys.exit(any(map(main, json.loads(sys.argv[1]))))"
)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.mark.parametrize("model", [TFLITE, ONNX], ids=["tflite", "onnx"])
def test_it_writes_the_same_bytes_as_linux(python, command, tmp_path, monkeypatch, model):
    source = f"{ODD_NAME}{model.suffix}"
    commands = [
        ["pack", source, "-o", "host.prt"],
        ["pack", source, "--target", "cortex-m4", "-o", "board.prt"],
        ["export", f"a={source}", "b=board.prt", "--target", "cortex-m4", "-o", ODD_NAME],
    ]
    for layout in ("single", "arduino", "platformio", "zephyr", "esp-idf"):
        commands.append(
            ["export", f"a={source}", "--target", "any", "--layout", layout, "-o", layout]
        )
    for system in ("linux", "windows"):
        (tmp_path / system).mkdir()
        shutil.copy(model, tmp_path / system / source)
    monkeypatch.chdir(tmp_path / "linux")
    for words in commands:
        command(*words)
    python("-c", RUN_COMMANDS, json.dumps(commands), cwd=tmp_path / "windows")
    assert contents(tmp_path / "windows") == contents(tmp_path / "linux")


def test_it_validates_over_a_serial_port(python, wine, tmp_path):
    board = board_named("cortex-m4")
    need_tool(board.compiler), need_tool(board.emulator[0])
    made = pyloader.export(TFLITE, tmp_path / "agent", target=board.name, agent=True, build=True)
    with emulate(board, made.firmware.elf, serial="pty") as emulator:
        terminal = re.search(r"/dev/pts/\d+", emulator.stdout.readline().decode())[0]
        (wine.prefix / "dosdevices" / "com77").symlink_to(terminal)
        words = "validate", windows_path(TFLITE), "--board", board.name, "--port", "COM77", "--json"
        report = json.loads(python("-m", "pyloader", *words, "--baud", 921600, cwd=tmp_path))
    assert report["match"] and report["instructions"]
