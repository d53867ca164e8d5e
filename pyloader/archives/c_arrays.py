"""TFLite models that are written out as arrays in C or C++. Nothing is compiled."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from pyloader.base.errors import FormatError, about, quoted
from pyloader.base.files import Buffer

_SIGNATURE = b"TFL3"
# Each alternative may end early, so that damaged text is still read in one pass.
_COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]+|\\.)*"?|'(?:[^'\\\n]|\\.\w{0,3})'""", re.DOTALL
)
_CHARACTER = re.compile(r"\\x([0-9a-fA-F]{1,8})|\\([0-7]{1,3})|\\(.)|(.)", re.DOTALL)
_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_STRING_START, _STRING_END = "\1", "\2"
_LIST = re.compile(r"(?:\A|\{)([^{}]*)")
_ITEM = re.compile(r"[^,\s][^,]*")
_NUMBER = re.compile(
    r"(?:\([\w :]{1,40}\) ?)?([-+]?) ?"
    r"(0x[0-9a-f]{1,8}|0b[01]{1,32}|0[0-7]{0,11}|[1-9]\d{0,9})[ul]*",
    re.IGNORECASE,
)


def _codes(literal: str) -> Iterator[int]:
    for match in _CHARACTER.finditer(literal):
        hexadecimal, octal, escaped, plain = match.groups()
        if hexadecimal or octal:
            yield int(hexadecimal, 16) if hexadecimal else int(octal, 8)
        else:
            yield ord(plain or _ESCAPES.get(escaped, escaped))


def _as_numbers(match: re.Match[str]) -> str:
    text = match[0]
    if text[0] == "/":
        return " "
    numbers = ",".join(map(str, _codes(text[1:-1])))
    return numbers if text[0] == "'" else f"{_STRING_START}{numbers},{_STRING_END}"


def _simplified(source: str) -> str:
    """Without comments, and with characters as numbers and strings as lists of them."""
    text = _COMMENT_OR_LITERAL.sub(_as_numbers, re.sub(r"\\\r?\n", "", source))
    text = re.sub(rf"{_STRING_END}\s*{_STRING_START}", "", text)
    return text.replace(_STRING_START, "{").replace(_STRING_END, "}")


@lru_cache(maxsize=1024)
def _number(item: str) -> int:
    if not (match := _NUMBER.fullmatch(" ".join(item.split()))):
        raise FormatError(f"{quoted(item.strip()[:40])} is not a number")
    sign, digits = match.groups()
    return int(sign + digits, 8 if digits.isdecimal() and digits[0] == "0" else 0)


def _items(body: str, width: int) -> Iterator[bytes]:
    for item in _ITEM.finditer(body):
        value = _number(item[0])
        try:
            yield value.to_bytes(width, "little", signed=value < 0)
        except OverflowError:
            raise FormatError(f"{value} does not fit in {8 * width} bits") from None


def _item_width(body: str) -> int | None:
    """The size of item with which this list begins as a TFLite model does."""
    for width in (1, 2, 4):
        with suppress(FormatError):
            if b"".join(islice(_items(body, width), 8 // width))[4:] == _SIGNATURE:
                return width
    return None


def _name(text_before: str) -> str:
    declaration = text_before.rpartition(";")[2]
    names = re.findall(r"(\w+)\s*\[", declaration) or re.findall(r"[A-Za-z_]\w*", declaration)
    return str(names[-1]) if names else "array"


def tflite_arrays(data: Buffer) -> dict[str, memoryview]:
    """The models in a source file, by the names of their arrays."""
    encoding = json.detect_encoding(bytes(data[:4]))
    if "\0" in str(data[:4096], encoding, "replace"):
        return {}
    text = _simplified(str(data, encoding, "replace"))
    models: dict[str, memoryview] = {}
    for match in _LIST.finditer(text):
        if "," not in match[1] or not (width := _item_width(match[1])):
            continue
        name = _name(text[max(0, match.start() - 300) : match.start()])
        with about(f"the array {quoted(name)}"):
            # A file for #include, such as `xxd -i` writes from a pipe, has no braces at all.
            if match.start(1) and not text.startswith("}", match.end()):
                raise FormatError("it is truncated: there is no closing brace")
            model = bytearray()
            for item in _items(match[1], width):
                model += item
        # Each branch of an #if may define the same name.
        models[f"{name} ({len(models) + 1})" if name in models else name] = memoryview(bytes(model))
    return models
