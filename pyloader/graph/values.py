"""Values, their types, and the graphs that they form. All are immutable."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pyloader._arrays import Array, DType, Shape, type_text
from pyloader._errors import InputError, listing, printable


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
        scales = np.asarray(scale, np.float64).reshape(-1)
        if not scales.size or not (np.isfinite(scales) & (scales > 0)).all():
            raise InputError("a quantization scale must be positive and finite")
        if scales.size > 1 and axis is None:
            raise InputError("several scales need an axis")
        vars(self).update(
            scales=tuple(scales.tolist()),
            zero_point=int(zero_point),
            axis=axis if scales.size > 1 else None,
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


@dataclass(frozen=True)
class TensorType:
    shape: Shape
    dtype: DType
    quantization: Quantization | None = None

    def __post_init__(self) -> None:
        vars(self).update(shape=tuple(map(int, self.shape)), dtype=np.dtype(self.dtype))
        shape, quantization = self.shape, self.quantization
        if len(shape) > 32 or min(shape, default=0) < 0 or math.prod(filter(None, shape)) > 2**40:
            raise InputError(f"{list(shape[:40])} is not a valid shape")
        if quantization is None:
            return
        if self.dtype.kind not in "iu":
            raise InputError(f"{self.dtype.name} cannot be quantized")
        bound = 1 << (8 * self.dtype.itemsize - (self.dtype.kind == "i"))
        if not (-bound if self.dtype.kind == "i" else 0) <= quantization.zero_point < bound:
            raise InputError(
                f"the zero point {quantization.zero_point} is outside {self.dtype.name}"
            )
        axis = quantization.axis
        if axis is not None and not (
            0 <= axis < len(shape) and shape[axis] == len(quantization.scales)
        ):
            raise InputError(
                f"{len(quantization.scales)} scales do not fit axis {axis} of {list(shape)}"
            )

    def __str__(self) -> str:
        quantization = (
            f" {self.quantization}".replace("Quantization", "q") if self.quantization else ""
        )
        return type_text(self.dtype, self.shape) + quantization


@dataclass(frozen=True, eq=False, repr=False)
class Value:
    """The result of one operator. Make values with the functions of `pyloader.graph`."""

    op: str
    inputs: tuple["Value", ...]
    type: TensorType
    attrs: Mapping[str, Any] = field(default_factory=dict)
    name: str = ""
    data: Array | None = None
    """A constant's read-only array."""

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
        return replace(self, name=name)

    def __repr__(self) -> str:
        name = f" '{printable(self.name)}'" if self.name else ""
        return f"<{self.op}{name}: {self.type}>"


def in_order(outputs: Iterable[Value], known: Iterable[Value] = ()) -> list[Value]:
    """Every value that the outputs need, each after its inputs. It does not recurse."""
    order = dict.fromkeys(known)
    pending = [(value, False) for value in reversed(list(outputs))]
    while pending:
        value, expanded = pending.pop()
        if expanded:
            order[value] = None
        elif value not in order:
            pending.append((value, True))
            pending += ((source, False) for source in reversed(value.inputs))
    return list(order)


class Graph:
    """What `outputs` (a value, a list, or a dict by name) are computed from.

    `inputs` fixes their order, and may hold some that nothing uses.
    """

    def __init__(
        self,
        outputs: Value | Sequence[Value] | Mapping[str, Value],
        inputs: Sequence[Value] | None = None,
        output_names: Sequence[str] | None = None,
    ) -> None:
        if isinstance(outputs, Mapping):
            output_names = list(outputs)
            outputs = list(outputs.values())
        self.outputs = (outputs,) if isinstance(outputs, Value) else tuple(outputs)
        default_names = (value.name or f"output{i}" for i, value in enumerate(self.outputs))
        self.output_names = tuple(output_names or default_names)
        self.values = tuple(in_order(self.outputs, inputs or ()))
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
        """What uses each value. None stands for the graph's outputs."""
        users: dict[Value, list[Value | None]] = {value: [] for value in self.values}
        for value in self.values:
            for source in value.inputs:
                users[source].append(value)
        for value in self.outputs:
            users[value].append(None)
        return users

    @cached_property
    def _labels(self) -> dict[Value, str]:
        numbered = (value for value in self.values if value.op != "input")
        labels = {value: f"%{number}" for number, value in enumerate(numbered)}
        return labels | {value: f"%{printable(value.name)}" for value in self.inputs}

    def _transformed(
        self, change: Callable[[Value, Value, Mapping[Value, Value]], Value]
    ) -> "Graph":
        """Calls `change(old, old with its new inputs, the new values so far)` for each value in
        order."""
        new: dict[Value, Value] = {}
        for old in self.values:
            inputs = tuple(new[source] for source in old.inputs)
            new[old] = change(
                old, old if inputs == old.inputs else replace(old, inputs=inputs), new
            )
        kept = [new[value] for value in self.inputs if new[value].op == "input"]
        return Graph([new[value] for value in self.outputs], kept, self.output_names)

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
