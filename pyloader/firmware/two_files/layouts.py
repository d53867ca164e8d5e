"""Every file of an export in a layout other than the folder."""

import json
import re
from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

from pyloader.base.errors import UnsupportedError
from pyloader.firmware.code import c_words, render
from pyloader.firmware.layout import MANIFEST
from pyloader.firmware.program import Program
from pyloader.firmware.two_files.amalgam import amalgamate
from pyloader.targets.cpus import firmware_target

Layout = Literal["folder", "single", "arduino", "platformio", "zephyr", "esp-idf"]
LAYOUTS: tuple[Layout, ...] = get_args(Layout)

_TAKEN_NAMES = re.compile(
    "main|arduino|models?|prt|packrt"
    "|std(align|arg|atomic|bool|def|int|io|lib|noreturn)|alloca|assert|complex|ctype|endian|errno"
    "|features|fenv|float|inttypes|limits|locale|malloc|math|memory|newlib|pthread|sched|setjmp"
    "|signal|strings?|threads|time|unistd|version|wchar|wctype"
    "|aux|con|nul|prn|(com|lpt)[1-9]"
)
"""Such a file would clash with a project's, hide a C library's, or be a device on Windows."""


class _Ecosystem(NamedTuple):
    source_folder: str
    header_folder: str
    templates: Mapping[str, str]
    """By the path of the file that each makes."""


_ECOSYSTEMS = {
    "single": _Ecosystem("", "", {}),
    "arduino": _Ecosystem(
        "src/",
        "src/",
        {"library.properties": "library.properties", "examples/run/run.ino": "example.ino"},
    ),
    "platformio": _Ecosystem(
        "src/",
        "include/",
        {
            "library.json": "library.json",
            "examples/run/platformio.ini": "platformio.ini",
            "examples/run/src/main.c": "example.c",
        },
    ),
    "zephyr": _Ecosystem(
        "src/",
        "include/",
        {
            "zephyr/module.yml": "zephyr_module.yml",
            "Kconfig": "zephyr_Kconfig",
            "CMakeLists.txt": "zephyr_module.cmake",
            "samples/run/CMakeLists.txt": "zephyr_sample.cmake",
            "samples/run/prj.conf": "zephyr_prj.conf",
            "samples/run/src/main.c": "example.c",
        },
    ),
    "esp-idf": _Ecosystem(
        "src/",
        "include/",
        {
            "idf_component.yml": "idf_component.yml",
            "CMakeLists.txt": "idf_component.cmake",
            "examples/run/CMakeLists.txt": "idf_example.cmake",
            "examples/run/sdkconfig.defaults": "idf_sdkconfig",
            "examples/run/main/CMakeLists.txt": "idf_main.cmake",
            "examples/run/main/main.c": "example.c",
        },
    ),
}


def _name_of(program: Program) -> str:
    """After the first network. It is safe in C, in a path and in every manifest."""
    name = c_words(program.stages[0].packed.network) or "network"
    return f"model_{name}" if name[0].isdigit() or _TAKEN_NAMES.fullmatch(name) else name


def _check_kernels(program: Program) -> None:
    if program.has_objects:
        raise UnsupportedError(
            "kernels that are objects cannot go into a C file: compile the model to C source, or "
            "use the folder layout"
        )
    uses_float16 = any("half" in kernels.symbols.used for kernels in program.compiled_kernels)
    if uses_float16 and firmware_target(program.target).cpu == "arm":
        raise UnsupportedError(
            "on 32-bit Arm, compiled kernels with float16 need a flag of their own: use the "
            "folder layout"
        )


def layout_files(layout: Layout, program: Program, folder: Mapping[str, bytes]) -> dict[str, bytes]:
    """`folder` is what the folder layout would write."""
    _check_kernels(program)
    name, ecosystem = _name_of(program), _ECOSYSTEMS[layout]
    manifest = json.loads(folder[MANIFEST])
    options = {"messages": "PACKRT_NO_MESSAGES", "sliding": "PACKRT_NO_SLIDING"}
    defines = [macro for option, macro in options.items() if not manifest[option]]
    sources = folder["sources.txt"].decode().splitlines()
    source, header = amalgamate(name, program.target, folder, sources, defines, bool(program.parts))
    files = {
        f"{ecosystem.source_folder}{name}.c": source,
        f"{ecosystem.header_folder}{name}.h": header,
    }
    for path, template in ecosystem.templates.items():
        files[path] = render(
            f"two_files/{template}",
            name=name,
            layout=layout,
            description=f"The model {name}, exported by packrt for {program.target}.",
            stage=program.stages[0],
            needs_libm=any(kernels.files for kernels in program.compiled_kernels),
        )
    manifest |= {"layout": layout, "files": sorted(files)}
    return files | {MANIFEST: f"{json.dumps(manifest, indent=2)}\n".encode()}
