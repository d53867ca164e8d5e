"""load_params and save_params: weights from and to whichever container they are in."""

import io
from collections.abc import Mapping
from typing import Any, TypeAlias, overload

from pyloader._arrays import Array
from pyloader._errors import about
from pyloader._files import PathLike, atomic_file, read_file
from pyloader.formats.params import Params, flatten, read_params, write_params
from pyloader.formats.params_types import GraphTypes, Version, parse_version
from pyloader.runtime.plan import argument_types

StoredParams: TypeAlias = PathLike | bytes | bytearray | memoryview
ParamsSource: TypeAlias = StoredParams | Mapping[str, Any]


def _read(
    source: StoredParams, version: Version | None, graph_types: GraphTypes | None, writable: bool
) -> Params:
    if isinstance(source, bytes | bytearray | memoryview):
        data = memoryview(source).cast("B")
        # A buffer that its owner can still change is copied.
        return read_params(
            data if data.readonly else memoryview(bytearray(data)), version, graph_types
        )
    data = read_file(source, writable=writable)
    with about(source):
        return read_params(data, version, graph_types)


def read_weights(source: ParamsSource, graph_json: bytes) -> dict[str, Array]:
    """Weights for a graph, whose types settle any ambiguous ones."""
    if not isinstance(source, Mapping):
        source = _read(source, None, lambda: argument_types(graph_json), writable=False)
    return flatten(source)[0]


def load_params(path_or_bytes: StoredParams, *, tvm_version: str | None = None) -> Params:
    """Reads weights, in file order. A large file is mapped, and is never written."""
    return _read(path_or_bytes, parse_version(tvm_version), None, writable=True)


@overload
def save_params(
    params: Mapping[str, Any], path: None = None, *, tvm_version: str | None = None
) -> bytes: ...
@overload
def save_params(
    params: Mapping[str, Any], path: PathLike, *, tvm_version: str | None = None
) -> None: ...
def save_params(
    params: Mapping[str, Any], path: PathLike | None = None, *, tvm_version: str | None = None
) -> bytes | None:
    """Writes one file that TVM loads. Without a path, returns its bytes."""
    version = parse_version(tvm_version)
    if path is None:
        buffer = io.BytesIO()
        write_params(buffer, params, version)
        return buffer.getvalue()
    with atomic_file(path) as file:
        write_params(file, params, version)
    return None
