"""The custom operator that ends SSD models."""

from dataclasses import replace

import numpy as np

from support import need_module
from support.tflite_builder import Operator, Tensor, run_litert


def _only_what_is_written(options):
    """LiteRT leaves the other rows as it finds them."""
    rows_of_a_box = 1 if options["use_regular_nms"] else options["max_classes_per_detection"]

    def run(model, inputs):
        *listed, count = run_litert(model, inputs)
        box, rank = np.divmod(np.arange(listed[0].shape[1]), rows_of_a_box)
        for output in listed:
            output[:, (box >= count[0]) | (rank >= options["num_classes"])] = 0
        return [*listed, count]

    return run


def _stored(draw, real, scale, zero_point=0):
    """An input, fed with these numbers."""
    if draw.dtype == "float32":
        return Tensor(real.shape, "float32", fed=real.astype("f"))
    stored = np.clip(np.round(real / scale) + zero_point, 0, 255).astype(np.uint8)
    return Tensor(real.shape, "uint8", (scale,), zero_point, fed=stored)


def detection(draw, name):
    count, classes = draw.one_of(1, 7, draw.between(8, 200)), draw.one_of(1, 3, draw.between(2, 20))
    options = {
        "num_classes": classes,
        "max_detections": draw.between(1, 12),
        "max_classes_per_detection": draw.one_of(1, 1, 2, 4),
        "detections_per_class": draw.one_of(1, 3, 100),
        "use_regular_nms": draw.chance(),
        "nms_score_threshold": draw.one_of(0.0, 0.5, 0.875),
        "nms_iou_threshold": draw.one_of(0.1, 0.3, 0.6, 1.0),
        **{f"{side}_scale": draw.one_of(5.0, 10.0, 7.5) for side in "yxhw"},
    }
    draw.reference = _only_what_is_written(options)
    # Boxes tie, but not the classes of one box: LiteRT's order of those is left to its C++ library.
    levels = np.tile(np.arange(32) / 32, (1, count, 1))
    scores = draw.random.permuted(levels, axis=2)[..., : classes + draw.chance()]
    offsets = draw.random.normal(0, 2, (1, count, draw.one_of(4, 4, 10)))
    anchors = _stored(draw, draw.random.uniform(0.1, 0.9, (count, 4)), 0.004)
    inputs = [
        _stored(draw, offsets, 0.07, 140),
        _stored(draw, scores, 1 / 256),
        replace(anchors, data=anchors.fed),
    ]
    packed = need_module("flatbuffers.flexbuffers").Dumps(options)
    outputs = [Tensor((), "float32") for _ in range(4)]
    return Operator(name, inputs, outputs, custom_options=bytes(packed))


GENERATORS = {"TFLite_Detection_PostProcess": detection}
DTYPES = {"TFLite_Detection_PostProcess": ("float32", "uint8")}
