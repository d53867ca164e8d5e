"""Tensors plus measured scratch, beside the least that any placement could need."""

from dataclasses import replace

import numpy as np
from common import SHARED, verdict

import pyloader
from pyloader.api.opening import read_package
from pyloader.runtime.planning import ParsedGraph, build_plan

# The peak, over the nodes, of live tensors and scratch, with inputs intact and no padding.
LEAST_POSSIBLE = {
    "digits": 2_944,
    "chain1000": 48,
    "kws_int8": 64_682,
    "resnet8_int8": 121_984,
    "vww_float32": 485_440,
    "upsampler_int8": 284_736,
    "resnet18": 10_969_088,
}


def main():
    for case, least in LEAST_POSSIBLE.items():
        package = read_package(SHARED / "tvm" / case / "x86_64")
        inputs = dict(np.load(SHARED / "tvm" / case / "inputs.npz"))
        # resnet18 comes without weights, and their values do not change the plan.
        absent = [spec for spec in pyloader.load(package).inputs if spec.name not in inputs]
        zeros = {spec.name: np.zeros(spec.shape, spec.dtype) for spec in absent}
        package = replace(package, params={**package.params, **zeros})
        scratch = pyloader.load(package).measure_scratch(inputs)
        unpadded, padded = (
            build_plan(
                ParsedGraph(package.graph_json), package.params, None, scratch, alignment
            ).arenas[1]
            for alignment in (8, package._alignment)
        )
        print(
            f"{case}: {unpadded:,} bytes ({padded:,} with padding), least {least:,}:",
            verdict(unpadded / least, 1.03),
        )


if __name__ == "__main__":
    main()
