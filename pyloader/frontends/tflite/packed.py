"""Weights that a TFLite file stores in less room: with under 8 bits, or without their zeros."""

import math

import numpy as np

from pyloader.base.arrays import Array, Shape
from pyloader.base.errors import FormatError
from pyloader.frontends.tflite import schema
from pyloader.frontends.tflite.records import ReadAs, Record

_INDEX_VECTORS = {1: schema.Int32Vector, 2: schema.Uint16Vector, 3: schema.Uint8Vector}
_DENSE, _COMPRESSED = 0, 1


def widened(data: memoryview, bits: int) -> Array:
    """int8 values, from signed fields that fill each byte from its lowest bit up."""
    to_the_top = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
    raised = np.frombuffer(data, np.uint8)[:, np.newaxis] << to_the_top
    return np.asarray(raised.view(np.int8) >> (8 - bits)).reshape(-1)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise FormatError(f"the sparse tensor's {problem}")


def _index_vector(kind: int, read_as: ReadAs | None) -> Array:
    if read_as is None or kind not in _INDEX_VECTORS:
        raise FormatError("the sparse tensor's indices are missing")
    return np.array(read_as(_INDEX_VECTORS[kind]).values, np.int64)


def _axes(shape: Shape, sparsity: Record) -> list[tuple[int, int]]:
    """The length and the stride of each axis, and then of each axis within a block."""
    order, blocked = sparsity.traversal_order, sparsity.block_map
    count = len(shape) + len(blocked)
    _require(
        sorted(order) == list(range(count)) and len(sparsity.dim_metadata) == count,
        "axes do not fit its shape",
    )
    axes = [(length, math.prod(shape[axis + 1 :])) for axis, length in enumerate(shape)]
    _require(len(set(blocked) & set(range(len(shape)))) == len(blocked), "blocks name wrong axes")
    for inner, axis in enumerate(blocked, len(shape)):
        (length, stride), size = axes[axis], sparsity.dim_metadata[order.index(inner)].dense_size
        _require(size > 0 and length % size == 0, "blocks do not divide its shape")
        axes[axis] = length // size, stride * size
        axes.append((size, stride))
    return axes


def _listed(starts: Array, length: int, stride: int, level: Record) -> Array:
    segments = _index_vector(level.array_segments_type, level.array_segments)
    indices = _index_vector(level.array_indices_type, level.array_indices)
    counts = np.diff(segments)
    _require(
        len(segments) == len(starts) + 1
        and (segments[0], segments[-1]) == (0, len(indices))
        and np.all((counts >= 0) & (counts <= length)),
        "segments do not fit its indices",
    )
    _require(np.all((indices >= 0) & (indices < length)), "indices are outside its shape")
    return np.asarray(np.repeat(starts, counts) + indices * stride)


def sparse_places(shape: Shape, sparsity: Record) -> Array:
    """Where each stored value goes in the flattened tensor. Each level of the storage takes one
    axis, and has either all of its positions or a list of them for each place so far."""
    axes = _axes(shape, sparsity)
    places = np.zeros(0 if 0 in shape else 1, np.int64)
    for axis, level in zip(sparsity.traversal_order, sparsity.dim_metadata, strict=True):
        length, stride = axes[axis]
        if level.format == _COMPRESSED:
            places = _listed(places, length, stride, level)
            continue
        _require(level.format == _DENSE and level.dense_size == length, "axes do not fit its shape")
        if len(places):
            places = (places[:, np.newaxis] + np.arange(length) * stride).reshape(-1)
    return places
