"""Writes that are cut short leave the old files."""

import json
import shutil
import signal
import sys

import numpy as np
import pytest

import pyloader
from support import DATA, imitation, run

TFLITE = DATA / "tflite" / "digits_int8.tflite"
OLD = b"the old contents"

# A command, and a file that it replaces.
WRITES = [
    ("run adder -i x.npy -o out/y.npz", "y.npz"),
    ("run adder -i x.npy -o out/y.npy", "y.npy"),
    ("info adder --dot out/g.dot", "g.dot"),
    ("info adder --svg out/g.svg", "g.svg"),
    ("params convert adder/model.params out/w.params", "w.params"),
    ("params convert adder/model.params out/w.npz", "w.npz"),
    ("params convert adder/model.params out/w.safetensors", "w.safetensors"),
    ("params convert adder/model.params out", "params_shard_0.bin"),
    ("convert digits.tflite -o out", "graph.json"),
    ("pack adder -o out/a.prt", "a.prt"),
    ("unpack a.prt -o out", "graph.json"),
    ("export digits.tflite --target cortex-m4 -o out", "models.c"),
    ("bundle extract a.bmodel -o out", "bm_net0_stage0.bmodel"),
    ("bundle combine a.prt -o out/a.prt", "a.prt"),
    ("bundle dump-kernel a.prt -o out/k.so", "k.so"),
    ("bundle update-kernel a.prt adder/lib.so -o out/a.prt", "a.prt"),
    ("bundle update-kernel out/a.bmodel adder/lib.so", "a.bmodel"),
]

# Runs each command in a fork, which gets the signal once it has begun to write a file. With no
# signal, its files cannot pass a size.
CUT_SHORT = """
import io, json, os, resource, signal, sys
from pyloader.cli import main

def strike(frame, event, function):
    writes = event == "c_return" and function.__name__ == "write"
    if writes and isinstance(function.__self__, io.BufferedWriter):
        function.__self__.flush()
        signal.raise_signal(fault)

fault, results = int(sys.argv[1]), []
for folder, words in json.loads(sys.argv[2]):
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.chdir(folder)
        os.dup2(writer, 1), os.dup2(writer, 2)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if fault:
            sys.setprofile(strike)
        else:
            resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[3]),) * 2)
        # A library is loaded from a copy in memory, which the limit would stop too.
        from pyloader import register_function
        register_function("add", lambda x, w, out: x + w)
        os._exit(main(words))
    os.close(writer)
    with open(reader) as pipe:
        results.append((pipe.read(), os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])))
print(json.dumps(results))
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("fault", "status"),
    [(0, 1), (signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)],
    ids=["full disk", "kill", "Ctrl-C"],
)
def test_a_write_that_is_cut_short_leaves_the_old_files(tmp_path, adder, x, fault, status):
    # An unused weight makes each form of the params long enough to be cut.
    (adder / "model.params").write_bytes(imitation.params_blob({"w": x, "more": np.tile(x, 20)}))
    start = tmp_path / "start"
    shutil.copytree(adder, start / "adder")
    (start / "adder" / "lib.so").unlink()
    np.save(start / "x.npy", x)
    pyloader.pack(adder, start / "a.prt")
    shutil.copyfile(TFLITE, start / "digits.tflite")
    shutil.copyfile(DATA / "bmodel" / "samples" / "alpha_b1.bmodel", start / "a.bmodel")
    jobs, before = [], []
    for number, (line, name) in enumerate(WRITES):
        folder = shutil.copytree(start, tmp_path / str(number))
        (folder / "out").mkdir()
        if line.startswith("export"):
            pyloader.export(TFLITE, folder / "out", target="rv32")
        elif name == "a.bmodel":
            shutil.copyfile(start / name, folder / "out" / name)
        else:
            (folder / "out" / name).write_bytes(OLD)
        jobs.append((str(folder), line.replace("adder/lib.so", "../adder/lib.so").split()))
        before.append(contents(folder / "out"))
    # Past the header of a .npy file, and within every one of the files.
    limit = 136
    results = json.loads(
        run(sys.executable, "-B", "-c", CUT_SHORT, int(fault), json.dumps(jobs), limit)
    )
    for number, ((line, _), (text, code)) in enumerate(zip(WRITES, results, strict=True)):
        left = contents(tmp_path / str(number) / "out")
        if fault == signal.SIGKILL:
            left = {name: data for name, data in left.items() if not name.endswith(".partial")}
        assert code == status and left == before[number], (line, text)
        assert "Traceback" not in text and "internal error" not in text, (line, text)
        assert fault or "cannot write 'out/" in text, (line, text)
