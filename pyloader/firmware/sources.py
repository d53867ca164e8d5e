"""The part of the runtime's sources that a program needs."""

import posixpath
import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from pyloader.base.files import c_sources
from pyloader.toolchain.symbols import source_symbols

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include\s*"([^"]+)"', re.MULTILINE)
_SEARCHED = ("include", "boards", "boards/agent")
_INSTRUCTION_SETS = {
    "dsp": ("cortex-m4", "cortex-m55", "armhf"),
    "mve": ("cortex-m55",),
    "neon": ("aarch64",),
    "avx2": ("x86_64",),
}
_symbols = lru_cache(maxsize=512)(source_symbols)


class RuntimeSources:
    """Paths are relative to the runtime's folder."""

    def __init__(self, target: str) -> None:
        root = c_sources()
        self._files = {
            path.relative_to(root).as_posix(): path.read_bytes()
            for path in sorted(root.rglob("*"))
            if path.is_file()
        }
        absent = [f"loops/{name}/" for name, has in _INSTRUCTION_SETS.items() if target not in has]
        self._definers: dict[str, list[str]] = {}
        for path, data in self._files.items():
            if path.endswith(".c") and not path.startswith(("host/", "boards/", *absent)):
                for name in _symbols(data).defined:
                    self._definers.setdefault(name, []).append(path)

    def under(self, *starts: str) -> list[str]:
        return [path for path in self._files if path.startswith(starts)]

    def _included(self, path: str) -> Iterable[str]:
        for name in _INCLUDE.findall(self._files[path]):
            for folder in (posixpath.dirname(path), *_SEARCHED):
                if (found := posixpath.normpath(f"{folder}/{name.decode()}")) in self._files:
                    yield found
                    break

    def needed(self, paths: Collection[str], symbols: Collection[str]) -> dict[str, bytes]:
        """These files and those that define these symbols, with all that they include or call."""
        pending = [*paths, *(path for name in symbols for path in self._definers.get(name, ()))]
        chosen: dict[str, bytes] = {}
        while pending:
            if (path := pending.pop()) in chosen:
                continue
            chosen[path] = self._files[path]
            if path.endswith((".c", ".h")):
                pending += self._included(path)
            # A public header's macros call only the core, or what a table names itself.
            if path.endswith((".c", ".h")) and not path.startswith("include/"):
                for name in _symbols(chosen[path]).used:
                    pending += self._definers.get(name, ())
        return dict(sorted(chosen.items()))
