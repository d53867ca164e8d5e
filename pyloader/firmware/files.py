"""Every file of an exported folder."""

import json
from collections.abc import Mapping

from pyloader.base.files import c_sources
from pyloader.firmware import code, project
from pyloader.firmware.project import MANIFEST, RUNTIME
from pyloader.firmware.sources import RuntimeSources
from pyloader.targets.boards import board_named
from pyloader.toolchain.symbols import source_symbols


def _runtime_files(
    program: code.Program, generated: Mapping[str, str], agent: bool
) -> dict[str, bytes]:
    runtime = RuntimeSources(program.target)
    paths = [path for path in runtime.under("include/", "core/") if path != "include/packrt/host.h"]
    if agent:
        paths += runtime.under("boards/agent/")
    if not program.graphs:
        paths += runtime.under("format/bundle")
    if any(stage.kernels.files for stage in program.stages):
        paths += [path for path in runtime.under("abi/") if path != "abi/sort.c"]
    symbols = {name for stage in program.stages for name in code.built_in_symbols(stage)}
    for name in ("models.c", "main.c"):
        symbols |= source_symbols(generated[name].encode()).used
    return {RUNTIME + path: data for path, data in runtime.needed(paths, symbols).items()}


def folder_files(
    program: code.Program, agent: bool, messages: bool, main: str | None = None
) -> dict[str, bytes]:
    texts = {
        "models.h": code.header(program),
        "models.c": code.source(program),
        "models_data.c": code.data(program),
        "main.c": main or (project.agent_main if agent else project.demo_main)(program),
        "port.h": project.PORT_HEADER,
        "port.c": project.PORT_SOURCE,
    }
    files = _runtime_files(program, texts, agent)
    for kernels in dict.fromkeys(stage.kernels for stage in program.stages):
        files |= kernels.renamed_files()
    sources = [
        "models.c",
        "models_data.c",
        *(path for path in files if path.endswith((".c", ".o"))),
    ]
    for path in board_named(program.target).files:
        if path.name != "CMakeLists.txt":
            files[RUNTIME + path.relative_to(c_sources()).as_posix()] = path.read_bytes()
    texts["sources.txt"] = "".join(f"{path}\n" for path in sources)
    texts["CMakeLists.txt"] = project.cmake_file(sources, program.target, messages)
    manifest = {"target": program.target, "messages": messages, "files": sorted([*texts, *files])}
    texts[MANIFEST] = json.dumps(manifest, indent=2) + "\n"
    return files | {path: text.encode() for path, text in texts.items()}
