"""Binding a Relax module's weights, and lowering it to calls of kernels. Imports TVM."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import tvm
from tvm import relax

from pyloader.base.arrays import type_text
from pyloader.base.errors import InputError, UnsupportedError, listing, quoted
from pyloader.package.graph_json import StoredType
from pyloader.runtime.tensors import as_array

# By TVM tensor. Those compare by identity, and passes share them instead of copying.
WeightNames: TypeAlias = dict[Any, str]


def bindings(function: Any) -> Iterator[Any]:
    for block in function.body.blocks:
        yield from block.bindings


def tensor_of(expression: Any) -> Any:
    """The tensor of a constant, or None for any other expression."""
    value = getattr(expression, "value", None)
    return value if isinstance(value, tvm.runtime.Tensor) else None


def is_kernel_call(value: Any) -> bool:
    return isinstance(value, tvm.ir.Call) and getattr(value.op, "name", "") == "relax.call_tir"


def static_type(ty: Any, name: str) -> StoredType:
    if not isinstance(ty, relax.TensorType):
        raise UnsupportedError(f"{quoted(name)} is not a tensor, but {quoted(ty)}")
    if not isinstance(ty.shape, relax.ShapeExpr):
        raise UnsupportedError(f"{quoted(name)} has a dynamic shape, known only when it runs")
    for axis, size in enumerate(ty.shape.values):
        if not isinstance(size, tvm.tirx.IntImm):
            raise UnsupportedError(
                f"{quoted(name)} has a dynamic shape: dimension {axis} is "
                f"{quoted(getattr(size, 'name', size))}; give it a fixed size"
            )
    if ty.dtype is None or str(ty.dtype) in ("", "void"):
        raise UnsupportedError(f"{quoted(name)} has no element type")
    return str(ty.dtype), tuple(int(size) for size in ty.shape.values)


def refuse_control_flow(function: Any) -> None:
    for binding in bindings(function):
        if isinstance(binding.value, relax.If):
            raise UnsupportedError(
                f"{quoted(binding.var.name)} comes from an 'if', and a graph has no control flow"
            )


def _weights_by_variable(main: Any, params: Any) -> dict[Any, Any]:
    variables, attrs = list(main.params), main.attrs or {}
    declared = variables[int(attrs["num_input"]) :] if "num_input" in attrs else None
    if params is None:
        params = attrs.get("params", {})
    if isinstance(params, Mapping) and all(isinstance(v, Sequence) for v in params.values()):
        params = params.get("main", params if not params else ())
    if isinstance(params, Mapping):
        names = [variable.name for variable in variables]
        if unknown := [name for name in params if name not in names]:
            raise InputError(f"main has no parameter {listing(unknown)}; it has {listing(names)}")
        if shared := [name for name in params if names.count(name) > 1]:
            raise InputError(f"several parameters are named {listing(shared)}; pass a list")
        if missing := [v.name for v in declared or () if v.name not in params]:
            raise InputError(f"the params lack {listing(missing)}")
        return {v: params[v.name] for v in variables if v.name in params}
    if not isinstance(params, Sequence) or isinstance(params, str | bytes):
        raise InputError(f"params must be a list or a dict, not {type(params).__name__}")
    if declared is None:
        declared = variables[max(0, len(variables) - len(params)) :]
    if len(declared) != len(params):
        raise InputError(
            f"main takes {len(declared)} weights ({listing(v.name for v in declared)}), but "
            f"{len(params)} were given"
        )
    return dict(zip(declared, params, strict=True))


def _bind(main: Any, params: Any) -> tuple[Any, WeightNames]:
    constants, names = {}, {}
    for variable, value in _weights_by_variable(main, params).items():
        if (attached := tensor_of(value)) is not None:
            value = attached
        array = as_array(value, quoted(variable.name))
        dtype, shape = static_type(variable.ty, variable.name)
        if (array.dtype.name, array.shape) != (dtype, shape):
            raise InputError(
                f"the weight {quoted(variable.name)} must be {dtype}{list(shape)}, not "
                f"{type_text(array.dtype, array.shape)}"
            )
        native = np.asarray(array, array.dtype.newbyteorder("="), order="C")
        constants[variable] = relax.const(tvm.runtime.tensor(native))
        names[tensor_of(constants[variable])] = variable.name
    main = main.without_attr("params").without_attr("num_input")
    return (main.bind_params(constants) if constants else main), names


def _arguments(value: Any) -> list[Any]:
    return list(getattr(value.args[1], "fields", ())) if is_kernel_call(value) else []


def _name_folded(before: Any, after: Any, names: WeightNames) -> None:
    """A folded weight is named after its source, but differently: its values are others."""
    sources: dict[Any, str | None] = {}
    sources_of_arguments = {}
    for binding in bindings(before):
        found = [names.get(tensor_of(a)) or sources.get(a) for a in _arguments(binding.value)]
        sources_of_arguments[binding.var] = found
        sources[binding.var] = next(filter(None, found), None)
    for binding in bindings(after):
        found = sources_of_arguments.get(binding.var, [])
        for argument, source in zip(_arguments(binding.value), found, strict=False):
            if source and (tensor := tensor_of(argument)) is not None:
                names.setdefault(tensor, f"{source}.folded")


def lower(mod: Any, params: Any, target: Any) -> tuple[Any, WeightNames]:
    functions = {name.name_hint: function for name, function in mod.functions.items()}
    if not isinstance(functions.get("main"), relax.Function):
        raise InputError(f"the module has no Relax function 'main'; it has {listing(functions)}")
    main, names = _bind(functions["main"], params)
    for variable in main.params:
        static_type(variable.ty, variable.name)
    refuse_control_flow(main)
    mod = mod.clone()
    mod["main"] = main
    for name, function in functions.items():
        if name != "main" and isinstance(function, relax.Function):
            # Only private functions are inlined, or dropped when nothing calls them.
            mod[name] = function.without_attr("global_symbol")

    passes, in_order = relax.transform, tvm.transform.Sequential
    with target:
        legal = in_order(
            [
                passes.DeadCodeElimination(["main"]),
                passes.InlinePrivateFunctions(),
                passes.Normalize(),
                passes.ConvertToDataflow(1),
                passes.DecomposeOpsForInference(),
                passes.CanonicalizeBindings(),
                relax.backend.DispatchSampling(),
                relax.backend.DispatchSortScan(),
                passes.LegalizeOps(),
            ]
        )(mod)
    # Outside the target's scope, because folding runs kernels on this machine.
    folded = passes.FoldConstant()(legal)
    _name_folded(legal["main"], folded["main"], names)
    with target:
        return in_order(
            [
                # Folding can settle a shape, and so let an operator be lowered.
                passes.CanonicalizeBindings(),
                passes.LegalizeOps(),
                passes.AnnotateTIROpPattern(),
                passes.FuseOps(),
                passes.FuseTIR(),
                passes.DeadCodeElimination(["main"]),
            ]
        )(folded), names
