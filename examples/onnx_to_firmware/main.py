"""Quantizes a float ONNX model with ONNX Runtime, and checks both forms on a Cortex-M4 under QEMU.

It needs onnxruntime, gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm.
"""

import logging
import tempfile
from pathlib import Path

import numpy as np
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

import pyloader

# A small 1-D CNN from PyTorch, and some of its inputs.
FLOAT_MODEL = Path(__file__).resolve().parents[2] / "tests" / "data" / "onnx" / "cnn1d_legacy.onnx"
SAMPLES = np.load(FLOAT_MODEL.with_suffix(".npz"))["input0"]


class Calibration(CalibrationDataReader):
    """The quantizer takes each tensor's range from these, so they should be like the real data."""

    def __init__(self):
        self.feeds = iter({"x": sample} for sample in SAMPLES)

    def get_next(self):
        return next(self.feeds, None)


logging.disable(logging.WARNING)
with tempfile.TemporaryDirectory() as work:
    int8_model = Path(work, "int8.onnx")
    quantize_static(
        FLOAT_MODEL, int8_model, Calibration(), per_channel=True, weight_type=QuantType.QInt8
    )

    for name, path in ("float32", FLOAT_MODEL), ("int8", int8_model):
        result = pyloader.validate(path, "cortex-m4", SAMPLES)
        print(
            f"{name}: the board {'matches' if result else 'DIFFERS FROM'} the host, in "
            f"{result.instructions:,} instructions and an arena of {result.arena_bytes:,} bytes"
        )

    before, after = (pyloader.load(path).run(SAMPLES[0])[0] for path in (FLOAT_MODEL, int8_model))
    print(f"quantizing moves an output by {np.abs(after - before).max():.4f} at most")

    pyloader.export({"sensor": int8_model}, Path(work, "firmware"), target="cortex-m4")
    print("exported", *sorted(path.name for path in Path(work, "firmware").glob("models*")))
