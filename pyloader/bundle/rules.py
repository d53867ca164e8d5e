"""The rules that bundles and bmodels share: what may be combined, stage order, reference data."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypeAlias

from pyloader.base.errors import InputError, listing, printable, quoted
from pyloader.bundle.container import Container, Port, Stage

ANY_TARGET = "any"

Side: TypeAlias = Literal["input", "output"]
Reason: TypeAlias = Literal[
    "format",
    "target",
    "dynamic",
    "input_count",
    "input_name",
    "input_dtype",
    "input_scale",
    "input_zero_point",
    "duplicate",
    "conflict",
]
_INPUT_RULES: tuple[tuple[Reason, str], ...] = (
    ("input_name", "name"),
    ("input_dtype", "dtype"),
    ("input_scale", "scale"),
    ("input_zero_point", "zero_point"),
)


class CombineError(InputError):
    """Two files or stages cannot be in one container."""

    reason: Reason
    stages: tuple[Stage, ...] = ()
    """The stage that was there and the one that would join it, unless whole files disagree."""
    port: int | None = None
    """The index of the input at fault, if there is one."""


def _refusal(reason: Reason, text: str, *stages: Stage, port: int | None = None) -> CombineError:
    subject = f" the stages of {quoted(stages[0].network)}" if stages else ""
    error = CombineError(f"cannot combine{subject}: {text}")
    error.reason, error.stages, error.port = reason, stages, port
    return error


def shapes_text(stage: Stage) -> str:
    return ", ".join(f"{printable(port.name)} {list(port.shape)}" for port in stage.inputs)


def common_target(containers: Iterable[Container]) -> str:
    targets = list(dict.fromkeys(c.target for c in containers if c.target != ANY_TARGET))
    if len(targets) > 1:
        raise _refusal("target", f"the files are for different targets: {listing(targets)}")
    return targets[0] if targets else ANY_TARGET


def check_pair(held: Stage, joining: Stage) -> None:
    """Raises unless both can be stages of one network."""
    pair = held, joining
    if held.dynamic != joining.dynamic:
        raise _refusal("dynamic", "one is static and one is dynamic", *pair)
    if len(held.inputs) != len(joining.inputs):
        counts = f"one has {len(held.inputs)} inputs and one has {len(joining.inputs)}"
        raise _refusal("input_count", counts, *pair)
    ports = list(zip(held.inputs, joining.inputs, strict=True))
    for index, (first, second) in enumerate(ports):
        for reason, field in _INPUT_RULES:
            ours, theirs = getattr(first, field), getattr(second, field)
            if ours != theirs:
                text = (
                    f"input {index} has the {field.replace('_', ' ')} {quoted(ours)} in one "
                    f"and {quoted(theirs)} in another"
                )
                raise _refusal(reason, text, *pair, port=index)
    if all(tuple(first.shape) == tuple(second.shape) for first, second in ports):
        text = f"a duplicate stage: two take {shapes_text(held) or 'no inputs'}"
        raise _refusal("duplicate", text, *pair)
    if conflict := held.conflict(joining):
        raise _refusal("conflict", conflict, *pair)


def by_network(stages: Iterable[Stage]) -> dict[str, list[Stage]]:
    """Networks and their stages stay in the order in which they come. Nothing is sorted."""
    networks: dict[str, list[Stage]] = {}
    for stage in stages:
        networks.setdefault(stage.network, []).append(stage)
    return networks


def ordered(stages: Iterable[Stage]) -> list[Stage]:
    """Checks that the stages can share a container, and gives their order in it."""
    networks: dict[str, list[Stage]] = {}
    for stage in stages:
        siblings = networks.setdefault(stage.network, [])
        for held in siblings:
            check_pair(held, stage)
        siblings.append(stage)
    return [stage for siblings in networks.values() for stage in siblings]


def combined_stages(containers: Sequence[Container]) -> list[Stage]:
    if not containers:
        raise InputError("there is nothing to combine")
    if len({container.suffix for container in containers}) > 1:
        raise _refusal("format", "some files are bundles and some are bmodels")
    common_target(containers)
    return ordered(stage for container in containers for stage in container.stages)


def combined(containers: Sequence[Container]) -> Container:
    stages = combined_stages(containers)
    return containers[0].holding(stages, containers)


def extracted(container: Container) -> dict[tuple[int, int], Container]:
    """A container for each stage, by the position of its network and its position there."""
    return {
        (net, index): container.holding([stage], [container])
        for net, stages in enumerate(by_network(container.stages).values())
        for index, stage in enumerate(stages)
    }


def stages_of(container: Container, network: str | None) -> list[Stage]:
    """None names the only network."""
    networks = by_network(container.stages)
    if network is None and len(networks) == 1:
        return list(container.stages)
    if network is None:
        raise InputError(f"name one of the networks: {listing(networks)}")
    if network not in networks:
        raise InputError(f"there is no network {quoted(network)}, only {listing(networks)}")
    return networks[network]


def _ports(stage: Stage, side: Side) -> Sequence[Port]:
    return stage.inputs if side == "input" else stage.outputs


def cut_reference(stages: Sequence[Stage], side: Side, data: memoryview) -> dict[Stage, memoryview]:
    """Reference data has no header: it is the tensors of each stage in turn."""
    pieces, end = {}, 0
    for stage in stages:
        start, end = end, end + sum(port.nbytes for port in _ports(stage, side))
        pieces[stage] = data[start:end]
    if end != data.nbytes:
        raise InputError(f"it has {data.nbytes:,} bytes, but the model's {side}s take {end:,}")
    return pieces


def join_reference(stages: Sequence[Stage], pieces: Mapping[Stage, memoryview]) -> list[memoryview]:
    """What to write, end to end, for a container of these stages."""
    return [pieces[stage] for stage in stages]
