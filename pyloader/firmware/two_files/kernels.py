"""TVM's C files, made fit to share a translation unit with each other and with models.c."""

import re
from collections.abc import Mapping, Sequence

from pyloader.firmware.two_files.names import renamed
from pyloader.toolchain.symbols import source_symbols

_RENAMING = re.compile(r"^#define (\w+) (model\d+_\w+)$", re.M)
_PROTOTYPE = re.compile(r"^(?:PACKRT_DECLARE_TVM_KERNEL\((\w+)|\w[\w *]* (\w+)\(.*)\);\n", re.M)


def joinable(name: str, texts: Mapping[str, str], compiled: Sequence[str]) -> dict[str, str]:
    """The compiled files and models.c, with `name` in front of the kernels' symbols.

    They disagree on the types of a kernel's parameters. So only the file that defines a kernel
    keeps its prototype, and those that lose any come last.
    """
    definers: dict[str, str] = {}
    new_names = {path: dict(_RENAMING.findall(texts[path])) for path in compiled}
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
    in_order = sorted(changed, key=lambda path: changed[path] != texts[path])
    symbols = {symbol: f"{name}_{symbol}" for new in new_names.values() for symbol in new.values()}
    return {path: renamed(changed[path], symbols) for path in in_order}
