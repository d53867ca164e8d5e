"""Finding the graph, weights and kernels in each of TVM's packagings, by content. Nothing runs."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from pyloader.api.candidates import (
    Candidate,
    graphs_among,
    in_archive,
    in_folder,
    of_kind,
    on_disk,
)
from pyloader.archives.wrappers import C_SUFFIXES, several_models
from pyloader.base.arrays import Array
from pyloader.base.errors import (
    Error,
    FormatError,
    InputError,
    UnsupportedError,
    about,
    listing,
    quoted,
)
from pyloader.base.files import PathLike, as_bytes, only_looking
from pyloader.base.json_text import as_utf8, parse_json
from pyloader.base.kinds import FileKind
from pyloader.bundle.bundle import read_bundle
from pyloader.frontends.importing import ImportOptions
from pyloader.frontends.tflite import tflite_package, tflite_signatures
from pyloader.ir.passes.fusion import build_saved
from pyloader.ir.reading import holds_primitives
from pyloader.package.package import Package
from pyloader.runtime.native import identify
from pyloader.runtime.planning import ParsedGraph
from pyloader.toolchain.libraries import KernelFile, KernelKind, kernel_files
from pyloader.weights.params.blob import read_embedded
from pyloader.weights.storage import ParamsSource, read_weights, weights_to_bind


class Frontend(NamedTuple):
    package: Callable[[memoryview, ImportOptions], Package]
    networks: Callable[[memoryview], list[str]]
    """The names that the option `network` takes."""


def onnx_package(data: memoryview, options: ImportOptions) -> Package:
    # This imports `onnx`, which can take a second.
    from pyloader.frontends import onnx

    return onnx.onnx_package(data, options)


_FRONTENDS = {
    FileKind.TFLITE: Frontend(tflite_package, tflite_signatures),
    FileKind.ONNX: Frontend(onnx_package, lambda _: []),
}
"""Other tools' models, which are imported when they are opened."""
_KERNEL_KINDS: dict[FileKind, KernelKind] = {
    FileKind.LIBRARY: "library",
    FileKind.OBJECT: "object",
    FileKind.SOURCE: "source",
}
_WRAPPERS = (FileKind.ZIP, FileKind.COMPRESSED)


def _the_one(
    candidates: list[Candidate], what: str, like: Candidate | None = None
) -> Candidate | None:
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


def _advice_to_convert(names: Iterable[str]) -> str:
    """For the files that Keras, TensorFlow and PyTorch save, loose or in their archives."""
    if any(name.endswith((".h5", ".pb", ".pt", ".pth", "data.pkl")) for name in names):
        return "; convert it to TFLite or ONNX with the framework that saved it"
    return ""


def _refuse_impostor(files: list[Candidate], suffixes: tuple[str, ...], what: str) -> None:
    """A part is missing. If a file is named like it, that file is the likely cause."""
    for file in of_kind(files, FileKind.OTHER, FileKind.ONNX, *_WRAPPERS):
        if file.name.endswith(suffixes):
            raise FormatError(f"expected {what}, but {quoted(file.name)} is {identify(file.data)}")


# Another tool's file may be named as the metadata of Model Library Format is.
_NOT_METADATA = (FormatError, AttributeError, KeyError, TypeError, ValueError, OverflowError)


def _modules_in_metadata(files: list[Candidate]) -> list[Any]:
    modules: list[Any] = []
    for file in of_kind(files, FileKind.JSON):
        if os.path.basename(file.name) == "metadata.json":
            with suppress(*_NOT_METADATA):
                metadata = parse_json(file.data, file.name)
                modules += metadata.get("modules", {"": metadata}).values()
    return modules


def _refuse_aot(files: list[Candidate]) -> None:
    for module in _modules_in_metadata(files):
        with suppress(*_NOT_METADATA):
            if "aot" in module.get("executors", ()):
                raise UnsupportedError(
                    "this model was built for TVM's AOT executor; packrt runs graph executor models"
                )


def _stated_scratch(files: list[Candidate]) -> dict[str, int]:
    scratch: dict[str, int] = {}
    for module in _modules_in_metadata(files):
        with suppress(*_NOT_METADATA):
            for entry in module["memory"]["functions"]["operator_functions"]:
                sizes = [int(device["workspace_size_bytes"]) for device in entry["workspace"]]
                scratch[entry["function_name"]] = max(sizes, default=0)
    return scratch


def _choose_kernels(
    files: list[Candidate], graph: ParsedGraph, like: Candidate | None
) -> list[Candidate]:
    functions = [name for name in graph.functions if not name.startswith("packrt.")]
    if not functions:
        return []
    libraries = of_kind(files, FileKind.LIBRARY)

    def naming(some: list[Candidate]) -> list[Candidate]:
        return [file for file in some if any(map(file.mentions, functions[:64]))]

    sound = [file for file in libraries if file.is_sound]
    with_kernels = [file for file in sound if file.elf.has_kernels]
    parts = of_kind(files, FileKind.OBJECT) or of_kind(files, FileKind.SOURCE)
    if len(libraries) == 1 and with_kernels and not parts:
        return libraries
    # A runtime such as libdlr.so may mention a short name like "add" by chance. A damaged library
    # that names the functions is reported, not passed over.
    named = naming(with_kernels) or naming(libraries)
    candidates = named or with_kernels
    native = [file for file in candidates if file.elf.native]
    whole = [file for file in native if all(map(file.mentions, functions[:64]))]
    if parts and not (named and native):
        return parts
    if library := _the_one(whole or native or candidates, "kernel library", like):
        return [library]
    for archive in of_kind(files, FileKind.TAR):
        with suppress(FormatError):
            if archive.begins_with(*_KERNEL_KINDS):
                return of_kind(in_archive(archive), *_KERNEL_KINDS)
    if damaged := [file for file in libraries if not file.is_sound]:
        # With no other kernels, this is the likely cause, and reading it says how.
        return damaged[:1]
    _refuse_impostor(files, (".so", ".o", ".dylib", ".dll"), "a kernel library")
    return []


def _as_kernels(files: list[Candidate]) -> tuple[KernelFile, ...]:
    contents = []
    for file in files:
        if file.blob:
            # Refuses another executor, or device code, before anything is loaded.
            with about(file.name):
                read_embedded(file.blob)
        contents.append((_KERNEL_KINDS[file.kind], as_bytes(file.data)))
    return kernel_files(contents)


def _given_kernels(path: PathLike) -> list[Candidate]:
    file = on_disk(Path(path))
    if file.kind is FileKind.OTHER and file.name.endswith((".c", ".cc")):
        file.kind = FileKind.SOURCE
    files = of_kind(in_archive(file) if file.kind is FileKind.TAR else [file], *_KERNEL_KINDS)
    if not files:
        raise FormatError(
            f"expected a kernel library, object or C source, but {quoted(path)} is "
            f"{identify(file.data)}"
        )
    return files


def read_kernels(path: PathLike) -> tuple[KernelFile, ...]:
    return _as_kernels(_given_kernels(path))


def _embedded(file: Candidate) -> tuple[bytes, Mapping[str, Array]] | None:
    if not file.blob:
        return None
    with about(file.name):
        return read_embedded(file.blob)


def _holds_model(file: Candidate) -> bool | None:
    """None if only reading it as a model can tell, as when it is damaged."""
    if file.kind is FileKind.TAR:
        return file.begins_with(*_KERNEL_KINDS, FileKind.PARAMS, *_FRONTENDS) or None
    if file.kind is not FileKind.SOURCE and not file.is_sound:
        return None
    try:
        return _embedded(file) is not None
    except Error:
        return True


def _wrapped_models(files: list[Candidate], nested: bool) -> list[Candidate]:
    """The zip archives, compressed files and C sources that hold a model."""
    sources = [file for file in of_kind(files, FileKind.OTHER) if file.name.endswith(C_SUFFIXES)]
    found = []
    for file in sources if nested else [*of_kind(files, *_WRAPPERS), *sources]:
        with suppress(FormatError), only_looking():
            # A copy, so that the chosen file is read again as an input.
            inside = in_archive(replace(file))
            if of_kind(inside, *_FRONTENDS, FileKind.BUNDLE, FileKind.PARAMS) or _wrapped_models(
                inside, True
            ):
                found.append(file)
    return found


@dataclass
class _Request:
    options: ImportOptions
    kernels: list[Candidate] | None
    imported: Candidate | None = None
    """The file that went to a frontend, if one did."""

    def from_frontend(self, file: Candidate) -> Package:
        self.imported, kernels = file, _as_kernels(self.kernels or [])
        frontend = _FRONTENDS[file.kind]
        with about(file.name):
            if self.options.network is None and (preferred := self.options.preferred_network):
                networks = frontend.networks(file.data)
                if len(networks) > 1 and preferred in networks:
                    self.options = replace(self.options, network=preferred)
            modules = (*self.options.modules, *kernels)
            package = frontend.package(
                file.data, replace(self.options, modules=modules, path=file.path)
            )
        return replace(package, kernels=kernels)

    def from_package(self, package: Package) -> Package:
        self.options.refuse_for_compiled()
        if self.options.params is not None:
            package = replace(package, params=read_weights(self.options.params, package.graph_json))
        return replace(package, kernels=_as_kernels(self.kernels)) if self.kernels else package

    def from_bundle(self, file: Candidate) -> Package:
        with about(file.name):
            stages = read_bundle(file.data).stages
            if len(stages) > 1:
                raise InputError(
                    f"this needs one model, and the bundle has {len(stages)} stages: extract one"
                )
            return self.from_package(stages[0].package())

    def from_parts(self, graph: Candidate, files: list[Candidate]) -> Package:
        self.options.refuse_for_compiled()
        with about(graph.name):
            graph_json = as_utf8(graph.data)
            parsed = ParsedGraph(graph_json)
        kernels = (
            self.kernels if self.kernels is not None else _choose_kernels(files, parsed, graph)
        )
        weights: Mapping[str, Array] = {}
        if self.options.params is not None:
            weights = read_weights(self.options.params, graph_json)
        elif stored := _the_one(of_kind(files, FileKind.PARAMS), "params", graph):
            with about(stored.name):
                weights = weights_to_bind(stored.data, graph_json)
        elif inside := next(filter(None, map(_embedded, kernels)), None):
            weights = inside[1]
        else:
            _refuse_impostor(files, (".params",), "TVM params")
        contents = _as_kernels(kernels)
        _refuse_aot(files)
        package = Package(graph_json, weights, contents, _stated_scratch(files))
        package._keep_graph(parsed)
        return package

    def from_embedded(
        self, model: tuple[bytes, Mapping[str, Array]], kernels: list[Candidate]
    ) -> Package:
        self.options.refuse_for_compiled()
        graph_json, weights = model
        if self.options.params is not None:
            weights = read_weights(self.options.params, graph_json)
        return Package(
            graph_json, weights, _as_kernels(kernels if self.kernels is None else self.kernels)
        )

    def from_files(self, files: list[Candidate], where: str, nested: bool = False) -> Package:
        if graph := _the_one(graphs_among(files), "graph"):
            return self.from_parts(graph, files)
        _refuse_aot(files)
        holders = of_kind(files, *_KERNEL_KINDS, *(() if nested else (FileKind.TAR,)))
        verdicts = [(file, _holds_model(file)) for file in holders]
        models = (
            [file for file, holds in verdicts if holds]
            or of_kind(files, FileKind.TFLITE)
            or of_kind(files, FileKind.BUNDLE)
            or _wrapped_models(files, nested)
            or of_kind(files, FileKind.ONNX)
            or [file for file, holds in verdicts if holds is None]
        )
        if nested and len(models) > 1:
            with about(where):
                raise several_models([file.name for file in models])
        if model := _the_one(models, "model"):
            return self.from_file(model, lambda: files)
        if bmodels := of_kind(files, FileKind.BMODEL):
            return self.from_file(bmodels[0], lambda: files)
        _refuse_impostor(files, (".json", ".graph"), "graph JSON")
        _refuse_impostor(files, (".tflite",), "a TFLite model")
        _refuse_impostor(files, (".onnx",), "an ONNX model")
        raise FormatError(
            f"{quoted(where)} holds no model; its files are "
            f"{listing(PurePosixPath(f.name).name for f in files)}"
            f"{_advice_to_convert(f.name for f in files)}"
        )

    def from_file(self, file: Candidate, neighbours: Callable[[], list[Candidate]]) -> Package:
        if file.kind in (FileKind.TAR, *_WRAPPERS, FileKind.OTHER):
            inside = in_archive(file)
            if inside or file.kind is FileKind.TAR:
                return self.from_files(inside, file.name, nested=True)
        if file.kind in _FRONTENDS:
            return self.from_frontend(file)
        if file.kind is FileKind.BUNDLE:
            return self.from_bundle(file)
        if file.kind is FileKind.BMODEL:
            raise UnsupportedError(
                f"{quoted(file.name)} is a bmodel, and running one needs Sophgo's hardware; "
                "`packrt tpu_model` inspects and edits it"
            )
        if file.kind is FileKind.JSON:
            return self.from_parts(file, neighbours())
        if file.kind not in _KERNEL_KINDS:
            raise FormatError(
                "expected a model (a folder, graph JSON, library, archive, bundle, TFLite "
                f"or ONNX file), but {quoted(file.name)} is {identify(file.data)}"
                f"{_advice_to_convert([file.name])}"
            )
        if model := _embedded(file):
            return self.from_embedded(
                model,
                [file]
                if file.kind is FileKind.LIBRARY
                else of_kind(neighbours(), FileKind.OBJECT, FileKind.SOURCE),
            )
        files = neighbours()
        if graph := _the_one(graphs_among(files), "graph", file):
            return replace(self, kernels=self.kernels or [file]).from_parts(graph, files)
        raise FormatError(
            f"{quoted(file.name)} holds kernels but no graph, and there is no graph JSON beside it"
        )

    def from_source(self, source: PathLike | Package) -> Package:
        if isinstance(source, Package):
            return self.from_package(source)
        is_json = isinstance(source, str) and source.lstrip().startswith("{")
        if isinstance(source, bytes) or (is_json and not os.path.exists(source)):
            raise FormatError(
                "expected a path, but this is a file's contents; wrap graph JSON in "
                "pyloader.Package"
            )
        path = Path(source)
        if os.path.isdir(path):
            return self.from_files(in_folder(path), str(path))
        return self.from_file(on_disk(path), lambda: in_folder(path.parent))


@dataclass(frozen=True)
class Opened:
    package: Package
    network: str | None
    """The signature that was chosen by name."""
    _imported: Candidate | None

    @cached_property
    def signatures(self) -> list[str]:
        """All those of the file, of which the package is one."""
        file = self._imported
        return _FRONTENDS[file.kind].networks(file.data) if file else []


def read_unbuilt(source: PathLike | Package, params: ParamsSource | None = None) -> Package:
    return _Request(ImportOptions(params=params), None).from_source(source)


def open_model(source: PathLike | Package, options: ImportOptions, lib: PathLike | None) -> Opened:
    request = _Request(options, None if lib is None else _given_kernels(lib))
    package = request.from_source(source)
    built = build_saved(package) if holds_primitives(package) else package
    return Opened(built, request.options.network, request.imported)


def read_package(source: PathLike | Package) -> Package:
    return open_model(source, ImportOptions(), None).package
