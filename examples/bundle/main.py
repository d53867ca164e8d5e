"""Packs two networks into one file, and lets the shape of the input choose the stage."""

import tempfile
from pathlib import Path

import numpy as np

import pyloader

root = Path(__file__).resolve().parents[2]
models = root / "tests" / "data" / "tflite"
test_set = np.load(root / "examples" / "digits" / "test_set.npz")

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "product.prt")
    pyloader.pack(
        {"digits": models / "digits_float32.tflite", "sensor": models / "sensor_float32.tflite"},
        path,
        shapes={"digits": [{"image": (1, 8, 8, 1)}, {"image": (4, 8, 8, 1)}]},
        dynamic_axes={"digits": [0]},
    )
    digits = pyloader.load(path, network="digits")

    # Three images are padded to the stage for four, and the scores are trimmed back to three.
    for count in (1, 3):
        (scores,) = digits.run(test_set["images"][:count])
        print("I see", scores.argmax(axis=1), "and the labels are", test_set["labels"][:count])
