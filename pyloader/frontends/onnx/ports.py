"""The inputs of an ONNX model: their shapes, and those that become constants or variables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, TypeProto, ValueInfoProto

from pyloader.base.arrays import Array, DType, Shape, type_text
from pyloader.base.errors import FormatError, InputError, UnsupportedError, listing, quoted
from pyloader.frontends.onnx.file import FOUR_BITS, dtype_of, text
from pyloader.ir.values import TensorType
from pyloader.runtime.tensors import as_array


def _declared(tensor: TypeProto.Tensor) -> list[int | str]:
    """Each axis's size, or its name, or "?"."""
    return [
        axis.dim_value
        if axis.HasField("dim_value") and axis.dim_value >= 0
        else text(axis.dim_param) or "?"
        for axis in tensor.shape.dim
    ]


def declared_type(port: TypeProto) -> tuple[str, list[int | str]]:
    """The name of its elements' type, and its axes. Neither need be supported."""
    if not port.HasField("tensor_type"):
        return str(port.WhichOneof("value") or "untyped").removesuffix("_type"), []
    code = port.tensor_type.elem_type
    name = TensorProto.DataType.Name(code).lower() if code in TensorProto.DataType.values() else "?"
    return {"float": "float32", "double": "float64"}.get(name, name), _declared(port.tensor_type)


def _batch_axis(declared: Sequence[int | str]) -> int:
    named = (at for at, size in enumerate(declared) if "batch" in str(size).lower())
    return next(named, 0)


def typed_array(given: Any, dtype: DType, name: str) -> Array:
    """A Python number or list takes the type that the model wants, if that holds its values."""
    is_plain = isinstance(given, bool | int | float | list | tuple)
    try:
        array = np.asarray(given) if is_plain else as_array(given, quoted(name))
    except ValueError:
        raise InputError(f"the lists for {quoted(name)} differ in length") from None
    if is_plain and array.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            converted = array.astype(dtype)
        if dtype.kind == "f" or np.array_equal(converted, array):
            return converted
    if array.dtype.name != dtype.name:
        found = type_text(array.dtype, array.shape)
        raise InputError(f"{quoted(name)} is {dtype.name}, but the params give {found}")
    return array


def _element_type(port: TypeProto) -> DType:
    if not port.HasField("tensor_type"):
        kind = str(port.WhichOneof("value") or "untyped").removesuffix("_type")
        raise UnsupportedError(f"only tensors are supported, not {kind} values")
    dtype = dtype_of(port.tensor_type.elem_type)
    if dtype.name in FOUR_BITS:
        raise UnsupportedError(f"only weights can be {dtype.name}")
    return dtype


class Inputs:
    """Those that have no initializer."""

    def __init__(self, graph: GraphProto) -> None:
        stored = {text(each.name) for each in graph.initializer}
        ports = {text(port.name): port for port in graph.input if text(port.name) not in stored}
        if "" in ports:
            raise FormatError("an input has no name")
        self.names = list(ports)
        self.dtypes: dict[str, DType] = {}
        self.unsupported: dict[str, str] = {}
        """Why each of the others has no dtype."""
        for name, port in ports.items():
            try:
                self.dtypes[name] = _element_type(port.type)
            except UnsupportedError as error:
                self.unsupported[name] = str(error)
        self._ports: dict[str, ValueInfoProto] = {name: ports[name] for name in self.dtypes}

    def _named_sizes(self, given: Mapping[str, Shape]) -> dict[int | str, int]:
        """Axes with one name have one size. A batch is 1 unless it is given."""
        sizes: dict[int | str, int] = {}
        for name, port in self._ports.items():
            declared = _declared(port.type.tensor_type)
            if name not in given and declared:
                sizes.setdefault(declared[_batch_axis(declared)], 1)
        for name, shape in given.items():
            declared = _declared(self._ports[name].type.tensor_type)
            fits = len(shape) == len(declared) and all(
                isinstance(wanted, str) or wanted == size
                for wanted, size in zip(declared, shape, strict=True)
            )
            if self._ports[name].type.tensor_type.HasField("shape") and not fits:
                raise InputError(
                    f"the input {quoted(name)} has the shape {declared}, not {list(shape)}"
                )
            sizes.update(zip(declared, shape, strict=False))
        return {name: size for name, size in sizes.items() if isinstance(name, str) and name != "?"}

    def types(self, given: Mapping[str, Shape]) -> dict[str, TensorType]:
        given = {name: shape for name, shape in given.items() if name in self._ports}
        sizes, shapes, dynamic = self._named_sizes(given), dict(given), {}
        for name, port in self._ports.items():
            if name in given:
                continue
            declared = _declared(port.type.tensor_type)
            shape = [sizes.get(size, size) for size in declared]
            if shape and shape[_batch_axis(declared)] == "?":
                shape[_batch_axis(declared)] = 1
            if any(isinstance(size, str) for size in shape) or not port.type.tensor_type.HasField(
                "shape"
            ):
                dynamic[name] = shape or ["..."]
            shapes[name] = tuple(size for size in shape if isinstance(size, int))
        if dynamic:
            raise _dynamic_axes(dynamic)
        return {name: TensorType(shapes[name], self.dtypes[name]) for name in self._ports}


def _dynamic_axes(shapes: Mapping[str, Sequence[object]]) -> UnsupportedError:
    def sizes(shape: Sequence[object], separator: str) -> str:
        return separator.join(
            str(size) if isinstance(size, int) else quoted(size)[1:-1] for size in shape
        )

    python = ", ".join(f"{quoted(name)}: [{sizes(shape, ', ')}]" for name, shape in shapes.items())
    flags = " ".join(
        f"--shape {quoted(name)[1:-1]}={sizes(shape, ',')}" for name, shape in shapes.items()
    )
    return UnsupportedError(
        f"a dynamic axis of {listing(shapes)} is not the batch; give its size with "
        f"shapes={{{python}}}, or {flags}"
    )
