"""Model: a network that is ready to run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pyloader.base.arrays import Array, type_text
from pyloader.base.display import Displayed
from pyloader.base.errors import Error, InputError, quoted
from pyloader.model.executors import Loaded, load_plan
from pyloader.model.real_values import real_outputs, stored_inputs
from pyloader.package.package import Package
from pyloader.runtime.devices import Devices
from pyloader.runtime.executor import Executor, NodeHook
from pyloader.runtime.functions import (
    Function,
    FunctionTable,
    PythonFunction,
    is_built_in,
    registered_functions,
)
from pyloader.runtime.inputs import checked_inputs, positions
from pyloader.runtime.native import lib
from pyloader.runtime.plan import Node, TensorSpec
from pyloader.runtime.planning import build_plan
from pyloader.runtime.tensors import as_array, is_tensor
from pyloader.toolchain.libraries import load_kernels

# Looked up once, since a small model runs in microseconds.
_run, _ARRAY, _copy = lib.pyloader_run, np.ndarray, np.ndarray.copy
LINKED_PARAMS = "_lookup_linked_param"


class Model(Displayed):
    """A loaded network; `pyloader.load` makes one. Any number of threads may run it at once.

    A model with variables keeps them from one run to the next, so its runs take turns.
    """

    inputs: list[TensorSpec]
    outputs: list[TensorSpec]
    unused_params: list[str]
    """The names in the params that the graph does not have."""
    _origin: tuple[str, dict[str, Any]] | None = None
    """The path and the keywords from which `load` would make it again, if there are such."""

    def __init__(
        self,
        package: Package,
        threads: int,
        functions: Mapping[str, PythonFunction],
        devices: Devices = (),
    ) -> None:
        graph = package._take_graph()
        python = {**registered_functions(), **functions}
        if all(name in python or is_built_in(name) for name in graph.functions):
            table = FunctionTable(python, (), graph.functions)
        else:
            table = FunctionTable(
                python, load_kernels(package.kernels), [*graph.functions, LINKED_PARAMS]
            )
        plan = build_plan(graph, package.params, table, package.scratch, package._alignment)
        self.inputs, self.outputs = package._ports(plan)
        self.unused_params = package._unused_params(graph.arguments)
        weightless = replace(package, params={})

        def loaded_package() -> Package:
            return replace(weightless, params=plan.weights())

        self._start(load_plan(plan, table, threads, loaded_package, devices), functions)

    def _start(self, loaded: Loaded, functions: Mapping[str, PythonFunction]) -> None:
        self._specs = tuple(self.inputs)
        self._names = tuple(spec.name for spec in self.inputs)
        self._functions = {
            **{n: f for n, f in loaded.table.functions.items() if n in loaded.plan.functions},
            **functions,
        }
        self._loaded: Loaded | None = loaded

    def _stage_for(self, inputs: Any) -> "Model":
        """The model whose nodes these inputs go through."""
        return self

    def _open(self) -> Loaded:
        if (loaded := self._loaded) is None:
            raise Error("the model is closed")
        return loaded

    def _set_inputs(self, executor: Executor, inputs: Any) -> None:
        executor.claim_inputs()
        for place, array in zip(executor.inputs, checked_inputs(self._specs, inputs), strict=True):
            place[...] = array

    def run(self, inputs: Any = None, *, hook: NodeHook | None = None) -> list[Array]:
        """Runs the model, and returns arrays that the caller owns.

        `inputs` is a mapping by name or index, a list in order, or the one input. `hook` is called
        after each node, with the node and copies of its outputs.
        """
        loaded = self._loaded or self._open()
        if loaded.lock:  # `in_turn` would take it too, at a third of a small model's time
            with loaded.lock:
                return self._run_on(loaded, inputs, hook)
        if loaded.devices:
            return loaded.in_turn(self._run_on, loaded, inputs, hook)
        return self._run_on(loaded, inputs, hook)

    def predict(self, inputs: Any = None) -> dict[str, Array]:
        """As `run`, but with real values: it quantizes the inputs and dequantizes the outputs.

        Returns the outputs by name, which is the signature's if the model has one.
        """
        arrays = stored_inputs(self.inputs, inputs)
        return real_outputs(self._stage_for(arrays).outputs, self.run(arrays))

    @cached_property
    def _aliases(self) -> list[str]:
        """Each input's alias, or its name if no alias means it."""
        meant = positions(self._specs)
        return [
            spec.alias if spec.alias and meant[spec.alias] == index else spec.name
            for index, spec in enumerate(self._specs)
        ]

    def _run_on(self, loaded: Loaded, inputs: Any, hook: NodeHook | None) -> list[Array]:
        executor = loaded.take()
        try:
            # The usual call, with exactly matching arrays, skips the general checks.
            given: Sequence[Any] = ()
            matched = 0
            if type(inputs) is _ARRAY:
                given = (inputs,)
            elif type(inputs) is list:
                given = inputs
            elif type(inputs) is dict and inputs and len(inputs) == len(self._names):
                names = self._names if self._names[0] in inputs else self._aliases
                given = [*map(inputs.get, names)]
            if len(given) == len(self._names):
                for place, shape, dtype in executor.input_types:
                    value = given[matched]
                    if type(value) is not _ARRAY or value.shape != shape or value.dtype != dtype:
                        break
                    place[...] = value
                    matched += 1
            if not matched or matched < len(self._names):
                self._set_inputs(executor, inputs)
            status = _run(executor.runner) if hook is None else executor.run_with_hook(hook)
            if status:
                raise executor.outcome.exception(status)
            return [*map(_copy, executor.outputs)]
        finally:
            loaded.idle.append(executor)

    def _run_editing(
        self, inputs: Any, edit: Callable[[Node, list[Array]], Mapping[int, Array]]
    ) -> None:
        """`edit` is a hook that may return other values for the node's outputs, by position."""
        loaded = self._open()
        executor = loaded.take()

        def hook(node: Node, outputs: list[Array]) -> None:
            for position, values in edit(node, outputs).items():
                index = loaded.plan.arguments(node.index)[len(node.inputs) + position]
                executor.overwrite_tensor(index, values)

        try:
            self._set_inputs(executor, inputs)
            executor.outcome.check(executor.run_with_hook(hook))
        finally:
            loaded.idle.append(executor)

    def reset(self) -> None:
        """Gives the variables their initial values."""
        self._open().reset()

    def stream(self) -> "Model":
        """The same network and weights, with variables of its own at their initial values."""
        stream = object.__new__(type(self))
        vars(stream).update(vars(self), _loaded=self._open().with_new_state())
        return stream

    @property
    def variables(self) -> list[TensorSpec]:
        """The tensors that last from one run to the next."""
        return list(self._open().plan.variables)

    @cached_property
    def weights(self) -> list[TensorSpec]:
        return self._open().plan.specs(lib.PACKRT_WEIGHTS)

    @property
    def nodes(self) -> list[Node]:
        return list(self._open().plan.nodes)

    @property
    def ram_bytes(self) -> int:
        """The arena that one run needs from C: tensors, variables, scratch and bookkeeping."""
        loaded = self._open()
        extra = lib.packrt_devices_bytes(loaded.plan.pointer) if loaded.devices else 0
        return loaded.plan.ram_bytes() + int(extra)

    def _measure(self, inputs: Any, runs: int, threads: int) -> list[tuple[float, int]]:
        if inputs is None:
            inputs = [np.zeros(spec.shape, spec.dtype) for spec in self._specs]
        return self._open().profile(
            lambda executor: self._set_inputs(executor, inputs), runs, threads
        )

    def profile(self, inputs: Any = None, *, runs: int = 20) -> list[float]:
        """The best time of each of `nodes`, in seconds. Without inputs, it runs on zeros."""
        if not isinstance(runs, int) or not 1 <= runs < 2**31:
            raise InputError(f"runs must be a positive whole number, not {runs!r}")
        return [seconds for seconds, _ in self._measure(inputs, runs, self._open().threads)]

    def measure_scratch(self, inputs: Any = None) -> dict[str, int]:
        """Runs once on one thread, and returns each function's scratch, for `load(scratch=)`."""
        plan = self._stage_for(inputs)._open().plan
        scratch = dict.fromkeys(plan.functions, 0)
        for node, (_, used) in zip(plan.nodes, self._measure(inputs, 1, 1), strict=True):
            if node.function in scratch:
                scratch[node.function] = max(scratch[node.function], used)
        return scratch

    def get_function(self, name: str) -> Function:
        """A function of the model's library, or any other that the model can call."""
        loaded = self._open()
        table = FunctionTable(loaded.table.functions, loaded.table.libraries, [name])
        callers = [node for node in loaded.plan.nodes if node.function == name]
        if not callers or name in FunctionTable(table.functions):
            return Function(name, table)
        return Function(name, table, lambda args: _check_as_in_graph(callers, args))

    def close(self) -> None:
        """Frees the memory, threads and library, once any run in progress has ended."""
        self._loaded = None

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        loaded = self._open()
        return (
            Model,
            (loaded.package, loaded.threads, self._functions, loaded.devices),
            {"unused_params": self.unused_params},
        )

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, specs)) for specs in (self.inputs, self.outputs))
        return f"<pyloader.Model ({inputs}) -> ({outputs})>"


def _check_as_in_graph(callers: Sequence[Node], args: Sequence[object]) -> None:
    """Kernels from TVM's `c` target check nothing, and would write past a smaller tensor."""
    arrays = [as_array(argument, "an argument") for argument in args if is_tensor(argument)]
    given = [type_text(array.dtype, array.shape) for array in arrays]
    valid = [[type_text(s.dtype, s.shape) for s in node.inputs + node.outputs] for node in callers]
    if len(arrays) != len(args) or given not in valid:
        raise InputError(
            f"{quoted(callers[0].function)} takes ({', '.join(valid[0])}), not ({', '.join(given)})"
        )
