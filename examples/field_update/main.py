"""Sends a retrained model to firmware that is running on an emulated Cortex-M4, and a damaged one.

It needs gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm.
"""

import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np

import pyloader
from pyloader import graph

QEMU = (
    "qemu-system-arm -M mps2-an386 -display none -monitor none -serial stdio -semihosting -kernel"
)


def trained(gain: float) -> pyloader.Package:
    """Stands in for a .tflite or .onnx file. It multiplies three numbers by `gain`."""
    x = graph.input("x", (1, 3), "int8", graph.Quantization(0.25))
    weights = graph.constant(np.eye(3, dtype=np.int8), graph.Quantization(gain))
    scores = graph.requantize(graph.dense(x, weights), graph.Quantization(gain / 4))
    return graph.build(graph.Graph(scores))


def converse(board: "subprocess.Popen[bytes]", update: bytes) -> None:
    def ask(message: bytes, answer_bytes: int | None = None) -> bytes:
        assert board.stdin and board.stdout
        board.stdin.write(message)
        board.stdin.flush()
        return board.stdout.read(answer_bytes) if answer_bytes else board.stdout.readline()

    def scores() -> list[float]:
        answer = ask(b"R" + np.array([1, 2, 3], np.float32).tobytes(), 12)
        return [float(score) for score in np.frombuffer(answer, np.float32)]

    print(ask(b"").decode().strip(), scores())
    for sent in (update, update[:-1] + b"?"):
        print(ask(b"U" + len(sent).to_bytes(4, "little") + sent).decode().strip(), scores())


with tempfile.TemporaryDirectory() as work:
    folder, path = Path(work, "firmware"), Path(work, "update.prt")
    models = {"classifier": trained(gain=2)}
    pyloader.export(models, folder, target="cortex-m4", slot=4096)
    shutil.copy(Path(__file__).with_name("main.c"), folder)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that it keeps our main.c
        pyloader.export(models, folder, target="cortex-m4", slot=4096, build=True)

    pyloader.pack_update(trained(gain=10), path, export=folder)

    command, pipe = [*QEMU.split(), str(folder / "firmware.elf")], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as emulator:
        try:
            converse(emulator, path.read_bytes())
        finally:
            emulator.kill()
