"""Models that run a bundle's network in place."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pyloader.base.arrays import Array, Shape
from pyloader.base.errors import Error, UnsupportedError, printable
from pyloader.bundle.bundle import Bundle, read_bundle
from pyloader.bundle.file import Blob
from pyloader.bundle.modules import module_kernels
from pyloader.bundle.stage import BundleStage
from pyloader.model.executors import load_plan
from pyloader.model.model import Model
from pyloader.runtime.devices import Devices
from pyloader.runtime.executor import NodeHook
from pyloader.runtime.functions import (
    FunctionTable,
    PythonFunction,
    is_built_in,
    registered_functions,
)
from pyloader.runtime.inputs import checked_input, in_order
from pyloader.runtime.library import Library
from pyloader.runtime.native import lib
from pyloader.runtime.stages import GivenInputs, read_trimmed, select_stage, set_padded
from pyloader.targets.cpus import ANY, this_machine
from pyloader.toolchain.libraries import load_kernels

Functions = Mapping[str, PythonFunction]
_MOST_CHOICES = 1024


class FixedShapeModel(Model):
    """One stage, at exactly its shapes. `libraries` holds the modules that other stages loaded."""

    def __init__(
        self,
        stage: BundleStage,
        threads: int,
        functions: Functions,
        libraries: dict[Blob, list[Library]],
        devices: Devices = (),
    ) -> None:
        python = {**registered_functions(), **functions}
        own: list[Library] = []
        for module in (stage.parts.custom, stage.parts.kernel):
            if module and any(name not in python for name in stage.plan.functions):
                if module not in libraries:
                    libraries[module] = load_kernels(module_kernels(module.data))
                own += libraries[module]
        self.inputs, self.outputs = list(stage.input_specs), list(stage.output_specs)
        self.unused_params = []
        table = FunctionTable(python, own, stage.plan.functions if python or own else ())
        self._start(load_plan(stage.plan, table, threads, stage.package, devices), functions)
        self._source = [stage]

    def close(self) -> None:
        super().close()
        self._source = []

    def __reduce__(self) -> tuple[Any, ...]:
        loaded = self._open()
        return _unpickled, (
            Bundle(ANY, self._source).to_bytes(),
            loaded.threads,
            self._functions,
            loaded.devices,
        )


class _Network:
    """What a staged model's runs share."""

    def __init__(
        self,
        bundle: Bundle,
        stages: list[BundleStage],
        threads: int,
        functions: Functions,
        devices: Devices,
    ) -> None:
        libraries: dict[Blob, list[Library]] = {}
        self.file, self.stages = bundle.file, stages
        self.first = bundle.stages.index(stages[0])
        self.models: list[Model] = [
            FixedShapeModel(stage, threads, functions, libraries, devices) for stage in stages
        ]
        self._choices: dict[tuple[Shape, ...], tuple[int, bool]] = {}

    def choose(self, inputs: Any) -> tuple[int, list[Array], GivenInputs | None]:
        """The stage's position, the checked inputs, and if they need padding, those for C."""
        first = self.stages[0]
        arrays = [
            value
            if type(value) is np.ndarray and value.dtype == spec.dtype
            else checked_input(spec, value, any_shape=True)
            for spec, value in zip(
                first.input_specs, in_order(first.input_specs, inputs), strict=True
            )
        ]
        shapes = tuple(array.shape for array in arrays)
        if (choice := self._choices.get(shapes)) is None:
            given = GivenInputs(first.plan, arrays)
            index = select_stage(self.file.pointer, first.network, given) - self.first
            choice = index, shapes == tuple(port.shape for port in self.stages[index].inputs)
            if len(self._choices) >= _MOST_CHOICES:
                self._choices.clear()
            self._choices[shapes] = choice
        index, exact = choice
        return index, arrays, None if exact else GivenInputs(self.stages[index].plan, arrays)


class StageChoosingModel(Model):
    """Chooses a stage for each run. What takes no inputs describes the first stage.

    Each stage has variables of its own.
    """

    def __init__(
        self,
        bundle: Bundle,
        stages: list[BundleStage],
        threads: int,
        functions: Functions,
        devices: Devices,
    ) -> None:
        network = _Network(bundle, stages, threads, functions, devices)
        first = network.models[0]
        self.inputs, self.outputs, self.unused_params = first.inputs, first.outputs, []
        self._start(first._open(), {n: f for m in network.models for n, f in m._functions.items()})
        self._network: _Network | None = network

    def _opened(self) -> _Network:
        if (network := self._network) is None:
            raise Error("the model is closed")
        return network

    def run(self, inputs: Any = None, *, hook: NodeHook | None = None) -> list[Array]:
        network = self._opened()
        index, arrays, given = network.choose(inputs)
        model = network.models[index]
        if given is None:
            return model.run(arrays, hook=hook)
        loaded, bundle, stage = model._open(), network.file.pointer, network.first + index

        def run_padded() -> list[Array]:
            executor = loaded.take()
            try:
                set_padded(bundle, stage, executor, given)
                executor.outcome.check(
                    executor.run_with_hook(hook) if hook else lib.pyloader_run(executor.runner)
                )
                return read_trimmed(bundle, stage, executor, given)
            finally:
                loaded.idle.append(executor)

        return loaded.in_turn(run_padded)

    def reset(self) -> None:
        for model in self._opened().models:
            model.reset()

    def stream(self) -> Model:
        network = copy.copy(self._opened())
        network.models = [model.stream() for model in network.models]
        stream = object.__new__(type(self))
        vars(stream).update(vars(self), _loaded=network.models[0]._open(), _network=network)
        return stream

    def _stage_for(self, inputs: Any) -> Model:
        network = self._opened()
        return network.models[0 if inputs is None else network.choose(inputs)[0]]

    def _measure(self, inputs: Any, runs: int, threads: int) -> list[tuple[float, int]]:
        network = self._opened()
        index, arrays, given = (0, None, None) if inputs is None else network.choose(inputs)
        if given is None:
            return network.models[index]._measure(arrays, runs, threads)
        loaded, bundle = network.models[index]._open(), network.file.pointer
        stage = network.first + index
        return loaded.profile(
            lambda executor: set_padded(bundle, stage, executor, given), runs, threads
        )

    @property
    def ram_bytes(self) -> int:
        """The arena that suits every stage, one at a time."""
        return max(model.ram_bytes for model in self._opened().models)

    def close(self) -> None:
        super().close()
        self._network = None

    def __reduce__(self) -> tuple[Any, ...]:
        data = Bundle(ANY, self._opened().stages).to_bytes()
        return _unpickled, (data, self._open().threads, self._functions, self._open().devices)


def _has_only_built_in_kernels(stage: BundleStage) -> bool:
    has_module = stage.parts.kernel or stage.parts.custom
    return not has_module and all(map(is_built_in, stage.plan.functions))


def stage_chooser(model: Model) -> Callable[[Any], Model] | None:
    """None unless the model takes inputs of several shapes."""
    return model._stage_for if isinstance(model, StageChoosingModel) else None


def check_target(bundle: Bundle) -> None:
    if bundle.target in (ANY, this_machine()):
        return
    if not all(map(_has_only_built_in_kernels, bundle.stages)):
        raise UnsupportedError(
            f"the bundle is for {printable(bundle.target)}, but this machine is {this_machine()}"
        )


def bundle_model(
    bundle: Bundle,
    network: str | None = None,
    threads: int = 1,
    functions: Functions | None = None,
    devices: Devices = (),
) -> Model:
    """Ignores the target, so that a board's bundle can be validated on the host."""
    if not bundle.is_read:
        bundle = read_bundle(bundle.payload)
    stages = bundle.stages_of(network)
    if len(stages) == 1 and not stages[0].dynamic:
        return FixedShapeModel(stages[0], threads, functions or {}, {}, devices)
    return StageChoosingModel(bundle, stages, threads, functions or {}, devices)


def _unpickled(data: bytes, threads: int, functions: Functions, devices: Devices = ()) -> Model:
    return bundle_model(read_bundle(data), None, threads, functions, devices)
