"""The custom operator that ends the SSD models of TensorFlow's object detection API."""

import math

import numpy as np

from pyloader.base.errors import FormatError, UnsupportedError
from pyloader.frontends.tflite.converter import converts
from pyloader.frontends.tflite.node import Node
from pyloader.frontends.tflite.operators.flexbuffer import read_numbers
from pyloader.ir import ops
from pyloader.ir.checks import of_rank
from pyloader.ir.values import Value

_DEFAULTS = {"detections_per_class": 100, "use_regular_nms": 0}


def _floats(x: Value) -> Value:
    return x if x.dtype == np.float32 else ops.dequantize(x)


def _only_batch(x: Value, what: str) -> Value:
    if of_rank(x, 3, what)[0] != 1:
        raise UnsupportedError(f"{what} must be a batch of one, but are {x.type}")
    return ops.reshape(x, x.shape[1:])


@converts("TFLite_Detection_PostProcess", types=["float32", "int8", "uint8"])
def _detection(node: Node) -> list[Value]:
    """A custom operator. Rows past the last detection are zero."""
    options = _DEFAULTS | read_numbers(bytes(node.operator.custom_options))

    def number(name: str) -> float:
        if not math.isfinite(options.get(name, math.nan)):
            raise FormatError(f"its options need a number for {name}")
        return options[name]

    most_of_a_class = int(number("detections_per_class"))
    if number("use_regular_nms") and most_of_a_class <= 0:
        raise FormatError(f"detections_per_class must be positive, not {most_of_a_class}")
    found = ops.detect_boxes(
        _floats(_only_batch(node.input(0), "the boxes")),
        _floats(_only_batch(node.input(1), "the scores")),
        _floats(node.input(2)),
        classes=int(number("num_classes")),
        divisors=[number(f"{side}_scale") for side in "yxhw"],
        least_score=number("nms_score_threshold"),
        most_overlap=number("nms_iou_threshold"),
        most_boxes=int(number("max_detections")),
        classes_of_a_box=int(number("max_classes_per_detection")),
        most_of_a_class=most_of_a_class if number("use_regular_nms") else 0,
    )
    *listed, count = ops.results(found)
    return [*(ops.reshape(each, [1, *each.shape]) for each in listed), count]
