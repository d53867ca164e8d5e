"""The options of TFLite_Detection_PostProcess, which are a FlexBuffer map."""

import contextlib

import pytest

import pyloader
from pyloader.frontends.tflite.operators.flexbuffer import read_numbers
from support import need_module
from support.tflite_builder import write_model
from support.tflite_cases.detection import detection
from support.tflite_cases.draw import Draw


def flexbuffers():
    return need_module("flatbuffers.flexbuffers")


@pytest.mark.parametrize("largest", [7, -300, 70000, 0.5, 0.1, -(2**40)])
def test_numbers_of_every_width_are_read(largest):
    numbers = {"largest": largest, "negative": -1, "flag": True}
    packed = flexbuffers().Dumps({**numbers, "text": "left out", "list": [1, 2]})
    assert read_numbers(bytes(packed)) == numbers


def test_numbers_outside_the_map_are_read():
    builder = flexbuffers().Builder()
    with builder.Map():
        builder.IndirectFloat("real", 0.1)
        builder.IndirectInt("signed", -70000)
        builder.IndirectUInt("unsigned", 200)
    assert read_numbers(bytes(builder.Finish())) == {"real": 0.1, "signed": -70000, "unsigned": 200}


def test_damage_raises_nothing_but_a_format_error():
    whole = bytes(flexbuffers().Dumps({"a": 1.5, "b": 3}))
    for place in range(len(whole)):
        with pytest.raises(pyloader.FormatError, match="FlexBuffer"):
            read_numbers(whole[place + 1 :])
        for byte in range(256):
            with contextlib.suppress(pyloader.FormatError):
                read_numbers(whole[:place] + bytes([byte]) + whole[place + 1 :])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"y_scale": None}, "need a number for y_scale"),
        ({"max_detections": float("inf")}, "need a number for max_detections"),
        ({"max_detections": 2**40}, "cannot list"),
        ({"num_classes": 99}, "do not fit 99 classes"),
        ({"nms_iou_threshold": 0}, "the overlap must be above 0"),
        ({"use_regular_nms": True, "detections_per_class": 0}, "must be positive"),
    ],
)
def test_wrong_options_are_refused(changes, words):
    operator = detection(Draw(0, "float32"), "TFLite_Detection_PostProcess")
    options = flexbuffers().Loads(operator.custom_options) | changes
    operator.custom_options = bytes(flexbuffers().Dumps(options))
    with pytest.raises(pyloader.FormatError, match=words):
        pyloader.from_tflite(write_model([operator]))
