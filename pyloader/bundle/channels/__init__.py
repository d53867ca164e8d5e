"""Dead channels: those of an int8 model that provably cannot change a result.

Float models keep all of theirs. A weight of zero still passes a NaN or an infinity on, and a
shorter sum may round differently.
"""

from pyloader.bundle.channels.liveness import live_channels
from pyloader.bundle.channels.network import Network
from pyloader.bundle.channels.removal import Removal, removed
from pyloader.bundle.channels.steps import CONVOLUTIONS, has_zero_slices, steps_of
from pyloader.package.package import Package
from pyloader.runtime.native import lib


def without_dead_channels(package: Package) -> Removal | None:
    """None if there is nothing to remove. The calls keep their names and their order."""
    if CONVOLUTIONS.isdisjoint(package._graph.functions):
        return None
    network = Network(package)
    # A device may supply a built-in kernel's name in its own way.
    if network.devices - {lib.PACKRT_DEVICE_CPU} or not any(map(has_zero_slices, network.calls)):
        return None
    steps = steps_of(network)
    kept = live_channels(network, steps)
    return removed(network, steps, kept) if kept else None
