"""Why a stage does not fit an export. csrc/control/updating.c refuses the same on the device."""

from collections.abc import Iterator, Sequence

from pyloader.base.errors import listing, quoted
from pyloader.bundle.stage import BundleStage
from pyloader.firmware.control.features import bookkeeping_bytes
from pyloader.firmware.control.record import ExportRecord, Port, StageRecord, linked_kernels
from pyloader.firmware.fast_ram.dividing import part_sizes
from pyloader.firmware.linking.loops import nodes_without_a_loop
from pyloader.firmware.linking.tables import stage_table
from pyloader.firmware.stages import ExportedStage
from pyloader.runtime.plan import TensorSpec
from pyloader.targets.cpus import firmware_target


def _port_text(port: Port) -> str:
    return f"{'quantized ' * port.is_quantized}{port.dtype}{port.shape}"


def _side_misfits(side: str, specs: Sequence[TensorSpec], held: Sequence[Port]) -> Iterator[str]:
    if len(specs) != len(held):
        yield f"ports: the number of {side}s is {len(specs)}, and the export's is {len(held)}"
        return
    labels = [port.label for port in held]
    for index, (new, old) in enumerate(zip(map(Port.of, specs), held, strict=True)):
        subject = f"ports: {side} {index}, {quoted(new.label)}, is"
        if _port_text(new) != _port_text(old):
            yield f"{subject} {_port_text(new)}, and the export's is {_port_text(old)}"
        elif new.label != old.label and new.label in labels:
            yield f"{subject} the export's {side} {labels.index(new.label)}"


def port_misfits(stage: BundleStage, held: StageRecord) -> list[str]:
    return [
        *_side_misfits("input", stage.input_specs, held.inputs),
        *_side_misfits("output", stage.output_specs, held.outputs),
    ]


def _kernel_misfits(stage: ExportedStage, held: StageRecord) -> Iterator[str]:
    if stage.kernels.checksum != held.compiled_kernels:
        yield "kernels: its compiled kernels are not the export's, and an update carries no code"
    missing = []
    for name, kernel in linked_kernels(stage_table(stage, all_loops=True)).items():
        if name not in held.kernels:
            missing.append(name)
        elif (kinds := held.kernels[name].kinds) and not set(kernel.kinds or [""]) <= set(kinds):
            yield (
                f"kernels: of {quoted(name)} it needs {listing(kernel.kinds or ['every kind'])}, "
                f"and the export has {listing(kinds)} (export with --extra-kernel {name})"
            )
    if missing:
        options = " ".join(f"--extra-kernel {name}" for name in missing)
        yield f"kernels: the export lacks {listing(missing)} (export with {options})"


def _loop_misfits(stage: BundleStage, held: StageRecord, target: str) -> Iterator[str]:
    for name, kernel in held.kernels.items():
        if kernel.loops is None:
            continue
        sets = firmware_target(target).loops
        if nodes := nodes_without_a_loop(stage.plan, name, kernel.loops, sets):
            yield (
                f"loops: the export has no loop of {quoted(name)} for the shapes of "
                f"{listing(node.name for node in nodes)} (export with --all-loops)"
            )


def _arena_misfits(stage: BundleStage, held: StageRecord, export: ExportRecord) -> Iterator[str]:
    """`stage` was read from a bundle, as the device's is."""
    cpu, variables = firmware_target(export.target), stage.plan.variable_bytes
    arena = stage.plan.ram_bytes(cpu.pointer_bytes, cpu.big_endian)
    if export.shares_variables and variables > held.variable_bytes:
        yield (
            f"arena: its variables take {variables:,} bytes, and their place in the shared arena "
            f"has {held.variable_bytes:,}"
        )
    elif export.shares_variables:
        arena += held.variable_bytes - variables
    needs = [("", arena, held.arena_bytes)]
    if held.fast_bytes and held.slow_bytes:
        parts = part_sizes(stage, cpu, arena, held.fast_bytes, not export.shares_variables)
        needs.append((" of slow RAM", parts.slow, held.slow_bytes))
    memory, need, room = max(needs, key=lambda each: each[1] - each[2])
    if need > room:
        yield (
            f"arena: it needs {need:,} bytes{memory}, and the export has {room:,} (export with "
            f"{need - room:,} more of --spare-arena)"
        )
    if (bookkeeping := bookkeeping_bytes(stage.plan, export.target)) > held.trial_bytes:
        yield (
            f"arena: checking it takes {bookkeeping:,} bytes of stack, for a node with many "
            f"arguments, and the export has {held.trial_bytes:,}"
        )
    if stage.parts.alignment > held.alignment:
        yield f"arena: its tensors are aligned to {stage.parts.alignment}, not {held.alignment}"
    if stage.plan.reuses_inputs and not held.reuses_inputs:
        yield "ports: it overwrites its inputs, and the export was made without --reuse-inputs"


def misfits(
    stage: ExportedStage, stored: BundleStage, held: StageRecord, export: ExportRecord
) -> list[str]:
    """Each starts with its kind: ports, kernels, loops or arena."""
    return [
        *port_misfits(stage.packed, held),
        *_kernel_misfits(stage, held),
        *_loop_misfits(stage.packed, held, export.target),
        *_arena_misfits(stored, held, export),
    ]
