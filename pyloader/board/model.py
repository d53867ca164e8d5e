"""BoardModel: a network that runs on a board, through its agent."""

import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

from pyloader.base.arrays import Array
from pyloader.base.display import Displayed
from pyloader.base.errors import Error, InputError, quoted
from pyloader.board.channel import Channel, LostFrameError
from pyloader.board.protocol import Frame, Kind, from_wire, to_wire
from pyloader.board.trace import InstructionTrace
from pyloader.bundle.stage import BundleStage
from pyloader.inspection.overview import Overview, stage_overview
from pyloader.model.real_values import real_outputs, stored_inputs
from pyloader.package.loops import running_order
from pyloader.runtime.executor import NodeHook
from pyloader.runtime.inputs import checked_inputs
from pyloader.runtime.plan import Node, TensorSpec
from pyloader.runtime.tensors import as_array, is_tensor

_T = TypeVar("_T")
_ATTEMPTS = 4
_READ_BYTES = 1024
_SLOWEST_BYTES_PER_SECOND = 960
_NODE_FRAME_BYTES = 48


@dataclass(frozen=True)
class BoardRun:
    outputs: list[Array]
    instructions: list[int] | None
    """For each node."""
    checksums: list[int]
    """In running order, where a node in a loop has a place for each step."""
    shown: dict[int, list[Array]]
    """By the place in that order."""


def _retried(action: Callable[[], _T]) -> _T:
    for _ in range(_ATTEMPTS - 1):
        with suppress(LostFrameError):
            return action()
    return action()


def _arrays(data: bytes, specs: Sequence[TensorSpec]) -> list[Array]:
    if len(data) != sum(spec.nbytes for spec in specs):
        raise LostFrameError("noise on the line spoilt a tensor")
    arrays, at = [], 0
    for spec in specs:
        arrays.append(from_wire(data[at : at + spec.nbytes], spec.dtype, spec.shape))
        at += spec.nbytes
    return arrays


def _by_node(events: Sequence[Frame]) -> list[tuple[int, int, bytes]]:
    """Each node's count, checksum and data."""
    nodes, data = [], []
    for event in events:
        if event.kind == Kind.DATA:
            data.append(event.values[0])
        elif event.kind == Kind.NODE:
            nodes.append((event.values[0], event.values[1], b"".join(data)))
            data = []
    return nodes


class BoardModel(Displayed):
    """A network on a board; `pyloader.open_board` makes one. Threads take turns on it.

    With several stages, the inputs must have exactly the shapes of one, and the attributes describe
    the first. The board holds one stage's variables, so going to another resets them.
    """

    inputs: list[TensorSpec]
    outputs: list[TensorSpec]

    def __init__(
        self,
        channel: Channel,
        stages: Mapping[int, BundleStage],
        trace: InstructionTrace | None,
        cleanup: ExitStack,
    ) -> None:
        self._channel, self._stages, self._trace = channel, dict(stages), trace
        self._first = next(iter(stages.values()))
        self.inputs, self.outputs = list(self._first.input_specs), list(self._first.output_specs)
        self._selected: int | None = None
        self._lock = threading.RLock()
        self._close = weakref.finalize(self, cleanup.close)

    @property
    def nodes(self) -> list[Node]:
        return list(self._first.plan.nodes)

    @property
    def ram_bytes(self) -> int:
        """The arena that the firmware has."""
        return self._channel.greeting.arena_bytes

    @property
    def variables(self) -> list[TensorSpec]:
        return list(self._first.plan.variables)

    @cached_property
    def _orders(self) -> dict[int, list[int]]:
        return {number: running_order(stage.plan) for number, stage in self._stages.items()}

    def _choose(self, inputs: Any) -> tuple[int, list[Array]]:
        faults = []
        for number, stage in self._stages.items():
            try:
                return number, checked_inputs(stage.input_specs, inputs)
            except InputError as fault:
                faults.append(str(fault))
        raise InputError("\n".join(dict.fromkeys(faults)))

    def _overview(self) -> Overview:
        overview = stage_overview(self._first, "a board")
        return replace(overview, footprint=replace(overview.footprint, ram_bytes=self.ram_bytes))

    @property
    def _stage_chooser(self) -> Callable[[Any], object] | None:
        return self._choose if len(self._stages) > 1 else None

    def _write(self, index: int, array: Array) -> None:
        data, room = to_wire(array), self._channel.room("agent.write", 0, 0)
        for at in range(0, len(data) or 1, room):
            self._channel.call("agent.write", index, at, data[at : at + room], repeatable=True)

    def _read(self, index: int, spec: TensorSpec) -> Array:
        data = bytearray()

        def read_piece() -> bytes:
            size = min(_READ_BYTES, spec.nbytes - len(data))
            piece = self._channel.call("agent.read", index, len(data), size, repeatable=True).data()
            if len(piece) != size:
                raise LostFrameError("noise on the line spoilt an output")
            return piece

        while len(data) < spec.nbytes:
            data += _retried(read_piece)
        return from_wire(bytes(data), spec.dtype, spec.shape)

    def _select(self, number: int) -> None:
        """Starts the stage anew."""
        self._selected = None
        self._channel.node_names = [node.name for node in self._stages[number].plan.nodes]
        self._channel.call("agent.select", number, repeatable=True)
        self._selected = number

    def _start_run(
        self,
        number: int,
        arrays: Sequence[Array],
        checksums: bool,
        shown: range,
        band_bytes: int = 0,
    ) -> list[Frame]:
        """If it raises LostFrameError, the board has not run."""
        nodes, order = self._stages[number].plan.nodes, self._orders[number]
        if self._selected != number:
            self._select(number)
        for index, array in enumerate(arrays):
            self._write(index, array)
        size = band_bytes + sum(
            spec.nbytes for index in order if index in shown for spec in nodes[index].outputs
        )
        seconds = (size + _NODE_FRAME_BYTES * (len(order) - len(nodes))) / _SLOWEST_BYTES_PER_SECOND
        return self._channel.call(
            "agent.run", checksums, shown.start, len(shown), extra_seconds=seconds
        ).events

    def _results(self, number: int, events: Sequence[Frame], shown: range) -> BoardRun:
        stage, order = self._stages[number], self._orders[number]
        nodes, reports = stage.plan.nodes, _by_node(events)
        is_whole = len(reports) == len(order)
        if not is_whole and (shown or not stage.plan.variables):
            raise LostFrameError(
                f"the board reported {len(reports)} nodes, and the model has {len(order)}"
            )
        counts = self._trace.take(len(order)) if self._trace else [count for count, _, _ in reports]
        instructions = [0] * len(nodes)
        for index, count in zip(order, counts, strict=False):
            instructions[index] += count
        return BoardRun(
            [self._read(index, spec) for index, spec in enumerate(stage.output_specs)],
            instructions if is_whole and any(instructions) else None,
            [checksum for _, checksum, _ in reports],
            {
                call: _arrays(reports[call][2], nodes[index].outputs)
                for call, index in enumerate(order)
                if index in shown
            },
        )

    def _run(
        self, number: int, arrays: Sequence[Array], checksums: bool = False, shown: range = range(0)
    ) -> BoardRun:
        start = partial(self._start_run, number, arrays, checksums, shown)
        with self._lock:
            if self._stages[number].plan.variables:
                # To run again after noise would move the variables on twice.
                return self._results(number, _retried(start), shown)
            return _retried(lambda: self._results(number, start(), shown))

    def _bands(self, number: int, arrays: Sequence[Array], call: int, size: int) -> bytes:
        """Runs the selected stage, for the `size` bytes of the bands that one chain makes."""
        index = self._orders[number][call]
        with self._lock:
            self._channel.call("agent.watch", True, repeatable=True)
            try:
                events = self._start_run(number, arrays, False, range(index, index + 1), size)
            finally:
                self._channel.call("agent.watch", False, repeatable=True)
        reports = _by_node(events)
        size += sum(spec.nbytes for spec in self._stages[number].plan.nodes[index].outputs)
        if len(reports) != len(self._orders[number]) or len(reports[call][2]) != size:
            raise LostFrameError("noise on the line spoilt a tensor")
        return reports[call][2]

    def run(self, inputs: Any = None, *, hook: NodeHook | None = None) -> list[Array]:
        """As `Model.run`, except that `hook` is called for the nodes once the run has ended."""
        number, arrays = self._choose(inputs)
        nodes = self._stages[number].plan.nodes
        done = self._run(number, arrays, shown=range(len(nodes) if hook else 0))
        if hook:
            for call, index in enumerate(self._orders[number]):
                hook(nodes[index], done.shown[call])
        return done.outputs

    def reset(self) -> None:
        """Gives the variables their initial values."""
        with self._lock:
            if self._selected is not None:
                self._select(self._selected)

    def predict(self, inputs: Any = None) -> dict[str, Array]:
        """As `Model.predict`."""
        number, arrays = self._choose(stored_inputs(self.inputs, inputs))
        return real_outputs(self._stages[number].output_specs, self._run(number, arrays).outputs)

    def _ask(self, name: str, *args: object) -> Any:
        with self._lock:
            return self._channel.call(name, *args, repeatable=True).result

    def get_function(self, name: str) -> Callable[..., Any]:
        """A function that the firmware gave to its agent. It takes what a Function does, except
        handles, and the arguments must fit one frame."""
        if not self._ask("agent.has", name):
            raise Error(f"the board has no function named {quoted(name)}")

        def function(*args: object) -> Any:
            with self._lock:
                answer = self._channel.call(name, *args)
            given = [as_array(argument, "an argument") for argument in args if is_tensor(argument)]
            for array, returned in zip(given, answer.tensors, strict=True):
                if to_wire(array) != to_wire(returned):
                    if not array.flags.writeable:
                        raise InputError("the function wrote to a read-only tensor")
                    array[...] = returned
            return answer.result

        return function

    def close(self) -> None:
        """Ends the emulator, or frees the port."""
        with self._lock:
            self._close()

    def __enter__(self) -> "BoardModel":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, specs)) for specs in (self.inputs, self.outputs))
        return f"<pyloader.BoardModel ({inputs}) -> ({outputs})>"
