"""load_params and save_params: weights from and to whichever container they are in."""

import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, overload

from pyloader.archives.reading import is_numpy, read_numpy
from pyloader.base.arrays import Array
from pyloader.base.errors import FormatError, InputError, about, quoted
from pyloader.base.files import MAP_FROM_BYTES, PathLike, read_file
from pyloader.base.kinds import FileKind, kind_of
from pyloader.base.writing import atomic_file
from pyloader.runtime.planning import ParamsBlob, argument_types
from pyloader.weights.params.blob import (
    LISTS,
    Params,
    decode_tensors,
    flatten,
    is_list,
    read_params,
    write_params,
)
from pyloader.weights.params.types import GraphTypes, Version, parse_version
from pyloader.weights.safetensors import is_safetensors, read_safetensors
from pyloader.weights.tensor_cache import INDEX_NAMES, find_index, is_index, read_tensor_cache
from pyloader.weights.tensor_folder import (
    is_bare_tensor,
    numbered_files,
    read_bare_tensor,
    read_tensor_folder,
)

StoredParams: TypeAlias = PathLike | bytes | bytearray | memoryview
ParamsSource: TypeAlias = StoredParams | Mapping[str, Any]


def is_weights(path: PathLike) -> bool:
    """Whether this holds weights and no model."""
    if os.path.isdir(path):
        numbered = numbered_files(path)
        if index := find_index(path):
            others = (file for file in index.parent.glob("*.json") if file.is_file())
            return not any(b'"arg_nodes"' in bytes(read_file(file)) for file in others)
        return 0 < len(numbered) == len(os.listdir(path))
    if not os.path.isfile(path):
        return False
    data = read_file(path)
    is_npz = is_numpy(data) and b".npy" in bytes(data[-4096:])
    return is_npz or kind_of(data) is FileKind.PARAMS or is_safetensors(data) or is_index(data)


def _read_npz(data: memoryview) -> Params:
    arrays = read_numpy(data)
    if not isinstance(arrays, dict):
        raise FormatError("expected named weights, but this is a .npy file of one array")
    for name, array in arrays.items():
        if array.dtype.kind in "SUMm" or array.dtype.name.startswith("void"):
            raise FormatError(f"{quoted(name)} has the type {array.dtype}, which is not a number")
    return Params(arrays)


def _read_data(
    data: memoryview, name: str, version: Version | None, graph_types: GraphTypes | None
) -> Params:
    if kind_of(data) is FileKind.PARAMS:
        return read_params(data, version, graph_types)
    if is_safetensors(data):
        return read_safetensors(data)
    if is_numpy(data):
        return _read_npz(data)
    if is_bare_tensor(data):
        return decode_tensors([read_bare_tensor(data, name)], version, graph_types)
    if is_index(data):
        raise FormatError("this is a tensor cache's index: pass its path, to find the shards by")
    # The params reader says what the file is instead.
    return read_params(data, version, graph_types)


def read_stored(
    source: StoredParams,
    version: Version | None,
    graph_types: GraphTypes | None = None,
    writable: bool = False,
) -> Params:
    if isinstance(source, bytes | bytearray | memoryview):
        view = memoryview(source)
        # A buffer that its owner can still change is copied.
        is_usable = view.readonly and view.c_contiguous and view.nbytes
        data = view.cast("B") if is_usable else memoryview(bytearray(view))
        return _read_data(data, "tensor", version, graph_types)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"expected the path or the bytes of weights, not {type(source).__name__}")
    if not os.path.isdir(source):
        data = read_file(source, writable=writable)
        with about(source):
            is_binary = is_safetensors(data)
            if not is_binary and (is_index(data) or Path(source).name in INDEX_NAMES):
                return read_tensor_cache(Path(source), writable)
            return _read_data(data, Path(source).stem, version, graph_types)
    with about(find_index(source) or source):
        if index := find_index(source):
            return read_tensor_cache(index, writable)
        if numbered_files(source):
            return read_tensor_folder(source, version, graph_types, writable)
        raise FormatError(f"the folder has no {', '.join(INDEX_NAMES)} or param_000.bin")


def read_weights(source: ParamsSource, graph_json: bytes) -> dict[str, Array]:
    """Weights for a graph, whose types settle any ambiguous ones."""
    if not isinstance(source, Mapping):
        source = read_stored(source, None, lambda: argument_types(graph_json))
    return flatten(source)[0]


def weights_to_bind(data: memoryview, graph_json: bytes) -> Mapping[str, Array]:
    """As `read_weights`, but a usual params file is left for C to read.

    A mapped one is not, since Python copies it piece by piece, and so never holds it twice.
    """
    if isinstance(data.obj, bytes) and len(data) < MAP_FROM_BYTES:
        blob = ParamsBlob(data, lambda: read_weights(data, graph_json))
        if blob.is_usable and LISTS not in list(blob):
            return blob
    return read_weights(data, graph_json)


def _graph_json(graph: PathLike | bytes) -> bytes:
    if isinstance(graph, bytes | bytearray | memoryview):
        return bytes(graph)
    if isinstance(graph, str) and graph.lstrip().startswith("{") and not os.path.exists(graph):
        return graph.encode()
    if not isinstance(graph, str | os.PathLike):
        raise InputError(f"graph must be graph JSON or its path, not {type(graph).__name__}")
    return bytes(read_file(graph))


def load_params(
    path_or_bytes: StoredParams,
    *,
    tvm_version: str | None = None,
    graph: PathLike | bytes | None = None,
) -> Params:
    """Reads params, an .npz, safetensors, a tensor cache or a folder of param_000.bin, ...

    `tvm_version`, or else the types in `graph` (JSON, or its path), says what the type codes that
    TVM redefined mean. A large file is mapped, and is never written.
    """
    text = None if graph is None else _graph_json(graph)
    graph_types = None if text is None else lambda: argument_types(text)
    return read_stored(path_or_bytes, parse_version(tvm_version), graph_types, writable=True)


def _weight_names(module: Any, key: str, count: int) -> list[str]:
    """The parameters of a Relax function that follow its inputs."""
    if not hasattr(module, "functions_items"):
        raise InputError(f"module must be a Relax IRModule, not {type(module).__name__}")
    functions = {str(name.name_hint): function for name, function in module.functions_items()}
    if key not in functions:
        raise InputError(f"the module has no function {quoted(key)}")
    variables, attrs = list(functions[key].params), functions[key].attrs
    has_count = attrs is not None and "num_input" in attrs
    weights = variables[int(attrs["num_input"]) if has_count else max(0, len(variables) - count) :]
    if len(weights) != count:
        raise InputError(f"{quoted(key)} takes {len(weights)} weights, but its list has {count}")
    return [str(var.name if hasattr(var, "name") else var.name_hint) for var in weights]


def _list_names(params: Mapping[str, Any], module: Any) -> dict[str, Sequence[str]] | None:
    if module is None or not isinstance(params, Mapping):
        return None
    lists = {key: value for key, value in params.items() if is_list(value) and len(value)}
    return {key: _weight_names(module, key, len(value)) for key, value in lists.items()}


@overload
def save_params(
    params: Mapping[str, Any],
    path: None = None,
    *,
    module: Any = None,
    tvm_version: str | None = None,
) -> bytes: ...
@overload
def save_params(
    params: Mapping[str, Any], path: PathLike, *, module: Any = None, tvm_version: str | None = None
) -> None: ...
def save_params(
    params: Mapping[str, Any],
    path: PathLike | None = None,
    *,
    module: Any = None,
    tvm_version: str | None = None,
) -> bytes | None:
    """Writes tensors, or lists of them, to one file that TVM loads. Without a path, returns it.

    With the Relax `module`, a list's tensors take the names of its function's parameters.
    `tvm_version` is the TVM that the file is for.
    """
    version, names = parse_version(tvm_version), _list_names(params, module)
    if path is None:
        buffer = io.BytesIO()
        write_params(buffer, params, version, names)
        return buffer.getvalue()
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be a path, not {type(path).__name__}")
    with atomic_file(path) as file:
        write_params(file, params, version, names)
    return None
