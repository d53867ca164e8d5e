"""ONNX's own node tests."""

import warnings
from functools import cache

import onnx
from onnx.backend.test.case.node import collect_testcases


@cache
def backend_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def as_array(given):
    return onnx.numpy_helper.to_array(given) if isinstance(given, onnx.TensorProto) else given
