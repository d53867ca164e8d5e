"""Cutting channels out of a package, and the record that gives the whole model back."""

import base64
import zlib
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from pyloader.base.arrays import Array, DType
from pyloader.base.errors import FormatError
from pyloader.bundle.channels.network import Network
from pyloader.bundle.channels.steps import Masks, Step
from pyloader.package.package import Package

LAYOUT = "dead_channels"
"""The record's key and layout, among a stage's "derived" metadata."""
_MARK = "live channels "
"""How the name of a cut weight starts."""


class Removal(NamedTuple):
    package: Package
    record: dict[str, Any]


def is_cut(weight: str) -> bool:
    return weight.startswith(_MARK)


def _packed(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 9)).decode()


def _unpacked(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))


def _spread(cut: Array, shape: Sequence[int], kept: Sequence[Sequence[int] | None]) -> Array:
    """The bytes of a weight of this shape, with `cut` at the kept indices and zeros elsewhere."""
    whole = np.zeros(shape, cut.dtype.newbyteorder("<"))
    indices = (range(n) if some is None else some for n, some in zip(shape, kept, strict=True))
    whole[np.ix_(*indices)] = cut
    return whole.reshape(-1).view(np.uint8)


def _weight_record(whole: Array, name: str, cut: Array, kept: Mapping[int, Array]) -> Any:
    """It holds only how the weight differs from what the stage has, which is mostly zeros."""
    stored = whole.astype(whole.dtype.newbyteorder("<"), order="C").reshape(-1).view(np.uint8)
    record: dict[str, Any] = {"dtype": whole.dtype.name, "shape": whole.shape}
    axes = range(whole.ndim)
    if cut.shape == tuple(kept[a].sum() if a in kept else whole.shape[a] for a in axes):
        indices = [np.flatnonzero(kept[a]).tolist() if a in kept else None for a in axes]
        stored = stored ^ _spread(cut, whole.shape, indices)
        record |= {"cut": name, "kept": indices}
    return record | {"rest": _packed(stored.tobytes())}


def removed(network: Network, steps: Sequence[Step], kept: Masks) -> Removal:
    """It changes the network."""
    weights: dict[str, Any] = {}
    taken = {tensor.name for tensor in network.arguments}
    names = (name for number in count() if (name := f"{_MARK}{number}") not in taken)
    for step in steps:
        if all(kept[tensor].all() for tensor in (*step.operands, step.y)):
            continue
        for position, change in step.changes(kept).items():
            old = step.constant(position)
            if np.array_equal(old, change.data):
                continue
            name = next(names)
            weights[step.call.inputs[position].name] = _weight_record(old, name, *change)
            step.call.inputs[position] = network.new_weight(name, change.data)
    for tensor, mask in kept.items():
        if not mask.all():
            tensor.shape = (*tensor.shape[:-1], int(mask.sum()))
    record = {
        "layout": LAYOUT,
        "from": [t.name for t in network.arguments if t.name in network.package.params],
        "graph": _packed(network.package.graph_json),
        "weights": weights,
    }
    return Removal(network.written(), record)


def _whole_weight(record: Mapping[str, Any], params: Mapping[str, Array]) -> Array:
    stored: Array = np.frombuffer(_unpacked(record["rest"]), np.uint8)
    dtype: DType = np.dtype(record["dtype"]).newbyteorder("<")
    # This checks the shape before anything of its size is made.
    shape = stored.view(dtype).reshape(record["shape"]).shape
    if "cut" in record:
        stored = stored ^ _spread(params[record["cut"]], shape, record["kept"])
    return stored.view(dtype).reshape(shape)


def restored(record: Any, params: Mapping[str, Array]) -> tuple[bytes, dict[str, Array]]:
    """The whole model's graph JSON and weights, from the plain weights of the cut one."""
    try:
        whole = {**params, **{n: _whole_weight(r, params) for n, r in record["weights"].items()}}
        return _unpacked(record["graph"]), {name: whole[name] for name in record["from"]}
    except (AttributeError, LookupError, TypeError, ValueError, zlib.error):
        raise FormatError("the stage's record of its dead channels is not valid") from None
