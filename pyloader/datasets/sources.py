"""Finding which of a user's files and arrays is for which of a model's ports."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyloader.base.errors import FormatError, InputError, about, listing, printable, quoted
from pyloader.datasets.columns import ArrayColumn, Column
from pyloader.datasets.feeds import layout_of
from pyloader.datasets.files import LABEL_NAMES, DataFile, split_key
from pyloader.datasets.folders import Folder, FolderLabels, FolderSamples
from pyloader.datasets.options import DataOptions
from pyloader.runtime.inputs import in_order, positions
from pyloader.runtime.plan import TensorSpec
from pyloader.runtime.tensors import as_array, is_tensor


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def _in_memory(origin: str, value: Any) -> Column:
    try:
        array = as_array(value, origin) if hasattr(value, "detach") else np.asarray(value)
    except ValueError as error:
        raise InputError(f"{origin} is not an array: {error}") from None
    if array.dtype.hasobject and array.ndim and all(isinstance(v, str) for v in array.flat):
        array = array.astype(str)
    if array.dtype.hasobject:
        array = as_array(value, origin)
    return ArrayColumn(origin, array)


class _Arrays:
    """A dict, which is read as an .npz is."""

    def __init__(self, arrays: Mapping[Any, Any]) -> None:
        self._arrays, self.names, self.path = arrays, list(arrays), "the data"

    def has(self, key: str) -> bool:
        return key in self._arrays

    def labels(self, key: Any) -> Column:
        return _in_memory(f"the array {quoted(key)}", self._arrays[key])

    def values(self, key: Any, _spec: TensorSpec) -> Column:
        return self.labels(key)


@dataclass(frozen=True)
class _Source:
    holder: DataFile | Folder | _Arrays | Column
    port: Any = None
    """The name that the user gave it."""
    key: str | None = None


class Sources:
    """`given` is a path, an array, a dict of them by port, or a list of them in order.

    A path may be written as PORT=FILE:KEY. `side` is "input" or "output".
    """

    def __init__(self, given: Any, options: DataOptions, side: str = "input") -> None:
        self._options, self._side = options, side
        self._label_key: str | None = None
        self._listed_arrays: Sequence[Any] = ()
        if isinstance(given, dict) and any(map(_is_path, given.values())):
            self._sources = [self._source(value, port) for port, value in given.items()]
        elif isinstance(given, Mapping):
            self._sources = [_Source(_Arrays(given))]
        elif isinstance(given, list | tuple) and all(_is_path(g) or is_tensor(g) for g in given):
            self._sources = [self._source(each) for each in given]
            self._listed_arrays = given if all(map(is_tensor, given)) else ()
        else:
            self._sources = [self._source(given)]

    def _source(self, given: Any, port: Any = None) -> _Source:
        if not _is_path(given):
            return _Source(_in_memory(f"the {self._side} data", given), port)
        path, key = split_key(os.fspath(given))
        if not os.path.exists(path) and "=" in path:
            port, _, rest = path.rpartition("=")
            path, key = split_key(rest)
        holder = Folder(path) if os.path.isdir(path) else DataFile(path, self._options)
        return _Source(holder, port or None, key)

    @property
    def paths(self) -> list[str]:
        return [s.holder.path for s in self._sources if isinstance(s.holder, DataFile | Folder)]

    @property
    def _named(self) -> list[DataFile | _Arrays]:
        return [s.holder for s in self._sources if isinstance(s.holder, DataFile | _Arrays)]

    @property
    def _folders(self) -> list[Folder]:
        return [s.holder for s in self._sources if isinstance(s.holder, Folder)]

    @property
    def names(self) -> list[str]:
        """Of all the arrays and columns."""
        return [name for holder in self._named for name in holder.names]

    def _labels_in_file(self, path: str, key: str | None) -> Column:
        # Beside a table of samples, the option is about that one.
        has_table = any(isinstance(each, DataFile) and each.table for each in self._named)
        file = DataFile(path, DataOptions(header=None if has_table else self._options.header))
        column = file.labels(key)
        for folder in self._folders:
            folder.note_labels(path)
            if not (file.table and folder.follow(file.table, file.other_positions)):
                folder.warn_of_another_order()
        return column

    def labels(self, given: Any, specs: Sequence[TensorSpec]) -> Column | None:
        """`given` is a key, a path or an array. Call this before `columns`."""
        if given is None:
            free = (name for name in self.names if name not in positions(specs))
            given = next((name for name in free if str(name).lower() in LABEL_NAMES), None)
        if given is None:
            folders = self._folders
            return FolderLabels(folders[0]) if folders and folders[0].classes else None
        if not _is_path(given):
            for folder in self._folders:
                folder.warn_of_another_order()
            return _in_memory("the labels", given)
        given = os.fspath(given)
        for holder in self._named:
            if holder.has(given):
                self._label_key = given
                return holder.labels(given)
        path, key = split_key(given)
        if os.path.exists(path):
            return self._labels_in_file(path, key)
        for holder in self._named:
            if isinstance(holder, DataFile) and holder.table:
                return holder.labels(given)
        raise InputError(
            f"the labels {quoted(given)} are no file, and no array of {listing(self.paths)}, "
            f"which has {listing(self.names)}"
        )

    def _port_of(self, key: Any, specs: Sequence[TensorSpec]) -> Any:
        """`input0` and `arr_0` are indices, unless a port has that name."""
        if key in positions(specs):
            return key
        number = re.fullmatch(rf"(?:{self._side}|arr_)(\d{{1,9}})", str(key))
        index = int(number[1]) if number else key
        return index if index in range(len(specs)) else None

    def _only_fitting(self, holder: DataFile | _Arrays, spec: TensorSpec, batch: int) -> Any:
        """The key of the one array that could be for this port."""
        others = [name for name in holder.names if name != self._label_key]
        columns = {}
        for name in others:
            with suppress(FormatError, InputError):
                columns[name] = holder.values(name, spec)
        fitting = [
            name
            for name, column in columns.items()
            if column.dtype.kind not in "SU" and layout_of(column.shape, spec.shape, batch)
        ]
        if len(candidates := fitting or others) == 1:
            return candidates[0]
        found = ", ".join(f"{quoted(name)} {column}" for name, column in columns.items())
        problem = "several suit it, so name one as FILE:KEY" if fitting else "none suits it"
        raise InputError(
            f"{printable(holder.path)}: no value for {spec}: the arrays are {found or 'none'}, "
            f"and {problem}"
        )

    def _arrays_by_port(
        self, holder: DataFile | _Arrays, specs: Sequence[TensorSpec], batch: int
    ) -> list[tuple[Any, Any]]:
        keys = [key for key in holder.names if key != self._label_key]
        ports = [(self._port_of(key, specs), key) for key in keys]
        found = [(port, key) for port, key in ports if port is not None]
        if not found and len(specs) == 1 == len(self._sources):
            return [(0, self._only_fitting(holder, specs[0], batch))]
        return found

    def _column(self, source: _Source, key: Any, spec: TensorSpec) -> Column:
        if isinstance(source.holder, Folder):
            return FolderSamples(source.holder, spec, self._options)
        holder = source.holder
        return holder if isinstance(holder, Column) else holder.values(key, spec)

    def columns(self, specs: Sequence[TensorSpec], batch: int) -> list[Column]:
        """One for each port. Arrays that are for none are left alone."""
        if len(specs) == 1 and len(self._listed_arrays) > 1:
            # For one port, a list can only be of samples.
            return [_in_memory(f"the {self._side} data", self._listed_arrays)]
        chosen: dict[Any, tuple[_Source, Any]] = {}
        for source in self._sources:
            holder, is_named = source.holder, source.port is not None or source.key is not None
            has_arrays = isinstance(holder, _Arrays) or getattr(holder, "npz", None)
            if isinstance(holder, DataFile | _Arrays) and has_arrays and not is_named:
                pairs = self._arrays_by_port(holder, specs, batch)
            elif source.port is None:
                pairs = [(sum(isinstance(port, int) for port in chosen), source.key)]
            else:
                port = self._port_of(source.port, specs)
                pairs = [(source.port if port is None else port, source.key)]
            for port, key in pairs:
                if port in chosen:
                    raise InputError(f"the {self._side} {quoted(port)} is given twice")
                chosen[port] = source, key
        try:
            ordered = in_order(specs, chosen)
        except InputError:
            if self._side == "output":
                wanted = ", ".join(map(str, specs))
                raise InputError(f"there must be one for each output: {wanted}") from None
            if not self.names:
                raise
            with about(f"{', '.join(self.paths) or 'the data'}, which has {listing(self.names)}"):
                raise
        return [
            self._column(source, key, spec)
            for (source, key), spec in zip(ordered, specs, strict=True)
        ]
