"""From an ONNX file to a graph for the built-in kernels."""

from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import numpy as np

from pyloader.base.arrays import Array, type_text
from pyloader.base.errors import InputError, listing, quoted
from pyloader.frontends.importing import Shapes, blaming_the_file, collector_paused, given_shapes
from pyloader.frontends.onnx.file import read_model, text
from pyloader.frontends.onnx.importer import Importer, Scope
from pyloader.frontends.onnx.opsets import checked_opsets
from pyloader.frontends.onnx.passes import optimised
from pyloader.frontends.onnx.ports import Inputs, typed_array
from pyloader.ir import ops
from pyloader.ir.values import Graph, Value
from pyloader.weights.storage import ParamsSource, load_params


def _replace_weights(given: Mapping[str, Any], importer: Importer, scope: Scope) -> None:
    for name, contents in given.items():
        stored = importer.weights[name]
        array = typed_array(contents, stored.dtype, name)
        if array.shape != stored.shape:
            raise InputError(
                f"the weight {quoted(name)} is {stored.type}, but the params give "
                f"{type_text(array.dtype, array.shape)}"
            )
        scope.values[name] = ops.constant(array, name=name)


def _checked_state(state: Any, inputs: list[str], outputs: list[str]) -> Mapping[str, str]:
    if not isinstance(state, Mapping | None):
        raise InputError("state must be a dict from the name of an input to that of an output")
    for name, output in (state or {}).items():
        if name not in inputs:
            raise InputError(f"there is no input {quoted(name)}; the inputs are {listing(inputs)}")
        if output not in outputs:
            raise InputError(
                f"there is no output {quoted(output)}; the outputs are {listing(outputs)}"
            )
    if state and set(outputs) <= set(state.values()):
        raise InputError("state takes every output, so the model would give nothing")
    return state or {}


def _update(variable: Value, output: Value, output_name: str) -> Value:
    if (variable.shape, variable.dtype) != (output.shape, output.dtype):
        raise InputError(
            f"the output {quoted(output_name)} is {output.type}, so it cannot feed the input "
            f"{quoted(variable.name)}, which is {variable.type}"
        )
    return output


def _define_inputs(
    inputs: Inputs,
    shapes: Shapes | None,
    fixed: Mapping[str, Array],
    state: Mapping[str, str],
    importer: Importer,
) -> dict[str, Value]:
    given = given_shapes(shapes, {name: name for name in inputs.names})
    values = {}
    for name, port in inputs.types(given | {n: array.shape for n, array in fixed.items()}).items():
        if name in state:
            importer.constants.spend(port.shape)
            initial = fixed[name] if name in fixed else np.zeros(port.shape, port.dtype)
            values[name] = ops.variable(ops.constant(initial)).named(name)
        elif name in fixed:
            values[name] = ops.constant(fixed[name], name=name)
        else:
            values[name] = ops.input(name, port.shape, port.dtype)
    return values


@collector_paused()
def import_model(
    data: memoryview,
    path: str | None,
    shapes: Shapes | None,
    params: ParamsSource | None,
    state: Mapping[str, str] | None,
) -> Graph:
    """`path` is where the data came from, if external data may lie beside it."""
    model = read_model(data)
    scope = Scope(ChainMap(), set(), checked_opsets(model.opset_import, model.graph.node))
    importer, inputs = Importer(model, path), Inputs(model.graph)
    output_names = [text(output.name) for output in model.graph.output]
    state = _checked_state(state, inputs.names, output_names)
    given = params if isinstance(params, Mapping) else {} if params is None else load_params(params)
    importer.read_weights(model.graph, scope)
    for name, reason in inputs.unsupported.items():
        importer.refusals.refuse(f"an input: {reason}", quoted(name))
        scope.refused.add(name)
    known = {*inputs.names, *importer.weights, *scope.refused}
    if unknown := [name for name in given if name not in known]:
        raise InputError(
            f"there is no input or weight {listing(unknown)}; the model has "
            f"{listing([*inputs.names, *importer.weights])}"
        )
    _replace_weights({n: given[n] for n in given if n in importer.weights}, importer, scope)
    fixed = {n: typed_array(given[n], inputs.dtypes[n], n) for n in given if n in inputs.dtypes}
    with blaming_the_file(unless=shapes or given or state):
        sources = _define_inputs(inputs, shapes, fixed, state, importer)
        scope.values.update(sources)
        importer.add_nodes(model.graph.node, scope)
        importer.refusals.raise_any()
        outputs = list(zip(output_names, importer.outputs_of(model.graph, scope), strict=True))
        kept = [(name, value) for name, value in outputs if name not in state.values()]
        graph = Graph(
            [value for _, value in kept],
            [value for value in sources.values() if value.op == "input"],
            [name for name, _ in kept],
            updates={
                sources[n]: _update(sources[n], dict(outputs)[o], o) for n, o in state.items()
            },
        )
        return optimised(graph, importer.constants)
