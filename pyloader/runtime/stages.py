"""Choosing, padding and trimming a bundle's stages, through the C runtime."""

from collections.abc import Sequence

import numpy as np

from pyloader.base.arrays import Array, Shape, address
from pyloader.runtime.executor import Executor
from pyloader.runtime.native import CData, Outcome, encode, ffi, lib
from pyloader.runtime.plan import Plan
from pyloader.runtime.tensors import code_named


class GivenInputs:
    """Arrays as the `packrt_tensor[]` that C takes. Their types have been checked."""

    def __init__(self, plan: Plan, arrays: Sequence[Array]) -> None:
        self.count = len(arrays)
        self.tensors = ffi.new("packrt_tensor[]", self.count)
        self._keep: list[object] = []
        for tensor, (name, _), given in zip(self.tensors, plan.input_types, arrays, strict=True):
            array = given.astype(given.dtype.newbyteorder("="), order="C", copy=False)
            shape = ffi.new("int64_t[]", array.shape)
            self._keep += (array, shape)
            tensor.data, tensor.shape = ffi.cast("void *", address(array)), shape
            tensor.device.type, tensor.dtype = lib.PACKRT_DEVICE_CPU, code_named(name)
            tensor.rank = array.ndim
            if tensor.dtype.lanes > 1:
                # NumPy has the lanes as a last axis. With another length there, no stage fits.
                width = tensor.dtype.lanes * tensor.dtype.bits + 7 >> 3
                tensor.rank -= array.shape[-1:] == (width // array.itemsize,)


def select_stage(bundle: CData, network: str, inputs: GivenInputs) -> int:
    stage, outcome = ffi.new("uint32_t *"), Outcome()
    outcome.check(
        lib.packrt_bundle_select(
            bundle, encode(network), inputs.tensors, inputs.count, stage, outcome.error
        )
    )
    return int(stage[0])


def set_padded(bundle: CData, stage: int, executor: Executor, inputs: GivenInputs) -> None:
    executor.outcome.check(
        lib.packrt_bundle_set_inputs(
            bundle, stage, executor.pointer, inputs.tensors, inputs.count, executor.error
        )
    )


def read_trimmed(bundle: CData, stage: int, executor: Executor, inputs: GivenInputs) -> list[Array]:
    trimmed = ffi.new("packrt_trimmed *")

    def read(index: int, buffer: CData, size: int) -> Shape:
        executor.outcome.check(
            lib.packrt_bundle_read_output(
                bundle,
                stage,
                executor.pointer,
                inputs.tensors,
                index,
                buffer,
                size,
                trimmed,
                executor.error,
            )
        )
        return tuple(trimmed.shape[0 : trimmed.tensor.rank])

    outputs = []
    for index, whole in enumerate(executor.outputs):
        shape = read(index, ffi.NULL, 0)
        outputs.append(array := np.empty(shape + whole.shape[len(shape) :], whole.dtype))
        read(index, ffi.cast("void *", address(array)), array.nbytes)
    return outputs
