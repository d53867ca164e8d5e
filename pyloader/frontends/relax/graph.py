"""Writing a lowered Relax function as graph JSON. Imports TVM."""

import math
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import tvm
from tvm import relax

from pyloader.base.arrays import Array
from pyloader.base.errors import UnsupportedError, quoted
from pyloader.frontends.relax.lowering import (
    WeightNames,
    bindings,
    is_kernel_call,
    refuse_control_flow,
    static_type,
    tensor_of,
)
from pyloader.package.graph_json import VIEW, Entry, GraphWriter, StoredType, output_of
from pyloader.runtime.tensors import as_array


@dataclass(frozen=True)
class _Tensor:
    entry: Entry
    type: StoredType


_Value: TypeAlias = "_Tensor | tuple[_Value, ...]"


def _leaves(value: _Value) -> Iterator[_Tensor]:
    if isinstance(value, _Tensor):
        yield value
    else:
        for item in value:
            yield from _leaves(item)


def _unique(name: str, taken: Container[str]) -> str:
    candidate, number = name, 0
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def _is_view(kernel: Any, inputs: list[_Tensor], outputs: list[StoredType]) -> bool:
    if len(inputs) != 1 or len(outputs) != 1:
        return False
    (from_dtype, from_shape), (to_dtype, to_shape) = inputs[0].type, outputs[0]
    # A slice from the start has the pattern too, but fewer elements.
    same_size = from_dtype == to_dtype and math.prod(from_shape) == math.prod(to_shape)
    return same_size and bool(relax.analysis.has_reshape_pattern(kernel))


class MainFunction:
    """Walks `main`. Afterwards, `weights` and `kernels` hold what the graph uses, by name."""

    def __init__(self, mod: Any, names: WeightNames, prefix: str) -> None:
        self.weights: dict[str, Array] = {}
        self.kernels: dict[str, Any] = {}
        self._mod, self._names, self._prefix = mod, names, prefix
        self._writer = GraphWriter()
        self._values: dict[Any, _Value] = {}
        self._symbols: dict[str, str] = {}
        self._arguments: set[str] = set()

        main = mod["main"]
        refuse_control_flow(main)
        for variable in main.params:
            tensor_type = static_type(variable.ty, variable.name)
            self._values[variable] = self._argument(variable.name, tensor_type)
        for binding in bindings(main):
            name = binding.var.name
            value = self._values[binding.var] = self._evaluate(binding.value, name)
            if isinstance(binding, relax.MatchCast):
                self._check_cast(value, binding.var)
        self._heads = list(_leaves(self._evaluate(main.body.body, "the result")))
        if not self._heads:
            raise UnsupportedError("main returns no tensor")

    def _check_cast(self, value: _Value, variable: Any) -> None:
        wanted = static_type(variable.ty, variable.name)
        if not isinstance(value, _Tensor) or value.type != wanted:
            raise UnsupportedError(f"the match_cast of {quoted(variable.name)} can never succeed")

    def _argument(self, name: str, tensor_type: StoredType, data: Array | None = None) -> _Tensor:
        name = _unique(name, self._arguments)
        self._arguments.add(name)
        if data is not None:
            self.weights[name] = data
        return _Tensor(self._writer.argument(name, tensor_type), tensor_type)

    def _constant(self, tensor: Any, ty: Any) -> _Value:
        if tensor not in self._values:
            name = self._names.get(tensor) or f"constant{len(self.weights)}"
            data = as_array(tensor, quoted(name)).copy()
            self._values[tensor] = self._argument(name, static_type(ty, name), data)
        return self._values[tensor]

    def _symbol(self, kernel: str) -> str:
        if kernel not in self._symbols:
            # A bare name such as "add" could be taken by a function that the user registered.
            symbol = re.sub(r"\W", "_", f"{self._prefix}tvmgen_{kernel}", flags=re.ASCII)
            symbol = self._symbols[kernel] = _unique(symbol, self.kernels)
            self.kernels[symbol] = self._mod[kernel]
        return self._symbols[kernel]

    def _call(self, call: Any, name: str) -> _Value:
        kernel = call.args[0].name_hint
        several = isinstance(call.ty, tvm.ir.TupleType)
        types = [static_type(ty, name) for ty in (call.ty.fields if several else [call.ty])]
        inputs = list(_leaves(self._evaluate(call.args[1], name)))
        if len(self._mod[kernel].params) != len(inputs) + len(types):
            raise UnsupportedError(f"the kernel of {quoted(name)} takes more than tensors")
        view = _is_view(self._mod[kernel], inputs, types)
        function = VIEW if view else self._symbol(kernel)
        entries = [tensor.entry for tensor in inputs]
        first = self._writer.call(f"{kernel}_{self._writer.node_count}", function, entries, types)
        outputs = tuple(_Tensor(output_of(first, i), stored) for i, stored in enumerate(types))
        return outputs if several else outputs[0]

    def _evaluate(self, value: Any, name: str) -> _Value:
        if (tensor := tensor_of(value)) is not None:
            return self._constant(tensor, value.ty)
        if isinstance(value, relax.Var) and value in self._values:
            return self._values[value]
        if isinstance(value, relax.Tuple):
            return tuple(self._evaluate(field, name) for field in value.fields)
        if isinstance(value, relax.TupleGetItem):
            items = self._evaluate(value.tuple_value, name)
            if isinstance(items, tuple):
                return items[int(value.index)]
        if isinstance(value, relax.ShapeExpr):
            _, sizes = static_type(relax.TensorType(value, "int64"), name)
            return self._evaluate(relax.const(tvm.runtime.tensor(np.array(sizes, np.int64))), name)
        if is_kernel_call(value):
            return self._call(value, name)
        construct = type(value).__name__
        if isinstance(value, tvm.ir.Call):
            callee = value.op
            construct = getattr(callee, "name_hint", None) or getattr(callee, "name", construct)
            if value.args and isinstance(value.args[0], relax.ExternFunc):
                construct = value.args[0].global_symbol
        raise UnsupportedError(
            f"{quoted(name)} comes from {quoted(construct)}, which TVM does not lower to a kernel "
            "with static shapes; a graph has no dynamic shapes, control flow or external calls"
        )

    def json(self, output_names: Sequence[str]) -> bytes:
        # The names do not match if a sequence has become several outputs.
        named = len(output_names) == len(self._heads)
        labels = {"outputs": [{"name": name} for name in output_names]} if named else None
        return self._writer.json([tensor.entry for tensor in self._heads], labels)
