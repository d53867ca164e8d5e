"""The boards and CPUs that a bundle can be packed for."""

from dataclasses import dataclass

from pyloader.base.errors import InputError, UnsupportedError, listing, printable, quoted
from pyloader.runtime.native import decode, ffi, lib

ANY = "any"


@dataclass(frozen=True)
class Target:
    name: str
    cpu: str
    """As `inspect_library` names that of an ELF file."""
    pointer_bytes: int
    big_endian: bool = False
    microcontroller: bool = False


TARGETS = {
    target.name: target
    for target in (
        Target("cortex-m0", "arm", 4, microcontroller=True),
        Target("cortex-m4", "arm", 4, microcontroller=True),
        Target("cortex-m55", "arm", 4, microcontroller=True),
        Target("rv32", "riscv32", 4, microcontroller=True),
        Target("aarch64", "aarch64", 8),
        Target("armhf", "arm", 4),
        Target("s390x", "s390x", 8, big_endian=True),
        Target("x86_64", "x86_64", 8),
    )
}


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
