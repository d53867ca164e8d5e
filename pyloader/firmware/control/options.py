"""The options of `export` that give firmware more control, and room for updates."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pyloader.base.errors import InputError, listing, quoted
from pyloader.runtime.functions import FunctionTable

SECTION_KINDS = ("weights", "arena", "fast_arena")
BUILT_IN = "packrt."


def check_size(name: str, size: object, least: int = 1) -> None:
    if size is not None and (not isinstance(size, int) or not least <= size < 1 << 32):
        raise InputError(f"{name} must be a number of bytes, from {least} to 4 GiB, not {size!r}")


def kernels_named(names: Iterable[str]) -> tuple[str, ...]:
    """With the twin of each that a microcontroller runs in its place."""
    built_in, kernels = FunctionTable({}), []
    for name in [names] if isinstance(names, str) else names:
        kernel = BUILT_IN + str(name).removeprefix(BUILT_IN)
        if kernel not in built_in:
            raise InputError(
                f"there is no built-in kernel {quoted(name)}: `packrt info MODEL` lists those "
                "that a model calls"
            )
        kernels += [each for each in (kernel, f"{kernel}_folded") if each in built_in]
    return tuple(dict.fromkeys(kernels))


@dataclass(frozen=True)
class ControlOptions:
    """As `export` describes them."""

    sections: Mapping[str, str] = field(default_factory=dict)
    fast_ram: int | None = None
    self_test: Any = False
    spare_arena: int = 0
    extra_kernels: Sequence[str] = ()
    slot: int | None = None

    def __post_init__(self) -> None:
        check_size("spare_arena", self.spare_arena, least=0)
        check_size("slot", self.slot)
        for kind, section in self.sections.items():
            if kind not in SECTION_KINDS:
                raise InputError(f"a section is for {listing(SECTION_KINDS)}, not {quoted(kind)}")
            if not re.fullmatch(r"[\w.$]+", str(section), re.ASCII):
                raise InputError(f"{quoted(section)} is not the name of a linker section")

    @property
    def tests_itself(self) -> bool:
        return self.self_test is not False and self.self_test is not None

    def refuse_without_a_bundle(self) -> None:
        if self.spare_arena or self.extra_kernels or self.slot:
            raise InputError("an update is a bundle, so an export from JSON has no room for one")
