"""One stage of a bundle: its parts, and what they mean."""

import json
import struct
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from pyloader.base.arrays import Array, raw_bytes
from pyloader.base.errors import FormatError, UnsupportedError, quoted
from pyloader.base.json_text import parse_json
from pyloader.bundle.channels import removal, without_dead_channels
from pyloader.bundle.container import Module, ModuleRole, Port, Stage, Weight
from pyloader.bundle.file import EMPTY, OPTIONAL_PARTS, Blob, Parts
from pyloader.bundle.graph import graph_of
from pyloader.bundle.layouts import (
    LAYOUTS,
    LayoutUse,
    WeightLayout,
    derived_metadata,
    uses_in_plan,
    with_layouts,
)
from pyloader.bundle.modules import module_kernels
from pyloader.bundle.rows import choosing
from pyloader.bundle.rows.choosing import MemoryGoal, choose_plan
from pyloader.bundle.rows.program import CHAIN
from pyloader.package.graph_json import GraphDocument
from pyloader.package.package import Package, labelled_ports
from pyloader.runtime.functions import FunctionTable
from pyloader.runtime.native import lib
from pyloader.runtime.plan import Plan, TensorSpec
from pyloader.runtime.planning import build_plan
from pyloader.targets.cpus import ANY, TARGETS, target_named

AXIS = struct.Struct("<IBBBx")
"""Port, axis, symbol and fill."""
_LEAST_SAVING = 128
"""In bytes of arena. Less is not worth the code and the time that moving inputs takes."""


def metadata_blob(metadata: Mapping[str, Any]) -> Blob:
    kept = {key: value for key, value in metadata.items() if value}
    return Blob(json.dumps(kept, sort_keys=True, separators=(",", ":")).encode()) if kept else EMPTY


def _slides(plan: Plan) -> bool:
    """Whether a convolution or a pool writes over its input."""
    if not plan.overlaps:
        return False
    for node in plan.nodes:
        if "conv2d" in node.function or "pool2d" in node.function:
            first, *_, last = (plan.tensors[index] for index in plan.arguments(node.index))
            if first.offset == last.offset:
                return True
    return False


def plan_package(
    package: Package,
    layouts: Collection[WeightLayout],
    alignment: int,
    reuse_inputs: bool,
    table: FunctionTable | None = None,
    *,
    cuts_channels: bool = False,
    overlap: bool = False,
    goal: MemoryGoal | None = None,
) -> tuple[Plan, dict[str, Any]]:
    """Lays the weights out, and plans. Also returns the "derived" member of the metadata."""
    cut = without_dead_channels(package) if cuts_channels else None
    laid_out, uses = with_layouts(cut.package if cut else package, layouts)
    functions = table or FunctionTable({})

    def plan_of(final: Package, overlap: bool = overlap) -> Plan:
        graph = final._take_graph()
        return build_plan(
            graph, final.params, functions, final.scratch, alignment, reuse_inputs, overlap
        )

    goal = goal or MemoryGoal()
    plan, pooled = choose_plan(laid_out, plan_of, goal, overlaps=overlap)
    if goal.optimize != "ram" and not pooled and _slides(plan):
        apart = plan_of(laid_out, overlap=False)
        if goal.allows(apart) and goal.arena_of(apart) < goal.arena_of(plan) + _LEAST_SAVING:
            plan = apart
    return plan, derived_metadata(uses) | pooled | ({removal.LAYOUT: cut.record} if cut else {})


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
        sizes = [
            sum(spec.nbytes for spec in side) for side in (self.input_specs, self.output_specs)
        ]
        blobs = parts.reference_inputs, parts.reference_outputs
        self._sample_count = 1
        if any(blobs) and plan.variables:
            self._sample_count = max(
                len(b) // (size or 1) for b, size in zip(blobs, sizes, strict=True)
            )
        for blob, size in zip(blobs, sizes, strict=True):
            if blob and len(blob) != size * self._sample_count:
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

    @cached_property
    def _stored_params(self) -> dict[str, Array]:
        pairs = zip(self.weight_specs, self.parts.weights, strict=True)
        return {spec.name: _arrays(blob, [spec])[0] for spec, blob in pairs}

    @property
    def has_chains(self) -> bool:
        return CHAIN in self.plan.functions

    @cached_property
    def _unchained(self) -> "BundleStage | None":
        package = None
        if self.has_chains:
            package = choosing.unchained(self._stored_params, self.metadata.get("derived", {}))
        if package is None:
            return None
        package = replace(package, scratch=self._scratch())
        plan, _ = plan_package(package, (), self.parts.alignment, self.plan.reuses_inputs)
        return BundleStage(replace(self.parts, **plan_blobs(plan)), plan)

    @property
    def by_layers(self) -> "BundleStage":
        """With a node for each layer, and each weight by itself, if the metadata allows that."""
        return self._unchained or self

    @cached_property
    def _layout_uses(self) -> list[LayoutUse]:
        return uses_in_plan(self.plan, lambda: self._stored_params)

    @cached_property
    def _unpacked_params(self) -> dict[str, Array]:
        return {use.weight: use.unpacked(self._stored_params) for use in self._layout_uses}

    @cached_property
    def _whole_model(self) -> tuple[bytes, dict[str, Array]] | None:
        """The graph and the weights with their dead channels, if the stage has a record of any."""
        derived = self.metadata.get("derived")
        record = derived.get(removal.LAYOUT) if isinstance(derived, dict) else None
        if record is None:
            return None
        return removal.restored(record, {**self._stored_params, **self._unpacked_params})

    @cached_property
    def plain_weights(self) -> list[tuple[TensorSpec, Blob]]:
        """The weights as they were before packing."""
        if self._unchained:
            return self._unchained.plain_weights
        if self._whole_model:
            arrays = self._whole_model[1].items()
            return [(TensorSpec(name, a.shape, a.dtype), joined([a])) for name, a in arrays]
        unpacked = {name: joined([array]) for name, array in self._unpacked_params.items()}
        pairs = zip(self.weight_specs, self.parts.weights, strict=True)
        return [(spec, unpacked.get(spec.name, blob)) for spec, blob in pairs]

    def weights(self) -> list[Weight]:
        """Plain values. Offsets count them end to end, so combining does not change them."""
        offsets = accumulate((len(blob) for _, blob in self.plain_weights), initial=0)
        return [
            Weight(spec.name, offset, blob.data, spec.dtype.name, spec.shape)
            for (spec, blob), offset in zip(self.plain_weights, offsets, strict=False)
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
        """Refuses a weight that an unknown layout involves, or without a name, any such layout."""
        known = {removal.LAYOUT, choosing.LAYOUT, *(layout.name for layout in LAYOUTS)}
        try:
            for name, entry in self.metadata.get("derived", {}).items():
                involved = weight is None or weight == name or weight in entry["from"]
                if involved and entry["layout"] not in known:
                    raise UnsupportedError(
                        f"the weight {quoted(name)} is packed in the layout "
                        f"{quoted(entry['layout'])}, which this packrt does not know"
                    )
        except (AttributeError, KeyError, TypeError):
            raise FormatError("the 'derived' metadata of a stage is not valid") from None

    def refuse_new_weights(self) -> None:
        """New values could revive a dead channel, which needs the weights that were cut."""
        if self._unchained:
            return self._unchained.refuse_new_weights()
        if self.has_chains:
            raise UnsupportedError(
                f"{quoted(self.network)} was stored for a device, with the weights of its layers "
                "pooled, so they cannot change: pack the original model again"
            )
        if not self._whole_model and any(removal.is_cut(spec.name) for spec in self.weight_specs):
            raise UnsupportedError(
                f"{quoted(self.network)} was stored for a device, without its dead channels, so "
                "its weights cannot change: pack the original model again"
            )

    def package(self) -> Package:
        """The whole model, with the plain graph and values."""
        if self._unchained:
            return self._unchained.package()
        planned = self.planned_package()
        if not self._whole_model:
            return planned
        graph, params = self._whole_model
        return replace(planned, graph_json=graph, params=params)

    def _scratch(self) -> dict[str, int]:
        scratch: dict[str, int] = {}
        for node in self.plan.nodes:
            if node.scratch_bytes is not None and node.function in self.plan.functions:
                scratch[node.function] = max(scratch.get(node.function, 0), node.scratch_bytes)
        return scratch

    def planned_package(self) -> Package:
        """As `package`, but with the plan's nodes and shapes, which may lack dead channels."""
        self.refuse_derived()
        parts, scratch = self.parts, self._scratch()
        kernels = module_kernels(parts.custom.data, parts.kernel.data)
        plain_kernels = {call: use.plain_kernel for use in self._layout_uses for call in use.calls}
        if not parts.graph or self.has_chains or self._whole_model:
            graph = graph_of(self.plan, self.metadata.get("ports"), plain_kernels)
        elif plain_kernels:
            graph = GraphDocument(bytes(parts.graph.data)).calling(plain_kernels)
        else:
            graph = bytes(parts.graph.data)
        return Package(graph, {**self._stored_params, **self._unpacked_params}, kernels, scratch)

    def _replanned(self, package: Package, alignment: int) -> "BundleStage":
        """With the layouts and overlap that the stage has, and chains that keep its arena."""
        layouts = {use.layout for use in self.by_layers._layout_uses}
        same_arena = MemoryGoal(arena_limit=MemoryGoal().arena_of(self.plan))
        plan, derived = plan_package(
            package,
            layouts,
            alignment,
            self.plan.reuses_inputs,
            cuts_channels=bool(self.by_layers._whole_model),
            goal=same_arena if self.has_chains else None,
            overlap=self.plan.overlaps,
        )
        graph = Blob(package.graph_json) if self.parts.graph else EMPTY
        parts = replace(self.parts, graph=graph, **plan_blobs(plan))
        return BundleStage(parts, plan).noting(derived=derived)

    def with_weight(self, name: str, plain: Blob) -> "BundleStage":
        """What derives from the weight is derived again."""
        self.refuse_derived(name)
        self.refuse_new_weights()
        if not (self.has_chains or self._layout_uses or self._whole_model):
            pairs = zip(self.weight_specs, self.parts.weights, strict=True)
            return self.changed(weights=tuple(plain if s.name == name else b for s, b in pairs))
        package = self.package()
        spec = next(spec for spec, _ in self.plain_weights if spec.name == name)
        params = {**package.params, name: _arrays(plain, [spec])[0]}
        return self._replanned(replace(package, params=params), self.parts.alignment)

    def aligned(self, alignment: int) -> "BundleStage":
        """Planned again, if its tensors are not aligned that well."""
        if self.parts.alignment >= alignment:
            return self
        return self._replanned(self.package(), alignment)

    def references(self) -> Iterator[tuple[list[Array], list[Array]]]:
        """The inputs and the outputs of each sample, if the stage has both. Only a stage with
        variables has several."""
        inputs, outputs = self.parts.reference_inputs, self.parts.reference_outputs
        if not outputs or (not inputs and any(port.nbytes for port in self.inputs)):
            return

        def piece(blob: Blob, sample: int, specs: Sequence[TensorSpec]) -> list[Array]:
            return _arrays(Blob(blob.data[sample * len(blob) // self._sample_count :]), specs)

        for sample in range(self._sample_count):
            yield piece(inputs, sample, self.input_specs), piece(outputs, sample, self.output_specs)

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
            for port, axis, symbol, fill in AXIS.iter_unpack(bytes(self.parts.axes.data))
        ]

    def part_sizes(self) -> dict[str, int]:
        return {
            "plan": len(self.parts.plan),
            "weights": sum(map(len, self.parts.weights)),
            **{part: len(getattr(self.parts, part)) for part in OPTIONAL_PARTS},
        }
