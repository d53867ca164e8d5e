"""ONNX Runtime as the oracle."""

import numpy as np

from support import need_module


def oracle_outputs(data, feed, optimised=False, exact_sums=False):
    """Unless `optimised`, it computes each node as the file has it."""
    runtime = need_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if exact_sums:
        # Its sums of 8-bit products otherwise saturate at 16 bits on some CPUs.
        options.add_session_config_entry("session.x64quantprecision", "1")
    if not optimised:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return runtime.InferenceSession(data, options).run(None, feed)


def assert_close(actual, expected, share=1e-4, floor=0):
    """Floats are within this share of each output's largest value, or within `floor`."""
    assert [(a.dtype, a.shape) for a in actual] == [(e.dtype, e.shape) for e in expected]
    for got, wanted in zip(actual, expected, strict=True):
        if wanted.dtype.kind == "f":
            tolerance = max(share * np.abs(wanted).max(initial=0), floor)
            np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance, equal_nan=False)
        else:
            np.testing.assert_array_equal(got, wanted)
