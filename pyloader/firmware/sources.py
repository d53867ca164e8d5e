"""The part of the runtime's sources that a program needs. Paths are relative to csrc/.

csrc/manifest.txt says what each source gives, needs and includes, in any of its builds.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from functools import cache
from pathlib import PurePosixPath

from pyloader.base.errors import Error
from pyloader.base.files import c_sources
from pyloader.firmware.layout import RUNTIME
from pyloader.targets.cpus import TARGETS, Target

MANIFEST_PATH = c_sources() / "manifest.txt"
IN_EVERY_EXPORT = ("include/", "core/")
"""The manifest leaves these out."""


class _Manifest:
    def __init__(self, text: str) -> None:
        self.givers: dict[str, list[str]] = defaultdict(list)
        self.needs: dict[str, list[str]] = defaultdict(list)
        self.includes: dict[str, list[str]] = defaultdict(list)
        for line in text.splitlines():
            match line.split():
                case [path, "gives", symbol]:
                    self.givers[symbol].append(path)
                case [path, "needs", symbol]:
                    self.needs[path].append(symbol)
                case [path, "includes", header]:
                    self.includes[path].append(header)


@cache
def _manifest() -> _Manifest:
    return _Manifest(MANIFEST_PATH.read_text(encoding="utf-8"))


@cache
def files_under(*starts: str) -> tuple[str, ...]:
    root = c_sources()
    paths = (path.relative_to(root).as_posix() for path in sorted(root.rglob("*.[ch]")))
    return tuple(path for path in paths if path.startswith(starts))


@cache
def _unique_paths() -> dict[str, str]:
    """Many builds name an object after its source alone, so sources that share a name get their
    folder's in front."""
    sources = [PurePosixPath(path) for path in files_under("") if path.endswith(".c")]
    sources = [path for path in sources if path.parts[0] not in ("host", "boards")]
    uses = Counter(path.name for path in sources)
    return {
        str(path): str(path.with_name(f"{path.parent.name}_{path.name}"))
        for path in sources
        if uses[path.name] > 1
    }


def exported_path(path: str) -> str:
    return RUNTIME + _unique_paths().get(path, path)


def suits(target: Target, path: str) -> bool:
    """False for the loops of an instruction set that the target lacks."""
    lacking = {name for other in TARGETS.values() for name in other.loops} - set(target.loops)
    return not any(path.startswith(f"loops/{name}/") for name in lacking)


def is_given(symbol: str) -> bool:
    return symbol in _manifest().givers


def symbols_given_by(exported: Container[str]) -> list[str]:
    """Takes paths in an exported folder. It knows nothing of the core."""
    givers = _manifest().givers
    return [name for name in givers if any(exported_path(p) in exported for p in givers[name])]


def headers_of(exported: str) -> list[str]:
    """The runtime's headers that a source may include, given its path in an exported folder."""
    shared = files_under(*IN_EVERY_EXPORT, "abi/include/", "boards/")
    includes = _manifest().includes
    listed = next((includes[path] for path in includes if exported_path(path) == exported), [])
    return [path for path in (*shared, *listed) if path.endswith(".h")]


def _givers(symbol: str) -> list[str]:
    if not is_given(symbol):
        raise Error(f"no source gives {symbol}, so {MANIFEST_PATH} is out of date")
    return _manifest().givers[symbol]


def runtime_files(target: Target, paths: Iterable[str], symbols: Iterable[str]) -> dict[str, bytes]:
    """The core, these files and those that give these symbols, with all they include or call."""
    manifest = _manifest()
    pending = [*paths, *(path for symbol in symbols for path in _givers(symbol))]
    chosen = set(files_under(*IN_EVERY_EXPORT)) - {"include/packrt/host.h"}
    while pending:
        path = pending.pop()
        if path in chosen or not suits(target, path):
            continue
        chosen.add(path)
        chosen.update(manifest.includes.get(path, ()))
        pending += (giver for symbol in manifest.needs.get(path, ()) for giver in _givers(symbol))
    return {path: (c_sources() / path).read_bytes() for path in sorted(chosen)}
