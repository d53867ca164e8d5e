"""Flash and instructions of `kws_int8` in two files, beside the folder, under QEMU."""

import tempfile
from pathlib import Path

from common import SHARED, verdict

import pyloader
from pyloader.firmware.build import build
from pyloader.targets.boards import board_named
from pyloader.toolchain.elf import memory_use
from pyloader.toolchain.emulator import emulate
from pyloader.toolchain.tools import run_tool

MODELS = {"kws": SHARED / "tflite" / "kws_int8.tflite"}
BOARDS = ("cortex-m4", "cortex-m55", "rv32imc")
AT_MOST = 1.03
MAIN = """#include "board.h"
#include "%s"
static uint8_t arena[MODELS_ARENA_BYTES];
static model_state state;
static int8_t input[MODEL_KWS_INPUT0_ELEMENTS];
int main(void) {
  packrt_board_init();
  if (model_kws_start(&state, arena, sizeof arena, NULL)) return 1;
  const uint64_t before = packrt_board_instructions();
  if (model_kws_run(&state, input, NULL, NULL)) return 1;
  const uint64_t count = packrt_board_instructions() - before;
  for (int i = 0; i < 8; i++) packrt_board_write_byte((uint8_t)(count >> 8 * i));
  return 0;
}
"""


def as_folder(board, work):
    pyloader.export(MODELS, work, target=board.name, messages=False)
    (work / "main.c").write_text(MAIN % "models.h")
    return build(work).elf


def as_two_files(board, work):
    pyloader.export(MODELS, work, target=board.name, messages=False, layout="single")
    (work / "main.c").write_text(MAIN % "kws.h")
    sources = [f"-I{board.sources[0].parent}", "kws.c", "main.c", *board.sources]
    run_tool("building", [*board.compile_command(), "-Os", *sources, *board.link_flags()], work)
    return work / "a.out"


def measure(board, built_by):
    with tempfile.TemporaryDirectory() as work:
        program = built_by(board, Path(work))
        with emulate(board, program) as emulator:
            sent = emulator.communicate(timeout=120)[0]
        assert emulator.returncode == 0
        return memory_use(program.read_bytes())[0], int.from_bytes(sent, "little")


if __name__ == "__main__":
    for board in map(board_named, BOARDS):
        figures = zip(measure(board, as_folder), measure(board, as_two_files), strict=True)
        for what, (folder, two) in zip(("flash", "instructions"), figures, strict=True):
            ratio = verdict(two / folder, AT_MOST)
            print(f"{board.name} {what}: folder {folder:,}, two files {two:,}, {ratio}")
