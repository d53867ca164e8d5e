"""Instructions per inference on AArch64 under QEMU, with and without the dot product.

QEMU logs each block's instructions when it translates it, and one line whenever it runs it.
"""

import argparse
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from common import ROOT, SHARED, WORK

import pyloader
from pyloader.targets.boards import board_named

MODELS = ("kws_int8", "vww_int8", "resnet_int8", "ad_int8", "vww_float32", "resnet_float32")
CPUS = {"With dot product": "cortex-a76", "Without": "cortex-a53"}
BOARD = board_named("aarch64")


def build_program():
    build, program = WORK / "aarch64", WORK / "neon"
    options = ["--toolchain", BOARD.toolchain_file, "-DCMAKE_BUILD_TYPE=Release"]
    sources = [
        f"-I{ROOT}/csrc/include",
        Path(__file__).with_suffix(".c"),
        build / "csrc/libpackrt.a",
    ]
    for command in (
        ["cmake", "-S", ROOT, "-B", build, *options],
        ["cmake", "--build", build, "-j2", "--target", "packrt"],
        # A static program has the C library's symbols in the log, too.
        [
            *BOARD.compile_command(),
            "-O2",
            *sources,
            "-static",
            "-Wl,--gc-sections",
            "-pthread",
            "-ldl",
            "-lm",
            "-o",
            program,
        ],
    ):
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stdout + done.stderr)
    return program


def count_marked(log):
    """The instructions between the two marks, by function."""
    lengths, runs, translated, marks = {}, Counter(), 0, 0
    for line in log:
        if line.startswith(b"Trace"):
            if translated:
                lengths[line], translated = translated, 0
            if line.endswith(b" mark_trace\n"):
                marks += 1
            elif marks == 1:
                runs[line] += 1
        elif line.startswith(b"0x"):
            translated += 1
        elif line.startswith(b"OBJD"):
            raise SystemExit("this QEMU has no disassembler")
    functions = Counter()
    for line, count in runs.items():
        functions[line.split()[-1].decode()] += count * lengths[line]
    return functions


def measure(program, model, cpu):
    recorded = np.load(SHARED / "tflite" / f"{model}.npz")
    pyloader.pack(SHARED / "tflite" / f"{model}.tflite", bundle := WORK / f"{model}-neon.prt")
    emulator, *arguments = BOARD.emulator_command(program, [bundle], cpu=cpu)
    reader, writer = os.pipe()
    command = [emulator, "-d", "in_asm,exec,nochain", "-D", f"/dev/fd/{writer}", *arguments]
    with tempfile.TemporaryFile() as inputs, tempfile.TemporaryFile() as outputs:
        inputs.write(recorded["input0"][:2].tobytes())
        inputs.seek(0)
        with (
            subprocess.Popen(command, stdin=inputs, stdout=outputs, pass_fds=[writer]) as process,
            open(reader, "rb", 1 << 20) as log,
        ):
            os.close(writer)
            functions = count_marked(log)
        if process.returncode or not functions:
            raise SystemExit(f"{model} on {cpu}: exit status {process.returncode}, and no count")
        outputs.seek(0)
        expected = recorded["output0"][:2]
        found = np.frombuffer(outputs.read(), expected.dtype).reshape(expected.shape)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5, err_msg=f"{model} on {cpu}")
    return functions


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", help="such as kws_int8")
    parser.add_argument("--functions", action="store_true", help="also print the costliest")
    args = parser.parse_args()
    program = build_program()
    print(f"| Model | {' | '.join(CPUS)} |\n|---|---|---|")
    for model in args.model or MODELS:
        counts = [measure(program, model, cpu) for cpu in CPUS.values()]
        print(f"| `{model}` | {' | '.join(f'{c.total():,}' for c in counts)} |", flush=True)
        for name, _ in sum(counts, Counter()).most_common(6 if args.functions else 0):
            print(f"| {name} | {' | '.join(f'{c[name]:,}' for c in counts)} |")


if __name__ == "__main__":
    main()
