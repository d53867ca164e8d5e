"""The C that an export generates. Text from a model enters it only through `c_string`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyloader.firmware.graph import DeviceGraph
from pyloader.firmware.stages import SORTS, ExportedStage
from pyloader.runtime.plan import TensorSpec

NOTICE = "Written by `packrt export`, which replaces it."
_C_TYPES = {
    "float32": "float",
    "float64": "double",
    "bool": "bool",
    **{f"{u}int{bits}": f"{u}int{bits}_t" for u in ("", "u") for bits in (8, 16, 32, 64)},
}
_DECIMALS = [f"{value}," for value in range(256)]
_START = "(model_state *state, void *arena, size_t arena_bytes, packrt_error *error)"


@dataclass(frozen=True)
class Program:
    target: str
    stages: Sequence[ExportedStage]
    arenas: Sequence[int]
    bundle: bytes
    graphs: Sequence[DeviceGraph]
    """One for each stage if they take the bundle's place, and otherwise empty."""

    @property
    def alignment(self) -> int:
        return max(stage.packed.parts.alignment for stage in self.stages)


def c_string(text: str) -> str:
    data = text.encode(errors="surrogateescape")
    shown = (chr(b) if bytes([b]).isalnum() or b in b" _.:-" else f"\\{b:03o}" for b in data)
    return f'"{"".join(shown)}"'


def _ports(stage: ExportedStage) -> list[tuple[str, int, TensorSpec]]:
    return [
        *(("input", index, spec) for index, spec in enumerate(stage.packed.input_specs)),
        *(("output", index, spec) for index, spec in enumerate(stage.packed.output_specs)),
    ]


def _c_type(spec: TensorSpec) -> str:
    return _C_TYPES.get(spec.dtype.name, "void")


def _run_signature(stage: ExportedStage) -> str:
    ports = "".join(
        f"{'const ' * (side == 'input')}{_c_type(spec)} *{side}{index}, "
        for side, index, spec in _ports(stage)
    )
    return (
        f"packrt_status model_{stage.identifier}_run(model_state *state, {ports}packrt_error "
        "*error)"
    )


def _stage_header(number: int, stage: ExportedStage, arena: int) -> Iterator[str]:
    macro = f"#define MODEL_{stage.identifier.upper()}"
    yield f"{macro}_NETWORK {c_string(stage.packed.network)}"
    yield f"{macro}_STAGE {number}"
    yield f"{macro}_ARENA_BYTES {arena}"
    yield f"{macro}_INPUTS {len(stage.packed.inputs)}"
    yield f"{macro}_OUTPUTS {len(stage.packed.outputs)}"
    for side, index, spec in _ports(stage):
        port = f"{macro}_{side.upper()}{index}"
        yield f"{port}_NAME {c_string(spec.name)}"
        yield f"{port}_DTYPE {c_string(spec.dtype.name)}"
        yield f"{port}_RANK {len(spec.shape)}"
        yield f"{port}_SHAPE {{{', '.join(map(str, spec.shape)) or 0}}}"
        yield f"{port}_ELEMENTS {math.prod(spec.shape)}"
        yield f"{port}_BYTES {spec.nbytes}"
        if spec.scale is not None and abs(spec.scale) < 3.4e38:
            yield f"{port}_SCALE {spec.scale!r}f"
            yield f"{port}_ZERO_POINT ({spec.zero_point})"
    yield f"packrt_status model_{stage.identifier}_start{_START};"
    yield f"{_run_signature(stage)};"
    yield ""


def header(program: Program) -> str:
    stages = "\n".join(
        line
        for number, (stage, arena) in enumerate(zip(program.stages, program.arenas, strict=True))
        for line in _stage_header(number, stage, arena)
    )
    if program.graphs:
        sizes = "They are safe bounds, with room for parsing, the plan and unaligned weights."
        source = ""
    else:
        sizes = "They are exact."
        source = """
// For the functions of packrt/bundle.h, such as those for dynamic shapes.
packrt_status models_open(packrt_bundle *bundle, packrt_error *error);
"""
    return f"""// {NOTICE}
//
// `model_NAME_start` prepares a model in an arena, at any address. The state must then stay in
// place. `model_NAME_run` copies the inputs in, runs, and copies the outputs out. With NULL in
// place of one, use packrt_input_buffer or packrt_get_output on `state->executor`.
//
// The arena sizes are for {program.target}. {sizes}
// For a quantized tensor: real value = SCALE * (stored value - ZERO_POINT).
#ifndef MODELS_H
#define MODELS_H

#include "packrt/bundle.h"

#define MODELS_TARGET {c_string(program.target)}
#define MODELS_STAGES {len(program.stages)}
// Suits every model, one at a time.
#define MODELS_ARENA_BYTES {max(program.arenas)}

PACKRT_BEGIN

typedef struct model_state {{
  packrt_executor executor;
  packrt_model model;
  uint32_t stage;
}} model_state;

// NULL if there is no such stage.
const packrt_table *models_functions(uint32_t stage);
{source}
{stages}
PACKRT_END

#endif
"""


def _arrays(program: Program) -> dict[str, bytes]:
    arrays = {} if program.graphs else {"models_bundle": program.bundle}
    for number, graph in enumerate(program.graphs):
        arrays |= {f"models_graph{number}": graph.json, f"models_params{number}": graph.params}
    return arrays


def data(program: Program) -> str:
    lines = [f"// {NOTICE}", "#include <stdint.h>"]
    for name, values in _arrays(program).items():
        declared = f"const uint8_t {name}[{len(values)}]"
        lines += ["", f"extern {declared};", f"_Alignas({program.alignment}) {declared} = {{"]
        for start in range(0, len(values), 24):
            lines.append("".join(map(_DECIMALS.__getitem__, values[start : start + 24])))
        lines.append("};")
    return "\n".join([*lines, ""])


def built_in_symbols(stage: ExportedStage) -> list[str]:
    """What the stage's table names through PACKRT_OP."""
    return [
        f"packrt_{kind}_{name.removeprefix('packrt.')}"
        for name in stage.functions
        for kind in ("op", "prepare")
        if name.startswith("packrt.") and not stage.kernels.find(name)
    ]


def _table(number: int, stage: ExportedStage) -> Iterator[str]:
    entries = []
    for name in stage.functions:
        if found := stage.kernels.find(name):
            symbol, is_ffi = found
            if is_ffi:
                yield f"int32_t {symbol}(void *, void *, int32_t, void *);"
            else:
                yield f"PACKRT_DECLARE_TVM_KERNEL({symbol});"
            convention = f"&packrt_tvm{'_ffi' * is_ffi}_convention"
            entries.append(
                f"{{{c_string(name)}, NULL, NULL, NULL, {convention}, (void (*)(void)){symbol}}}"
            )
        elif not name.startswith(SORTS):
            entries.append(f"PACKRT_OP({name.removeprefix('packrt.')})")
    following = "&sorts" if stage.sorts else "NULL"
    yield f"static const packrt_table *functions{number}(void) {{"
    if stage.sorts:
        yield "  static packrt_table sorts;"
        yield "  sorts = packrt_sort_table(NULL);"
    if entries:
        yield "  static const packrt_function functions[] = {"
        yield from (f"      {entry}," for entry in entries)
        yield "  };"
        yield f"  static const packrt_table table = PACKRT_TABLE(functions, {following});"
    else:
        yield f"  static const packrt_table table = {{NULL, 0, {following}}};"
    yield "  return &table;\n}\n"


def _load_from_bundle(number: int) -> str:
    return f"""  packrt_bundle bundle;
  PACKRT_TRY(models_open(&bundle, error));
  PACKRT_TRY(packrt_bundle_load(&bundle, {number}, &state->model, error));"""


def _load_from_graph(number: int, stage: ExportedStage, graph: DeviceGraph) -> str:
    scratch = "".join(
        f"  PACKRT_TRY(packrt_graph_set_scratch(&graph, {c_string(name)}, {size}, error));\n"
        for name, size in graph.scratch.items()
    )
    json, params = f"models_graph{number}", f"models_params{number}"
    kept, alignment = graph.model_bytes, stage.packed.parts.alignment
    reuse = str(stage.packed.plan.reuses_inputs).lower()
    return f"""  if (!arena || arena_bytes < {graph.arena_bytes})
    return PACKRT_FAIL(error, PACKRT_NO_MEMORY, "an arena of {graph.arena_bytes} bytes is needed");
  // The model keeps the start of the arena. The rest serves the parser, and then the executor.
  void *kept = arena;
  arena = (uint8_t *)arena + {kept};
  arena_bytes -= {kept};
  packrt_graph graph;
  packrt_params params;
  const packrt_build_options build = {{.alignment = {alignment}, .reuse_inputs = {reuse}}};
  PACKRT_TRY(packrt_graph_open(&graph, {json}, sizeof {json}, error));
  PACKRT_TRY(packrt_graph_read(&graph, arena, arena_bytes, error));
  PACKRT_TRY(packrt_params_open(&params, {params}, sizeof {params}, error));
  PACKRT_TRY(packrt_graph_bind_params(&graph, &params, error));
{scratch}  PACKRT_TRY(packrt_model_build(&state->model, &graph, &build, kept, {kept}, error));"""


def _start_and_run(number: int, stage: ExportedStage, load: str) -> str:
    copies = {"input": "", "output": ""}
    for side, index, spec in _ports(stage):
        copy = "packrt_set_input" if side == "input" else "copy_output"
        copies[side] += (
            f"  if ({side}{index})\n"
            f"    PACKRT_TRY({copy}(&state->executor, {index}, {side}{index}, {spec.nbytes}, "
            "error));\n"
        )
    return f"""packrt_status model_{stage.identifier}_start{_START} {{
  memset(state, 0, sizeof *state);
  state->stage = {number};
{load}
  const packrt_executor_options options = {{.functions = functions{number}()}};
  return packrt_executor_init(&state->executor, &state->model, &options, arena, arena_bytes, error);
}}

{_run_signature(stage)} {{
  if (state->stage != {number})
    return PACKRT_FAIL(error, PACKRT_NOT_READY, "this model was not started");
{copies["input"]}  PACKRT_TRY(packrt_run(&state->executor, error));
{copies["output"]}  return PACKRT_OK;
}}
"""


_OPEN = """packrt_status models_open(packrt_bundle *bundle, packrt_error *error) {
  return packrt_bundle_open(bundle, models_bundle, sizeof models_bundle, error);
}
"""
_COPY_OUTPUT = """
static inline packrt_status copy_output(const packrt_executor *executor, uint32_t index, void *to,
                                        size_t size, packrt_error *error) {
  packrt_tensor output;
  PACKRT_TRY(packrt_get_output(executor, index, &output, error));
  memcpy(to, output.data, size);
  return PACKRT_OK;
}
"""


def source(program: Program) -> str:
    lines = [f"// {NOTICE}", '#include "models.h"\n', '#include "packrt/core/memory.h"']
    lines += [f'#include "packrt/{name}.h"' for name in ("graph", "ops", "tvm")] + [""]
    lines += [f"extern const uint8_t {name}[{len(v)}];" for name, v in _arrays(program).items()]
    lines += [_COPY_OUTPUT] if program.graphs else [_COPY_OUTPUT, _OPEN]
    for kernels in dict.fromkeys(stage.kernels for stage in program.stages):
        for name in kernels.unwinders:
            stub = f"void {kernels.prefix}{name}(void)"
            lines.append(f"// The kernels never throw.\n{stub};\n{stub} {{}}\n")
    for number, stage in enumerate(program.stages):
        load = (
            _load_from_graph(number, stage, program.graphs[number])
            if program.graphs
            else _load_from_bundle(number)
        )
        lines += [*_table(number, stage), _start_and_run(number, stage, load)]
    lines.append("const packrt_table *models_functions(uint32_t stage) {")
    lines += [f"  if (stage == {n}) return functions{n}();" for n in range(len(program.stages))]
    return "\n".join([*lines, "  return NULL;\n}\n"])
