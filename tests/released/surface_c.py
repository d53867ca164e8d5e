"""The facts of the C headers. The names of parameters are left out: no caller depends on them."""

import re

_PRIVATE_STRUCT = re.compile(r"(//[^\n]*All fields are private[^{]*\{)[^}]*")
_PRIVATE_FIELDS = re.compile(r"// The rest (is private|belongs to the runtime)[^}]*")
_NOT_A_DECLARATION = re.compile(
    r'//.*|^#.*|^PACKRT_(BEGIN|END|OPS.*)$|^extern "C" \{$|^\}$|__attribute__\(\(.*?\)\)'
    r"|PACKRT_PRINTF\(.*?\)",
    re.MULTILINE,
)
_DECLARATION = re.compile(r"([^;{]*)(?:\{([^}]*)\}([^;]*))?;")
_PARAMETER_NAME = re.compile(r"(?<=[\w*,] |.\*)(?<!\(\*)(?<!, )\w+(?=[,)])")


def _without_parameter_names(text):
    return re.sub(r" (?=[,)])", "", _PARAMETER_NAME.sub("", text))


def _enum_surface(body):
    value = -1
    for item in filter(None, map(str.strip, body.split(","))):
        name, _, given = map(str.strip, item.partition("="))
        if not given:
            value += 1
        elif re.fullmatch(r"-?\d+|0x[0-9a-fA-F]+", given):
            value = int(given, 0)
        yield f"{name}: is {given or value}"


def _fields_surface(name, body):
    for position, field in enumerate(filter(None, map(str.strip, body.split(";")))):
        yield f"{name}: field {position} is {_without_parameter_names(field)}"


def _plain_surface(declaration):
    """Of a function, a variable, or a typedef with no body."""
    declaration = _without_parameter_names(declaration)
    function = re.fullmatch(r"([^(]*?) ?(\w+)\((.*)\)", declaration)
    if not function:
        name = re.search(r"\(\*(\w+)\)|(\w+)$", declaration)
        is_struct_name = declaration.startswith("typedef struct") and not name[1]
        yield f"{name[1] or name[2]}: is {'a type' if is_struct_name else declaration}"
        return
    result, name, listed = function.groups()
    parameters = [] if listed == "void" else re.split(r", (?![^(]*\))", listed)
    yield f"{name}: returns {result}, from {len(parameters)} parameter(s)"
    for position, parameter in enumerate(parameters):
        yield f"{name}: parameter {position} is {parameter}"


def _header_surface(text):
    text = text.replace("\\\n", "")
    for name, listed in re.findall(r"^#define (PACKRT_\w+)(\([^)]*\))? ", text, re.MULTILINE):
        yield f"{name}: is a macro" + (f" of {listed.count(',') + 1} argument(s)" if listed else "")
    for kernel in re.findall(r"\bX\((\w+)\)", text):
        yield f"packrt.{kernel}: is a kernel"
    text = _PRIVATE_FIELDS.sub("", _PRIVATE_STRUCT.sub(r"\1", text))
    text = " ".join(_NOT_A_DECLARATION.sub("", text).split()).replace("( ", "(")
    for found in _DECLARATION.finditer(text):
        head, body, alias = found[1].strip(), found[2], (found[3] or "").strip()
        if body is None:
            yield from _plain_surface(head)
            continue
        if alias:
            yield f"{alias}: is a type"
        if "enum" in head.split():
            yield from _enum_surface(body)
        else:
            yield from _fields_surface(alias or head.split()[-1], body)


def _included(headers, name):
    """The header, and those that it brings in."""
    direct = re.findall(r'^#include "(?:packrt/)?(\w+\.h)"', headers[name], re.MULTILINE)
    return {name}.union(*(_included(headers, other) for other in direct if other in headers))


def c_surface(headers, through_includes):
    """Of a dict of texts by file name. With `through_includes`, a header also offers what it
    includes, which lets a declaration move to another header."""
    own = {name: list(_header_surface(text)) for name, text in headers.items()}
    for name in headers:
        for other in sorted(_included(headers, name)):
            if other != name:
                yield f"{name}: brings in {other}"
            if other == name or through_includes:
                yield from (f"{name} {line}" for line in own[other])
