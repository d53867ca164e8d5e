"""The samples that a device's self-test runs, with the outputs that the host gets for them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyloader.base.errors import UnsupportedError, about, quoted
from pyloader.bundle.stage import joined
from pyloader.firmware.stages import ExportedStage, Samples
from pyloader.runtime.inputs import checked_inputs, samples_in, seeded_input

_SEQUENCE_SAMPLES = 3


def _samples(stage: ExportedStage, target: str, inputs: Any) -> Samples:
    specs = stage.packed.input_specs
    if inputs is True:
        random = np.random.default_rng(0)
        count = _SEQUENCE_SAMPLES if stage.packed.plan.variables else 1
        samples = [[seeded_input(spec, random) for spec in specs] for _ in range(count)]
    else:
        given = samples_in(specs, inputs(specs) if callable(inputs) else inputs)
        # Without variables, one sample takes every node through its work.
        given = given if stage.packed.plan.variables else given[:1]
        samples = [checked_inputs(specs, sample) for sample in given]
    if not stage.runs_on_host(target):
        raise UnsupportedError(
            f"a self-test needs the host's outputs, and kernels compiled for {target} do not run "
            "on this machine"
        )
    with stage.host_model() as model:
        outputs = [array for sample in samples for array in model.run(sample)]
    return Samples(joined([array for sample in samples for array in sample]), joined(outputs))


def with_samples(stages: Sequence[ExportedStage], target: str, inputs: Any) -> list[ExportedStage]:
    """`inputs` are for the first stage. The others draw theirs, as it does if they are True."""
    tested = []
    for index, stage in enumerate(stages):
        with about(f"the self-test of {quoted(stage.packed.network)}"):
            tested.append(replace(stage, samples=_samples(stage, target, index > 0 or inputs)))
    return tested
