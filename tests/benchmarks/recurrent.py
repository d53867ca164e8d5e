"""The time of a step of each model with an LSTM or an SVDF, beside LiteRT, on one thread."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from common import SHARED, best_interleaved, verdict

import pyloader

MODELS = [
    "made/keras/lstm_fused",
    "zoo/tflite/tflm_trained_lstm",
    "zoo/tflite/tflm_trained_lstm_int8",
    "zoo/tflite/tflm_dtln_noise_suppression",
    "zoo/tflite/tflm_keyword_scrambled",
]


def compare(name):
    path = SHARED / f"{name}.tflite"
    sample = np.load(path.with_suffix(".npz"))["input0"][0]
    model = pyloader.load(path, threads=1)
    peer = Interpreter(model_path=str(path), num_threads=1)
    peer.allocate_tensors()
    source, result = peer.get_input_details()[0]["index"], peer.get_output_details()[0]["index"]

    def run_peer():
        peer.set_tensor(source, sample)
        peer.invoke()
        return peer.get_tensor(result)

    ours, theirs = best_interleaved([lambda: model.run(sample), run_peer])
    times = f"{ours * 1e6:.1f} us, LiteRT {theirs * 1e6:.1f} us"
    print(f"{path.stem}: {times}, ratio {verdict(ours / theirs, at_most=1)}")


if __name__ == "__main__":
    for name in MODELS:
        compare(name)
