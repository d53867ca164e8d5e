"""C programs that were written against a release still build, and give the reference's answers."""

import shutil
import subprocess

import pytest

import pyloader
from released import FOLDER, RELEASES, wire
from support import DATA, ROOT, need_tool, run
from support.references import arrays

MODEL = DATA / "tflite" / "digits_int8.tflite"
IMAGE, SCORES = (arrays(MODEL.with_suffix(".npz"))[name][0] for name in ("input0", "output0"))
QEMU_OPTIONS = "-M mps2-an386 -display none -monitor none -nic none -serial stdio -semihosting"


def test_firmware_for_the_exported_header(tmp_path):
    for tool in "arm-none-eabi-gcc", "qemu-system-arm", "cmake", "ninja":
        need_tool(tool)
    pyloader.export({"digits": MODEL}, tmp_path, target="cortex-m4")
    shutil.copyfile(FOLDER / "firmware.c", tmp_path / "main.c")
    values = ", ".join(map(str, IMAGE.flat))
    (tmp_path / "sample.h").write_text(f"#define SAMPLE_IMAGE {{{values}}}\n")
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-GNinja")
    run("cmake", "--build", tmp_path / "build")
    command = ["qemu-system-arm", *QEMU_OPTIONS.split(), "-kernel", tmp_path / "build/firmware.elf"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, SCORES.tobytes() * 2), done.stderr


def promised(stream):
    """The frames, without an error's wording and details, or the size of the agent's buffer."""
    for sequence, kind, values in wire.frames(stream):
        if kind == wire.ERROR:
            values = [values[0], *(code for code, _ in values[1:])]
        elif kind == wire.HELLO:
            del values[1]
        yield sequence, kind, values


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_the_agent_answers_a_recorded_conversation(release, static_library, tmp_path):
    sent = (release / "wire_requests.bin").read_bytes()
    replies = wire.replies(ROOT, static_library, release / "cortex-m4.prt", sent, tmp_path)
    found = list(promised(replies))
    assert found == list(promised((release / "wire_replies.bin").read_bytes()))
    assert {kind for _, kind, _ in found} == set(range(wire.RESULT, wire.DAMAGED + 1))
    last_data = [values for _, kind, values in found if kind == wire.DATA][-1]
    assert last_data[0][1] == SCORES.tobytes()
