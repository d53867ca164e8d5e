"""The published ONNX models beside ONNX Runtime with all its optimisations, on one thread.

They take turns in one process. Each time is a whole call from Python.
"""

import statistics
import sys

import numpy as np
import onnxruntime
from common import SHARED, best_interleaved, verdict

import pyloader

SECONDS = 2


def recorded_inputs(path):
    recorded = np.load(path.with_suffix(".npz"))
    names = enumerate(recorded["input_names"])
    return {str(name): np.asarray(recorded[f"input{index}"][0]) for index, name in names}


def measure(path):
    inputs = recorded_inputs(path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options)
    # A sample rate chooses a branch, so it is fixed when the model loads.
    fixed = {name: array for name, array in inputs.items() if name == "sr"}
    varying = {name: array for name, array in inputs.items() if name not in fixed}
    shapes = {name: array.shape for name, array in varying.items()}
    model = pyloader.load(pyloader.from_onnx(path, shapes=shapes, params=fixed))
    runs = [lambda: model.run(varying), lambda: session.run(None, inputs)]
    ours, theirs = best_interleaved(runs, SECONDS)
    times = f"{path.stem:24} {ours * 1e6:9.1f} us, ONNX Runtime {theirs * 1e6:9.1f}:"
    print(times, verdict(ours / theirs, 1.5))
    return ours / theirs


def main(names):
    paths = sorted((SHARED / "zoo" / "onnx").glob("*.onnx"))
    ratios = [measure(path) for path in paths if not names or path.stem in names]
    print("geometric mean:", verdict(statistics.geometric_mean(ratios), 0.8))


if __name__ == "__main__":
    main(sys.argv[1:])
