"""The model that is evaluated, on the host or on a board."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from pyloader.api.loading import load
from pyloader.base.errors import InputError, listing, quoted
from pyloader.base.files import PathLike
from pyloader.board.connect import BoardOptions, Connection, connect
from pyloader.board.model import BoardModel
from pyloader.bundle.running import stage_chooser
from pyloader.datasets.dataset import StageChooser
from pyloader.frontends.importing import ImportOptions
from pyloader.inspection.overview import Overview, overview_of
from pyloader.model.model import Model

_BOARD_OPTIONS = {
    *("port", "baud", "firmware", "timeout", "flash", "ram", "fast_ram", "toolchain"),
    *("from_json", "reuse_inputs", "optimize", "scratch"),
}


def _load(source: Any, options: ImportOptions, **more: Any) -> Model:
    shapes, state = options.shapes, options.state
    return load(source, options.params, network=options.network, shapes=shapes, state=state, **more)


def _chosen(models: Mapping[str, Any], network: str | None) -> tuple[Any, str | None]:
    """The one that is evaluated, and the network within it."""
    if network is not None and network in models:
        name, network = network, None
    elif len(models) == 1:
        (name,) = models
    else:
        raise InputError(f"choose one of the models {listing(models)} with --network")
    stages = models[name] if isinstance(models[name], list | tuple) else [models[name]]
    if len(stages) != 1:
        raise InputError(f"{quoted(name)} must be one model: pack its stages into a bundle")
    return stages[0], network


class Subject:
    """`model` is anything that `load` takes, a Model or a BoardModel.

    Or it is a dict of models by name, as `export` took them: a board's bundle has those names.
    """

    def __init__(
        self, model: Any, importing: ImportOptions, lib: PathLike | None, threads: int
    ) -> None:
        self._exported = (model, importing) if isinstance(model, Mapping) else None
        if self._exported:
            model, network = _chosen(model, importing.network)
            importing = replace(importing, network=network)
        self._given, self._lib, self._threads = model, lib, threads
        self.path: PathLike | None = model if isinstance(model, str | os.PathLike) else None
        self.importing = importing
        self._connection: Connection | None = None
        if isinstance(model, Model | BoardModel):
            options = importing.params, importing.network, lib
            if importing.shapes or importing.state or any(each is not None for each in options):
                raise InputError("the model is loaded already, so give those options to `load`")
            if isinstance(model, Model) and model._origin:
                self.path, keywords = model._origin
                self.importing = ImportOptions(**keywords)

    @cached_property
    def on_host(self) -> Model:
        """With a state of its own, so that a user's model keeps its variables."""
        if isinstance(self._given, Model):
            return self._given.stream()
        return _load(self._given, self.importing, lib=self._lib, threads=self._threads)

    def start(
        self, board: str | None, options: Mapping[str, Any], cleanup: ExitStack
    ) -> Model | BoardModel:
        if unknown := options.keys() - _BOARD_OPTIONS:
            raise TypeError(f"evaluate() has no option {listing(sorted(unknown))}")
        if board is None and options:
            raise InputError(f"{listing(options)} can only go with a board")
        if isinstance(self._given, BoardModel):
            if board is not None:
                raise InputError("the model is on a board already")
            self._given.reset()
            return self._given
        if board is None:
            return self.on_host
        source = self.path or self._given
        models = source._open().package if isinstance(source, Model) else source
        models, importing = self._exported or (models, self.importing)
        chosen = BoardOptions.among({**vars(importing), "lib": self._lib, **options})
        self._connection = connect(models, board, chosen)
        return cleanup.enter_context(self._connection.model)

    def runs_on_host_for(self, reference: object) -> bool:
        """Whether both can run on the host, where their layers can be compared."""
        return isinstance(reference, Model) and not isinstance(self._given, BoardModel)

    def load_alike(self, source: Any) -> Model:
        """A reference gets the model's shapes, state and fixed inputs, if it has such ports."""
        params = self.importing.params if isinstance(self.importing.params, Mapping) else {}
        fixed = {name: value for name, value in params.items() if isinstance(value, int | float)}
        with suppress(InputError):
            return _load(source, replace(self.importing, params=fixed or None))
        return load(source)

    def overview(self, *, of_host: bool) -> Overview:
        """A board's footprint goes with either plan."""
        if isinstance(self._given, BoardModel):
            return self._given._overview()
        on_board = self._connection.overview() if self._connection else None
        if on_board and not of_host:
            return on_board
        model = self.on_host
        overview = overview_of(model._open().plan, model.inputs, model.outputs)
        return replace(overview, footprint=on_board.footprint) if on_board else overview


def chooser_of(model: Model | BoardModel) -> StageChooser | None:
    return model._stage_chooser if isinstance(model, BoardModel) else stage_chooser(model)
