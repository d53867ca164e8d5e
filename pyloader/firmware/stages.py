"""What is exported: each stage, with the compiled kernels that it calls."""

import re
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from pyloader.bundle.file import Blob
from pyloader.bundle.rows.reading import chained_kernels
from pyloader.bundle.stage import BundleStage
from pyloader.firmware.layout import COMPILED
from pyloader.model.model import Model
from pyloader.targets.cpus import target_named, this_machine
from pyloader.toolchain.elf import ElfObject
from pyloader.toolchain.libraries import KernelFile
from pyloader.toolchain.symbols import Symbols, renamed_source, source_symbols

SORTS = "tvm.contrib.sort."
_FFI_PREFIX = "__tvm_ffi_"
_CALLBACK = re.compile(rb'(?:GetFuncFromEnv|LookupFromImports)\(\w+, "(\w+)"')
_UNWINDER = "__aeabi_unwind_cpp_pr"


@dataclass(frozen=True, eq=False)
class CompiledKernels:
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
    def checksum(self) -> int:
        """0 if there are none. An update must have been packed with the same kernels."""
        return zlib.crc32(b"".join(file.data for file in self.files))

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
            f"{COMPILED}{self.prefix}{file.name}": renamed_source(file.data, plain)
            if file.kind == "source"
            else ElfObject(file.data).renamed(names)
            for file in self.files
        }


class Samples(NamedTuple):
    """Each tensor's data end to end, for one sample after another."""

    inputs: Blob
    outputs: Blob


@dataclass(frozen=True)
class ExportedStage:
    identifier: str
    """Lower case, and safe in C and in a path."""
    packed: BundleStage
    kernels: CompiledKernels
    fast_share: float | None = None
    """With an arena in two parts, the fast one's estimated share of the reads and writes."""
    extra_kernels: tuple[str, ...] = ()
    """Built-in kernels that are linked whole, for updates."""
    samples: Samples | None = None
    """For the self-test."""

    @property
    def functions(self) -> list[str]:
        own = [name for name in self.kernels.callbacks if self.kernels.find(name)]
        plan = self.packed.plan
        return list(
            dict.fromkeys([*plan.functions, *chained_kernels(plan), *own, *self.extra_kernels])
        )

    def runs_on_host(self, target: str) -> bool:
        is_source = all(file.kind == "source" for file in self.kernels.files)
        return is_source or target_named(target).cpu == this_machine()

    def host_model(self) -> Model:
        """With a node for each of the device's layers."""
        package = self.packed.by_layers.planned_package()
        return Model(replace(package, kernels=self.kernels.files), 1, {})

    @property
    def sorts(self) -> bool:
        return any(name.startswith(SORTS) for name in self.functions) or any(
            SORTS.encode() in file.data for file in self.kernels.files
        )
