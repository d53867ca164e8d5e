"""GraphModule: the methods that scripts written for TVM's graph executor call."""

import statistics
import time
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import Error, InputError, listing, quoted
from pyloader.model.model import Model
from pyloader.runtime.inputs import checked_input, positions
from pyloader.runtime.tensors import as_array
from pyloader.weights.storage import ParamsSource, read_weights


class _Tensor(np.ndarray[Any, Any]):
    """An array with the methods of TVM's NDArray."""

    def numpy(self) -> Array:
        return np.array(self)

    asnumpy = numpy

    def copyfrom(self, source: Any) -> "_Tensor":
        array = as_array(source, "the source")
        if array.shape != self.shape:
            raise InputError(f"cannot copy shape {array.shape} to shape {self.shape}")
        self[...] = array
        return self


def _deliver(array: Array, out: Any) -> Any:
    if out is None:
        return array.view(_Tensor)
    target: Any = out.view(_Tensor) if isinstance(out, np.ndarray) else out
    target.copyfrom(array)
    return out


class GraphModule:
    """Wraps a Model as `tvm.contrib.graph_executor.GraphModule`. For one thread at a time.

    As in TVM, values are cast to the graph's types, and a weight can be set like an input. Indices
    count the model's inputs, not its weights.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._inputs = list(model.inputs)
        specs = model.inputs + model.weights
        self._specs = {name: specs[index] for name, index in positions(specs).items()}
        self._values: dict[str, Array] = {}
        self._new_weights: dict[str, Array] = {}
        self._outputs: list[Array] | None = None

    def _name(self, key: str | int) -> str:
        if key in range(len(self._inputs)):
            return self._inputs[int(key)].name
        if key not in self._specs:
            names = listing(spec.name for spec in self._inputs)
            raise InputError(
                f"the model has no input or weight {quoted(key)}; its inputs are {names}"
            )
        return self._specs[str(key)].name

    def _store(self, name: str, array: Array) -> None:
        is_input = name not in self._new_weights and any(
            spec.name == name for spec in self._model.inputs
        )
        (self._values if is_input else self._new_weights)[name] = checked_input(
            self._specs[name], array
        )

    def set_input(self, key: str | int | None = None, value: Any = None, **params: Any) -> None:
        """Copies one value. Of `params`, names that the graph lacks are skipped, as in TVM."""
        values = {self._name(n): tensor for n, tensor in params.items() if n in self._specs}
        if key is not None:
            values[self._name(key)] = value
        for name, tensor in values.items():
            self._store(name, as_array(tensor, quoted(name)).astype(self._specs[name].dtype))

    def set_input_zero_copy(self, key: str | int, value: Any) -> None:
        """Reads `value` anew at each run."""
        self._store(self._name(key), as_array(value, quoted(key)))

    def load_params(self, params_bytes: ParamsSource) -> None:
        weights = read_weights(params_bytes, self._model._open().package.graph_json)
        for name in weights.keys() & {spec.name for spec in self._specs.values()}:
            self._new_weights[name] = checked_input(self._specs[name], weights[name]).copy()
            self._values.pop(name, None)

    def share_params(self, other: "GraphModule", params_bytes: object = None) -> None:
        self._model = other._current_model()
        self._new_weights = {}
        for spec in self._model.weights:
            self._values.pop(spec.name, None)

    def _current_model(self) -> Model:
        if self._new_weights:
            loaded = self._model._open()
            package = replace(loaded.package, params={**loaded.package.params, **self._new_weights})
            self._model = Model(package, loaded.threads, self._model._functions, loaded.devices)
            self._new_weights = {}
        return self._model

    def run(self, **input_dict: Any) -> None:
        for name, value in input_dict.items():
            self.set_input(name, value)
        model = self._current_model()
        self._outputs = None
        self._outputs = model.run(
            {s.name: self._values[s.name] for s in model.inputs if s.name in self._values}
        )

    def get_num_inputs(self) -> int:
        return len(self._inputs)

    def get_num_outputs(self) -> int:
        return len(self._model.outputs)

    def get_input_index(self, name: str) -> int:
        return positions(self._inputs).get(name, -1)

    def get_input_info(self) -> tuple[dict[str, tuple[int, ...]], dict[str, str]]:
        specs = self._current_model().inputs
        return {s.name: s.shape for s in specs}, {s.name: s.dtype.name for s in specs}

    def get_input(self, index: str | int, out: Any = None) -> Any:
        """The stored value itself, so that `get_input(name).copyfrom(x)` sets it."""
        name = self._name(index)
        if name not in self._values and name not in self._new_weights:
            weights, spec = self._model._open().package.params, self._specs[name]
            self._store(
                name, weights[name].copy() if name in weights else np.zeros(spec.shape, spec.dtype)
            )
        return _deliver({**self._values, **self._new_weights}[name], out)

    def get_output(self, index: int | str, out: Any = None) -> Any:
        if self._outputs is None:
            raise Error("there are no outputs before a successful run")
        if isinstance(index, str):
            if index not in (names := positions(self._model.outputs)):
                raise InputError(f"there is no output {quoted(index)}, only {listing(names)}")
            index = names[index]
        if index not in range(len(self._outputs)):
            raise InputError(f"there is no output {index}; the model has {len(self._outputs)}")
        return _deliver(self._outputs[index], out)

    def benchmark(
        self, device: object = None, *, repeat: int = 5, number: int = 5, **inputs: Any
    ) -> SimpleNamespace:
        """Seconds for each run, as `results`, `mean`, `median`, `min`, `max` and `std`."""
        self.run(**inputs)
        results = []
        for _ in range(repeat):
            start = time.perf_counter()
            for _ in range(number):
                self.run()
            results.append((time.perf_counter() - start) / number)
        return SimpleNamespace(
            results=results,
            mean=statistics.mean(results),
            median=statistics.median(results),
            min=min(results),
            max=max(results),
            std=statistics.pstdev(results),
        )

    def __getitem__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self, name):
            return self._model.get_function(name)
        return getattr(self, name)
