"""ONNX's own node tests."""

import pickle
import warnings
from functools import cache

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

from pyloader.toolchain.cache import cached_build


def _pickled_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return pickle.dumps(collect_testcases(None))


@cache
def backend_cases():
    """ONNX computes every answer first, which is slow, so the processes of a run share them."""
    versions = [onnx.__version__, np.__version__]
    return pickle.loads(cached_build(_pickled_cases, versions, [], ".cases"))


def as_array(given):
    return onnx.numpy_helper.to_array(given) if isinstance(given, onnx.TensorProto) else given
