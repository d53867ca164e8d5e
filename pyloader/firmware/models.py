"""From the models to export to stages that are planned for the target."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyloader.api.packing import Models, PackOptions, build_bundle
from pyloader.base.errors import InputError, UnsupportedError, about, listing, quoted
from pyloader.bundle import layouts
from pyloader.bundle.bundle import open_bundle
from pyloader.bundle.stage import BundleStage
from pyloader.firmware.scratch import emulated_scratch
from pyloader.firmware.stages import CompiledKernels, ExportedStage
from pyloader.model.model import LINKED_PARAMS, Model
from pyloader.package.package import Package
from pyloader.runtime.functions import FunctionTable
from pyloader.runtime.library import inspect_library
from pyloader.targets.cpus import target_named
from pyloader.toolchain.libraries import kernel_alignment

_TAKES_SCRATCH = {"TVMBackendAllocWorkspace", "TVMFuncCall", "TVMFFIFunctionCall"}
_HOOK_SLOT = re.compile(r"__TVM(Backend|FFI|API|Func)")


def _named(models: Any) -> Iterator[tuple[str | None, Any]]:
    """None stands for a name that comes from the source."""
    if isinstance(models, Mapping):
        for name, sources in models.items():
            for source in sources if isinstance(sources, list | tuple) else [sources]:
                yield name, source
    else:
        for source in models if isinstance(models, list | tuple) else [models]:
            yield None, source


def _unique(name: str, taken: set[str]) -> str:
    found, number = name, 1
    while found in taken:
        number += 1
        found = f"{name}_{number}"
    taken.add(found)
    return found


def _packages(
    models: Models, options: PackOptions
) -> Iterator[tuple[str, Package, BundleStage | None]]:
    """Each stage's network and package, and the stage itself if it comes from a bundle."""
    taken: set[str] = set()
    for name, source in _named(models):
        found: list[tuple[str, Any, BundleStage | None]]
        if bundle := open_bundle(source):
            if name is not None and len(bundle.networks) > 1:
                raise InputError(
                    f"{quoted(source)} has several networks, so it cannot take one name"
                )
            found = [(stage.network, stage.package(), stage) for stage in bundle.stages]
        else:
            is_path = isinstance(source, str | os.PathLike)
            stem = Path(os.path.abspath(source)).stem if is_path else ""
            found = [("".join(c if c.isprintable() else "_" for c in stem) or "main", source, None)]
        names = {own: _unique(own, taken) for own in dict.fromkeys(own for own, _, _ in found)}
        for own, model, old in found:
            package = options.open(model).package
            yield names[own] if name is None else name, package, old


def _check_kernels(package: Package, kernels: CompiledKernels, target: str) -> None:
    for file in package.kernels:
        if file.kind == "library":
            raise UnsupportedError(
                "its kernels are a shared library, which firmware cannot link: compile the model "
                f"to C source, or to an object for {target}"
            )
        if (
            file.kind == "object"
            and (cpu := inspect_library(file.data).cpu) != target_named(target).cpu
        ):
            raise UnsupportedError(f"the kernels are for {cpu}, but the target is {target}")
    if any(map(_HOOK_SLOT.match, kernels.symbols.defined)):
        raise UnsupportedError(
            "its kernels need a loader to fill in their hooks: compile them as a system library"
        )
    built_in = FunctionTable({})
    functions = package._graph.functions
    if missing := [name for name in functions if not kernels.find(name) and name not in built_in]:
        raise UnsupportedError(f"its kernels lack the functions {listing(missing)}")


def _from_host(package: Package, kernels: CompiledKernels) -> Package:
    """Adds what only the kernels can tell: their linked weights and their scratch. C source makes
    the same requests on every CPU, so it runs here."""
    functions = package._graph.functions
    unknown = [name for name in functions if kernels.find(name) and name not in package.scratch]
    if unknown and not kernels.symbols.used & _TAKES_SCRATCH:
        package = replace(package, scratch={**package.scratch, **dict.fromkeys(unknown, 0)})
        unknown = []
    linked = kernels.find(LINKED_PARAMS) is not None
    is_source = all(file.kind == "source" for file in package.kernels)
    if not linked and not (unknown and is_source):
        return package
    with Model(package, 1, {}) as model:
        measured = model.measure_scratch() if unknown else {}
        params = model._open().package.params
    return replace(package, params=params, scratch={**measured, **package.scratch})


def _packed(package: Package, kernels: CompiledKernels, options: PackOptions) -> BundleStage:
    if package.kernels:
        # They are linked into the firmware, and not stored in the bundle.
        package = replace(package, kernels=())
    bundle = build_bundle(package, options)
    (packed,) = bundle.stages
    if len(packed.plan.arenas) > 1:
        raise UnsupportedError("it places tensors on a device, and export supplies no driver")
    if any(node.scratch_bytes is None for node in packed.plan.nodes):
        scratch = {
            **emulated_scratch(ExportedStage("measured", packed, kernels), bundle.target),
            **package.scratch,
        }
        (packed,) = build_bundle(replace(package, scratch=scratch), options).stages
    return packed


def plan_stages(models: Models, options: PackOptions) -> list[ExportedStage]:
    assert options.target is not None
    found = list(_packages(models, options))
    if not found:
        raise InputError("there is no model to export")
    networks = [name for name, _, _ in found]
    stages: list[ExportedStage] = []
    identifiers: set[str] = set()
    for index, (name, package, old) in enumerate(found):
        if not isinstance(name, str):
            raise InputError(f"a network's name is printable text, not {name!r}")
        words = "_".join(re.findall(r"[a-z0-9]+", name.lower()))[:40].rstrip("_") or "network"
        if networks.count(name) > 1:
            words += f"_stage{networks[:index].count(name)}"
        identifier = _unique(words, identifiers)
        same = (stage.kernels for stage in stages if stage.kernels.files == package.kernels)
        # The number keeps one model's prefix from being the start of another's.
        kernels = next(same, None) or CompiledKernels(package.kernels, f"model{index}_")
        with about(f"the model {quoted(name)}"):
            _check_kernels(package, kernels, options.target)
            own = PackOptions(
                name=name,
                target=options.target,
                fold=options.fold and not any(map(kernels.find, layouts.PLAIN)),
                reuse_inputs=options.reuse_inputs or bool(old and old.plan.reuses_inputs),
                alignment=kernel_alignment(package.kernels) if package.kernels else None,
            )
            packed = _packed(_from_host(package, kernels), kernels, own)
        if old:
            packed = packed.changed(dynamic=old.dynamic, axes=old.parts.axes)
        stages.append(ExportedStage(identifier, packed, kernels))
    return sorted(stages, key=lambda stage: networks.index(stage.packed.network))
