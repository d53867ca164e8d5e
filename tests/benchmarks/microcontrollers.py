"""The models, targets and peer's figures that the benchmarks of microcontrollers share.

The peer is TFLite Micro (90b983c2) with CMSIS-NN (99f736a6), with only the operators needed and no
error text, on the same QEMU boards. Its figures are those of its best build: GCC 12 at -Ofast on
the Cortex-M4, and Clang 22 at -O3 on the Cortex-M55. Counts under emulation repeat exactly, so they
are recorded here.
"""

import numpy as np
from common import SHARED

import pyloader

INT8_MODELS = (
    "kws_int8",
    "vww_int8",
    "resnet_int8",
    "ad_int8",
    "sww_int8",
    "mobilenet_v2_050_int8",
    "upsampler_int8",
)


def by_model(*millions):
    """Takes figures in the order of INT8_MODELS, with None for one that is missing."""
    pairs = zip(INT8_MODELS, millions, strict=True)
    return {model: figure for model, figure in pairs if figure is not None}


TARGET_INSTRUCTIONS = {
    "cortex-m4": by_model(None, None, None, None, None, 56, 11) | {"resnet_float32": 30},
    "cortex-m55": by_model(1.1, 2.4, 3.4, 0.06, 0.31, 14, 3.0) | {"resnet_float32": 10},
    "rv32": by_model(9.5, 18, 38, 0.95, 2.6, None, None),
}
PEER_INSTRUCTIONS = {
    "cortex-m4": by_model(7.42, 23.43, 28.62, 0.573, 2.14, 107.5, 22.39),
    "cortex-m55": by_model(1.72, 6.13, 4.51, 0.063, 0.39, 28.38, 6.86),
}
TARGET_M4_CYCLES = by_model(5.1, 10.5, 19.8, 0.48, 1.6, None, None)
PEER_M4_CYCLES = by_model(8.98, 28.42, 35.25, 0.708, 2.62, None, None)


def path_of(model):
    return SHARED / "tflite" / f"{model}.tflite"


def recorded_input(model):
    return np.load(path_of(model).with_suffix(".npz"))["input0"][0]


def validated(model, board, **options):
    """Runs the first recorded input. A count means nothing unless the bytes are right."""
    result = pyloader.validate(
        path_of(model), board, recorded_input(model), reuse_inputs=True, timeout=3600, **options
    )
    if not result:
        raise SystemExit(f"{model} on {board}: {result.mismatch}")
    return result


def print_row(*cells):
    texts = (f"{cell:,}" if isinstance(cell, int) else str(cell or "") for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def print_heading(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|")
