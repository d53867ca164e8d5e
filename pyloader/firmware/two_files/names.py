"""The names that C text declares outside its functions, found without a compiler, and renaming.

It reads every branch of an #if, and misses names that a macro makes up. A name that it misses and
that clashes is an error when compiling, which a test of all the runtime's sources would meet.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pyloader.toolchain.symbols import ATTRIBUTE, COMMENT_OR_LITERAL, DIRECTIVE

_TOKEN = re.compile(r"\b[A-Za-z_]\w*|[][(){};,=*]", re.ASCII)
_MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", re.M)
_LINKAGE = re.compile(r'extern "C"( \{)?|\bPACKRT_(BEGIN|END)\b')
_MEMBER = r"(?:\.|->)[A-Za-z_]\w*"
_WORD = re.compile(rf"{COMMENT_OR_LITERAL.pattern}|{_MEMBER}|\b[A-Za-z_]\w*", re.DOTALL | re.ASCII)
_OPENING, _CLOSING = set("([{"), set(")]}")
_AFTER_A_NAME = set("([{;,=")
_KEYWORDS = {"struct", "union", "enum", "_Static_assert"}


class Declaration(NamedTuple):
    names: list[str]
    """Of the function, objects, types and enumerators."""
    is_definition: bool
    """Otherwise it is a prototype, or extern."""
    start: int
    end: int


def macros_defined(text: str) -> list[str]:
    return list(dict.fromkeys(_MACRO.findall(text)))


def renamed(text: str, names: Mapping[str, str]) -> str:
    """Leaves comments, strings and the members of a struct alone."""
    return _WORD.sub(lambda word: names.get(word[0], word[0]), text) if names else text


def _code_alone(text: str) -> str:
    """Everything stays at its offset."""
    for pattern in (_LINKAGE, COMMENT_OR_LITERAL, DIRECTIVE, ATTRIBUTE):
        text = pattern.sub(lambda found: " " * len(found[0]), text)
    return text


def _names_in(tokens: list[str]) -> Iterator[str]:
    depth, is_initializer, is_enum = 0, False, False
    for at, (before, token, after) in enumerate(
        zip(["", *tokens], tokens, tokens[1:], strict=False)
    ):
        if token in _OPENING:
            if not depth:
                is_enum = token == "{" and "enum" in tokens[max(at - 2, 0) : at]
            depth += 1
        elif token in _CLOSING:
            depth -= 1
        elif token in ("=", ",") and not depth:
            is_initializer = token == "="
        elif token.isidentifier() and token not in _KEYWORDS and not is_initializer:
            is_result_type = tokens[at + 1 : at + 3] == ["(", "*"]
            is_declarator = not depth and after in _AFTER_A_NAME and not is_result_type
            is_enumerator = depth == 1 and is_enum and before in ("{", ",")
            is_pointer = depth == 1 and tokens[at - 2 : at] == ["(", "*"]
            if is_declarator or is_enumerator or is_pointer:
                yield token


def declarations(text: str) -> Iterator[Declaration]:
    tokens: list[str] = []
    depth = start = 0
    is_function = False
    for found in _TOKEN.finditer(_code_alone(text)):
        token = found[0]
        if token == "}" and not depth:
            continue  # the end of an extern "C"
        if not tokens:
            start = found.start()
        if token == "{" and not depth:
            is_function = tokens[-1:] == [")"] and "=" not in tokens
        tokens.append(token)
        depth += (token in _OPENING) - (token in _CLOSING)
        if depth:
            continue
        if token == ")" and tokens[0].isupper() and tokens[1] == "(":
            tokens = []  # a macro that stands for whole declarations
        elif token == ";" or (token == "}" and is_function):
            is_prototype = tokens[-2:] == [")", ";"] and not {"typedef", "="} & set(tokens)
            is_definition = not is_prototype and (is_function or "extern" not in tokens)
            yield Declaration(list(_names_in(tokens)), is_definition, start, found.end())
            tokens, is_function = [], False


def names_defined(text: str) -> set[str]:
    return {name for each in declarations(text) if each.is_definition for name in each.names}
