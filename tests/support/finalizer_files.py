"""The files that finalizers.py reads."""

import numpy as np

import pyloader
from support import DATA, imitation
from support.graphs import weighted


def write_finalizer_files(folder):
    adder, damaged = folder / "adder", folder / "damaged"
    adder.mkdir(parents=True)
    (adder / "graph.json").write_bytes(weighted())
    (adder / "model.params").write_bytes(pyloader.save_params({"w": np.float32([5, 6, 7, 8])}))
    imitation.library(adder / "lib.so")
    damaged.mkdir()
    for path in (
        DATA / "bundles/version1.prt",
        DATA / "bmodel/samples/plain.bmodel",
        DATA / "tflite/digits_int8.tflite",
        adder / "model.params",
        adder / "lib.so",
    ):
        data = path.read_bytes()
        (damaged / f"cut{path.suffix}").write_bytes(data[: len(data) // 2])
    return folder
