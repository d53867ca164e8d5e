"""The layouts for Arduino, PlatformIO, Zephyr and ESP-IDF. Only Arduino's own tool builds offline:
the others read their manifests, and CMake builds the examples with stand-ins for their commands."""

import re
from pathlib import Path

import numpy as np
import pytest

import pyloader
from pyloader.targets.boards import board_named
from support import DATA, need_module, need_tool, run
from support.projects import PROJECTS, STRICT, emulated
from support.references import arrays

INT8 = DATA / "tflite" / "digits_int8.tflite"
HOSTILE = 'Digits": ${x} $(y) #*/ ../é'
"""As a name in C, in a path and in a manifest, it is digits_x_y."""
NAME = "digits_x_y"


def export(tmp_path, layout):
    folder = tmp_path / "libraries" / NAME
    pyloader.export({HOSTILE: INT8}, folder, target="any", layout=layout)
    for path in folder.rglob("*"):
        assert path.is_dir() or not re.search(r"\$\{x|\$\(y|é", path.read_text("utf-8")), path
    return folder


def scores_for_zeros():
    (scores,) = pyloader.load(INT8).run(np.zeros((1, 8, 8, 1), np.int8))
    return list(scores.tobytes())


def assert_prints_the_scores(program):
    status, *numbers = run(program).split()
    assert (status, list(map(int, numbers))) == ("ok", scores_for_zeros())


def test_arduino_builds_the_example_and_it_gives_the_recorded_answer(tmp_path):
    board, library = board_named("cortex-m4"), export(tmp_path, "arduino")
    need_tool(board.compiler)
    recorded, sketch = arrays(INT8.with_suffix(".npz")), library / "examples/run/run.ino"
    image = ", ".join(map(str, recorded["input0"][0].ravel()))
    sketch.write_text(re.sub(r"(input0\[\w+\]);", rf"\1 = {{{image}}};", sketch.read_text()))
    settings = {
        "flags": [
            *(f for f in board.flags if not f.startswith("-f")),
            f"-I{board.sources[0].parent}",
        ],
        "sources": board.sources,
        "link_flags": board.link_flags(),
    }
    (tmp_path / "build").mkdir()
    printed = run(
        need_tool("arduino-builder"),
        *("-hardware", "/usr/share/arduino-builder", "-hardware", PROJECTS / "arduino"),
        *("-tools", Path(need_tool("arduino-ctags")).parent, "-fqbn", "emulated:m4:mps2"),
        *("-libraries", library.parent, "-build-path", tmp_path / "build"),
        *(f"-prefs=board.{key}={' '.join(map(str, words))}" for key, words in settings.items()),
        sketch,
    )
    assert "warning" not in printed.lower()
    sent = emulated(tmp_path / "build/firmware.elf", board.name)
    assert list(map(int, sent.split())) == list(recorded["output0"][0].tobytes())

    edited = sketch.read_text()
    with pytest.warns(UserWarning, match=r"kept .*run\.ino"):
        export(tmp_path, "arduino")
    assert sketch.read_text() == edited


def test_platformio_accepts_the_library_and_its_example(tmp_path):
    parser = need_module("platformio.package.manifest.parser")
    schema = need_module("platformio.package.manifest.schema")
    config = need_module("platformio.project.config")
    library = export(tmp_path, "platformio")
    read = parser.ManifestParserFactory.new_from_dir(str(library)).as_dict()
    manifest = schema.ManifestSchema().load_manifest(read)
    assert (manifest["name"], manifest["headers"]) == (NAME, [f"{NAME}.h"])
    assert [example["base"] for example in manifest["examples"]] == ["examples/run"]
    example = library / "examples/run"
    project = config.ProjectConfig(str(example / "platformio.ini"))
    assert project.validate(silent=True) and not project.warnings
    (dependency,) = project.get("env:native", "lib_deps")
    assert (example / dependency.removeprefix("symlink://")).resolve() == library.resolve()
    sources = [*library.glob("src/*.c"), *example.glob("src/*.c")]
    run(need_tool("cc"), *STRICT, f"-I{library / 'include'}", *sources, cwd=tmp_path)
    assert_prints_the_scores(tmp_path / "a.out")


def cmake_build(example, build, **environment):
    settings = [f"{name}={value}" for name, value in environment.items()]
    run("env", *settings, need_tool("cmake"), "-S", example, "-B", build)
    run("cmake", "--build", build)
    return build / "app"


def test_zephyrs_files_configure_and_build(tmp_path):
    yaml, kconfiglib = need_module("yaml"), need_module("kconfiglib")
    module = export(tmp_path, "zephyr")
    manifest = yaml.safe_load((module / "zephyr/module.yml").read_text())
    assert manifest["name"] == f"model_{NAME}" and (module / manifest["samples"][0]).is_dir()
    assert (module / manifest["build"]["cmake"] / "CMakeLists.txt").is_file()
    kconfig = kconfiglib.Kconfig(str(module / manifest["build"]["kconfig"]))
    kconfig.load_config(str(module / "samples/run/prj.conf"))
    symbol = kconfig.syms[f"MODEL_{NAME.upper()}"]
    assert (symbol.user_value, symbol.str_value, kconfig.warnings) == (2, "y", [])
    program = cmake_build(module / "samples/run", tmp_path / "b", ZEPHYR_BASE=PROJECTS / "zephyr")
    assert_prints_the_scores(program)


def test_esp_idf_accepts_the_component(tmp_path):
    manager = need_module("idf_component_tools.manager")
    component = export(tmp_path, "esp-idf")
    manifest = manager.ManifestManager(component, NAME)
    assert manifest.is_valid, manifest.validation_errors
    assert str(manifest.load().version) == "1.0.0"
    program = cmake_build(component / "examples/run", tmp_path / "b", IDF_PATH=PROJECTS / "esp-idf")
    assert_prints_the_scores(program)
