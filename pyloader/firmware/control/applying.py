"""Adding the options of ControlOptions to a program."""

from dataclasses import replace

from pyloader.firmware.control.options import ControlOptions, kernels_named
from pyloader.firmware.control.self_test import with_samples
from pyloader.firmware.program import Program


def controlled(program: Program, options: ControlOptions) -> Program:
    """The bundle stays as it is, so `validate` needs none of these options but `fast_ram`."""
    extra_kernels = kernels_named(options.extra_kernels)
    stages = [replace(stage, extra_kernels=extra_kernels) for stage in program.stages]
    if options.tests_itself:
        stages = with_samples(stages, program.target, options.self_test)
    samples = {
        f"models_samples{number}": b"".join(blob.data for blob in stage.samples) or bytes(1)
        for number, stage in enumerate(stages)
        if stage.samples
    }
    return replace(
        program,
        stages=stages,
        arenas=[arena + options.spare_arena for arena in program.arenas],
        arrays=program.arrays | samples,
        sections=options.sections,
        fast_ram=options.fast_ram,
        spare_arena=options.spare_arena,
        slot=options.slot,
    )
