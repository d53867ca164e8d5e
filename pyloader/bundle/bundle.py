"""A bundle as a Container."""

import io
import os
import warnings
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from itertools import groupby
from typing import Any, BinaryIO, cast

from pyloader.base.errors import FormatError, InputError, about, printable, quoted
from pyloader.base.files import Buffer
from pyloader.bundle import rules
from pyloader.bundle.container import Container, Module, ModuleRole, Progress, Weight
from pyloader.bundle.file import EMPTY, Blob, BundleFile, FileLayout, bundle_bytes
from pyloader.bundle.modules import (
    as_custom_module,
    as_module,
    default_target,
    module_kernels,
)
from pyloader.bundle.stage import BundleStage
from pyloader.targets.cpus import ANY
from pyloader.toolchain.libraries import kernel_alignment


class Bundle(Container):
    suffix = ".prt"
    stages: Sequence[BundleStage]

    def __init__(
        self, target: str, stages: Sequence[BundleStage], file: BundleFile | None = None
    ) -> None:
        self.target, self.stages, self._file = target, stages, file
        self.is_read = file is not None
        """Whether its stages' plans point into `file`, and so can run."""

    @cached_property
    def _layout(self) -> FileLayout:
        return FileLayout(self.target, [stage.parts for stage in self.stages])

    @property
    def file(self) -> BundleFile:
        """As the C runtime has opened it. A changed bundle is first written to memory."""
        if self._file is None:
            self._file = BundleFile(self.to_bytes())
        return self._file

    @property
    def payload(self) -> memoryview:  # type: ignore[override]
        return self.file.data

    @property
    def networks(self) -> list[str]:
        return list(dict.fromkeys(stage.network for stage in self.stages))

    @property
    def model_stages(self) -> Sequence[BundleStage]:
        """All but the signatures that came along with a model."""
        return [stage for stage in self.stages if not stage.parts.signature] or self.stages

    def stages_of(self, network: str | None) -> list[BundleStage]:
        """None names the only network, not counting the signatures that came along with it."""
        others = [stage for stage in self.stages if stage.network != self.stages[0].network]
        if network is None and others and all(stage.parts.signature for stage in others):
            network = self.stages[0].network
        return cast("list[BundleStage]", rules.stages_of(self, network))

    def summary(self) -> dict[str, Any]:
        return {
            "format": "bundle",
            "version": self._layout.version,
            "target": self.target,
            "bytes": self._layout.size,
            "alignment": self._layout.alignment,
            "id": f"{zlib.crc32(self._layout.directory):08x}",
            "ram_bytes": max(stage.ram_bytes(self.target) for stage in self.stages),
        }

    def details(self) -> dict[str, Any]:
        stages = [
            {
                "network": stage.network,
                "dynamic": stage.dynamic,
                "inputs": list(map(asdict, stage.inputs)),
                "outputs": list(map(asdict, stage.outputs)),
                "dynamic_axes": stage.dynamic_axes(),
                "alignment": stage.parts.alignment,
                "reuse_inputs": stage.plan.reuses_inputs,
                "ram_bytes": stage.ram_bytes(self.target),
                "weights": [
                    {"name": w.name, "dtype": w.dtype, "shape": w.shape, "offset": w.offset}
                    for w in stage.weights()
                ],
                "nodes": [
                    {"name": n.name, "function": n.function, "scratch_bytes": n.scratch_bytes}
                    for n in stage.plan.nodes
                ],
                "part_bytes": stage.part_sizes(),
                "metadata": stage.metadata,
            }
            for stage in self.stages
        ]
        blobs = [
            {"offset": offset, "bytes": len(blob), "checksum": f"{blob.checksum:08x}"}
            for offset, blob in zip(self._layout.offsets, self._layout.blobs, strict=True)
        ]
        return {**self.summary(), "stages": stages, "blobs": blobs}

    def holding(self, stages: Sequence[Any], sources: Sequence[Any]) -> "Bundle":
        """A stage for any target is marked among those for one, so that it comes out as it went
        in."""
        portable = {
            stage
            for source in sources
            for stage in source.stages
            if source.target == ANY or stage.metadata.get("portable")
        }
        target = ANY if portable.issuperset(stages) else rules.common_target(sources)
        return Bundle(
            target, [s.noting(portable=target != ANY) if s in portable else s for s in stages]
        )

    def with_module(self, role: ModuleRole, module: Module, stages: Sequence[Any]) -> "Bundle":
        kernels = module_kernels(module.data)
        if not kernels:
            raise FormatError(f"the module {quoted(module.name)} is empty")
        target = default_target(kernels) if self.target == ANY else self.target
        blob = Blob(
            as_custom_module(kernels, target) if role == "custom" else as_module(kernels, target)[1]
        )

        def updated(stage: BundleStage) -> BundleStage:
            if stage not in stages:
                return stage if target == self.target else stage.noting(portable=True)
            if getattr(stage.parts, role).same_as(blob):
                return stage
            stage = stage.aligned(kernel_alignment(kernels)).changed(**{role: blob})
            return stage.noting(portable=False, **{f"{role}_module": module.name})

        return Bundle(target, [updated(stage) for stage in self.stages])

    def with_weight(self, weight: Weight, data: memoryview, stages: Sequence[Any]) -> "Bundle":
        """`weight` may carry the type and shape of the new value, which must then be the
        stage's."""
        old, new = Blob(weight.data), Blob(data)
        own = next((w for w in stages[0].weights() if w.name == weight.name), None)
        if own is None:
            raise InputError(f"{quoted(stages[0].network)} has no weight {quoted(weight.name)}")
        wanted = f"the weight {quoted(own.name)} is {own.dtype}{list(own.shape)}"
        if weight.dtype and (weight.dtype, weight.shape) != (own.dtype, own.shape):
            raise InputError(f"{wanted}, not {printable(weight.dtype)}{list(weight.shape or ())}")
        if len(new) != len(own.data):
            raise InputError(f"{wanted}, of {len(own.data)} bytes, and the new one has {len(new)}")

        def updated(stage: BundleStage) -> BundleStage:
            held = [
                (spec.name, spec.dtype.name, spec.shape) == (own.name, own.dtype, own.shape)
                and blob.same_as(old)
                for spec, blob in stage.plain_weights
            ]
            if not any(held):
                return stage
            stage.refuse_derived(weight.name)
            stage.refuse_new_weights()
            if new.same_as(old):
                return stage
            if stage.parts.reference_outputs:
                warnings.warn(
                    f"dropped the reference outputs of {quoted(stage.network)}, which the new "
                    "weight makes stale",
                    stacklevel=2,
                )
            return stage.with_weight(own.name, new).changed(reference_outputs=EMPTY)

        return Bundle(self.target, [updated(s) if s in stages else s for s in self.stages])

    def write(self, file: BinaryIO, progress: Progress | None = None) -> None:
        self._layout.write(file, progress)

    def to_bytes(self) -> bytes:
        stored = io.BytesIO()
        self.write(stored)
        return stored.getvalue()


def read_bundle(data: Buffer) -> Bundle:
    file = BundleFile(data)
    bundle = Bundle(file.target, [BundleStage(*stage) for stage in file.stages()], file)
    if not bundle.stages:
        raise FormatError("the bundle has no stages")
    names = [stage.network for stage in bundle.stages]
    if len(names) > 2 and len(list(groupby(names))) != len(set(names)):
        raise FormatError("the bundle is damaged: a network's stages are not next to each other")
    return bundle


def open_bundle(source: object) -> Bundle | None:
    """None unless `source` is the path of a bundle, or of a folder that holds nothing else."""
    if not isinstance(source, str | os.PathLike):
        return None
    if (data := bundle_bytes(source)) is None and os.path.isdir(source):
        # If the folder cannot be listed, whichever reader comes next says why.
        with suppress(OSError):
            visible = [name for name in os.listdir(source) if not name.startswith(".")]
            data = bundle_bytes(os.path.join(source, visible[0])) if len(visible) == 1 else None
    if data is None:
        return None
    with about(source):
        return read_bundle(data)
