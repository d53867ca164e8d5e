"""The first layer that differs, on a board that runs chains of them row by row.

The host runs layer by layer. A chain's inner tensors never exist on the board, so it sends each
band as it is made.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pyloader.base.arrays import Array
from pyloader.board.comparison import (
    Blame,
    Difference,
    are_alike,
    first_difference,
    first_wrong_node,
)
from pyloader.board.model import BoardModel
from pyloader.board.protocol import from_wire, to_wire
from pyloader.bundle.rows.reading import ChainCall, chain_calls, layers_of
from pyloader.model.model import Model
from pyloader.package.graph_json import VIEW
from pyloader.runtime.plan import Node


def _layers_by_node(
    nodes: Sequence[Node], chains: dict[int, list[ChainCall]]
) -> dict[int, list[int]]:
    """The layers that each node runs. A view runs none."""
    layers, following = {}, 0
    for node in nodes:
        if node.function != VIEW:
            layers[node.index] = layers_of(chains.get(node.index, [])) or [following]
            following = layers[node.index][-1] + 1
    return layers


def _wrong_band(
    calls: Sequence[ChainCall], data: bytes, wanted: dict[int, list[Array]], tolerance: float
) -> tuple[int, Difference] | None:
    """A layer's bands come in order. Its last rows may be missing, if nothing reads them."""
    made: dict[int, bytes] = defaultdict(bytes)
    at = 0
    for call in calls:
        if call.layer is not None:
            made[call.layer] += data[at : at + call.nbytes]
            at += call.nbytes
    for layer in sorted(made):
        host = wanted[layer][0].reshape(-1)[: len(made[layer]) // wanted[layer][0].itemsize]
        board = from_wire(made[layer], host.dtype, host.shape)
        if difference := first_difference([board], [host], tolerance):
            return layer, difference
    return None


class _Tracer:
    def __init__(self, board: BoardModel, stage: int, host: Model, tolerance: float) -> None:
        self._board, self._stage, self._host, self._tolerance = board, stage, host, tolerance
        plan = board._stages[stage].plan
        self._nodes, self._chains = plan.nodes, chain_calls(plan)
        self._layers = _layers_by_node(plan.nodes, self._chains)
        self._host_nodes = [node for node in host.nodes if node.function != VIEW]

    def _suspects(self, inputs: Sequence[Array]) -> Iterator[tuple[int, dict[int, list[Array]]]]:
        """Runs both. Gives the calls whose checksums differ, and the outputs of their layers."""
        outputs: list[list[Array]] = []
        self._host.run(
            list(inputs),
            hook=lambda node, made: outputs.append(made) if node.function != VIEW else None,
        )
        checksums = self._board._run(self._stage, inputs, checksums=True).checksums
        following = iter(outputs)
        for call, index in enumerate(self._board._orders[self._stage]):
            wanted = {layer: next(following) for layer in self._layers.get(index, ())}
            written = {
                c.output: c.layer for c in self._chains.get(index, ()) if c.output is not None
            }
            shown = [written[output] or 0 for output in sorted(written)] or list(wanted)
            arrays = [array for layer in shown for array in wanted[layer]]
            if wanted and checksums[call] != zlib.crc32(b"".join(map(to_wire, arrays))):
                yield call, wanted

    def _inspect(
        self, samples: Sequence[Sequence[Array]], call: int, wanted: dict[int, list[Array]]
    ) -> tuple[int, Difference] | None:
        """Runs the samples again, which leaves the variables as they were."""
        board, stage = self._board, self._stage
        index = board._orders[stage][call]
        board.reset()
        for inputs in samples[:-1]:
            board._run(stage, inputs)
        if index in self._chains:
            data = board._bands(stage, samples[-1], call, self._band_bytes(index))
            return _wrong_band(self._chains[index], data, wanted, self._tolerance)
        shown = board._run(stage, samples[-1], shown=range(index, index + 1)).shown[call]
        ((layer, outputs),) = wanted.items()
        difference = first_difference(shown, outputs, self._tolerance)
        return (layer, difference) if difference else None

    def _band_bytes(self, index: int) -> int:
        return sum(call.nbytes for call in self._chains[index] if call.layer is not None)

    def blame(self, samples: Sequence[Sequence[Array]]) -> Blame | None:
        order = self._board._orders[self._stage]
        self._board.reset()
        self._host.reset()
        for sample, inputs in enumerate(samples):
            for call, wanted in self._suspects(inputs):
                if wrong := self._inspect(samples[: sample + 1], call, wanted):
                    layer, difference = wrong
                    index = order[call]
                    step = order[:call].count(index) if order.count(index) > 1 else None
                    return Blame(self._host_nodes[layer], difference, sample, step)
        return None


def first_wrong_layer(
    board: BoardModel, stage: int, host: Model, samples: Sequence[Sequence[Array]], tolerance: float
) -> Blame | None:
    """As `first_wrong_node`. The node is the host's."""
    packed = board._stages[stage]
    if packed.by_layers is packed:
        return first_wrong_node(board, stage, host, samples, tolerance)
    if not are_alike(packed.by_layers.plan.nodes, host.nodes):
        return None
    return _Tracer(board, stage, host, tolerance).blame(samples)
