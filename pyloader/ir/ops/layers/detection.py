"""From a detector's scores to its boxes."""

from collections.abc import Sequence

from pyloader.ir.checks import of_rank, require, same_dtype
from pyloader.ir.kernels import attributes, kernel
from pyloader.ir.operator import Built, operator
from pyloader.ir.values import TensorType, Value

_MOST_DETECTIONS = 1 << 20


def _found_types(value: Value) -> Sequence[TensorType]:
    listed = TensorType(value.shape[:1], value.dtype)
    return [value.type, listed, listed, TensorType((1,), value.dtype)]


def _lower(value: Value) -> Value:
    attrs = attributes("detection", **value.attrs)
    return kernel("detect_boxes_f32", _found_types(value), *value.inputs, attrs)


@operator(types=["float32"], lower=_lower, outputs=_found_types)
def detect_boxes(
    offsets: Value,
    scores: Value,
    anchors: Value,
    *,
    classes: int,
    divisors: Sequence[float],
    least_score: float,
    most_overlap: float,
    most_boxes: int,
    classes_of_a_box: int = 1,
    most_of_a_class: int = 0,
) -> Built:
    """Decodes SSD's boxes, and keeps the best of those that overlap.

    The results are the boxes as (top, left, bottom, right), their classes, their scores and their
    number. The first three have `most_boxes * classes_of_a_box` rows, which are zero if unused.

    Args:
        offsets: a row for each anchor, which starts with (y, x, log height, log width) in units of
            the anchor's size, times `divisors`.
        scores: a row for each anchor, which ends with a score for each of the `classes`.
        anchors: rows of (y, x, height, width).
        most_overlap: a box is dropped if its intersection over union with a better one is larger.
        most_of_a_class: if positive, boxes compete only within a class. Otherwise they compete by
            their best class, and each is listed with its `classes_of_a_box` best.
    """
    same_dtype(offsets, scores, anchors)
    count, columns = of_rank(scores, 2, "the scores")
    rows, sides = of_rank(offsets, 2, "the offsets")
    require(
        count and rows == count and sides >= 4 and anchors.shape == (count, 4),
        f"offsets of {offsets.type} and scores of {scores.type} do not fit {anchors.type} anchors",
    )
    require(0 < classes <= columns, f"scores of {scores.type} do not fit {classes} classes")
    require(len(divisors) == 4 and all(divisors), f"cannot divide the offsets by {divisors}")
    require(0 < most_overlap <= 1, f"the overlap must be above 0 and up to 1, not {most_overlap}")
    places = most_boxes * classes_of_a_box
    require(
        classes_of_a_box > 0 and most_of_a_class >= 0 and 0 <= places <= _MOST_DETECTIONS,
        f"cannot list {most_boxes} boxes with {classes_of_a_box} classes each",
    )
    attrs = {
        "classes": int(classes),
        "divisors": tuple(map(float, divisors)),
        "least_score": float(least_score),
        "most_overlap": float(most_overlap),
        "most_boxes": int(most_boxes),
        "classes_of_a_box": int(classes_of_a_box),
        "most_of_a_class": int(most_of_a_class),
    }
    return [offsets, scores, anchors], TensorType((places, 4), offsets.dtype), attrs
