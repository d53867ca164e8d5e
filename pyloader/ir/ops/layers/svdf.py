"""A layer that remembers features of its last inputs: a low-rank filter over time."""

from pyloader.ir.checks import REAL, of_dtype, of_rank, output_quantization, require, same_dtype
from pyloader.ir.fixed_point import scale_fields
from pyloader.ir.kernels import attributes, kernel, output_range, scale, zero_point
from pyloader.ir.operator import Built, operator
from pyloader.ir.ops.layers.recurrent import of_shape, with_last_state
from pyloader.ir.values import Quantization, TensorType, Value


def _factor(a: Value, b: Value, result: Value) -> dict[str, int]:
    return scale_fields(scale(a) * scale(b) / scale(result))


def _lower(value: Value) -> Value:
    x, feature_weights, time_weights, _, state = value.inputs
    if x.dtype.kind == "f":
        return kernel("svdf_f32", with_last_state(value), *value.inputs)
    attrs = attributes(
        "svdf_s8",
        input_zero_point=zero_point(x),
        state_zero_point=zero_point(state),
        to_state=_factor(x, feature_weights, state),
        to_output=_factor(state, time_weights, value),
        range=output_range(value),
    )
    return kernel("svdf_s8", with_last_state(value), *value.inputs, attrs)


@operator(types=REAL, lower=_lower, outputs=with_last_state)
def svdf(
    x: Value,
    feature_weights: Value,
    time_weights: Value,
    bias: Value,
    state: Value,
    quantization: Quantization | None = None,
) -> Built:
    """Each filter takes a feature of `x`, adds it to its memory and weighs that. A unit is the sum
    of its bias and of filters / units consecutive filters. The results are (y, state).

    Args:
        x: [batches, depth].
        feature_weights: [filters, depth].
        time_weights: [filters, memory], the oldest first. Under int8, they are int16 or int8.
        bias: [units].
        state: [batches, filters * memory], of the time weights' type.
    """
    batches, depth = of_rank(x, 2)
    filters, memory = of_rank(time_weights, 2, "the time weights")
    (units,) = of_rank(bias, 1, "the bias")
    require(
        filters and memory and units and filters % units == 0,
        f"time weights of {time_weights.type} do not fit {units} units",
    )
    same_dtype(x, of_shape(feature_weights, (filters, depth), "the feature weights"))
    same_dtype(time_weights, of_shape(state, (batches, filters * memory), "the state"))
    inputs = [x, feature_weights, time_weights, bias, state]
    if x.dtype.kind == "f":
        same_dtype(*inputs)
    else:
        of_dtype(state, "int16", "int8")
        of_dtype(bias, "int32")
    result = output_quantization(quantization, x, feature_weights, time_weights, state)
    return inputs, TensorType((batches, units), x.dtype, result), {"quantization": result}
