"""Which channels the model's results depend on."""

import math
from collections.abc import Sequence

import numpy as np

from pyloader.base.arrays import Array
from pyloader.bundle.channels.network import Network, Tensor
from pyloader.bundle.channels.steps import Mixing, Step

# The loops for microcontrollers take channels in fours, and are slower on a remainder.
_MULTIPLE = 4


class _Group:
    """Tensors that keep the same channels. After a reshape, one may hold `live` several times."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensors = [tensor]
        self.live: Array = np.zeros(tensor.channels, bool)

    def mask_for(self, tensor: Tensor) -> Array:
        return np.resize(self.live, tensor.channels)

    def keep(self, mask: Array) -> bool:
        """Returns whether that adds any."""
        added = mask.reshape(-1, len(self.live)).any(axis=0) & ~self.live
        self.live |= added
        return bool(added.any())

    def round_up(self) -> bool:
        count = int(self.live.sum())
        spare = np.flatnonzero(~self.live)[: -count % _MULTIPLE if count else _MULTIPLE]
        self.live[spare] = True
        return bool(spare.size)


def _groups(steps: Sequence[Step]) -> dict[Tensor, _Group]:
    groups = {tensor: _Group(tensor) for step in steps for tensor in (*step.operands, step.y)}
    for step in steps:
        for operand in step.operands if step.ties else ():
            first, second = groups[operand], groups[step.y]
            if first is not second:
                first.tensors += second.tensors
                first.live = np.zeros(math.gcd(len(first.live), len(second.live)), bool)
                groups |= dict.fromkeys(second.tensors, first)
    return groups


def _whole_tensors(network: Network, steps: Sequence[Step]) -> list[Tensor]:
    whole = [*network.arguments, *network.outputs, *network.in_cells()]
    followed = {step.call: (*step.operands, step.y) for step in steps}
    for call in network.calls:
        whole += (t for t in (*call.inputs, *call.outputs) if t not in followed.get(call, ()))
    return whole


def live_channels(network: Network, steps: Sequence[Step]) -> dict[Tensor, Array]:
    """The mask to keep of each of the steps' tensors. Empty if all stay whole."""
    groups = _groups(steps)
    for tensor in _whole_tensors(network, steps):
        if tensor in groups:
            groups[tensor].live[:] = True
    mixing = [step for step in reversed(steps) if isinstance(step, Mixing)]
    distinct = list(dict.fromkeys(groups.values()))
    while True:
        grew = [groups[s.x].keep(s.needs(groups[s.y].mask_for(s.y))) for s in mixing]
        # A channel that only rounds a count up may itself need others.
        if not any(grew) and not any([group.round_up() for group in distinct]):  # noqa: C419
            break
    if all(group.live.all() for group in distinct):
        return {}
    return {tensor: group.mask_for(tensor) for tensor, group in groups.items()}
