"""How a board's tensors differ from the host's, and the first node where they do."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyloader.base.arrays import Array
from pyloader.board.model import BoardModel
from pyloader.board.protocol import to_wire
from pyloader.bundle.layouts import plain_name
from pyloader.model.model import Model
from pyloader.runtime.plan import Node

_NODES_PER_RUN = 8


@dataclass(frozen=True)
class Difference:
    output: int
    differing: int
    elements: int
    largest: int | float | None
    """None if a value is not finite on one side only."""
    index: int
    """Of the largest difference, in the flattened tensor."""
    board_value: str
    host_value: str

    def __str__(self) -> str:
        by = "" if self.largest is None else f" by up to {self.largest:.6g}"
        return (
            f"output {self.output}: {self.differing:,} of {self.elements:,} values differ{by}; at "
            f"{self.index} the board has {self.board_value}, and the host {self.host_value}"
        )


def _difference(output: int, board: Array, host: Array, tolerance: float) -> Difference | None:
    if to_wire(board) == to_wire(host):
        return None
    board, host = board.reshape(-1), host.reshape(-1)
    if exact := board.dtype.kind in "iub":
        wrong = np.flatnonzero(board != host)
        gaps = abs(board[wrong].astype(object) - host[wrong].astype(object))
    else:
        wide = np.complex128 if board.dtype.kind == "c" else np.float64
        with np.errstate(all="ignore"):
            ours, theirs = board.astype(wide), host.astype(wide)
            wrong = np.flatnonzero(~np.isclose(ours, theirs, tolerance, tolerance, equal_nan=True))
            gaps = abs(ours[wrong] - theirs[wrong])
    if not wrong.size:
        return None
    gap, index = gaps[gaps.argmax()], int(wrong[gaps.argmax()])
    largest = int(gap) if exact else float(gap) if np.isfinite(gap) else None
    return Difference(
        output, wrong.size, board.size, largest, index, str(board[index]), str(host[index])
    )


def first_difference(
    board: Sequence[Array], host: Sequence[Array], tolerance: float
) -> Difference | None:
    pairs = enumerate(zip(board, host, strict=True))
    return next(filter(None, (_difference(i, *pair, tolerance) for i, pair in pairs)), None)


@dataclass(frozen=True)
class Blame:
    node: Node
    difference: Difference
    sample: int
    step: int | None
    """None for a node that runs once."""


def _wrong_call(
    board: BoardModel, stage: int, host: Model, inputs: Sequence[Array], tolerance: float
) -> tuple[int, Difference] | None:
    """Its place in the running order. Checksums say which nodes to fetch. Floats may fail theirs,
    and still be close enough."""
    plan, order = board._stages[stage].plan, board._orders[stage]
    wanted: list[list[Array]] = []
    host.run(list(inputs), hook=lambda _, outputs: wanted.append(outputs))
    if len(wanted) != len(order):
        return None
    # A run that changes variables cannot be repeated, so it shows every node.
    every_node = range(len(plan.nodes) if plan.variables else 0)
    done = board._run(stage, inputs, checksums=True, shown=every_node)
    shown = done.shown
    for call, (checksum, outputs) in enumerate(zip(done.checksums, wanted, strict=True)):
        if checksum == zlib.crc32(b"".join(map(to_wire, outputs))):
            continue
        if call not in shown:
            span = range(order[call], len(plan.nodes))[: _NODES_PER_RUN if shown else 1]
            shown |= board._run(stage, inputs, shown=span).shown
        if difference := first_difference(shown[call], outputs, tolerance):
            return call, difference
    return None


def are_alike(ours: Sequence[Node], theirs: Sequence[Node]) -> bool:
    left, right = ([(plain_name(n.function), n.outputs) for n in ns] for ns in (ours, theirs))
    return left == right


def first_wrong_node(
    board: BoardModel, stage: int, host: Model, samples: Sequence[Sequence[Array]], tolerance: float
) -> Blame | None:
    """Runs the samples again from a reset, since a wrong variable may show only in a later one."""
    nodes, order = board._stages[stage].plan.nodes, board._orders[stage]
    if not are_alike(nodes, host.nodes):
        return None
    board.reset()
    host.reset()
    for sample, inputs in enumerate(samples):
        if wrong := _wrong_call(board, stage, host, inputs, tolerance):
            call, difference = wrong
            index = order[call]
            step = order[:call].count(index) if order.count(index) > 1 else None
            return Blame(nodes[index], difference, sample, step)
    return None
