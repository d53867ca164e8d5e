"""What `pack_update` needs to know about an export. It travels as comments in the header."""

import base64
import json
import os
import re
import textwrap
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pyloader.base.errors import FormatError, InputError, UnsupportedError, listing, quoted
from pyloader.base.files import PathLike, read_file
from pyloader.firmware.control.features import StageFeatures
from pyloader.firmware.control.ports import device_quantization
from pyloader.firmware.linking.tables import StageTable
from pyloader.firmware.program import Program
from pyloader.runtime.plan import TensorSpec

_VERSION = 1
_MARK = "// packrt-update: "
_LINE = re.compile(rb"^" + _MARK.encode() + rb"(\S+)", re.MULTILINE)
_LINE_LENGTH = 60


@dataclass(frozen=True)
class Port:
    label: str
    dtype: str
    shape: list[int]
    is_quantized: bool

    @classmethod
    def of(cls, spec: TensorSpec) -> "Port":
        is_quantized = device_quantization(spec) is not None
        return cls(spec.alias or spec.name, spec.dtype.name, list(spec.shape), is_quantized)


@dataclass(frozen=True)
class Kernel:
    """What is linked of a built-in kernel. None stands for all of it."""

    kinds: list[str] | None
    loops: dict[str, list[str]] | None


@dataclass(frozen=True)
class StageRecord:
    network: str
    is_signature: bool
    inputs: list[Port]
    outputs: list[Port]
    kernels: dict[str, Kernel]
    compiled_kernels: int
    alignment: int
    reuses_inputs: bool
    has_chains: bool
    arena_bytes: int
    variable_bytes: int
    fast_bytes: int | None
    slow_bytes: int | None
    trial_bytes: int


@dataclass(frozen=True)
class ExportRecord:
    target: str
    from_json: bool
    sliding: bool
    shares_variables: bool
    tests_itself: bool
    slot: int | None
    stages: list[StageRecord]


def linked_kernels(table: StageTable) -> dict[str, Kernel]:
    return {
        kernel.name: Kernel(
            list(kernel.kinds.values()) or None, dict(kernel.loops.rows) if kernel.loops else None
        )
        for kernel in table.built_in
    }


def _stage_record(features: StageFeatures, table: StageTable, arena: int) -> StageRecord:
    packed, parts = features.stage.packed, features.parts
    return StageRecord(
        network=packed.network,
        is_signature=bool(packed.parts.signature),
        inputs=list(map(Port.of, packed.input_specs)),
        outputs=list(map(Port.of, packed.output_specs)),
        kernels=linked_kernels(table),
        compiled_kernels=features.stage.kernels.checksum,
        alignment=packed.parts.alignment,
        reuses_inputs=packed.plan.reuses_inputs,
        has_chains=packed.has_chains,
        arena_bytes=arena,
        variable_bytes=packed.plan.variable_bytes,
        fast_bytes=parts and parts.fast,
        slow_bytes=parts and parts.slow,
        trial_bytes=features.trial_bytes,
    )


def record_comment(
    program: Program, features: Sequence[StageFeatures], tables: Sequence[StageTable], sliding: bool
) -> str:
    """In Base64, so that no name from a model can end the comment."""
    record = ExportRecord(
        target=program.target,
        from_json=bool(program.graphs),
        sliding=sliding,
        shares_variables=program.shares_variables,
        tests_itself=program.stages[0].samples is not None,
        slot=program.slot,
        stages=list(map(_stage_record, features, tables, program.arenas)),
    )
    text = json.dumps({"version": _VERSION, **asdict(record)})
    encoded = base64.b64encode(zlib.compress(text.encode(), 9)).decode()
    return "\n".join(_MARK + line for line in textwrap.wrap(encoded, _LINE_LENGTH))


def _parsed_stage(fields: dict[str, Any]) -> StageRecord:
    ports = {side: [Port(**port) for port in fields[side]] for side in ("inputs", "outputs")}
    kernels = {name: Kernel(**kernel) for name, kernel in fields["kernels"].items()}
    return StageRecord(**{**fields, **ports, "kernels": kernels})


def _parsed(path: Path, lines: list[bytes]) -> ExportRecord:
    try:
        fields = json.loads(zlib.decompress(base64.b64decode(b"".join(lines))))
        if fields.pop("version") != _VERSION:
            raise UnsupportedError(f"{quoted(path)} was exported by a later packrt")
        return ExportRecord(**{**fields, "stages": list(map(_parsed_stage, fields["stages"]))})
    except (AttributeError, KeyError, TypeError, ValueError, zlib.error):
        raise FormatError(
            f"the lines of {quoted(path)} that start with '{_MARK.strip()}' are damaged"
        ) from None


def _headers_in(path: Path) -> list[Path]:
    """A layout keeps its header at the top of its folder, or one level down."""
    if os.path.isdir(path):
        return sorted(file for depth in ("*.h", "*/*.h") for file in path.glob(depth))
    return [path.with_suffix(".h") if path.suffix == ".c" else path]


def read_record(export: PathLike) -> ExportRecord:
    """`export` is its folder, or its header."""
    found = {
        header: lines
        for header in _headers_in(Path(export))
        if (lines := _LINE.findall(bytes(read_file(header))))
    }
    if not found:
        raise InputError(
            f"{quoted(export)} is not the folder or the header of an export that takes updates"
        )
    if len(found) > 1:
        raise InputError(f"{quoted(export)} has several exports: name one of {listing(found)}")
    return _parsed(*found.popitem())
