"""One run's state: a packrt_executor with its arena, heap and threads."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from pyloader.base.arrays import Array, address
from pyloader.base.errors import InputError
from pyloader.runtime.callbacks import define_callback
from pyloader.runtime.devices import Attachment, Devices
from pyloader.runtime.functions import FunctionTable, new_heap
from pyloader.runtime.memory import owned
from pyloader.runtime.native import CData, Outcome, ffi, lib, send_through_c
from pyloader.runtime.plan import Node, Plan, TensorSpec, memory_block

NodeHook: TypeAlias = Callable[[Node, list[Array]], object]


def _hook_entry(context: CData, _executor: CData, node: int, _scratch_bytes: int) -> int:
    executor, hook = ffi.from_handle(context)
    try:
        described = executor.plan.nodes[node]
        outputs = executor.plan.arguments(node)[len(described.inputs) :]
        hook(described, [executor.copy_tensor(index) for index in outputs])
    except BaseException as exception:
        return send_through_c(exception, executor.outcome.error)
    return int(lib.PACKRT_OK)


define_callback("hook", _hook_entry)


class Executor:
    """`inputs` and `outputs` are views of the arena, and never reach user code."""

    pointer: CData

    def __init__(
        self,
        plan: Plan,
        table: FunctionTable,
        threads: int,
        devices: Devices = (),
        elder: "Executor | None" = None,
    ) -> None:
        """`elder` is an executor of the same plan and table, whose packed weights this shares."""
        self.plan, self._table, self._elder = plan, table, elder
        # Large enough to name every missing function.
        self.outcome = Outcome(4096 + sum(len(n) + len(c) + 32 for n, c in plan.functions.items()))
        self.error = self.outcome.error
        self._heap = new_heap()
        self._pool = self._new_pool(threads)
        options = ffi.new("packrt_executor_options *")
        options.functions, options.heap, options.pool = table.pointer, self._heap, self._pool
        options.cache_calls = True
        options.share_with = elder.pointer if elder else ffi.NULL
        size = lib.packrt_executor_bytes(plan.pointer, options)
        if devices:
            self._attachment = Attachment(devices)
            options.devices = self._attachment.pointer
            size += lib.packrt_devices_bytes(plan.pointer)
        self._arena = memory_block(size)
        self.pointer = ffi.new("packrt_executor *")
        self.outcome.check(
            lib.packrt_executor_init(
                self.pointer, plan.pointer, options, self._arena, len(self._arena), self.error
            )
        )
        self.runner = ffi.new("pyloader_runner *", (self.pointer, self.error))
        self.inputs = self._views(lib.packrt_input_buffer, plan.inputs)
        self.outputs = self._views(lib.packrt_get_output, plan.outputs)
        self.input_types = [(place, place.shape, place.dtype) for place in self.inputs]
        """Of the inputs that can be written with no call of `claim_inputs`."""
        self._reuses_inputs = plan.reuses_inputs
        if self._reuses_inputs:
            self.input_types = []

    def claim_inputs(self) -> None:
        """Before they are written: a run that may overwrite them leaves them unset."""
        if self._reuses_inputs:
            self._views(lib.packrt_input_buffer, self.plan.inputs)

    @property
    def holds_devices(self) -> bool:
        """False once the collector has finalized it."""
        return bool(self._attachment.pointer.started)

    def _new_pool(self, threads: int) -> CData:
        if not isinstance(threads, int) or not 1 <= threads <= 256:
            raise InputError(f"threads must be from 1 to 256, not {threads!r}")
        if threads == 1:
            return ffi.NULL
        pool = ffi.new("packrt_pool **")
        self.outcome.check(lib.packrt_pool_new(pool, threads, self.error))
        return owned(pool[0], lib.packrt_pool_free)

    def _views(self, getter: Callable[..., int], specs: Sequence[TensorSpec]) -> list[Array]:
        tensor, views = ffi.new("packrt_tensor *"), []
        for index, spec in enumerate(specs):
            self.outcome.check(getter(self.pointer, index, tensor, self.error))
            views.append(np.ndarray(spec.shape, spec.dtype, ffi.buffer(tensor.data, spec.nbytes)))
        return views

    def reset(self) -> None:
        """Gives the variables their initial values."""
        self.outcome.check(lib.packrt_reset(self.pointer, self.error))

    def copy_tensor(self, index: int) -> Array:
        spec = self.plan.tensors[index].spec
        copy = np.empty(spec.shape, spec.dtype)
        data = ffi.cast("void *", address(copy))
        self.outcome.check(
            lib.packrt_read_tensor(self.pointer, index, data, copy.nbytes, self.error)
        )
        return copy

    def overwrite_tensor(self, index: int, values: Array) -> None:
        """From a hook, for a tensor in the CPU's arena."""
        spec, tensor = self.plan.tensors[index].spec, ffi.new("packrt_tensor *")
        self.outcome.check(lib.packrt_get_tensor(self.pointer, index, tensor, self.error))
        np.ndarray(spec.shape, spec.dtype, ffi.buffer(tensor.data, spec.nbytes))[...] = values

    def run_with_hook(self, hook: NodeHook) -> int:
        context = ffi.new_handle((self, hook))
        try:
            lib.packrt_set_hook(self.pointer, lib.pyloader_hook, context)
            return int(lib.packrt_run(self.pointer, self.error))
        finally:
            lib.packrt_set_hook(self.pointer, ffi.NULL, ffi.NULL)

    def profile(self, runs: int) -> list[tuple[float, int]]:
        """Seconds and scratch bytes, for each node."""
        costs = ffi.new("packrt_node_cost[]", self.plan.count(lib.PACKRT_NODES))
        self.outcome.check(lib.pyloader_profile(self.runner, runs, costs))
        return [(cost.seconds, cost.scratch_bytes) for cost in costs]
