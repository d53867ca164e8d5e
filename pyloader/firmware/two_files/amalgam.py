"""Joining the library of an exported folder into one source and one header.

Two such pairs may meet in a program, so whatever the linker sees gets the pair's name in front.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from pyloader.firmware.code import c_words, render
from pyloader.firmware.layout import CHOSEN_LOOPS, COMPILED, HEADER, RUNTIME, source_flags
from pyloader.firmware.sources import symbols_given_by
from pyloader.firmware.two_files import header, kernels
from pyloader.firmware.two_files.includes import Includes
from pyloader.firmware.two_files.names import macros_defined, names_defined, renamed
from pyloader.toolchain.symbols import source_symbols

_KEEPS_ITS_NAME = "packrt_tvm_running_call"
"""It is weak, and a port may replace it."""
_OWN_MEMMOVE = "prt_aligned_memmove"
"""An assembler label names it in a string, which no macro reaches."""
_AS_C99 = (
    (re.compile(r"\b_Static_assert\("), "__extension__ _Static_assert("),
    (re.compile(r"\b_Alignas\((\w+)\)"), r"__attribute__((aligned(\1)))"),
)
_FIRST_LINE = re.compile(r"\A// Written by .*\n(//\n)?")
_SYSTEM_INCLUDE = re.compile(r"^#include <.*\n", re.M)


class _Section(NamedTuple):
    """A source as it stands among the others: its names differ from theirs, and its macros end."""

    level: str
    """The folder's -O flag for it, or "compiled" for TVM's kernels."""
    system_includes: str
    text: str


def _level(path: str, target: str) -> str:
    return "compiled" if path.startswith(COMPILED) else source_flags(path, target)[0]


def _in_order(sources: Iterable[str], target: str) -> list[str]:
    def place(path: str) -> int:
        if path == CHOSEN_LOOPS:
            return 1  # it changes a macro of the other loops
        if _level(path, target) == "-O2":
            return 0  # GCC makes slower loops once it has been set to -Os
        if path.startswith(RUNTIME):
            return 2
        # models.c has no prototypes of the compiled kernels.
        return 3 if path.startswith(COMPILED) else 4

    return sorted(sources, key=place)


def _sections(includes: Includes, sources: Iterable[str], target: str) -> Iterator[_Section]:
    pieces = {path: list(includes.expand(path)) for path in _in_order(sources, target)}
    own = {path: "".join(p.text for p in pieces[path] if not p.is_shared) for path in pieces}
    names = {path: names_defined(text) for path, text in own.items()}
    uses = Counter(name for defined in names.values() for name in defined)
    for path in pieces:
        label = c_words(PurePosixPath(path).stem)
        new = {name: f"{name}_in_{label}" for name in names[path] if uses[name] > 1}
        parts = [text if is_shared else renamed(text, new) for text, is_shared in pieces[path]]
        ends = [f"#undef {macro}\n" for macro in macros_defined(own[path])]
        system_includes = "".join(_SYSTEM_INCLUDE.findall(own[path]))
        text = "".join([f"// ---- {path}\n", *parts, "\n", *ends])
        yield _Section(_level(path, target), system_includes, text)


def _runtime_symbols(texts: Mapping[str, str]) -> list[str]:
    core = (text for path, text in texts.items() if re.fullmatch(rf"{RUNTIME}core/.*\.c", path))
    in_core = (name for text in core for name in source_symbols(text.encode()).defined)
    return sorted({*symbols_given_by(texts), *in_core} - {_KEEPS_ITS_NAME, _OWN_MEMMOVE})


def _source_file(
    name: str, sections: Sequence[_Section], symbols: Sequence[str], defines: Sequence[str]
) -> bytes:
    # A function may be a macro in some builds, and then no other macro can rename it.
    macros = {macro for section in sections for macro in macros_defined(section.text)}
    spelled_out = [_OWN_MEMMOVE, *sorted(macros.intersection(symbols))]
    text = render(
        "two_files/source.c",
        name=name,
        defines=defines,
        symbols=[symbol for symbol in symbols if symbol not in spelled_out],
        sections=sections,
    ).decode()
    for pattern, replacement in _AS_C99:
        text = pattern.sub(replacement, text)
    return re.sub(rf"\b({'|'.join(spelled_out)})\b", rf"{name}_\1", text).encode()


def amalgamate(
    name: str,
    target: str,
    files: Mapping[str, bytes],
    sources: Sequence[str],
    defines: Sequence[str] = (),
    has_two_parts: bool = False,
) -> tuple[bytes, bytes]:
    """The source and the header, from a folder's files and the list of its library's sources."""
    texts = {
        path: _FIRST_LINE.sub("", data.decode(errors="replace").replace("\r\n", "\n"))
        for path, data in files.items()
        if path.endswith((".c", ".h"))
    }
    generated = {
        path: texts[path]
        for path in (HEADER, *sources)
        if path == CHOSEN_LOOPS or not path.startswith((RUNTIME, COMPILED))
    }
    new_names = header.names_of_its_own(name, generated)
    texts |= {path: renamed(text, new_names) for path, text in generated.items()}
    texts[HEADER] = header.with_guarded_types(texts[HEADER])
    callers = kernels.joinable(name, texts, [path for path in sources if path.startswith(COMPILED)])
    texts |= callers

    includes, symbols = Includes(texts), _runtime_symbols(texts)
    declared = "".join(piece.text for piece in includes.expand(HEADER))
    public = header.prototypes_in(declared, symbols)
    sections = list(_sections(includes, dict.fromkeys([*callers, *sources]), target))
    return (
        _source_file(name, sections, [each for each in symbols if each not in public], defines),
        header.header_file(name, declared, new_names, public, has_two_parts),
    )
