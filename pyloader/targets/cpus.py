"""The boards and CPUs that a bundle can be packed for."""

from dataclasses import dataclass

from pyloader.base.errors import InputError, UnsupportedError, listing, printable, quoted
from pyloader.runtime.native import decode, ffi, lib
from pyloader.targets.descriptions import DESCRIPTIONS

ANY = "any"


@dataclass(frozen=True)
class Target:
    name: str
    cpu: str
    """As `inspect_library` names that of an ELF file."""
    pointer_bytes: int
    big_endian: bool = False
    microcontroller: bool = False
    loops: tuple[str, ...] = ()
    """The instruction sets in csrc/loops that it has."""
    guessed_as: str | None = None
    """What `packrt_target()` makes of the compiler's macros, if PACKRT_TARGET is not defined."""


def _target(name: str) -> Target:
    cpu = DESCRIPTIONS[name]["cpu"]
    return Target(
        name=name,
        cpu=cpu["architecture"],
        pointer_bytes=cpu["pointer_bytes"],
        big_endian=cpu.get("big_endian", False),
        microcontroller=cpu.get("microcontroller", False),
        loops=tuple(cpu.get("loops", ())),
        guessed_as=cpu["guessed_as"],
    )


def _listing_order(target: Target) -> tuple[bool, str]:
    return not target.microcontroller, target.name


TARGETS = {target.name: target for target in sorted(map(_target, DESCRIPTIONS), key=_listing_order)}


def this_machine() -> str:
    return decode(lib.packrt_target())


def target_named(name: str) -> Target:
    """`any` has this machine's sizes."""
    if name in TARGETS:
        return TARGETS[name]
    if name in (ANY, this_machine()):
        return Target(name, name, ffi.sizeof("void *"))
    raise InputError(f"there is no target {quoted(name)}; the targets are {listing(TARGETS)}")


def target_of_cpu(cpu: str) -> str:
    """Where a CPU has several targets, the one with an operating system."""
    matching = [target for target in TARGETS.values() if target.cpu == cpu]
    if not matching and cpu != this_machine():
        raise UnsupportedError(f"the kernels are for {printable(cpu)}, which is not a target")
    return min(matching, key=lambda target: target.microcontroller).name if matching else cpu
