"""What to pack, and how: the options that packing, exporting and validating share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

from pyloader.api.loading import Source, open_source
from pyloader.api.opening import Opened
from pyloader.api.signatures import Signature
from pyloader.base.errors import InputError, about, quoted
from pyloader.base.files import PathLike
from pyloader.bundle.bundle import Bundle
from pyloader.bundle.file import EMPTY
from pyloader.bundle.rows.choosing import Optimize
from pyloader.bundle.running import Functions
from pyloader.bundle.stage import BundleStage
from pyloader.frontends.importing import ImportOptions
from pyloader.package.package import Package
from pyloader.runtime.devices import Devices

Models: TypeAlias = "Source | Sequence[Source] | Mapping[str, Source | Sequence[Source]]"


@dataclass(frozen=True, kw_only=True)
class PackOptions:
    """`pack`'s options, and the last ones for the command and for firmware."""

    name: str | None = None
    target: str | None = None
    dynamic_axes: Any = None
    reference_inputs: Any = None
    strip_graph: bool = False
    reuse_inputs: bool = False
    optimize: Optimize | None = None
    custom_module: PathLike | None = None
    scratch: Mapping[str, int] | None = None
    importing: ImportOptions = field(default_factory=ImportOptions)
    lib: PathLike | None = None
    shapes: Any = None
    """Those to import with, which may differ by network and by stage."""
    functions: Functions | None = None
    devices: Devices = ()
    measure_scratch: bool = False
    alignment: int | None = None
    fold: bool = True
    """Whether weights take the layouts that suit the target."""
    keep_dead_channels: bool = False
    overlap: bool = True
    """Whether a microcontroller's plan may put outputs over inputs."""
    bare: bool = False
    """Leaves out what a device never reads: modules, metadata, the graph and inner names."""
    signatures: bool = True
    """Whether the signatures of a file that has several come along, as networks."""
    arena_limit: int | None = None
    """Layers run row by row if that is what it takes to stay within this."""
    fast_ram: int | None = None
    """Firmware has what a run uses most in this many bytes at the start of the arena."""

    def for_network(self, name: str, networks: Sequence[str]) -> "PackOptions":
        """Three options may be dicts by network."""
        chosen: dict[str, Any] = {
            key: value.get(name)
            for key in ("dynamic_axes", "reference_inputs", "shapes")
            if isinstance(value := getattr(self, key), Mapping) and value.keys() <= set(networks)
        }
        return replace(self, **chosen)

    def open(self, source: Source) -> Opened:
        """For one stage."""
        importing = replace(
            self.importing,
            shapes=self.shapes,
            preferred_network=self.name or self.importing.preferred_network,
        )
        return open_source(source, importing, self.lib, self.scratch)

    def signatures_of(self, source: Source, opened: Opened, name: str) -> list[Signature]:
        """None come along if an option was given that can concern only one of them."""
        for_one = opened.network, self.importing.params, self.dynamic_axes, self.shapes or None
        if not self.signatures or any(option is not None for option in for_one):
            return []

        def read(key: str) -> Package:
            importing = replace(self.importing, network=key)
            return open_source(source, importing, self.lib, self.scratch).package

        keys = opened.signatures if len(opened.signatures) > 1 else []
        return [Signature(key, name, partial(read, key)) for key in keys]

    def stages_in(self, bundle: Bundle, source: Any, name: str | None) -> list[BundleStage]:
        """Those to take from a bundle. `name` is the one that they are to get."""
        if self.importing.network is not None:
            with about(source):
                chosen = bundle.stages_of(self.importing.network)
            return [stage.changed(signature=EMPTY) for stage in chosen]
        if name is None:
            return list(bundle.stages)
        try:
            return bundle.stages_of(None)
        except InputError:
            raise InputError(
                f"{quoted(source)} has several networks, so it cannot take one name"
            ) from None
