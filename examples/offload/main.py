"""Runs a TFLite model's transposed convolutions on the simulated accelerator.

python examples/offload/main.py [MODEL.tflite]
"""

import sys
from pathlib import Path

import numpy as np

import pyloader
from pyloader import graph as g
from pyloader.devices import Simulator

DATA = Path(__file__).resolve().parents[2] / "tests" / "data" / "tflite"
path = Path(sys.argv[1]) if len(sys.argv) > 1 else DATA / "upsampler_dynamic_batch_int8.tflite"

# What the accelerator can do. With no `arguments`, its function gets the built-in kernel's.
upsampling = (
    g.is_op("conv2d_transpose", g.wildcard(), g.is_constant())
    .optional("bias_add", g.is_constant())
    .then("requantize")
    .optional("clip")
)
offloaded = g.offload(pyloader.from_tflite(path), [g.DeviceRule(upsampling, "npu.upsample")])
print(offloaded)

npu = Simulator({"npu.upsample": "packrt.transpose_conv2d_s8"}, memory_bytes=4 << 20)
model = pyloader.load(offloaded.package, devices=[npu])
print(f"the device holds {npu.used_bytes} bytes")

# Beside the model are inputs, and the outputs that the reference interpreter gave for them.
recorded = np.load(path.with_suffix(".npz"))
for image, expected in zip(recorded["input0"], recorded["output0"], strict=True):
    if model.run(image)[0].tobytes() != expected.tobytes():
        sys.exit("the output differs")
print("the bytes are unchanged")
