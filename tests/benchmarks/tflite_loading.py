"""Loading TFLite files from Python, beside LiteRT, taking turns in one process.

Each side goes from a path to a model that is ready to run.
"""

import statistics
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from common import SHARED, WORK, best_interleaved, verdict

import pyloader

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.tflite_builder import Operator, Tensor, write_model


def load_in_litert(path):
    interpreter = Interpreter(model_path=str(path), num_threads=1)
    interpreter.allocate_tensors()


def ratio(path, seconds):
    """Our time over LiteRT's, or None if either refuses the model."""
    loads = [lambda: pyloader.load(path), lambda: load_in_litert(path)]
    try:
        ours, theirs = best_interleaved(loads, seconds, batch=2)
    except (pyloader.Error, RuntimeError, ValueError):
        return None
    print(f"{path.stem:48} {ours * 1e3:9.2f} ms, LiteRT {theirs * 1e3:7.2f}: {ours / theirs:.1f}")
    return ours / theirs


def chain_of_convolutions(count):
    random = np.random.default_rng(0)
    images = [Tensor((1, 8, 8, 8), "int8", (0.05,), -3) for _ in range(count + 1)]
    options = {"StrideW": 1, "StrideH": 1, "FusedActivationFunction": 1}
    operators = []
    for x, y in pairwise(images):
        scales = random.uniform(0.001, 0.01, 8)
        weights = random.integers(-127, 128, (8, 3, 3, 8), np.int8)
        w = Tensor(weights.shape, "int8", tuple(scales), data=weights)
        bias = Tensor(
            (8,), "int32", tuple(scales * 0.05), data=random.integers(99, size=8, dtype=np.int32)
        )
        operators.append(Operator("CONV_2D", [x, w, bias], [y], "Conv2D", options))
    path = WORK / f"{count}_convolutions.tflite"
    WORK.mkdir(parents=True, exist_ok=True)
    path.write_bytes(write_model(operators))
    return path


def main():
    ratios = [ratio(path, 0.2) for path in sorted(SHARED.rglob("*.tflite"))]
    measured = list(filter(None, ratios))
    print(f"median of {len(measured)} models:", verdict(statistics.median(measured), 5))
    print("5,000 convolutions:", verdict(ratio(chain_of_convolutions(5000), 5), 20))


if __name__ == "__main__":
    main()
