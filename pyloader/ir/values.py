"""Values, their types, and the graphs that they form. All are immutable."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pyloader.base.arrays import Array, DType, Shape, dtype_name, is_immutable, type_text
from pyloader.base.errors import InputError, listing, printable


@dataclass(frozen=True, init=False, repr=False)
class Quantization:
    """real value = scale * (stored value - zero_point). With `axis`, there is a scale for each
    channel."""

    scales: tuple[float, ...]
    zero_point: int
    axis: int | None

    def __init__(
        self, scale: float | Sequence[float] | Array, zero_point: int = 0, axis: int | None = None
    ) -> None:
        if type(scale) is list:
            scales = tuple(map(float, scale))
        else:
            scales = tuple(np.asarray(scale, np.float64).reshape(-1).tolist())
        # A NaN or an infinity shows in the sum.
        if not scales or min(scales) <= 0 or not math.isfinite(sum(scales)):
            raise InputError("a quantization scale must be positive and finite")
        if len(scales) > 1 and axis is None:
            raise InputError("several scales need an axis")
        vars(self).update(
            scales=scales, zero_point=int(zero_point), axis=axis if len(scales) > 1 else None
        )

    @property
    def scale(self) -> float:
        if self.axis is not None:
            raise InputError(
                "this operator needs one scale for the whole tensor, not one for each channel"
            )
        return self.scales[0]

    def __repr__(self) -> str:
        if self.axis is None:
            return f"Quantization({self.scale:.6g}, {self.zero_point})"
        return f"Quantization({len(self.scales)} scales, {self.zero_point}, axis={self.axis})"


def _check_quantization(shape: Shape, dtype: DType, quantization: Quantization) -> None:
    if dtype.kind not in "iu":
        raise InputError(f"{dtype.name} cannot be quantized")
    count = 1 << (8 * dtype.itemsize)
    least = -count // 2 if dtype.kind == "i" else 0
    if not least <= quantization.zero_point < least + count:
        raise InputError(f"the zero point {quantization.zero_point} is outside {dtype.name}")
    axis, channels = quantization.axis, len(quantization.scales)
    if axis is not None and not (0 <= axis < len(shape) and shape[axis] == channels):
        raise InputError(f"{channels} scales do not fit axis {axis} of {list(shape)}")


# A large model makes these by the hundred thousand, and a frozen dataclass's own __init__ is slow.


@dataclass(frozen=True, init=False)
class TensorType:
    shape: Shape
    dtype: DType
    quantization: Quantization | None = None

    def __init__(
        self, shape: Shape, dtype: DType, quantization: Quantization | None = None
    ) -> None:
        shape, dtype = tuple(map(int, shape)), np.dtype(dtype)
        if shape and (len(shape) > 32 or min(shape) < 0 or math.prod(filter(None, shape)) > 2**40):
            raise InputError(f"{list(shape[:40])} is not a valid shape")
        if quantization is not None:
            _check_quantization(shape, dtype, quantization)
        vars(self).update(shape=shape, dtype=dtype, quantization=quantization)

    @property
    def dtype_name(self) -> str:
        return dtype_name(self.dtype)

    def __str__(self) -> str:
        quantization = (
            f" {self.quantization}".replace("Quantization", "q") if self.quantization else ""
        )
        return type_text(self.dtype, self.shape) + quantization


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Value:
    """The result of one operator. Make values with the functions of `pyloader.graph`."""

    op: str
    inputs: tuple["Value", ...]
    type: TensorType
    attrs: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""
    data: Array | None = None
    """A constant's read-only array."""

    def __init__(
        self,
        op: str,
        inputs: tuple["Value", ...],
        type: TensorType,
        attrs: Mapping[str, Any] | None = None,
        name: str = "",
        data: Array | None = None,
    ) -> None:
        vars(self).update(op=op, inputs=inputs, type=type, attrs=attrs or {}, name=name, data=data)

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def quantization(self) -> Quantization | None:
        return self.type.quantization

    def named(self, name: str) -> "Value":
        return Value(self.op, self.inputs, self.type, self.attrs, name, self.data)

    def _with_inputs(self, inputs: tuple["Value", ...]) -> "Value":
        if inputs == self.inputs:
            return self
        return Value(self.op, inputs, self.type, self.attrs, self.name, self.data)

    def __repr__(self) -> str:
        name = f" '{printable(self.name)}'" if self.name else ""
        return f"<{self.op}{name}: {self.type}>"


def frozen(array: Array) -> Array:
    """For a constant: the array itself if nothing can change it, or else a read-only copy."""
    if not (is_immutable(array) and array.dtype.isnative):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
        array.flags.writeable = False
    return array


def in_order(outputs: Iterable[Value], known: Iterable[Value] = ()) -> list[Value]:
    """Every value that the outputs need, each after its inputs. It does not recurse."""
    order = dict.fromkeys(known)
    for output in outputs:
        # Each value on the way down, with the inputs that it has yet to look at.
        path = [(output, iter(output.inputs))] if output not in order else []
        while path:
            for source in path[-1][1]:
                if not source.inputs:
                    order[source] = None
                elif source not in order:
                    path.append((source, iter(source.inputs)))
                    break
            else:
                order[path.pop()[0]] = None
    return list(order)


@dataclass(frozen=True)
class Aliases:
    """Second names for a graph's ports, such as those of a TFLite signature."""

    inputs: Mapping[str, str] = field(default_factory=dict)
    """By the input's own name."""
    outputs: Mapping[int, str] = field(default_factory=dict)
    """By position."""
    float_layers: Mapping[str, str] = field(default_factory=dict)
    """In a quantized model, why each layer that is float stays so, by its name."""


def name_if_new(value: Value, name: str) -> None:
    """For an importer, whose converter has just made the value. `named` would make a copy, and
    whatever already uses the value would then compute it a second time."""
    if not value.name:
        vars(value)["name"] = name


class Graph:
    """What `outputs` (a value, a list, or a dict by name) are computed from.

    `inputs` fixes their order, and may hold some that nothing uses. `updates` gives, for each
    `variable`, what a run leaves in it.
    """

    def __init__(
        self,
        outputs: Value | Sequence[Value] | Mapping[str, Value],
        inputs: Sequence[Value] | None = None,
        output_names: Sequence[str] | None = None,
        *,
        updates: Mapping[Value, Value] | None = None,
        aliases: Aliases | None = None,
    ) -> None:
        self.aliases = aliases or Aliases()
        if isinstance(outputs, Mapping):
            output_names = list(outputs)
            outputs = list(outputs.values())
        self.outputs = (outputs,) if isinstance(outputs, Value) else tuple(outputs)
        default_names = (value.name or f"output{i}" for i, value in enumerate(self.outputs))
        self.output_names = tuple(output_names or default_names)
        self.updates = dict(updates or {})
        for variable, value in self.updates.items():
            if variable.op != "variable":
                raise InputError(f"only a variable can be updated, not {variable}")
            if (variable.shape, variable.dtype) != (value.shape, value.dtype):
                raise InputError(f"{variable} cannot be updated with {value.type}")
        needed = [*self.outputs, *self.updates.values(), *self.updates]
        self.values = tuple(in_order(needed, inputs or ()))
        """Inputs, constants and operators, each after what it uses."""
        self.inputs = tuple(value for value in self.values if value.op == "input")
        if inputs is not None and tuple(inputs) != self.inputs:
            raise InputError(
                "`inputs` must list each of the graph's inputs once: "
                f"{listing(v.name for v in self.inputs)}"
            )
        if len({value.name for value in self.inputs}) < len(self.inputs):
            raise InputError(f"two inputs share a name: {listing(v.name for v in self.inputs)}")
        if len(self.output_names) != len(self.outputs):
            raise InputError(
                f"{len(self.output_names)} names were given for {len(self.outputs)} outputs"
            )

    @cached_property
    def users(self) -> Mapping[Value, Sequence[Value | None]]:
        """What uses each value. None stands for the graph's outputs and updates."""
        users: dict[Value, list[Value | None]] = {value: [] for value in self.values}
        for value in self.values:
            for source in value.inputs:
                users[source].append(value)
        for value in (*self.outputs, *self.updates.values()):
            users[value].append(None)
        return users

    @cached_property
    def _labels(self) -> dict[Value, str]:
        numbered = (value for value in self.values if value.op != "input")
        labels = {value: f"%{number}" for number, value in enumerate(numbered)}
        return labels | {value: f"%{printable(value.name)}" for value in self.inputs}

    def _transformed(
        self,
        change: Callable[[Value, Value, Mapping[Value, Value]], Value],
        more_inputs: Sequence[Value] = (),
    ) -> "Graph":
        """Calls `change(old, old with its new inputs, the new values so far)` for each value in
        order."""
        new: dict[Value, Value] = {}
        for old in self.values:
            current = (
                old._with_inputs(tuple(map(new.__getitem__, old.inputs))) if old.inputs else old
            )
            new[old] = change(old, current, new)
        kept = [new[value] for value in self.inputs if new[value].op == "input"]
        updates = {new[variable]: new[value] for variable, value in self.updates.items()}
        return Graph(
            [new[value] for value in self.outputs],
            [*kept, *more_inputs],
            self.output_names,
            updates=updates,
            aliases=self.aliases,
        )

    def _with_results(self, outputs: Sequence[Value], updates: Mapping[Value, Value]) -> "Graph":
        return Graph(outputs, self.inputs, self.output_names, updates=updates, aliases=self.aliases)

    def _substituted(
        self, replacements: Mapping[Value, Value], more_inputs: Sequence[Value] = ()
    ) -> "Graph":
        return self._transformed(
            lambda old, current, _: replacements.get(old, current), more_inputs
        )

    def _line(self, value: Value) -> str:
        if value.data is not None:
            arguments = [str(value.data.tolist())] if value.data.size <= 8 else []
        else:
            arguments = [self._labels[source] for source in value.inputs]
            attrs = {
                k: v
                for k, v in value.attrs.items()
                if v is not None and k not in ("quantization", "types")
            }
            arguments += (f"{key}={attr!r}" for key, attr in attrs.items())
        comment = f"  # {value.name}" if value.name else ""
        return printable(
            f"{self._labels[value]} = {value.op}({', '.join(arguments)}): {value.type}{comment}"
        )

    def __str__(self) -> str:
        inputs = ", ".join(f"{self._labels[value]}: {value.type}" for value in self.inputs)
        lines = [self._line(value) for value in self.values if value.op != "input"]
        for variable, value in self.updates.items():
            lines.append(f"update {self._labels[variable]} to {self._labels[value]}")
        outputs = zip(self.output_names, self.outputs, strict=True)
        lines.append(
            "return "
            + ", ".join(f"{printable(name)}={self._labels[value]}" for name, value in outputs)
        )
        return "\n  ".join([f"graph({inputs}):", *lines])

    def __repr__(self) -> str:
        return (
            f"<Graph of {len(self.inputs)} inputs, {len(self.values)} values and "
            f"{len(self.outputs)} outputs>"
        )
