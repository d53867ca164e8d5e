"""Sends one file through every command and the Python API, in this process.

No seed holds native code, since running a damaged library may do anything.
"""

import io
import os
import shutil
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from unittest import mock

import numpy as np

import pyloader
from fuzz.collecting import keeping_errors
from pyloader import cli, containers

# A damaged size can describe a valid model that takes minutes, or all of the memory.
MOST_RUN_BYTES = 2_000_000

# `good` is a sound bundle, and `inputs` fits it. `folder` holds `copy`, which may be changed.
READING = [
    "info {file} --all --graph --dot {out} --svg {out}.svg",
    "info {file} --json",
    "params list {file}",
    "params explain {file}",
    "params diff {file} {inputs}",
    "params convert {file} {out} --to safetensors",
    "unpack {file} -o {out}",
    "bundle info {file}",
    "bundle print {file}",
    "bundle weights {file}",
    "bundle update-weight {good} {file} --name w -o {out}",
    "bundle extract {file} -o {out}",
    "bundle combine {file} {good} -o {out}",
    "bundle combine-dir {folder} -o {out}",
    "bundle dump {file} 0 8 -o {out}",
    "bundle dump-kernel {file} -o {out}",
    "bundle update-kernel {file} {inputs} -o {out}",
    "bundle update-custom {file} {inputs} -o {out}",
    "tpu_model --info {file}",
    "tpu_model --print {file}",
    "tpu_model --weight {file}",
    "tpu_model --combine {file} {file} -o {out}",
    "tpu_model --dump {file} 0 8 {out}",
    "tpu_model --kernel_dump {file} -o {out}",
    "tpu_model --extract {file}",
    "tpu_model --combine_dir {folder} -o {out}",
    "tpu_model --update_weight {copy} alpha 0 {file} alpha 0",
    "tpu_model --kernel_update {copy} {inputs}",
    "tpu_model --custom_ap_update {copy} {inputs}",
    "run {good} -i {file}",
    "convert {file} -o {out}",
]
RUNNING = [
    "run {file} -i {inputs} -o {out}.npz",
    "bench {file} --runs 1",
    "check {file}",
    "pack {file} -o {out}",
    "export {file} --target cortex-m4 -o {out}",
    "validate {file} --board cortex-m4 --port {out}",
]
_parser = cache(cli._parser)


def _command(line, paths):
    words = [word.format(**paths) for word in line.split()]
    shown, said = io.StringIO(), io.StringIO()
    with redirect_stdout(shown), redirect_stderr(said):
        status = cli.main(words)
    assert "Traceback" not in said.getvalue(), (words, said.getvalue())
    assert status == 0 or said.getvalue() or shown.getvalue(), f"{words} failed without a word"


def _use_from_python(path):
    """Returns False if the file is a model that is too large to run."""
    for read in pyloader.load_params, pyloader.from_tflite, containers.info, containers.weights:
        with keeping_errors():
            read(path)
    with keeping_errors():
        model = pyloader.load(path)
        if model.ram_bytes > MOST_RUN_BYTES:
            return False
        model.run([np.ones(spec.shape, spec.dtype) for spec in model.inputs])
    return True


@contextmanager
def _in_process(folder):
    with ExitStack() as stack:
        stack.callback(os.chdir, os.getcwd())
        os.chdir(folder)
        stack.enter_context(mock.patch.dict(os.environ, PACKRT_DEBUG="1"))
        # Building the parser takes longer than most commands do on a small file.
        stack.enter_context(mock.patch.object(cli, "_parser", _parser))
        yield


def use_everywhere(path, good_model):
    folder, results = path.parent, path.parent / "results"
    paths = {
        "file": path,
        "folder": results,
        "good": folder / "good.prt",
        "inputs": folder / "x.npy",
    }
    if not paths["good"].exists():
        pyloader.pack(good_model(), paths["good"])
        np.save(paths["inputs"], np.ones((2, 3), np.float32))
    shutil.rmtree(results, ignore_errors=True)
    results.mkdir()
    suffix = "prt" if path.read_bytes().startswith(b"\x89PRT") else "bmodel"
    paths["copy"] = shutil.copyfile(path, results / f"compilation.{suffix}")
    with _in_process(results):
        for index, line in enumerate(READING + (RUNNING if _use_from_python(path) else [])):
            _command(line, {**paths, "out": results / str(index)})
