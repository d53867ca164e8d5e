"""What the templates need to know about each stage, for the functions of packrt/control.h."""

from dataclasses import dataclass
from typing import NamedTuple

from pyloader.bundle.bundle import read_bundle
from pyloader.firmware.control.ports import DeviceQuantization, device_quantization
from pyloader.firmware.fast_ram.dividing import PartSizes
from pyloader.firmware.program import Program
from pyloader.firmware.stages import ExportedStage
from pyloader.runtime.native import lib
from pyloader.runtime.plan import Plan, TensorSpec
from pyloader.targets.cpus import firmware_target

_IN_EVERY_EXPORT = ("prt_step", "prt_input_place", "packrt_run_timed", "prt_check_samples")
_SPARE_BOOKKEEPING = 384
"""Room for six more arguments in the widest call."""
_BOOKKEEPING_OF_EXTRA_KERNELS = 1024


def bookkeeping_bytes(plan: Plan, target: str) -> int:
    """What an executor needs beside the tensors, on the widest CPU that the export suits."""
    whole = plan.ram_bytes(8, firmware_target(target).big_endian)
    return whole - plan.arenas[lib.PACKRT_DEVICE_CPU]


class Port(NamedTuple):
    side: str
    number: int
    spec: TensorSpec
    quantization: DeviceQuantization | None


@dataclass(frozen=True)
class StageFeatures:
    stage: ExportedStage
    parts: PartSizes | None
    trial_bytes: int
    """Of stack, in which the device tries to start an update."""

    @property
    def ports(self) -> list[Port]:
        """The inputs, and then the outputs."""
        sides = {"input": self.stage.packed.input_specs, "output": self.stage.packed.output_specs}
        return [
            Port(side, index, spec, device_quantization(spec))
            for side, specs in sides.items()
            for index, spec in enumerate(specs)
        ]

    @property
    def is_quantized(self) -> bool:
        return any(port.quantization for port in self.ports)

    @property
    def node_count(self) -> int:
        return self.stage.packed.plan.count(lib.PACKRT_NODES)

    def links(self, kernel: str) -> bool:
        return f"packrt.{kernel}" in self.stage.functions


def stage_features(program: Program) -> list[StageFeatures]:
    features = []
    # Only a plan that was read from a bundle counts the weights that a big-endian target swaps.
    swaps = firmware_target(program.target).big_endian
    stored = (read_bundle(program.bundle.payload) if swaps else program.bundle).stages
    for index, stage in enumerate(program.stages):
        trial = bookkeeping_bytes(stored[index].plan, program.target) + _SPARE_BOOKKEEPING
        trial += _BOOKKEEPING_OF_EXTRA_KERNELS if stage.extra_kernels else 0
        features.append(
            StageFeatures(stage, program.parts[index] if program.parts else None, trial)
        )
    return features


def control_symbols(program: Program) -> list[str]:
    """What models.c calls. The files of chains and loops come with their kernels."""
    symbols = list(_IN_EVERY_EXPORT)
    if not program.graphs:
        symbols.append("prt_accept_update")
    if any("packrt.variable" in stage.functions for stage in program.stages):
        symbols.append("packrt_reset")
    return symbols
