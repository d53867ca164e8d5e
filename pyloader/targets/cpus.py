"""The boards and CPUs that a bundle can be packed for."""

from dataclasses import dataclass, replace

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
    runs_objects_if: str = "1"
    """A condition for #if: that the compiler's CPU can run objects that were built for this one."""
    flash_bytes: int | None = None
    ram_bytes: int | None = None
    """The emulated board's, on bare metal."""


def _target(name: str) -> Target:
    cpu, memory = DESCRIPTIONS[name]["cpu"], DESCRIPTIONS[name].get("memory", {})
    sizes = {region: place["kib"] * 1024 for region, place in memory.items()}
    return Target(
        name=name,
        cpu=cpu["architecture"],
        pointer_bytes=cpu["pointer_bytes"],
        big_endian=cpu.get("big_endian", False),
        microcontroller=cpu.get("microcontroller", False),
        loops=tuple(cpu.get("loops", ())),
        runs_objects_if=cpu["runs_objects_if"],
        flash_bytes=sizes.get("flash"),
        ram_bytes=sizes.get("ram"),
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


def firmware_planned_for(name: str) -> str:
    """Firmware for `any` has the plan of the target with the most loops, which suits all others."""
    return "cortex-m85" if name == ANY else name


def firmware_target(name: str) -> Target:
    if name != ANY and name not in TARGETS:
        names = listing([*TARGETS, ANY])
        raise InputError(f"there is no board {quoted(name)} or such a CPU; the targets are {names}")
    return replace(TARGETS[firmware_planned_for(name)], name=name)


def target_of_cpu(cpu: str) -> str:
    """Where a CPU has several targets, the one with an operating system."""
    matching = [target for target in TARGETS.values() if target.cpu == cpu]
    if not matching and cpu != this_machine():
        raise UnsupportedError(f"the kernels are for {printable(cpu)}, which is not a target")
    return min(matching, key=lambda target: target.microcontroller).name if matching else cpu
