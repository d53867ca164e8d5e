"""Estimated Cortex-M4 cycles, from a trace of exported firmware under QEMU.

The estimator comes with the reference models. It takes each instruction's cost from Arm's manual,
with no wait states.
"""

import json
import subprocess
import sys

from common import SHARED, WORK, verdict
from microcontrollers import PEER_M4_CYCLES, TARGET_M4_CYCLES, path_of, print_heading, print_row

import pyloader


def main():
    print_heading("Model", "Million cycles", "Peer")
    for model, target in TARGET_M4_CYCLES.items():
        made = pyloader.export(
            path_of(model),
            WORK / "cycles" / model,
            target="cortex-m4",
            messages=False,
            reuse_inputs=True,
            build=True,
        )
        estimator = [sys.executable, SHARED / "tools" / "m4_cycles.py", made.firmware.elf]
        millions = json.loads(subprocess.check_output(estimator))["cycles"] / 1e6
        print_row(f"`{model}`", verdict(millions, at_most=target), PEER_M4_CYCLES[model])


if __name__ == "__main__":
    main()
