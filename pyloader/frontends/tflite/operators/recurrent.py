"""Layers that keep their state in variable tensors."""

from collections.abc import Sequence

import numpy as np

from pyloader.base.errors import FormatError, UnsupportedError
from pyloader.frontends.tflite.converter import converts
from pyloader.frontends.tflite.node import Node, activated
from pyloader.frontends.tflite.records import BOOL, FLOAT, INT8, INT32
from pyloader.frontends.tflite.schema import Options
from pyloader.ir import ops
from pyloader.ir.checks import of_rank, quantization_of, require
from pyloader.ir.kernels import zero_point
from pyloader.ir.values import Value

_LSTM = Options(
    "UnidirectionalSequenceLSTMOptions",
    71,
    fused_activation_function=INT8,
    cell_clip=FLOAT,
    proj_clip=None,
    time_major=BOOL,
    asymmetric_quantize_inputs=None,
    diagonal_recurrent_tensors=BOOL,
)
_SVDF = Options("SVDFOptions", 6, rank=INT32, fused_activation_function=INT8)

_TANH = 4
# An LSTM's inputs. Each set of gates is listed in our order: input, output, forget, candidate.
_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES = (1, 4, 2, 3), (5, 8, 6, 7), (12, 15, 13, 14)
_PEEPHOLES, _PROJECTION, _NORMALIZATION = (9, 11, 10), (16, 17), (20, 21, 22, 23)
_HIDDEN, _CELL = 18, 19
_SVDF_BIAS, _SVDF_STATE = 3, 4


def _as_floats(weights: Value) -> Value:
    # Early converters labelled int8 weights as uint8, so those do not mean what they say.
    if weights.dtype == np.uint8 or zero_point(weights):
        raise UnsupportedError("compressed weights must be int8, with no zero point")
    return weights if weights.dtype == np.float32 else ops.dequantize(weights)


def _refuse_variants(node: Node, is_float: bool) -> None:
    def has(indices: Sequence[int]) -> bool:
        return any(node.optional(index) is not None for index in indices)

    variants = {
        "no input gate": not has(_WEIGHTS[:1]),
        "peepholes on integers": has(_PEEPHOLES) and not is_float,
        "a projection": has(_PROJECTION),
        "layer normalization": has(_NORMALIZATION),
        "diagonal recurrent weights": node.options.diagonal_recurrent_tensors,
        "an activation other than TANH": node.options.fused_activation_function != _TANH,
    }
    if found := [words for words, applies in variants.items() if applies]:
        raise UnsupportedError(f"an LSTM with {' and '.join(found)} is not supported")


def _gates(node: Node, indices: Sequence[int]) -> list[Value]:
    parts = [node.input(index) for index in indices]
    if len({part.shape for part in parts}) > 1:
        raise FormatError(f"the inputs {sorted(indices)} must have one shape")
    return parts


def _joined_floats(node: Node, indices: Sequence[int]) -> Value:
    return ops.concatenate(*map(_as_floats, _gates(node, indices)), axis=0)


def _symmetric_scale(weights: Value) -> float:
    quantization = quantization_of(weights)
    if quantization.axis is not None or quantization.zero_point:
        raise UnsupportedError(f"the weights must have one scale and no zero point: {weights.type}")
    return quantization.scale


def _joined_integers(node: Node, indices: Sequence[int]) -> tuple[Value, list[float]]:
    parts = _gates(node, indices)
    joined = ops.concatenate(*(ops.reinterpret(part, None) for part in parts), axis=0)
    return joined, list(map(_symmetric_scale, parts))


def _state(node: Node, index: int, batches: int) -> Value:
    """Its stored shape holds the stored batch size."""
    state = node.input(index)
    require(
        not node.resized or state.shape[:1] == (batches,),
        f"the model fixes its state at {state.type}, which does not fit {batches} batches",
    )
    return state


@converts("UNIDIRECTIONAL_SEQUENCE_LSTM", _LSTM, types=["float32", "int8", "int16"])
def _lstm(node: Node) -> Value:
    """With all four gates and TANH, and no projection or normalization. Peepholes need floats."""
    x, time_major = node.input(), node.options.time_major
    is_float = x.dtype == np.float32
    _refuse_variants(node, is_float)
    batches = of_rank(x, 3)[1 if time_major else 0]
    states = [_state(node, index, batches) for index in (_HIDDEN, _CELL)]
    options = {"time_major": time_major, "cell_clip": max(node.options.cell_clip, 0.0)}
    if is_float:
        w, r, bias = (_joined_floats(node, at) for at in (_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES))
        peepholes = (
            _joined_floats(node, _PEEPHOLES) if any(map(node.optional, _PEEPHOLES)) else None
        )
        layer = ops.lstm(x, w, r, bias, peepholes, *states, **options)
    else:
        w, w_scales = _joined_integers(node, _WEIGHTS)
        r, r_scales = _joined_integers(node, _RECURRENT_WEIGHTS)
        bias = ops.concatenate(*_gates(node, _BIASES), axis=0)
        if x.dtype == np.int16 and bias.dtype == np.int32:
            bias = ops.cast(bias, "int64")
        layer = ops.integer_lstm(
            x, w, r, bias, *states, w_scales=w_scales, r_scales=r_scales, **options
        )
    y, hidden, cell = ops.results(layer)
    node.update(_HIDDEN, hidden)
    node.update(_CELL, cell)
    return y


@converts("SVDF", _SVDF)
def _svdf(node: Node) -> Value:
    """As in TFLite Micro, int8 ignores the fused activation."""
    x, weights, rank = node.input(), [node.input(1), node.input(2)], node.options.rank
    is_float = x.dtype == np.float32
    filters = of_rank(weights[0], 2, "the feature weights")[0]
    if rank <= 0 or filters % rank:
        raise FormatError(f"the rank {rank} does not divide its {filters} filters")
    bias = node.optional(_SVDF_BIAS)
    if bias is None:
        bias = ops.constant(np.zeros(filters // rank, np.float32 if is_float else np.int32))
    if bias.shape != (filters // rank,):
        raise FormatError(f"a bias of {bias.type} does not fit {filters // rank} units")
    feature_weights, time_weights = map(_as_floats, weights) if is_float else weights
    state = _state(node, _SVDF_STATE, of_rank(x, 2)[0])
    layer = ops.svdf(x, feature_weights, time_weights, bias, state, node.result_quantization())
    node.update(_SVDF_STATE, ops.result(layer, 1))
    return activated(layer, node.options.fused_activation_function) if is_float else layer
