"""Turning a packer's `dynamic_axes` into a stage's records."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from pyloader.base.errors import InputError, UnsupportedError, listing, quoted
from pyloader.bundle.container import Port
from pyloader.bundle.file import Blob
from pyloader.bundle.stage import AXIS, BundleStage
from pyloader.runtime.inputs import positions

Axes: TypeAlias = Sequence[int] | Mapping[int, str]
DynamicAxes: TypeAlias = Sequence[int] | Mapping[str, Axes]
_MOST_SYMBOLS = 256


def _by_port(stage: BundleStage, axes: Any) -> dict[int, Any]:
    inputs, count = len(stage.inputs), len(stage.inputs) + len(stage.outputs)
    if not isinstance(axes, Mapping):
        return dict.fromkeys(range(count), axes)
    ports = {f"output{index}": inputs + index for index in range(len(stage.outputs))}
    ports |= {name: inputs + index for name, index in positions(stage.output_specs).items()}
    ports |= positions(stage.input_specs)
    # No alias hides a name.
    ports |= {port.name: inputs + index for index, port in enumerate(stage.outputs)}
    ports |= {port.name: index for index, port in enumerate(stage.inputs)}
    if unknown := [name for name in axes if name not in ports]:
        raise InputError(f"there is no input or output {listing(unknown)}, only {listing(ports)}")
    found = {ports[name]: value for name, value in axes.items()}
    if len(found) != len(axes):
        raise InputError("the dynamic axes name one input or output twice")
    return found


def _symbols(port: Port, axes: Any) -> dict[int, str]:
    if not isinstance(axes, Mapping | list | tuple):
        raise InputError(f"dynamic axes are a list, or names by axis, not {axes!r}")
    rank = len(port.shape)
    for axis in axes:
        if not isinstance(axis, int) or not -rank <= axis < rank:
            raise InputError(f"{quoted(port.name)} {list(port.shape)} has no axis {axis!r}")
    return {
        axis % rank: str(axes[axis]) if isinstance(axes, Mapping) else f"axis{axis}"
        for axis in axes
    }


def _fill(port: Port) -> int:
    if port.zero_point and port.dtype not in ("int8", "uint8"):
        raise UnsupportedError(
            f"{quoted(port.name)} is {port.dtype} with a zero point, and cannot be padded"
        )
    return (port.zero_point or 0) & 0xFF


def with_dynamic_axes(stage: BundleStage, axes: DynamicAxes) -> BundleStage:
    ports, records = [*stage.inputs, *stage.outputs], []
    symbols: dict[str, int] = {}
    for index, given in sorted(_by_port(stage, axes).items()):
        port, is_input = ports[index], index < len(stage.inputs)
        for axis, name in sorted(_symbols(port, given).items()):
            if not is_input and name not in symbols:
                raise InputError(
                    f"no input has the dynamic axis {quoted(name)} of {quoted(port.name)}"
                )
            symbol = symbols.setdefault(name, len(symbols))
            if symbol == _MOST_SYMBOLS:
                raise InputError(f"a stage has at most {_MOST_SYMBOLS} names of dynamic axes")
            records.append(AXIS.pack(index, axis, symbol, _fill(port) if is_input else 0))
    stage = stage.changed(dynamic=bool(records), axes=Blob(b"".join(records)))
    return stage.noting(symbols=list(symbols))
