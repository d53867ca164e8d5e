"""What surrounds an export's models: main.c, the port, the CMake file and each source's flags."""

from collections.abc import Sequence
from itertools import groupby

from pyloader.firmware.code import NOTICE, Program
from pyloader.targets.cpus import TARGETS
from pyloader.toolchain.libraries import KERNEL_FLAGS

MANIFEST = "export.json"
FIRMWARE = "firmware.elf"
RUNTIME = "packrt/"
INCLUDE_FOLDERS = (".", "packrt/include", "packrt/abi/include", "packrt/boards")
COMMON_FLAGS = ("-ffp-contract=off", "-ffunction-sections", "-fdata-sections")

_EDITABLE_NOTICE = "Written by `packrt export`, which keeps it once you have edited it."

PORT_HEADER = f"""// {NOTICE}
// What main.c needs from a board. port.c has it for the emulated one.
#ifndef PORT_H
#define PORT_H

#include "packrt/base.h"

PACKRT_BEGIN

// The agent needs these two. Reading waits for a byte, and is negative once the stream has ended.
int port_read_byte(void);
void port_write_byte(uint8_t byte);

// These may be left undefined.
void port_start(void);          // called first
uint64_t port_counter(void);    // cycles or instructions so far
size_t port_stack_bytes(void);  // the most stack used so far

PACKRT_END

#endif
"""

PORT_SOURCE = f"""// {_EDITABLE_NOTICE}
#include "port.h"

#include "board.h"

int port_read_byte(void) {{ return packrt_board_read_byte(); }}
void port_write_byte(uint8_t byte) {{ packrt_board_write_byte(byte); }}
void port_start(void) {{ packrt_board_init(); }}
uint64_t port_counter(void) {{ return packrt_board_instructions(); }}
size_t port_stack_bytes(void) {{ return packrt_board_stack_bytes(); }}
"""


def source_flags(path: str, target: str) -> tuple[str, ...]:
    if path.startswith("compiled/"):
        has_no_half = TARGETS[target].cpu == "arm"
        return ("-O2", *KERNEL_FLAGS, *["-mfp16-format=ieee"] * has_no_half)
    return ("-O2",) if path.startswith(f"{RUNTIME}loops/") else ("-Os",)


def demo_main(program: Program) -> str:
    runs = "".join(
        f"""  PACKRT_TRY(model_{stage.identifier}_start(&state, arena, sizeof arena, error));
  PACKRT_TRY(run_on_zeros("{stage.identifier}", error));
"""
        for stage in program.stages
    )
    return f"""// {_EDITABLE_NOTICE}
// Runs each model on inputs of zero bytes, and prints the first bytes of its outputs.
#include <string.h>

#include "models.h"
#include "port.h"

#pragma weak port_start
#pragma weak port_write_byte

enum {{ SHOWN_BYTES = 16 }};

static uint8_t arena[MODELS_ARENA_BYTES];
static model_state state;

static void print(const char *text) {{
  while (port_write_byte && *text) port_write_byte((uint8_t)*text++);
}}

static void print_bytes(const uint8_t *bytes, size_t count) {{
  static const char digits[] = "0123456789abcdef";
  for (size_t i = 0; i < count && i < SHOWN_BYTES; i++) {{
    const char text[] = {{' ', digits[bytes[i] >> 4], digits[bytes[i] & 15], 0}};
    print(text);
  }}
}}

static packrt_status run_on_zeros(const char *name, packrt_error *error) {{
  packrt_tensor tensor;
  for (uint32_t i = 0; i < packrt_model_count(&state.model, PACKRT_INPUTS); i++) {{
    PACKRT_TRY(packrt_input_buffer(&state.executor, i, &tensor, error));
    memset(tensor.data, 0, packrt_tensor_bytes(&tensor));
  }}
  PACKRT_TRY(packrt_run(&state.executor, error));
  for (uint32_t i = 0; i < packrt_model_count(&state.model, PACKRT_OUTPUTS); i++) {{
    PACKRT_TRY(packrt_get_output(&state.executor, i, &tensor, error));
    print(name);
    print(":");
    print_bytes((const uint8_t *)tensor.data, packrt_tensor_bytes(&tensor));
    print("\\n");
  }}
  return PACKRT_OK;
}}

static packrt_status run_all(packrt_error *error) {{
{runs}  return PACKRT_OK;
}}

int main(void) {{
  if (port_start) port_start();
  char message[128] = "";
  packrt_error error = packrt_error_init(message, sizeof message);
  packrt_status status = run_all(&error);
  if (status == PACKRT_OK) return 0;
  print(*message ? message : packrt_status_name(status));
  print("\\n");
  return 1;
}}
"""


def agent_main(program: Program) -> str:
    if program.graphs:
        kept = program.graphs[0].model_bytes
        load = f"""  static model_state state;
  if (model_{program.stages[0].identifier}_start(&state, arena, sizeof arena, NULL) != PACKRT_OK)
    return 1;"""
        source = ".model = &state.model"
    else:
        kept = 0
        load = """  packrt_bundle bundle;
  if (models_open(&bundle, NULL) != PACKRT_OK) return 1;"""
        source = ".bundle = &bundle"
    return f"""// {_EDITABLE_NOTICE}
// Serves the models to `packrt validate`.
#include "agent/agent.h"
#include "models.h"
#include "port.h"

#pragma weak port_start
#pragma weak port_counter
#pragma weak port_stack_bytes

static uint8_t arena[MODELS_ARENA_BYTES];

int main(void) {{
  if (port_start) port_start();
{load}
  const packrt_table *tables[MODELS_STAGES];
  for (uint32_t i = 0; i < MODELS_STAGES; i++) tables[i] = models_functions(i);
  const packrt_agent_config config = {{
      {source},
      .tables = tables,
      .arena = arena{f" + {kept}" if kept else ""},
      .arena_bytes = sizeof arena{f" - {kept}" if kept else ""},
      .read_byte = port_read_byte,
      .write_byte = port_write_byte,
      .counter = port_counter,
      .stack_bytes = port_stack_bytes,
  }};
  packrt_agent_serve(&config);
  return 0;
}}
"""


def cmake_file(sources: Sequence[str], target: str, messages: bool) -> str:
    def flags_of(path: str) -> tuple[str, ...]:
        return source_flags(path, target)

    groups = ""
    for flags, paths in groupby(sorted(sources, key=flags_of), flags_of):
        listed = "".join(f"\n  {path}" for path in paths)
        groups += f"""
set(sources{listed})
target_sources(models PRIVATE ${{sources}})
set_source_files_properties(${{sources}} PROPERTIES COMPILE_OPTIONS "{";".join(flags)}")
"""
    return f"""# {NOTICE}
# In your project: add_subdirectory(this folder), and link `models`. On its own, it builds main.c
# too, by default for the emulated board.
cmake_minimum_required(VERSION 3.16)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR AND NOT CMAKE_TOOLCHAIN_FILE)
  set(CMAKE_TOOLCHAIN_FILE ${{CMAKE_CURRENT_SOURCE_DIR}}/packrt/boards/toolchains/{target}.cmake)
endif()
project(models C)
option(MODELS_MESSAGES "Keep the text of errors" {"ON" if messages else "OFF"})

add_library(models STATIC)
target_compile_features(models PUBLIC c_std_11)
target_include_directories(models PUBLIC {" ".join(INCLUDE_FOLDERS[:2])})
target_include_directories(models PRIVATE {" ".join(INCLUDE_FOLDERS[2:])})
target_compile_options(models PRIVATE {" ".join(COMMON_FLAGS)})
target_link_libraries(models PUBLIC m)
if(NOT MODELS_MESSAGES)
  target_compile_definitions(models PUBLIC PACKRT_NO_MESSAGES)
endif()
{groups}
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  # A toolchain file for your own part lists its start-up code and port.h's functions in
  # PORT_SOURCES.
  if(PACKRT_BOARD AND NOT PORT_SOURCES)
    list(TRANSFORM PACKRT_BOARD_SOURCES PREPEND packrt/boards/ OUTPUT_VARIABLE PORT_SOURCES)
    list(APPEND PORT_SOURCES port.c)
  endif()
  if(PORT_SOURCES MATCHES "\\\\.[sS](;|$)")
    enable_language(ASM)
  endif()
  add_executable({FIRMWARE} main.c ${{PORT_SOURCES}})
  set_target_properties({FIRMWARE} PROPERTIES SUFFIX "")
  target_include_directories({FIRMWARE} PRIVATE packrt/boards)
  target_compile_options({FIRMWARE} PRIVATE -Os)
  target_link_libraries({FIRMWARE} PRIVATE models)
  target_link_options({FIRMWARE} PRIVATE LINKER:--gc-sections)
endif()
"""
