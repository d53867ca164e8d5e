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


def first_wrong_node(
    board: BoardModel, stage: int, host: Model, inputs: Sequence[Array], tolerance: float
) -> tuple[Node, Difference] | None:
    """Checksums say which nodes to fetch. Floats may fail theirs, and still be close enough."""
    nodes = board._stages[stage].plan.nodes
    ours, theirs = ([(plain_name(n.function), n.outputs) for n in ns] for ns in (nodes, host.nodes))
    if ours != theirs:
        return None
    wanted: list[list[Array]] = []
    host.run(list(inputs), hook=lambda _, outputs: wanted.append(outputs))
    checksums = board._run(stage, inputs, checksums=True).checksums
    shown: dict[int, list[Array]] = {}
    for node, checksum, outputs in zip(nodes, checksums, wanted, strict=True):
        if checksum == zlib.crc32(b"".join(map(to_wire, outputs))):
            continue
        if node.index not in shown:
            span = range(node.index, len(nodes))[: _NODES_PER_RUN if shown else 1]
            shown = board._run(stage, inputs, shown=span).shown
        if difference := first_difference(shown[node.index], outputs, tolerance):
            return node, difference
    return None
