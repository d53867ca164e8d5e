"""What TVM's C output defines and uses, found without a compiler, and renaming it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
COMMENT_OR_LITERAL = re.compile(
    r"//[^\n]*|/\*.*?\*/|\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])*'", re.DOTALL
)
DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.MULTILINE)
ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)|_Alignas\s*\([^()]*\)")
_LINKAGE = re.compile(r'extern\s*"C"\s*\{?')
_FUNCTION = re.compile(r"(\w+)\s*\((?:[^()]|\([^()]*\))*\)\s*\{$")
_VARIABLE = re.compile(r"\w[\s*]+(\w+)\s*(?:\[[^\]]*\]\s*)*(?:=|;$)")
_NOT_EXTERNAL = re.compile(r"\b(?:static|typedef)\b|\bextern\b[^={]*;|^\s*(?:struct|union) \w+;")


@dataclass(frozen=True)
class Symbols:
    defined: frozenset[str]
    """With external linkage."""
    used: frozenset[str]
    """A prototype is not a use."""


def source_symbols(data: bytes) -> Symbols:
    """Reads every branch of an #if."""
    text = COMMENT_OR_LITERAL.sub(" ", _LINKAGE.sub(" ", data.decode("latin-1")))
    used = [line for line in DIRECTIVE.findall(text) if "define" in line]
    text = ATTRIBUTE.sub(" ", DIRECTIVE.sub(" ", text))
    defined, depth, start = set(), 0, 0
    for mark in re.finditer(r"[{};]", text):
        piece, start = text[start : mark.end()], mark.end()
        if depth:
            used.append(piece)
        elif mark[0] != "}":
            used.append(piece.partition("=")[2])
            found = _FUNCTION.search(piece) if "=" not in piece else None
            found = found or _VARIABLE.search(piece)
            if found and not _NOT_EXTERNAL.search(piece):
                defined.add(found[1])
        depth = max(0, depth + (mark[0] == "{") - (mark[0] == "}"))
    names = re.findall(r"\b[A-Za-z_]\w*", " ".join(used), re.ASCII)
    return Symbols(frozenset(filter(_IDENTIFIER.fullmatch, defined)), frozenset(names))


def renamed_source(data: bytes, names: Mapping[str, str]) -> bytes:
    return "".join(f"#define {old} {new}\n" for old, new in sorted(names.items())).encode() + data
