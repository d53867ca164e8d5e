"""pack_update: from a new model to a bundle that an export's firmware will accept."""

import struct
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pyloader.api.pack_options import Models, PackOptions
from pyloader.api.packing import write_bundle
from pyloader.base.errors import InputError, UnsupportedError, listing, quoted
from pyloader.base.files import PathLike, protecting_inputs
from pyloader.bundle.bundle import Bundle, read_bundle
from pyloader.bundle.stage import BundleStage
from pyloader.bundle.stripping import stripped
from pyloader.firmware.control.options import check_size
from pyloader.firmware.control.ports import device_quantization
from pyloader.firmware.control.record import ExportRecord, StageRecord, read_record
from pyloader.firmware.control.self_test import with_samples
from pyloader.firmware.models import plan_stages
from pyloader.firmware.stages import ExportedStage
from pyloader.firmware.updates.fit import misfits, port_misfits
from pyloader.frontends.importing import ImportOptions, Shapes
from pyloader.weights.storage import ParamsSource


@dataclass(frozen=True)
class Update:
    """What `pack_update` wrote."""

    path: Path
    id: int
    """What `packrt_update_id` gives on the device."""
    nbytes: int
    alignment: int
    """Of the address that the device must have it at."""
    networks: list[str]


def _by_network(models: Models, export: ExportRecord) -> Mapping[str, Any]:
    networks = list(dict.fromkeys(stage.network for stage in export.stages))
    if isinstance(models, Mapping):
        if unknown := [name for name in models if name not in networks]:
            raise InputError(
                f"the export has no model {listing(unknown)}, only {listing(networks)}"
            )
        return models
    own = {stage.network for stage in export.stages if not stage.is_signature}
    if len(own) > 1:
        raise InputError(f"say which model this replaces, as NAME=MODEL: {listing(networks)}")
    return {own.pop() if own else networks[0]: models}


def _plans_to_try(held: StageRecord, export: ExportRecord, base: PackOptions) -> list[PackOptions]:
    """First as the export's model was planned. The misfits of that plan are the ones to report."""
    same = replace(
        base,
        target=export.target,
        reuse_inputs=held.reuses_inputs,
        overlap=export.sliding,
        optimize="ram" if held.has_chains else "speed",
        fast_ram=held.fast_bytes,
    )
    plans = [same, replace(same, arena_limit=held.arena_bytes)]
    # The values of the weights decide which channels are cut, and so the loops.
    plans.append(replace(plans[-1], keep_dead_channels=True))
    if not held.fast_bytes:
        # They also decide which biases can take a layout, and so the kernels.
        plans.append(replace(same, fold=False, optimize="speed"))
    return plans


def _device_notes(stage: ExportedStage) -> str:
    """As csrc/control/update_notes.h reads them."""
    notes = struct.pack(">I", stage.kernels.checksum)
    for spec in (*stage.packed.input_specs, *stage.packed.output_specs):
        scale, zero_point, *_ = device_quantization(spec) or (0, 0)
        notes += struct.pack(">fi", scale, zero_point)
    return notes.hex()


def _stored(stage: ExportedStage) -> BundleStage:
    """As small as an exported stage, but with its ports' quantization, and any self-test."""
    bare = stripped(stage.packed, keep_names=False)
    bare = bare.noting(device=_device_notes(stage), ports=stage.packed.metadata.get("ports"))
    if stage.samples is None:
        return bare
    return bare.changed(
        reference_inputs=stage.samples.inputs, reference_outputs=stage.samples.outputs
    )


def _stage_misfits(stage: ExportedStage, export: ExportRecord) -> list[str]:
    """It replaces the stage of its network that has its ports."""
    candidates = [held for held in export.stages if held.network == stage.packed.network]
    held = min(candidates, key=lambda each: len(port_misfits(stage.packed, each)))
    (stored,) = read_bundle(Bundle(export.target, [_stored(stage)]).payload).stages
    return misfits(stage, stored, held, export)


def _attempts(
    name: str, source: Any, export: ExportRecord, base: PackOptions
) -> Iterator[tuple[list[ExportedStage], list[str]]]:
    networks = {held.network for held in export.stages}
    own = [held for held in export.stages if held.network == name]
    for options in _plans_to_try(max(own, key=lambda held: held.arena_bytes), export, base):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* is too large for the RAM")
            planned = plan_stages({name: source}, options, export.shares_variables)
        # A signature that the export lacks has no functions on the device.
        stages = [stage for stage in planned if stage.packed.network in networks]
        reasons = [
            reason if len(networks) == 1 else f"{reason}, in {quoted(stage.packed.network)}"
            for stage in stages
            for reason in _stage_misfits(stage, export)
        ]
        yield stages, reasons
        if any(reason.startswith("ports") for reason in reasons):
            return


def _fitted(
    name: str, source: Any, export: ExportRecord, base: PackOptions
) -> tuple[list[ExportedStage], list[str]]:
    """The stages of one model, and why they do not fit."""
    attempts = _attempts(name, source, export, base)
    first = next(attempts)
    return next((each for each in attempts if not each[1]), first) if first[1] else first


def _refuse(reasons: Sequence[str]) -> None:
    if reasons:
        raise UnsupportedError("\n  ".join(["the model does not fit the export:", *reasons]))


@protecting_inputs()
def pack_update(
    models: Models,
    path: PathLike,
    *,
    export: PathLike,
    slot: int | None = None,
    self_test: Any = None,
    network: str | None = None,
    scratch: Mapping[str, int] | None = None,
    params: ParamsSource | None = None,
    lib: PathLike | None = None,
    shapes: Shapes | None = None,
    state: Mapping[str, str] | None = None,
) -> Update:
    """Writes a bundle that firmware built from an export accepts in place of its own model.

    Raises UnsupportedError, with a line for each reason, if it would not: its kernels, loops,
    arena, slot size or ports.

    Args:
        models: as for `export`. If the export has several, a dict by their names there.
        export: its folder or its header, in any layout.
        slot: the bytes that the device has for the update; by default what the export was told.
        self_test: as for `export`; by default True if the export has one.
        network, scratch, params, lib, shapes, state: as for `export`.
    """
    check_size("slot", slot)
    record = read_record(export)
    if record.from_json:
        raise UnsupportedError("the export parses its models from JSON, and so takes no update")
    base = PackOptions(
        scratch=scratch,
        importing=ImportOptions(params=params, state=state, network=network),
        lib=lib,
        shapes=shapes,
    )
    stages, reasons = list[ExportedStage](), list[str]()
    for name, source in _by_network(models, record).items():
        own_stages, own_reasons = _fitted(name, source, record, base)
        stages += own_stages
        reasons += own_reasons
    if not stages:
        raise InputError("there is no model to pack")
    self_test = record.tests_itself if self_test is None else self_test
    if self_test is not False:
        stages = with_samples(stages, record.target, self_test)
    bundle = Bundle(record.target, list(map(_stored, stages)))
    summary, slot = bundle.summary(), slot or record.slot
    if slot is not None and summary["bytes"] > slot:
        reasons.append(f"slot: it takes {summary['bytes']:,} bytes, and the slot has {slot:,}")
    _refuse(reasons)
    write_bundle(bundle, path)
    return Update(
        Path(path), int(summary["id"], 16), summary["bytes"], summary["alignment"], bundle.networks
    )
