"""From the models to export to a bundle for the target, and the functions of each stage."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from pyloader.api.loading import package_from
from pyloader.api.packing import Models, PackOptions, build_bundle
from pyloader.base.errors import InputError, UnsupportedError, about, listing, quoted
from pyloader.bundle import layouts as folding
from pyloader.bundle import rules
from pyloader.bundle.bundle import Bundle, open_bundle
from pyloader.bundle.file import EMPTY
from pyloader.bundle.stage import BundleStage
from pyloader.model.model import LINKED_PARAMS, Model
from pyloader.package.package import Package
from pyloader.runtime.functions import Table
from pyloader.runtime.library import inspect_library
from pyloader.runtime.plan import ParsedGraph
from pyloader.targets.cpus import target_named
from pyloader.toolchain.elf import ElfObject
from pyloader.toolchain.libraries import KernelFile, kernel_alignment
from pyloader.toolchain.symbols import Symbols, renamed_source, source_symbols

SORTS = "tvm.contrib.sort."
_FFI_PREFIX = "__tvm_ffi_"
_TAKES_SCRATCH = {"TVMBackendAllocWorkspace", "TVMFuncCall", "TVMFFIFunctionCall"}
_HOOK_SLOT = re.compile(r"__TVM(Backend|FFI|API|Func)")
_CALLBACK = re.compile(rb'(?:GetFuncFromEnv|LookupFromImports)\(\w+, "(\w+)"')
_UNWINDER = "__aeabi_unwind_cpp_pr"


@dataclass(frozen=True, eq=False)
class Kernels:
    """One model's compiled kernels. Each symbol that they define gets the prefix."""

    files: tuple[KernelFile, ...]
    prefix: str

    @cached_property
    def symbols(self) -> Symbols:
        found = [
            source_symbols(file.data) if file.kind == "source" else ElfObject(file.data).symbols
            for file in self.files
        ]
        return Symbols(
            frozenset().union(*(one.defined for one in found)),
            frozenset().union(*(one.used for one in found)),
        )

    @property
    def unwinders(self) -> list[str]:
        """Thumb objects name these, and the real ones would bring in malloc. They are renamed, so
        that stubs for them leave C++ exceptions elsewhere in the program alone."""
        return sorted(name for name in self.symbols.used if re.fullmatch(_UNWINDER + "[012]", name))

    @property
    def callbacks(self) -> list[str]:
        return [name.decode() for file in self.files for name in _CALLBACK.findall(file.data)]

    def find(self, function: str) -> tuple[str, bool] | None:
        """The new symbol, and whether it has the convention of tvm-ffi."""
        defined = self.symbols.defined
        if not re.fullmatch(r"\w+", function, re.ASCII):
            return None
        if _FFI_PREFIX + function in defined:
            return self.prefix + _FFI_PREFIX + function, True
        if function not in defined:
            return None
        # Only TVM 0.21 has the new convention under bare names.
        is_ffi = any(name.startswith("TVMFFI") for name in self.symbols.used) and not any(
            name.startswith(_FFI_PREFIX) for name in defined
        )
        return self.prefix + function, is_ffi

    def renamed_files(self) -> dict[str, bytes]:
        names = {name: self.prefix + name for name in (*self.symbols.defined, *self.unwinders)}
        plain = {old: new for old, new in names.items() if re.fullmatch(r"\w+", old, re.ASCII)}
        return {
            f"compiled/{self.prefix}{file.name}": renamed_source(file.data, plain)
            if file.kind == "source"
            else ElfObject(file.data).renamed(names)
            for file in self.files
        }


@dataclass(frozen=True)
class Stage:
    identifier: str
    """Lower case, and safe in C and in a path."""
    packed: BundleStage
    kernels: Kernels

    @property
    def functions(self) -> list[str]:
        own = [name for name in self.kernels.callbacks if self.kernels.find(name)]
        return list(dict.fromkeys([*self.packed.plan.functions, *own]))

    @property
    def sorts(self) -> bool:
        return any(name.startswith(SORTS) for name in self.functions) or any(
            SORTS.encode() in file.data for file in self.kernels.files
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
            package = package_from(
                model, options.params, options.lib, options.shapes, options.scratch
            )
            yield names[own] if name is None else name, package, old


def _check_kernels(package: Package, kernels: Kernels, target: str) -> None:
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
    built_in = Table({})
    functions = ParsedGraph(package.graph_json).functions
    if missing := [name for name in functions if not kernels.find(name) and name not in built_in]:
        raise UnsupportedError(f"its kernels lack the functions {listing(missing)}")


def _from_host(package: Package, kernels: Kernels) -> Package:
    """Adds what only the kernels can tell: their linked weights and their scratch. C source makes
    the same requests on every CPU, so it runs here."""
    functions = ParsedGraph(package.graph_json).functions
    unknown = [name for name in functions if kernels.find(name) and name not in package.scratch]
    if not kernels.symbols.used & _TAKES_SCRATCH:
        package, unknown = (
            replace(package, scratch={**package.scratch, **dict.fromkeys(unknown, 0)}),
            [],
        )
    linked = kernels.find(LINKED_PARAMS) is not None
    is_source = all(file.kind == "source" for file in package.kernels)
    if not linked and not (unknown and is_source):
        return package
    with Model(package, 1, {}) as model:
        measured = model.measure_scratch() if unknown else {}
        params = model._open().package.params
    return replace(package, params=params, scratch={**measured, **package.scratch})


def _packed(package: Package, kernels: Kernels, options: PackOptions) -> BundleStage:
    bundle = build_bundle(replace(package, kernels=()), options)
    (packed,) = bundle.stages
    if len(packed.plan.arenas) > 1:
        raise UnsupportedError("it places tensors on a device, and export supplies no driver")
    if any(node.scratch_bytes is None for node in packed.plan.nodes):
        # It builds an export itself, so importing it earlier would be circular.
        from pyloader.firmware.scratch import emulated_scratch

        scratch = {
            **emulated_scratch(Stage("measured", packed, kernels), bundle.target),
            **package.scratch,
        }
        (packed,) = build_bundle(replace(package, kernels=(), scratch=scratch), options).stages
    return packed


def plan_stages(models: Models, options: PackOptions) -> list[Stage]:
    assert options.target is not None
    found = list(_packages(models, options))
    if not found:
        raise InputError("there is no model to export")
    networks = [name for name, _, _ in found]
    stages: list[Stage] = []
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
        kernels = next(same, None) or Kernels(package.kernels, f"model{index}_")
        with about(f"the model {quoted(name)}"):
            _check_kernels(package, kernels, options.target)
            own = PackOptions(
                name=name,
                target=options.target,
                fold=options.fold and not any(map(kernels.find, folding.PLAIN)),
                reuse_inputs=options.reuse_inputs or bool(old and old.plan.reuses_inputs),
                alignment=kernel_alignment(package.kernels) if package.kernels else None,
            )
            packed = _packed(_from_host(package, kernels), kernels, own)
        if old:
            packed = packed.changed(dynamic=old.dynamic, axes=old.parts.axes)
        stages.append(Stage(identifier, packed, kernels))
    return sorted(stages, key=lambda stage: networks.index(stage.packed.network))


def joined_bundle(stages: Sequence[Stage], target: str) -> tuple[Bundle, list[Stage]]:
    """The bundle as a device holds it, and the stages in its order."""
    whole = cast("Bundle", rules.combined([Bundle(target, [stage.packed]) for stage in stages]))
    places = {stage.parts: index for index, stage in enumerate(whole.stages)}
    bare = [stage.changed(metadata=EMPTY, graph=EMPTY) for stage in whole.stages]
    return Bundle(target, bare), sorted(stages, key=lambda stage: places[stage.packed.parts])
