"""Plans for devices, run as firmware runs them: with no heap, in an arena of the stated size."""

import numpy as np

from pyloader.api.pack_options import PackOptions
from pyloader.api.packing import build_bundle
from pyloader.runtime.functions import FunctionTable
from pyloader.runtime.native import Outcome, ffi, lib

# Every plan that a device may get. A row here puts a plan through all the tests of plans.
DEVICE_PLANS = {
    "default": {"target": "cortex-m4"},
    "reusing inputs": {"target": "cortex-m4", "reuse_inputs": True},
    "row by row": {"target": "cortex-m4", "reuse_inputs": True, "optimize": "ram"},
}
# The same kernels with every tensor apart, which the others must agree with.
PLAIN_PLAN = {"target": "cortex-m4", "overlap": False}

_MARGIN = 4096


def stage_of(source, **options):
    (stage,) = build_bundle(source, PackOptions(signatures=False, **options)).stages
    return stage


class NoisyArena:
    """An executor whose arena starts as noise, and has more of it on both sides."""

    def __init__(self, plan, seed=0):
        self._plan, self._table, self._outcome = plan, FunctionTable({}), Outcome()
        options = ffi.new("packrt_executor_options *", {"functions": self._table.pointer})
        size = lib.packrt_executor_bytes(plan.pointer, options)
        self._noise = np.random.default_rng(seed).integers(0, 256, size + 2 * _MARGIN + 8, np.uint8)
        self._memory = self._noise.copy()
        # At this address aligning skips the most, so the tensors end where the arena does.
        self._start = _MARGIN + (1 - self._memory.ctypes.data) % 8
        self._end = self._start + size
        self._executor = ffi.new("packrt_executor *")
        arena = ffi.cast("char *", self._memory.ctypes.data + self._start)
        self._call(lib.packrt_executor_init, plan.pointer, options, arena, size)

    def _call(self, function, *arguments):
        self._outcome.check(function(self._executor, *arguments, self._outcome.error))

    def run(self, inputs):
        for index, value in enumerate(inputs):
            self._call(lib.packrt_set_input, index, value.tobytes(), value.nbytes)
        self._call(lib.packrt_run)
        for outside in (slice(self._start), slice(self._end, None)):
            np.testing.assert_array_equal(self._memory[outside], self._noise[outside])
        tensor, outputs = ffi.new("packrt_tensor *"), []
        for index, spec in enumerate(self._plan.outputs):
            self._call(lib.packrt_get_output, index, tensor)
            data = bytes(ffi.buffer(tensor.data, spec.nbytes))
            outputs.append(np.frombuffer(data, spec.dtype).reshape(spec.shape))
        return outputs


def assert_same(found, wanted, what):
    """Integers to the bit. Floats may come from other loops, which add in another order."""
    for ours, theirs in zip(found, wanted, strict=True):
        if theirs.dtype.kind == "f":
            size = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4 * size, err_msg=what)
        else:
            np.testing.assert_array_equal(ours, theirs, what)


def check_device_plans(source, inputs, wanted, what, plans=DEVICE_PLANS):
    """`wanted` has the outputs of one run after another. Returns the stages, by plan."""
    stages = {name: stage_of(source, **DEVICE_PLANS[name]) for name in plans}
    for name, stage in stages.items():
        arena = NoisyArena(stage.plan)
        for outputs in wanted:
            assert_same(arena.run(inputs), outputs, f"{what}, planned {name}")
    return stages
