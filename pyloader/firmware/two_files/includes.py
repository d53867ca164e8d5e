"""Putting the text of an export's headers in place of their #include lines."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pyloader.firmware.layout import HEADER, INCLUDE_FOLDERS
from pyloader.firmware.two_files.names import macros_defined, names_defined

_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(if\w*|elif|else|endif|include)\b(?:\\\n|.)*\n", re.M)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include\s*["<](.+?)[">]', re.M)
_HAS_INCLUDE = re.compile(r'__has_include\("(\.\./.+?)"\)')
_GUARD = re.compile(r"(?:\s*(?://|#define ).*\n)*\s*#ifndef (\w+)\n#define \1\n")
_GLOBAL_PREFIXES = ("prt_", "packrt_")

Conditions = tuple[str, ...]
"""The #if lines that a place lies within."""


class Piece(NamedTuple):
    text: str
    is_shared: bool
    """It is of a header that all sources share. Any other header is a part of what includes it."""


class Includes:
    """Remembers what it has expanded, so use one for the whole of a translation unit."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        self._shared = {HEADER: True}
        self._expanded: dict[str, list[Conditions]] = {}
        sources = (text for path, text in texts.items() if path.endswith(".c"))
        self._set_by_sources = {macro for text in sources for macro in macros_defined(text)}

    def expand(self, path: str, around: Conditions = ()) -> Iterator[Piece]:
        text, is_shared = self._texts[path], self._is_shared(path)
        if is_shared:
            # A header that came under a condition has to come again where that may not hold.
            earlier = self._expanded.setdefault(path, [])
            if any(around[: len(conditions)] == conditions for conditions in earlier):
                return
            earlier.append(around)
        text = _HAS_INCLUDE.sub(lambda found: "1" if self._find(found[1], path) else "0", text)
        guards, done = (1 if _GUARD.match(text) else 0), 0
        opened: list[str] = []
        for line in _DIRECTIVE.finditer(text):
            if line[1].startswith("if"):
                opened.append(line[0])
            elif line[1] == "endif":
                opened.pop()
            elif line[1] != "include":
                opened[-1] += line[0]
            for header in self._headers_in(line[0], path):
                yield Piece(text[done : line.start()], is_shared)
                yield from self.expand(header, (*around, *opened[guards:]))
                done = line.end()
        yield Piece(text[done:], is_shared)

    def _is_shared(self, path: str) -> bool:
        """Each source needs its own copy of a header that has short names, or that it sets up."""
        if path not in self._shared:
            text = self._texts[path]
            self._shared[path] = (
                bool(_GUARD.match(text))
                and all(name.lower().startswith(_GLOBAL_PREFIXES) for name in names_defined(text))
                and self._set_by_sources.isdisjoint(re.findall(r"#ifndef (\w+)", text))
                and all(map(self._is_shared, self._headers_in(text, path)))
            )
        return self._shared[path]

    def _headers_in(self, text: str, includer: str) -> list[str]:
        """Those of the export, and not the C library's."""
        return [path for name in _INCLUDE.findall(text) if (path := self._find(name, includer))]

    def _find(self, name: str, includer: str) -> str | None:
        folders = (posixpath.dirname(includer), *INCLUDE_FOLDERS)
        paths = (posixpath.normpath(posixpath.join(folder, name)) for folder in folders)
        return next((path for path in paths if path in self._texts), None)
