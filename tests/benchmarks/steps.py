"""The time of a step of each model with state or a loop, beside LiteRT, on one thread."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from common import SHARED, best_interleaved, verdict

import pyloader

MODELS = [
    "made/keras/gru_loop",
    "made/keras/lstm_fused",
    "made/keras/lstm_loop",
    "made/keras/lstm_stateful",
    "made/keras/streaming",
    "zoo/tflite/lyra_lyragan",
    "zoo/tflite/mww_alexa",
    "zoo/tflite/mww_v2_hey_mycroft",
    "zoo/tflite/mww_v2_okay_nabu",
    "zoo/tflite/mww_v2_vad",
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
