"""Finding the graph, weights and kernels in each of TVM's packagings, by content. Nothing runs."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from pyloader._arrays import Array
from pyloader._errors import (
    Error,
    FormatError,
    InputError,
    UnsupportedError,
    about,
    listing,
    quoted,
)
from pyloader._files import PathLike, as_utf8, parse_json, read_file
from pyloader.formats.archives import is_tar, read_tar
from pyloader.formats.bundle import is_bundle, read_bundle
from pyloader.formats.kernels import KernelFile, KernelKind, kernel_files
from pyloader.formats.package import Package
from pyloader.formats.params import is_params, read_embedded
from pyloader.formats.weights import ParamsSource, read_weights
from pyloader.frontends.tflite import Shapes, is_tflite, tflite_package
from pyloader.runtime.library import LibraryInfo, inspect_library
from pyloader.runtime.native import identify
from pyloader.runtime.plan import ParsedGraph

_KERNEL_KINDS: tuple[KernelKind, ...] = ("library", "object", "source")
PRIMITIVE_PREFIX = "packrt.graph."
_BMODEL_MAGIC = b"\xee\xaa\x55\xff"
_MLF_PARTS = (
    "codegen/host/src",
    "codegen/host/lib",
    "executor-config/graph",
    "runtime-config/graph",
    "parameters",
)


@dataclass
class _File:
    name: str
    read: Callable[[], memoryview]

    @cached_property
    def data(self) -> memoryview:
        return self.read()

    @cached_property
    def elf(self) -> LibraryInfo:
        with about(self.name):
            return inspect_library(self.data)

    @cached_property
    def kind(self) -> str:
        data = self.data
        if bytes(data[:4]) == b"\x7fELF":
            return "object" if bytes(data[16:18]) in (b"\1\0", b"\0\1") else "library"
        if is_params(data):
            return "params"
        if is_tflite(data):
            return "tflite"
        if is_bundle(data):
            return "bundle"
        if bytes(data[:4]) == _BMODEL_MAGIC:
            return "bmodel"
        if is_tar(data):
            return "tar"
        start = bytes(data[:4096]).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
        if start.startswith(b"{") and len(data) <= 1 << 30:
            return "graph" if re.search(rb'"(arg_nodes|nodes)"\s*:', as_utf8(data)) else "json"
        if re.search(rb'#\s*include\s*["<]tvm/|__tvm_dev_mblob\s*\[', start):
            return "source"
        return "other"

    @cached_property
    def blob(self) -> memoryview | None:
        if self.kind == "source":
            array = re.search(rb"__tvm_dev_mblob\s*\[\d*\]\s*=\s*\{([^}]*)\}", self.data)
            numbers = re.findall(rb"0x([0-9a-fA-F]{1,2})\b", array[1]) if array else []
            return memoryview(bytes(int(number, 16) for number in numbers)) or None
        return self.elf.blob or None

    def mentions(self, name: str) -> bool:
        return (
            re.search(re.escape(name.encode(errors="surrogateescape")) + rb"[\0(]", self.data)
            is not None
        )


def _on_disk(path: Path) -> _File:
    return _File(str(path), lambda: read_file(path))


def _in_archive(file: _File) -> list[_File]:
    with about(file.name):
        members = read_tar(file.data)
    return [_File(name, data.toreadonly) for name, data in sorted(members.items())]


def _in_folder(folder: Path) -> list[_File]:
    try:
        folders = [folder, *(folder / part for part in _MLF_PARTS if (folder / part).is_dir())]
        paths = [path for each in folders for path in sorted(each.iterdir())]
        return [_on_disk(path) for path in paths if path.is_file() and os.access(path, os.R_OK)]
    except OSError as error:
        raise Error(f"cannot read {quoted(folder)}: {error.strerror}") from None


def _of_kind(files: list[_File], *kinds: str) -> list[_File]:
    # macOS leaves a "._" twin beside each file that it copies or archives.
    return [f for f in files if not PurePosixPath(f.name).name.startswith("._") and f.kind in kinds]


def _the_one(candidates: list[_File], what: str, like: _File | None = None) -> _File | None:
    if len(candidates) > 1 and like:
        stem = PurePosixPath(like.name).stem
        candidates = [
            file for file in candidates if PurePosixPath(file.name).stem == stem
        ] or candidates
    if len(candidates) > 1:
        raise FormatError(
            f"several files could be the {what}: {listing(f.name for f in candidates)}; name one"
        )
    return candidates[0] if candidates else None


def _refuse_impostor(files: list[_File], suffixes: tuple[str, ...], what: str) -> None:
    """A part is missing. If a file is named like it, that file is the likely cause."""
    for file in _of_kind(files, "other"):
        if file.name.endswith(suffixes):
            raise FormatError(f"expected {what}, but {quoted(file.name)} is {identify(file.data)}")


def _scratch_from_metadata(files: list[_File]) -> dict[str, int]:
    """Reads the metadata of Model Library Format, and refuses its other executors."""
    scratch: dict[str, int] = {}
    for file in _of_kind(files, "json"):
        if PurePosixPath(file.name).name != "metadata.json":
            continue
        # Another tool's file may have this name.
        with suppress(FormatError, AttributeError, KeyError, TypeError, ValueError, OverflowError):
            metadata: Any = parse_json(file.data, file.name)
            for module in metadata.get("modules", {"": metadata}).values():
                if "aot" in module.get("executors", ()):
                    raise UnsupportedError(
                        "this model was built for TVM's AOT executor; packrt runs graph "
                        "executor models"
                    )
                for entry in module["memory"]["functions"]["operator_functions"]:
                    sizes = [int(device["workspace_size_bytes"]) for device in entry["workspace"]]
                    scratch[entry["function_name"]] = max(sizes, default=0)
    return scratch


def _choose_kernels(files: list[_File], graph_json: bytes, like: _File | None) -> list[_File]:
    functions = [
        name for name in ParsedGraph(graph_json).functions if not name.startswith("packrt.")
    ]
    if not functions:
        return []
    libraries = _of_kind(files, "library")
    named = [file for file in libraries if any(map(file.mentions, functions[:64]))]
    # A runtime such as libdlr.so may mention a short name like "add" by chance.
    named = [file for file in named if file.elf.has_kernels] or named
    candidates = named or [file for file in libraries if file.elf.has_kernels]
    native = [file for file in candidates if file.elf.native]
    whole = [file for file in native if all(map(file.mentions, functions[:64]))]
    parts = _of_kind(files, "object") or _of_kind(files, "source")
    if parts and not (named and native):
        return parts
    if library := _the_one(whole or native or candidates, "kernel library", like):
        return [library]
    for archive in _of_kind(files, "tar"):
        with suppress(FormatError):
            if inside := _of_kind(_in_archive(archive), *_KERNEL_KINDS):
                return inside
    _refuse_impostor(files, (".so", ".o", ".dylib", ".dll"), "a kernel library")
    return []


def _as_kernels(files: list[_File]) -> tuple[KernelFile, ...]:
    contents = []
    for file in files:
        if file.blob:
            # Refuses another executor, or device code, before anything is loaded.
            with about(file.name):
                read_embedded(file.blob)
        contents.append(
            (next(kind for kind in _KERNEL_KINDS if kind == file.kind), bytes(file.data))
        )
    return kernel_files(contents)


def _given_kernels(path: PathLike) -> list[_File]:
    file = _on_disk(Path(path))
    if file.kind == "other" and file.name.endswith((".c", ".cc")):
        file.kind = "source"
    files = _of_kind(_in_archive(file) if file.kind == "tar" else [file], *_KERNEL_KINDS)
    if not files:
        raise FormatError(
            f"expected a kernel library, object or C source, but {quoted(path)} is "
            f"{identify(file.data)}"
        )
    return files


def read_kernels(path: PathLike) -> tuple[KernelFile, ...]:
    return _as_kernels(_given_kernels(path))


def _embedded(file: _File) -> tuple[bytes, Mapping[str, Array]] | None:
    if not file.blob:
        return None
    with about(file.name):
        return read_embedded(file.blob)


def _may_hold_model(file: _File) -> bool:
    try:
        return file.kind == "tar" or _embedded(file) is not None
    except Error:
        return True


@dataclass
class _Request:
    params: ParamsSource | None
    kernels: list[_File] | None
    shapes: Shapes | None

    def refuse_shapes(self) -> None:
        if self.shapes:
            raise InputError(
                "only a TFLite model takes shapes; those of a compiled model are fixed"
            )

    def from_tflite(self, file: _File) -> Package:
        with about(file.name):
            package = tflite_package(file.data, self.shapes, self.params)
        return replace(package, kernels=_as_kernels(self.kernels or []))

    def from_package(self, package: Package) -> Package:
        self.refuse_shapes()
        if self.params is not None:
            package = replace(package, params=read_weights(self.params, package.graph_json))
        return replace(package, kernels=_as_kernels(self.kernels)) if self.kernels else package

    def from_bundle(self, file: _File) -> Package:
        with about(file.name):
            stages = read_bundle(file.data).stages
            if len(stages) > 1:
                raise InputError(
                    f"this needs one model, and the bundle has {len(stages)} stages: extract one"
                )
            return self.from_package(stages[0].package())

    def from_parts(self, graph: _File, files: list[_File]) -> Package:
        self.refuse_shapes()
        graph_json = as_utf8(graph.data)
        with about(graph.name):
            ParsedGraph(graph_json)
        kernels = (
            self.kernels if self.kernels is not None else _choose_kernels(files, graph_json, graph)
        )
        weights: Mapping[str, Array] = {}
        if self.params is not None:
            weights = read_weights(self.params, graph_json)
        elif stored := _the_one(_of_kind(files, "params"), "params", graph):
            with about(stored.name):
                weights = read_weights(stored.data, graph_json)
        elif inside := next(filter(None, map(_embedded, kernels)), None):
            weights = inside[1]
        else:
            _refuse_impostor(files, (".params",), "TVM params")
        return Package(graph_json, weights, _as_kernels(kernels), _scratch_from_metadata(files))

    def from_embedded(
        self, model: tuple[bytes, Mapping[str, Array]], kernels: list[_File]
    ) -> Package:
        self.refuse_shapes()
        graph_json, weights = model
        if self.params is not None:
            weights = read_weights(self.params, graph_json)
        return Package(
            graph_json, weights, _as_kernels(kernels if self.kernels is None else self.kernels)
        )

    def from_files(self, files: list[_File], where: str, nested: bool = False) -> Package:
        if graph := _the_one(_of_kind(files, "graph"), "graph"):
            return self.from_parts(graph, files)
        _scratch_from_metadata(files)
        holders = _of_kind(files, *_KERNEL_KINDS, *(() if nested else ("tar",)))
        if holder := _the_one([file for file in holders if _may_hold_model(file)], "model"):
            return self.from_file(holder, lambda: files)
        if tflite := _the_one(_of_kind(files, "tflite"), "model"):
            return self.from_tflite(tflite)
        if bmodels := _of_kind(files, "bmodel"):
            return self.from_file(bmodels[0], lambda: files)
        _refuse_impostor(files, (".json", ".graph"), "graph JSON")
        _refuse_impostor(files, (".tflite",), "a TFLite model")
        raise FormatError(
            f"{quoted(where)} holds no model; its files are "
            f"{listing(PurePosixPath(f.name).name for f in files)}"
        )

    def from_file(self, file: _File, neighbours: Callable[[], list[_File]]) -> Package:
        if file.kind == "tar":
            return self.from_files(_in_archive(file), file.name, nested=True)
        if file.kind == "tflite":
            return self.from_tflite(file)
        if file.kind == "bundle":
            return self.from_bundle(file)
        if file.kind == "bmodel":
            raise UnsupportedError(
                f"{quoted(file.name)} is a bmodel, and running one needs Sophgo's hardware; "
                "`packrt tpu_model` inspects and edits it"
            )
        if file.kind in ("graph", "json"):
            return self.from_parts(file, neighbours())
        if file.kind not in _KERNEL_KINDS:
            raise FormatError(
                "expected a model (a folder, graph JSON, library, archive, bundle or TFLite "
                "file), but "
                f"{quoted(file.name)} is {identify(file.data)}"
            )
        if model := _embedded(file):
            return self.from_embedded(
                model,
                [file] if file.kind == "library" else _of_kind(neighbours(), "object", "source"),
            )
        files = neighbours()
        if graph := _the_one(_of_kind(files, "graph"), "graph", file):
            return replace(self, kernels=self.kernels or [file]).from_parts(graph, files)
        raise FormatError(
            f"{quoted(file.name)} holds kernels but no graph, and there is no graph JSON beside it"
        )


def read_unbuilt(
    source: PathLike | Package,
    params: ParamsSource | None = None,
    lib: PathLike | None = None,
    shapes: Shapes | None = None,
) -> Package:
    request = _Request(params, None if lib is None else _given_kernels(lib), shapes)
    if isinstance(source, Package):
        return request.from_package(source)
    if isinstance(source, bytes) or (
        isinstance(source, str) and source.lstrip().startswith("{") and not os.path.exists(source)
    ):
        raise FormatError(
            "expected a path, but this is a file's contents; wrap graph JSON in pyloader.Package"
        )
    path = Path(source)
    if os.path.isdir(path):
        return request.from_files(_in_folder(path), str(path))
    return request.from_file(_on_disk(path), lambda: _in_folder(path.parent))


def holds_primitives(package: Package) -> bool:
    """Whether `pyloader.graph.to_package` wrote this, so that it must be built before it runs."""
    return f'"{PRIMITIVE_PREFIX}'.encode() in package.graph_json and any(
        name.startswith(PRIMITIVE_PREFIX) for name in ParsedGraph(package.graph_json).functions
    )


def read_package(
    source: PathLike | Package,
    params: ParamsSource | None = None,
    lib: PathLike | None = None,
    shapes: Shapes | None = None,
) -> Package:
    package = read_unbuilt(source, params, lib, shapes)
    if not holds_primitives(package):
        return package
    from pyloader.graph.saving import build_saved

    return build_saved(package)
