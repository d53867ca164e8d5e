"""Who keeps native memory alive. docs/architecture.md gives the rule.

The collector finalizes the objects of a cycle in any order, and any finalizer may still use the
others. It does not track a plain pointer or a NumPy array, which therefore go only with their last
reference, after every finalizer. So those two own everything.
"""

import weakref
from collections.abc import Callable

import numpy as np

from pyloader._native import ffi
from pyloader.base.files import Buffer
from pyloader.runtime.callbacks import CData


def owned(pointer: CData, free: Callable[[CData], object]) -> CData:
    """A copy of `pointer` that calls `free` once nothing refers to it.

    Whatever `free` refers to lives until then, and so must not refer to the copy.
    """
    owner = ffi.cast(ffi.typeof(pointer), pointer)
    # At exit, another thread or a later handler may still be running a model.
    weakref.finalize(owner, free, pointer).atexit = False
    return owner


def view_of(pointer: CData, size: int, owner: object) -> memoryview:
    """Read-only bytes of `owner`, which they keep alive."""
    start = owned(ffi.cast("char *", pointer), lambda _: owner)
    return memoryview(ffi.buffer(start, size)).toreadonly()


def pointer_to(data: Buffer) -> CData:
    """A `char[]` that keeps `data` alive.

    CPython crashes if it collects a memoryview together with an object that holds its buffer. The
    array in between keeps the view out of the collector's reach.
    """
    return ffi.from_buffer(np.frombuffer(data, np.uint8))
