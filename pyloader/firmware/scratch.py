"""Measuring the scratch of kernels that run only on the target, under its emulator."""

import re
import subprocess
import tempfile

from pyloader.base.errors import Error, KernelError, UnsupportedError, printable
from pyloader.base.files import write_files
from pyloader.firmware.build import build
from pyloader.firmware.code import Program
from pyloader.firmware.files import folder_files
from pyloader.firmware.stages import ExportedStage, joined_bundle
from pyloader.targets.boards import board_named
from pyloader.toolchain.emulator import emulate

_SECONDS = 300
_STACK_SHARE = 4
_LINUX_SPARE_BYTES = 512 << 20
_MAIN = r"""#include <string.h>

#include "board.h"
#include "models.h"

static uint8_t arena[MODELS_ARENA_BYTES];
static model_state state;

static packrt_status report(void *context, const packrt_executor *executor, uint32_t node,
                            size_t scratch_bytes) {
  char line[32];
  packrt_error text = packrt_error_init(line, sizeof line);
  packrt_error_append(&text, "scratch %zu\n", scratch_bytes);
  packrt_board_print(line);
  return PACKRT_OK;
}

static packrt_status run(packrt_error *error) {
  PACKRT_TRY(model_measured_start(&state, arena, sizeof arena, error));
  packrt_set_hook(&state.executor, report, NULL);
  for (uint32_t i = 0; i < MODEL_MEASURED_INPUTS; i++) {
    packrt_tensor input;
    PACKRT_TRY(packrt_input_buffer(&state.executor, i, &input, error));
    memset(input.data, 0, packrt_tensor_bytes(&input));
  }
  return packrt_run(&state.executor, error);
}

int main(void) {
  char message[256] = "";
  packrt_error error = packrt_error_init(message, sizeof message);
  if (run(&error) == PACKRT_OK) return 0;
  packrt_board_print(message);
  return 1;
}
"""


def _run_once(stage: ExportedStage, target: str) -> list[int]:
    board, need = board_named(target), stage.packed.ram_bytes(target)
    ram = board.ram_bytes
    arena = max(need, ram - ram // _STACK_SHARE) if ram else need + _LINUX_SPARE_BYTES
    program = Program(target, [stage], [arena], joined_bundle([stage], target)[0].to_bytes(), [])
    with tempfile.TemporaryDirectory(prefix="packrt-") as work:
        write_files(work, folder_files(program, agent=False, messages=True, main=_MAIN))
        with emulate(board, build(work).elf) as emulator:
            try:
                printed = emulator.communicate(timeout=_SECONDS)[1].decode(errors="replace")
            except subprocess.TimeoutExpired:
                raise KernelError(f"it did not end within {_SECONDS} seconds") from None
    sizes = [int(size) for size in re.findall(r"scratch (\d+)\n", printed)]
    if emulator.returncode or len(sizes) != len(stage.packed.plan.nodes):
        raise KernelError(printable(printed.strip().rpartition("\n")[2]))
    return sizes


def emulated_scratch(stage: ExportedStage, target: str) -> dict[str, int]:
    """Runs the stage once on zeros, with most of the board's RAM to spare."""
    try:
        sizes = _run_once(stage, target)
    except Error as error:
        raise UnsupportedError(
            "the scratch of its kernels is unknown: state it with `scratch` (--scratch). "
            f"Measuring it under the emulator failed: {error}"
        ) from error
    scratch: dict[str, int] = {}
    for node, size in zip(stage.packed.plan.nodes, sizes, strict=True):
        if node.scratch_bytes is None:
            scratch[node.function] = max(scratch.get(node.function, 0), size)
    return scratch
