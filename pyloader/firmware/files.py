"""Every file of an exported folder."""

import json
from collections.abc import Sequence
from typing import Literal

from pyloader.base.files import c_sources
from pyloader.firmware import layout
from pyloader.firmware.code import render
from pyloader.firmware.control.features import control_symbols, stage_features
from pyloader.firmware.control.record import record_comment
from pyloader.firmware.layout import MANIFEST, RUNTIME
from pyloader.firmware.linking.tables import StageTable, stage_table
from pyloader.firmware.program import Program
from pyloader.firmware.sources import exported_path, files_under, runtime_files
from pyloader.targets.boards import BOARD_NAMES, board_named
from pyloader.targets.cpus import firmware_target

Main = Literal["demo", "agent", "scratch"]

# What models.c calls to start a model from JSON.
_JSON_SYMBOLS = (
    "packrt_graph_open",
    "packrt_graph_read",
    "packrt_params_open",
    "packrt_graph_bind_params",
    "packrt_graph_set_scratch",
    "packrt_model_build",
)


def _runtime(program: Program, tables: Sequence[StageTable], main: Main) -> dict[str, bytes]:
    paths: list[str] = []
    symbols = [symbol for table in tables for symbol in table.symbols]
    symbols += control_symbols(program)
    if main == "agent":
        paths += files_under("boards/agent/")
    if program.graphs:
        symbols += _JSON_SYMBOLS
        if any(stage.packed.plan.has_state for stage in program.stages):
            symbols.append("packrt_graph_bind_state")
    else:
        paths += files_under("format/bundle")
    if any(kernels.files for kernels in program.compiled_kernels):
        paths += [path for path in files_under("abi/") if path != "abi/sort.c"]
    files = runtime_files(firmware_target(program.target), paths, symbols)
    if program.parts:
        files["core/call.h"] = b"#define PRT_TWO_PARTS 1\n" + files["core/call.h"]
    return {exported_path(path): data for path, data in files.items()}


def _board_files(target: str) -> dict[str, bytes]:
    if target not in BOARD_NAMES:
        return {}
    return {"port.c": render("port.c")} | {
        RUNTIME + path.relative_to(c_sources()).as_posix(): path.read_bytes()
        for path in board_named(target).files
        if path.name != "CMakeLists.txt"
    }


def _cmake_file(sources: Sequence[str], target: str, messages: bool, sliding: bool) -> bytes:
    sources_by_flags: dict[tuple[str, ...], list[str]] = {}
    for path in sources:
        sources_by_flags.setdefault(layout.source_flags(path, target, sliding), []).append(path)
    return render(
        "CMakeLists.txt",
        target=target,
        has_board=target in BOARD_NAMES,
        messages=messages,
        sources_by_flags=sources_by_flags,
        public_includes=layout.PUBLIC_INCLUDES,
        private_includes=layout.PRIVATE_INCLUDES,
        common_flags=layout.COMMON_FLAGS,
    )


def folder_files(
    program: Program, main: Main, messages: bool, all_loops: bool = False
) -> dict[str, bytes]:
    all_loops = all_loops or not firmware_target(program.target).microcontroller
    tables = [stage_table(stage, all_loops) for stage in program.stages]
    sliding = all_loops or any(s.packed.plan.overlaps for s in program.stages)
    features = stage_features(program)
    library = {
        name: render(
            name,
            program=program,
            tables=tables,
            features=features,
            update_record=record_comment(program, features, tables, sliding),
            target=firmware_target(program.target),
        )
        for name in ("models.h", "models.c", "models_data.c")
    }
    library |= _runtime(program, tables, main)
    if any(table.has_loops for table in tables):
        # Beside the loops it gets their flags, which decide what they are.
        library[layout.CHOSEN_LOOPS] = render("chosen.c", tables=tables)
    for kernels in program.compiled_kernels:
        library |= kernels.renamed_files()
    sources = [path for path in library if path.endswith((".c", ".o"))]
    files = {
        **library,
        **_board_files(program.target),
        "main.c": render(f"main_{main}.c", program=program),
        "port.h": render("port.h"),
        "sources.txt": "".join(f"{path}\n" for path in sources).encode(),
        "CMakeLists.txt": _cmake_file(sources, program.target, messages, sliding),
    }
    manifest = {
        "target": program.target,
        "messages": messages,
        "sliding": sliding,
        "files": sorted(files),
    }
    return files | {MANIFEST: f"{json.dumps(manifest, indent=2)}\n".encode()}
