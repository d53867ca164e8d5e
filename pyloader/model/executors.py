"""The executors behind a model, and which of them a run gets."""

import os
import sys
import threading
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar
from weakref import WeakSet

from pyloader.base.errors import Error
from pyloader.package.package import Package
from pyloader.runtime.devices import TURNS, Devices, checked_devices
from pyloader.runtime.executor import Executor
from pyloader.runtime.functions import FunctionTable
from pyloader.runtime.plan import Plan

_T = TypeVar("_T")


class Loaded:
    """What a model's runs share. A run holds a reference, so closing cannot free it under one.

    Runs on devices take turns, so one executor serves them all, and weights are uploaded once.
    """

    def __init__(
        self,
        plan: Plan,
        table: FunctionTable,
        threads: int,
        package: Callable[[], Package],
        devices: Devices,
        elder: Executor | None = None,
    ) -> None:
        self.plan, self.table, self.threads, self.devices = plan, table, threads, devices
        self.lock: threading.RLock | None = None
        """Held by a run that uses variables, unless devices already make it wait its turn."""
        self._package, self._elder = package, elder
        self._first = self._on_devices(self._new_executor, threads)
        self._elder = elder or self._first
        # Taking and returning are single list operations, so no lock can be left held by a fork.
        self.idle = [self._first]

    @cached_property
    def package(self) -> Package:
        return self._package()

    def _new_executor(self, threads: int) -> Executor:
        elder = None if self.devices else self._elder
        return Executor(self.plan, self.table, threads, self.devices, elder)

    def _on_devices(self, action: Callable[..., _T], *args: object) -> _T:
        if not self.devices:
            return action(*args)
        checked_devices(self.devices)
        return TURNS.take(action, *args)

    def in_turn(self, action: Callable[..., _T], *args: object) -> _T:
        return self._on_devices(action, *args)

    def take(self) -> Executor:
        """An executor of the caller's own, to be put back in `idle`. Call it within `in_turn`."""
        if self.devices:
            self.idle = [executor for executor in self.idle if executor.holds_devices]
        try:
            return self.idle.pop()
        except IndexError:
            return self._new_executor(self.threads)

    def profile(
        self, set_inputs: Callable[[Executor], None], runs: int, threads: int
    ) -> list[tuple[float, int]]:
        """Leaves the variables alone."""
        borrows = self.devices and threads == self.threads and not self.plan.variable_bytes

        def timed(executor: Executor, count: int) -> list[tuple[float, int]]:
            set_inputs(executor)
            return executor.profile(count)

        def measure() -> list[tuple[float, int]]:
            executor = self.take() if borrows else self._new_executor(threads)
            try:
                if not self.plan.reuses_inputs or runs <= 1:
                    return timed(executor, runs)
                # Each run overwrites its inputs.
                passes = [timed(executor, 1) for _ in range(runs)]
                return [min(costs) for costs in zip(*passes, strict=True)]
            finally:
                if borrows:
                    self.idle.append(executor)

        return self._on_devices(measure)

    def reset(self) -> None:
        """Without variables, there is nothing to put back."""

    def with_new_state(self) -> "Loaded":
        return self


class _LoadedWithVariables(Loaded):
    """One executor holds the variables, so runs take turns."""

    def __init__(
        self,
        plan: Plan,
        table: FunctionTable,
        threads: int,
        package: Callable[[], Package],
        devices: Devices,
        elder: Executor | None = None,
    ) -> None:
        super().__init__(plan, table, threads, package, devices, elder)
        if not devices:
            self.lock = threading.RLock()
            _WITH_LOCKS.add(self)

    def in_turn(self, action: Callable[..., _T], *args: object) -> _T:
        if self.lock is None:
            return self._on_devices(action, *args)
        with self.lock:
            return action(*args)

    def take(self) -> Executor:
        if self._first.pointer.running:
            raise Error("the model's variables are in the middle of a run: use another stream()")
        self.idle.clear()
        return self._first

    def reset(self) -> None:
        self.in_turn(self._first.reset)

    def with_new_state(self) -> Loaded:
        return _LoadedWithVariables(
            self.plan, self.table, self.threads, self._package, self.devices, self._elder
        )


def _renew_locks() -> None:
    """A fork may copy a lock while another thread holds it."""
    for loaded in _WITH_LOCKS:
        loaded.lock = threading.RLock()


_WITH_LOCKS: WeakSet[Loaded] = WeakSet()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_renew_locks)


def load_plan(
    plan: Plan, table: FunctionTable, threads: int, package: Callable[[], Package], devices: Devices
) -> Loaded:
    kind = _LoadedWithVariables if plan.variable_bytes else Loaded
    return kind(plan, table, threads, package, devices)
