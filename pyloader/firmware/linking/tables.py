"""The table of functions that firmware gives each stage. It names only what the stage calls."""

from dataclasses import dataclass

from pyloader.bundle.rows.reading import chained_kernels
from pyloader.bundle.stage import BundleStage
from pyloader.firmware.linking.loops import ChosenLoops, chosen_loops
from pyloader.firmware.sources import is_given
from pyloader.firmware.stages import SORTS, ExportedStage
from pyloader.runtime.attributes import kind_name, unpack_attributes

_BUILT_IN = "packrt."
# The kernels of csrc/ops/kinds.h, and the enum that names their kinds.
_KIND_FAMILIES = {
    "unary_f32": "unary",
    "binary_f32": "binary",
    "binary_s8": "binary",
    "binary_s32": "binary",
}
# The attributes come just before the output.
_ATTRIBUTES = -2


@dataclass(frozen=True)
class CompiledFunction:
    name: str
    symbol: str
    is_ffi: bool


@dataclass(frozen=True)
class BuiltInKernel:
    name: str
    """Without "packrt."."""
    kinds: dict[int, str]
    """Those to link, by number. If there are none, the whole kernel is linked."""
    loops: ChosenLoops | None = None

    @property
    def symbols(self) -> list[str]:
        runs = [f"packrt_op_{self.name}"]
        if self.loops:
            # The whole kernel's files come too, for a table of the user's own.
            runs.append("prt_run_listed_conv")
        if self.kinds:
            runs = ["prt_run_listed_kind", *(f"prt_{self.name}_{k}" for k in self.kinds.values())]
        return [f"packrt_prepare_{self.name}", *runs]


@dataclass(frozen=True)
class StageTable:
    entries: list[CompiledFunction | BuiltInKernel]
    """In the plan's order, which is where the executor looks first."""
    sorts: bool
    """Whether TVM's sorting callbacks follow."""

    @property
    def compiled(self) -> list[CompiledFunction]:
        return [entry for entry in self.entries if isinstance(entry, CompiledFunction)]

    @property
    def built_in(self) -> list[BuiltInKernel]:
        return [entry for entry in self.entries if isinstance(entry, BuiltInKernel)]

    @property
    def has_loops(self) -> bool:
        return any(kernel.loops for kernel in self.built_in)

    @property
    def has_kinds(self) -> bool:
        return any(kernel.kinds for kernel in self.built_in)

    @property
    def symbols(self) -> list[str]:
        """What it needs of the runtime."""
        symbols = [symbol for kernel in self.built_in for symbol in kernel.symbols]
        return [*symbols, "packrt_sort_table"] if self.sorts else symbols


def _kinds_used(stage: BundleStage, kernel: str) -> dict[int, str]:
    """Empty unless constants tell the kind of every call, and each kind is a function."""
    if kernel not in _KIND_FAMILIES:
        return {}
    weights, kinds = stage.plan.weights(), {}
    numbers = chained_kernels(stage.plan).get(_BUILT_IN + kernel, set())
    for node in stage.plan.nodes:
        if node.function != _BUILT_IN + kernel:
            continue
        arguments = (*node.inputs, *node.outputs)
        stored = weights.get(arguments[_ATTRIBUTES].name) if len(arguments) > 1 else None
        attributes = None if stored is None else unpack_attributes(kernel, stored)
        if attributes is None:
            return {}
        numbers.add(attributes.kind)
    for number in numbers:
        kind = kind_name(_KIND_FAMILIES[kernel], number)
        if kind is None or not is_given(f"prt_{kernel}_{kind}"):
            return {}
        kinds[number] = kind
    return dict(sorted(kinds.items()))


def stage_table(stage: ExportedStage, all_loops: bool) -> StageTable:
    entries: list[CompiledFunction | BuiltInKernel] = []
    for name in stage.functions:
        if found := stage.kernels.find(name):
            entries.append(CompiledFunction(name, *found))
        elif name in stage.extra_kernels:
            entries.append(BuiltInKernel(name.removeprefix(_BUILT_IN), {}))
        elif not name.startswith(SORTS):
            kernel = name.removeprefix(_BUILT_IN)
            loops = None if all_loops else chosen_loops(stage.packed.plan, kernel)
            entries.append(BuiltInKernel(kernel, _kinds_used(stage.packed, kernel), loops))
    return StageTable(entries, stage.sorts)
