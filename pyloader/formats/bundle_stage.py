"""One stage of a bundle: its parts, and what they mean."""

import json
import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from pyloader._arrays import Array, raw_bytes
from pyloader._errors import FormatError, UnsupportedError, quoted
from pyloader._files import parse_json
from pyloader.formats.bundle_file import EMPTY, OPTIONAL_PARTS, Blob, Parts
from pyloader.formats.bundle_graph import graph_of
from pyloader.formats.bundle_modules import module_kernels
from pyloader.formats.container import Module, ModuleRole, Port, Stage, Weight
from pyloader.formats.package import Package, labelled_ports
from pyloader.formats.targets import ANY, TARGETS, target_named
from pyloader.runtime.functions import Table
from pyloader.runtime.native import lib
from pyloader.runtime.plan import ParsedGraph, Plan, TensorSpec, build_plan

AXIS = struct.Struct("<IBBBx")
"""Port, axis, symbol and fill."""


def metadata_blob(metadata: Mapping[str, Any]) -> Blob:
    kept = {key: value for key, value in metadata.items() if value}
    return Blob(json.dumps(kept, sort_keys=True, separators=(",", ":")).encode()) if kept else EMPTY


def plan_blobs(plan: Plan) -> dict[str, Any]:
    """The `plan` and `weights` of Parts."""
    return {"plan": Blob(plan.stored()), "weights": tuple(map(Blob, plan.weight_data()))}


def joined(arrays: Sequence[Array]) -> Blob:
    return Blob(b"".join(raw_bytes(a.astype(a.dtype.newbyteorder("="))).data for a in arrays))


def _arrays(blob: Blob, specs: Sequence[TensorSpec]) -> list[Array]:
    starts = accumulate((spec.nbytes for spec in specs), initial=0)
    return [
        np.frombuffer(blob.data[start : start + spec.nbytes], spec.dtype).reshape(spec.shape)
        for spec, start in zip(specs, starts, strict=False)
    ]


def _port(spec: TensorSpec) -> Port:
    return Port(spec.name, spec.dtype.name, spec.shape, spec.nbytes, spec.scale, spec.zero_point)


class BundleStage(Stage):
    """`plan` describes the stage, but only `parts` has the weights once they have been changed."""

    def __init__(self, parts: Parts, plan: Plan) -> None:
        self.parts, self.plan = parts, plan
        self.network, self.dynamic = parts.network, parts.dynamic
        self.metadata = (
            parse_json(parts.metadata.data, "a stage's metadata") if parts.metadata else {}
        )
        if not isinstance(self.metadata, dict) or len(parts.axes) % AXIS.size:
            raise FormatError("a stage's metadata or dynamic axes are not valid")
        self.input_specs, self.output_specs = labelled_ports(plan, self.metadata.get("ports", {}))
        for blob, ports in (
            (parts.reference_inputs, self.input_specs),
            (parts.reference_outputs, self.output_specs),
        ):
            if blob and len(blob) != sum(port.nbytes for port in ports):
                raise FormatError(
                    f"the reference data of {quoted(self.network)} has the wrong size"
                )

    @cached_property
    def inputs(self) -> list[Port]:  # type: ignore[override]
        return list(map(_port, self.input_specs))

    @cached_property
    def outputs(self) -> list[Port]:  # type: ignore[override]
        return list(map(_port, self.output_specs))

    def changed(self, **parts: Any) -> "BundleStage":
        return BundleStage(replace(self.parts, **parts), self.plan)

    def noting(self, **metadata: Any) -> "BundleStage":
        """An empty value removes its key."""
        return self.changed(metadata=metadata_blob({**self.metadata, **metadata}))

    @cached_property
    def weight_specs(self) -> list[TensorSpec]:
        return self.plan.specs(lib.PACKRT_WEIGHTS)

    def weights(self) -> list[Weight]:
        """Offsets count the stage's weights end to end, so combining does not change them."""
        offsets = accumulate(map(len, self.parts.weights), initial=0)
        return [
            Weight(spec.name, offset, blob.data, spec.dtype.name, spec.shape)
            for spec, blob, offset in zip(
                self.weight_specs, self.parts.weights, offsets, strict=False
            )
        ]

    def module(self, role: ModuleRole) -> Module | None:
        blob = getattr(self.parts, role)
        return Module(str(self.metadata.get(f"{role}_module", "")), blob.data) if blob else None

    def conflict(self, other: Any) -> str | None:
        for mine, theirs in zip(
            [*self.inputs, *self.outputs], [*other.inputs, *other.outputs], strict=False
        ):
            if (mine.scale, mine.zero_point) != (theirs.scale, theirs.zero_point):
                return f"they quantize {quoted(mine.name)} differently"
        return None

    def refuse_derived(self, weight: str | None = None) -> None:
        """No packed layout is known yet. Without a name, any packed weight is refused."""
        try:
            for name, entry in self.metadata.get("derived", {}).items():
                if weight is None or weight == name or weight in entry["from"]:
                    raise UnsupportedError(
                        f"the weight {quoted(name)} is packed in the layout "
                        f"{quoted(entry['layout'])}, which this packrt does not know"
                    )
        except (AttributeError, KeyError, TypeError):
            raise FormatError("the 'derived' metadata of a stage is not valid") from None

    def package(self) -> Package:
        self.refuse_derived()
        parts, scratch = self.parts, dict[str, int]()
        for node in self.plan.nodes:
            if node.scratch_bytes is not None and node.function in self.plan.functions:
                scratch[node.function] = max(scratch.get(node.function, 0), node.scratch_bytes)
        return Package(
            bytes(parts.graph.data) or graph_of(self.plan, self.metadata.get("ports")),
            {
                s.name: _arrays(blob, [s])[0]
                for s, blob in zip(self.weight_specs, parts.weights, strict=True)
            },
            module_kernels(parts.custom.data, parts.kernel.data),
            scratch,
        )

    def aligned(self, alignment: int) -> "BundleStage":
        """Planned again, if its tensors are not aligned that well."""
        if self.parts.alignment >= alignment:
            return self
        package = self.package()
        graph = ParsedGraph(package.graph_json)
        plan = build_plan(
            graph, package.params, Table({}), package.scratch, alignment, self.plan.reuses_inputs
        )
        return BundleStage(replace(self.parts, plan=Blob(plan.stored())), plan)

    def references(self) -> tuple[list[Array], list[Array]] | None:
        """The inputs and the outputs, if the stage has both."""
        inputs, outputs = self.parts.reference_inputs, self.parts.reference_outputs
        if not outputs or (not inputs and any(port.nbytes for port in self.inputs)):
            return None
        return _arrays(inputs, self.input_specs), _arrays(outputs, self.output_specs)

    def ram_bytes(self, target: str) -> int:
        known = target_named(target if target in TARGETS else ANY)
        return self.plan.ram_bytes(known.pointer_bytes, known.big_endian)

    def dynamic_axes(self) -> list[dict[str, Any]]:
        stored = self.metadata.get("symbols")
        symbols = dict(enumerate(stored if isinstance(stored, list) else []))
        names = dict(enumerate(port.name for port in [*self.inputs, *self.outputs]))
        return [
            {
                "port": port,
                "name": names.get(port),
                "axis": axis,
                "symbol": symbols.get(symbol, symbol),
                "fill": fill,
            }
            for port, axis, symbol, fill in AXIS.iter_unpack(self.parts.axes.data)
        ]

    def part_sizes(self) -> dict[str, int]:
        return {
            "plan": len(self.parts.plan),
            "weights": sum(map(len, self.parts.weights)),
            **{part: len(getattr(self.parts, part)) for part in OPTIONAL_PARTS},
        }
