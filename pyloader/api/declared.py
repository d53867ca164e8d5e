"""A TFLite or ONNX file as it declares itself, whether or not packrt can import it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyloader.api.candidates import Candidate, in_archive, in_folder, of_kind, on_disk
from pyloader.base.files import PathLike
from pyloader.base.kinds import FileKind
from pyloader.frontends.tflite.file import read_tflite
from pyloader.frontends.tflite.tensor import Tensor

_FOREIGN = (FileKind.TFLITE, FileKind.ONNX)
_WRAPPERS = (FileKind.TAR, FileKind.ZIP, FileKind.COMPRESSED, FileKind.OTHER)


@dataclass(frozen=True)
class DeclaredPort:
    name: str
    dtype: str
    shape: list[int | str]
    """An axis without a size has its name, or "?"."""
    scale: float | None = None
    zero_point: int | None = None


def foreign_file(path: PathLike) -> Candidate | None:
    """The TFLite or ONNX model at `path`, or the only one in that folder or archive."""
    files = in_folder(Path(path)) if os.path.isdir(path) else [on_disk(path)]
    if len(files) == 1 and files[0].kind in _WRAPPERS:
        files = in_archive(files[0])
    models = of_kind(files, *_FOREIGN)
    return models[0] if len(models) == 1 else None


def _tflite_port(tensor: Tensor) -> DeclaredPort:
    stored, shape = tensor.stored_quantization, list[int | str](tensor.stored_shape)
    if len(stored.scale) != 1 or not stored.scale[0]:
        return DeclaredPort(tensor.name, tensor.dtype, shape)
    zero_point = next(iter(stored.zero_point), 0)
    return DeclaredPort(tensor.name, tensor.dtype, shape, stored.scale[0], zero_point)


def _onnx_ports(data: memoryview) -> tuple[list[DeclaredPort], list[DeclaredPort]]:
    # This imports `onnx`, which can take a second.
    from pyloader.frontends.onnx.file import read_model, text
    from pyloader.frontends.onnx.ports import declared_type

    def port(value: Any) -> DeclaredPort:
        return DeclaredPort(text(value.name), *declared_type(value.type))

    graph = read_model(data).graph
    weights = {weight.name for weight in graph.initializer}
    inputs = [port(value) for value in graph.input if value.name not in weights]
    return inputs, list(map(port, graph.output))


def declared_ports(
    file: Candidate, network: str | None
) -> tuple[list[DeclaredPort], list[DeclaredPort]]:
    """The inputs and the outputs."""
    if file.kind is FileKind.ONNX:
        return _onnx_ports(file.data)
    subgraph = read_tflite(file.data).network(network).subgraph
    return list(map(_tflite_port, subgraph.inputs)), list(map(_tflite_port, subgraph.outputs))
