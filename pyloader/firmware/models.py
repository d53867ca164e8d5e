"""From the models to export to stages that are planned for the target."""

import os
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pyloader.api.pack_options import Models, PackOptions
from pyloader.api.packing import build_bundle
from pyloader.api.signatures import Signature, as_networks
from pyloader.base.errors import InputError, UnsupportedError, about, listing, printable, quoted
from pyloader.bundle import layouts, rules
from pyloader.bundle.bundle import open_bundle
from pyloader.bundle.file import EMPTY, Blob
from pyloader.bundle.stage import BundleStage
from pyloader.firmware.code import c_words
from pyloader.firmware.control.options import check_size
from pyloader.firmware.fast_ram.dividing import Divided, best_division, divided
from pyloader.firmware.scratch import emulated_scratch
from pyloader.firmware.stages import CompiledKernels, ExportedStage
from pyloader.model.model import LINKED_PARAMS, Model
from pyloader.package.package import Package
from pyloader.runtime.functions import FunctionTable, is_built_in
from pyloader.runtime.library import inspect_library
from pyloader.targets.cpus import firmware_planned_for, target_named
from pyloader.toolchain.libraries import kernel_alignment

_TAKES_SCRATCH = {"TVMBackendAllocWorkspace", "TVMFuncCall", "TVMFFIFunctionCall"}
_HOOK_SLOT = re.compile(r"__TVM(Backend|FFI|API|Func)")
_BESIDE_THE_ARENA = 4096
"""Bytes of RAM for the stack, and for the static data of the runtime and the board."""


def arena_limit(ram: int | None) -> int | None:
    return None if ram is None else ram - _BESIDE_THE_ARENA


def _announce_chains(name: str, arena: int, limit: int) -> None:
    """An arena that is larger than the RAM gets an error instead."""
    if arena <= limit + _BESIDE_THE_ARENA:
        warnings.warn(
            f"{quoted(name)} is too large for the RAM, so some layers run row by row, in an arena "
            f"of {arena:,} bytes",
            stacklevel=2,
        )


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


class _Found(NamedTuple):
    """A stage to export."""

    network: str
    package: Package
    old: BundleStage | None = None
    """If it comes from a bundle."""
    signature: Blob = EMPTY


def _file_name(source: object) -> str:
    stem = Path(os.path.abspath(source)).stem if isinstance(source, str | os.PathLike) else ""
    return "".join(c if c.isprintable() else "_" for c in stem) or "main"


def _find_stages(models: Models, options: PackOptions) -> list[_Found]:
    found: list[_Found] = []
    signatures: list[Signature] = []
    taken: set[str] = set()
    for name, source in _named(models):
        if bundle := open_bundle(source):
            stages = options.stages_in(bundle, source, name)
            own = replace(options, importing=replace(options.importing, network=None))
            names = {old: _unique(old, taken) for old in rules.by_network(stages)}
            for stage in stages:
                network = names[stage.network] if name is None else name
                if options.importing.params is not None:
                    stage.refuse_new_weights()
                package = own.open(stage.package()).package
                found.append(_Found(network, package, stage, stage.parts.signature))
        else:
            opened = replace(options, name=name).open(source)
            unique = _unique(printable(opened.network or _file_name(source)), taken)
            found.append(_Found(unique if name is None else name, opened.package))
            signatures += options.signatures_of(source, opened, found[-1].network)
    networks = [stage.network for stage in found]
    of_lone_stages = [each for each in signatures if networks.count(each.model) == 1]
    for network, package, signature in as_networks(of_lone_stages, networks):
        found.append(_Found(network, package, signature=signature.mark))
    return found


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


def _for_two_parts(
    packed: BundleStage,
    package: Package,
    kernels: CompiledKernels,
    options: PackOptions,
    alone: bool,
) -> Divided:
    """Only a stage that is `alone` in its arena may have its variables in the fast part."""
    assert options.fast_ram and options.target
    plans = [packed]
    if packed.plan.overlaps and options.optimize != "ram" and not packed.has_chains:
        # Layers that overlap can only move together, and may then be too large for the fast part.
        plans.append(_packed(package, kernels, replace(options, overlap=False, arena_limit=None)))
    target = target_named(options.target)
    divisions = [divided(plan, target, options.fast_ram, alone) for plan in plans]
    return best_division(divisions, target.pointer_bytes, options.arena_limit)


def _overrides_built_in(package: Package, kernels: CompiledKernels) -> bool:
    return any(map(kernels.find, filter(is_built_in, package._graph.functions)))


def plan_stages(
    models: Models, options: PackOptions, among_others: bool = False
) -> list[ExportedStage]:
    """`among_others` says that they will share an arena with stages that were planned before."""
    assert options.target is not None
    if options.optimize == "ram" and not options.fold:
        raise InputError("a device that parses graph JSON plans by itself, so not row by row")
    check_size("fast_ram", options.fast_ram)
    if options.fast_ram and not options.fold:
        raise InputError("a device that parses graph JSON plans by itself, so for one RAM")
    found = _find_stages(models, options)
    if not found:
        raise InputError("there is no model to export")
    networks = [stage.network for stage in found]
    stages: list[ExportedStage] = []
    identifiers: set[str] = set()
    for index, (name, package, old, signature) in enumerate(found):
        if not isinstance(name, str):
            raise InputError(f"a network's name is printable text, not {name!r}")
        words = c_words(name) or "network"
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
                target=firmware_planned_for(options.target),
                fold=options.fold and not any(map(kernels.find, layouts.PLAIN)),
                keep_dead_channels=options.keep_dead_channels
                or _overrides_built_in(package, kernels),
                overlap=options.overlap and not _overrides_built_in(package, kernels),
                reuse_inputs=options.reuse_inputs or bool(old and old.plan.reuses_inputs),
                optimize=options.optimize or ("ram" if old and old.has_chains else None),
                arena_limit=options.arena_limit,
                fast_ram=options.fast_ram,
                alignment=kernel_alignment(package.kernels) if package.kernels else None,
            )
            package = _from_host(package, kernels)
            packed, fast_share = _packed(package, kernels, own), None
            if own.fast_ram:
                alone = len(found) == 1 and not among_others
                packed, fast_share = _for_two_parts(packed, package, kernels, own, alone)
        if packed.has_chains and own.optimize != "ram":
            _announce_chains(name, packed.ram_bytes(options.target), options.arena_limit or 0)
        packed = packed.changed(signature=signature)
        if old:
            packed = packed.changed(dynamic=old.dynamic, axes=old.parts.axes)
        stages.append(ExportedStage(identifier, packed, kernels, fast_share))
    return sorted(stages, key=lambda stage: networks.index(stage.packed.network))
