"""The header of an export in two files: models.h, made fit to stand beside another export's."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from pyloader.base.files import c_sources
from pyloader.firmware.code import render
from pyloader.firmware.layout import HEADER
from pyloader.firmware.sources import files_under
from pyloader.firmware.two_files.names import declarations, macros_defined

_GUARD = "MODELS_H"


def names_of_its_own(name: str, generated: Mapping[str, str]) -> dict[str, str]:
    """New names for those that every export's generated files have."""
    macros = [macro for macro in macros_defined(generated[HEADER]) if macro.startswith("MODELS_")]
    symbols = re.findall(r"\bmodels_\w+", "".join(generated.values()))
    return {macro: f"{name.upper()}_{macro}" for macro in macros} | {
        symbol: f"{name}_{symbol}" for symbol in symbols
    }


def with_guarded_types(text: str) -> str:
    """Another export's header may have declared the same."""
    for found in reversed(list(declarations(text))):
        if (declared := text[found.start : found.end]).startswith("typedef"):
            guard = f"PACKRT_HAS_{found.names[-1].upper()}"
            guarded = f"#ifndef {guard}\n#define {guard}\n{declared}\n#endif"
            text = text[: found.start] + guarded + text[found.end :]
    return text


def prototypes_in(text: str, symbols: Sequence[str]) -> dict[str, str]:
    return {
        function: text[found.start : found.end]
        for found in declarations(text)
        for function in found.names
        if function in symbols
    }


def _interface_digest() -> str:
    headers = b"".join((c_sources() / path).read_bytes() for path in files_under("include/"))
    return hashlib.sha256(headers.replace(b"\r\n", b"\n")).hexdigest()[:8]


def header_file(
    name: str,
    text: str,
    new_names: Mapping[str, str],
    prototypes: Mapping[str, str],
    has_two_parts: bool,
) -> bytes:
    """`text` has the new names, and the runtime's headers in place."""
    short_names = {
        old: new
        for old, new in new_names.items()
        if old != _GUARD and re.search(rf"\b{new}\b", text)
    }
    return render(
        "two_files/header.h",
        name=name,
        digest=_interface_digest(),
        prototypes=prototypes,
        has_two_parts=has_two_parts,
        short_names=short_names,
        text=text,
    )
