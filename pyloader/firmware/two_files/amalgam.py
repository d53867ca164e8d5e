"""Joining the library of an exported folder into one source and one header.

Two such pairs may meet in a program, so whatever the linker sees gets the pair's name in front.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from pyloader.base.files import c_sources
from pyloader.firmware.code import c_words, render
from pyloader.firmware.layout import CHOSEN_LOOPS, COMPILED, RUNTIME, source_flags
from pyloader.firmware.sources import files_under, symbols_given_by
from pyloader.firmware.two_files.includes import Includes, Piece
from pyloader.firmware.two_files.names import declarations, macros_defined, names_defined, renamed
from pyloader.toolchain.symbols import source_symbols

_HEADER = "models.h"
_GUARD = "MODELS_H"
_KEEPS_ITS_NAME = "packrt_tvm_running_call"
"""It is weak, and a port may replace it."""
_OWN_MEMMOVE = "prt_aligned_memmove"
"""An assembler label names it in a string, which no macro reaches."""
_AS_C99 = (
    (re.compile(r"\b_Static_assert\("), "__extension__ _Static_assert("),
    (re.compile(r"\b_Alignas\((\w+)\)"), r"__attribute__((aligned(\1)))"),
)
_FIRST_LINE = re.compile(r"\A// Written by .*\n(//\n)?")
_KERNEL_RENAMING = re.compile(r"^#define (\w+) (model\d+_\w+)$", re.M)
_PROTOTYPE = re.compile(r"^(?:PACKRT_DECLARE_TVM_KERNEL\((\w+)|\w[\w *]* (\w+)\(.*)\);\n", re.M)
_SYSTEM_INCLUDE = re.compile(r"^#include <.*\n", re.M)


@dataclass(frozen=True)
class _Unit:
    """A source, with its headers in place."""

    path: str
    pieces: Sequence[Piece]

    @property
    def own_text(self) -> str:
        return "".join(piece.text for piece in self.pieces if not piece.is_shared)

    @property
    def is_compiled(self) -> bool:
        return self.path.startswith(COMPILED)

    def text(self, clashing: Iterable[str]) -> str:
        """As it stands among the others: its names differ from theirs, and its macros end."""
        label = c_words(PurePosixPath(self.path).stem)
        names = {name: f"{name}_in_{label}" for name in clashing}
        parts = [text if is_shared else renamed(text, names) for text, is_shared in self.pieces]
        ends = [f"#undef {macro}\n" for macro in macros_defined(self.own_text)]
        return "".join([f"// ---- {self.path}\n", *parts, "\n", *ends])


def _level(path: str, target: str) -> str:
    return "compiled" if path.startswith(COMPILED) else source_flags(path, target)[0]


def _in_order(sources: Iterable[str]) -> list[str]:
    """The loops come first, so that their headers are compiled for speed. chosen.c follows the
    other loops, as it changes a macro of theirs. Compiled kernels precede the table of them."""
    starts = (f"{RUNTIME}loops/", CHOSEN_LOOPS, RUNTIME, COMPILED, "")
    rank = {start: place for place, start in enumerate(starts)}
    return sorted(sources, key=lambda path: rank[max(filter(path.startswith, starts), key=len)])


def _kernels_declared_once(texts: Mapping[str, str], compiled: Sequence[str]) -> dict[str, str]:
    """TVM's files and models.c disagree on the types of a kernel's parameters. So only the file
    that defines a kernel declares it, and files that lose declarations come after the others."""
    definers: dict[str, str] = {}
    new_names = {path: dict(_KERNEL_RENAMING.findall(texts[path])) for path in compiled}
    for path in compiled:
        for function in source_symbols(texts[path].encode()).defined:
            definers[new_names[path].get(function, function)] = path

    def without_those_of_others(path: str) -> str:
        def kept(prototype: re.Match[str]) -> str:
            function: str = prototype[1] or prototype[2]
            symbol = new_names.get(path, {}).get(function, function)
            return prototype[0] if definers.get(symbol, path) == path else ""

        return _PROTOTYPE.sub(kept, texts[path])

    changed = {path: without_those_of_others(path) for path in (*compiled, "models.c")}
    return dict(sorted(changed.items(), key=lambda item: item[1] != texts[item[0]]))


def _runtime_symbols(texts: Mapping[str, str]) -> list[str]:
    core = (text for path, text in texts.items() if re.fullmatch(rf"{RUNTIME}core/.*\.c", path))
    in_core = (name for text in core for name in source_symbols(text.encode()).defined)
    return sorted({*symbols_given_by(texts), *in_core} - {_KEEPS_ITS_NAME, _OWN_MEMMOVE})


def _generated_names(name: str, texts: Mapping[str, str], sources: Sequence[str]) -> dict[str, str]:
    """New names for those that every export has, apart from the macros that a user may define."""
    generated = [texts[path] for path in sources if not path.startswith((RUNTIME, COMPILED))]
    everything = "".join([texts[_HEADER], texts.get(CHOSEN_LOOPS, ""), *generated])
    tested = re.findall(r"(?:ifn?def |defined\()(\w+)", everything)
    macros = {macro for macro in macros_defined(texts[_HEADER]) if macro.startswith("MODELS_")}
    return {
        **{macro: f"{name.upper()}_{macro}" for macro in sorted(macros - {*tested} | {_GUARD})},
        **{word: f"{name}_{word}" for word in re.findall(r"\bmodels_\w+", everything)},
    }


def _interface_digest() -> str:
    headers = b"".join((c_sources() / path).read_bytes() for path in files_under("include/"))
    return hashlib.sha256(headers.replace(b"\r\n", b"\n")).hexdigest()[:8]


def _with_guarded_types(text: str) -> str:
    """Another export's header may have declared the same."""
    for found in reversed(list(declarations(text))):
        if (declared := text[found.start : found.end]).startswith("typedef"):
            guard = f"PACKRT_HAS_{found.names[-1].upper()}"
            guarded = f"#ifndef {guard}\n#define {guard}\n{declared}\n#endif"
            text = text[: found.start] + guarded + text[found.end :]
    return text


def amalgamate(
    name: str,
    target: str,
    files: Mapping[str, bytes],
    sources: Sequence[str],
    defines: Sequence[str] = (),
) -> tuple[bytes, bytes]:
    """The source and the header, from a folder's files and the list of its library's sources."""
    texts = {
        path: _FIRST_LINE.sub("", data.decode(errors="replace").replace("\r\n", "\n"))
        for path, data in files.items()
        if path.endswith((".c", ".h"))
    }
    new_names = _generated_names(name, texts, sources)
    short_names = {
        old: new
        for old, new in new_names.items()
        if old != _GUARD and re.search(rf"\b{old}\b", texts[_HEADER])
    }
    for path in (_HEADER, *sources):
        if path == CHOSEN_LOOPS or not path.startswith((RUNTIME, COMPILED)):
            texts[path] = renamed(texts[path], new_names)
    texts[_HEADER] = _with_guarded_types(texts[_HEADER])
    kernels = _kernels_declared_once(texts, [path for path in sources if path.startswith(COMPILED)])
    texts |= kernels
    sources = [*kernels, *(path for path in sources if path not in kernels)]

    includes = Includes(texts, _HEADER)
    header = "".join(piece.text for piece in includes.expand(_HEADER))
    symbols = _runtime_symbols(texts)
    prototypes = {
        function: header[found.start : found.end]
        for found in declarations(header)
        for function in found.names
        if function in symbols
    }
    units = [_Unit(path, list(includes.expand(path))) for path in _in_order(sources)]
    own_names = [names_defined(unit.own_text) for unit in units]
    uses = Counter(each for names in own_names for each in names)
    sections = []
    for unit, names in zip(units, own_names, strict=True):
        text = unit.text(each for each in names if uses[each] > 1)
        system = _SYSTEM_INCLUDE.findall(text) if unit.is_compiled else []
        sections.append((_level(unit.path, target), "".join(system), text))

    # A function may be a macro in some builds, and then no other macro can rename it.
    macros = {macro for text in texts.values() for macro in macros_defined(text)}
    spelled_out = [_OWN_MEMMOVE, *sorted(macros.intersection(symbols))]
    source = render(
        "two_files/source.c",
        name=name,
        defines=defines,
        symbols=[symbol for symbol in symbols if symbol not in (*prototypes, *spelled_out)],
        sections=sections,
    ).decode()
    for pattern, replacement in _AS_C99:
        source = pattern.sub(replacement, source)
    source = re.sub(rf"\b({'|'.join(spelled_out)})\b", rf"{name}_\1", source)
    return source.encode(), render(
        "two_files/header.h",
        name=name,
        digest=_interface_digest(),
        prototypes=prototypes,
        short_names=short_names,
        text=header,
    )
