"""validate: proof that a board computes what the host does, and what that costs."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from pyloader.api.loading import Source, load
from pyloader.api.pack_options import Models
from pyloader.base.arrays import Array
from pyloader.base.display import Displayed
from pyloader.base.errors import Error, InputError, UnsupportedError, quoted
from pyloader.base.files import PathLike
from pyloader.board.chains import first_wrong_layer
from pyloader.board.comparison import Difference, first_difference, first_wrong_node
from pyloader.board.connect import BoardOptions, Connection, connect
from pyloader.bundle.rows.choosing import Optimize
from pyloader.datasets.dataset import DataRequest
from pyloader.datasets.options import DataOptions
from pyloader.firmware.stages import ExportedStage
from pyloader.frontends.importing import Shapes
from pyloader.inspection.overview import attach_overview
from pyloader.model.model import Model
from pyloader.runtime.inputs import samples_in, seeded_input
from pyloader.runtime.plan import TensorSpec
from pyloader.targets.cpus import firmware_target
from pyloader.weights.storage import ParamsSource

DEFAULT_TOLERANCE = 1e-4
_STACK_GUARD_BYTES = 64
_SEQUENCE_SAMPLES = 8


@dataclass(frozen=True)
class NodeCost:
    name: str
    function: str
    instructions: int | None


@dataclass(frozen=True)
class Mismatch:
    sample: int
    in_outputs: Difference
    node: int | None
    """The first that differs, with each layer of a chain counted as a node. None if the reference
    has other nodes, or if none is to blame."""
    node_name: str | None
    in_node: Difference | None
    node_sample: int | None = None
    """Where the node first differs. With variables, that may be before the outputs do."""
    node_step: int | None = None
    """In a loop, how often the node had already run for that sample."""

    def __str__(self) -> str:
        blame = "no node could be named"
        if self.in_node:
            when = (
                "" if self.node_sample in (None, self.sample) else f" in sample {self.node_sample},"
            )
            when += "" if self.node_step is None else f" at step {self.node_step},"
            blame = (
                f"the first node that differs is {self.node}, {quoted(self.node_name)},{when} in "
                f"its {self.in_node}"
            )
        return f"sample {self.sample}, {self.in_outputs}\n{blame}"


@dataclass(frozen=True)
class Validation(Displayed):
    """It is true if every sample matched. Instructions are those of the first sample, and a figure
    that the board cannot give is None."""

    board: str
    match: bool
    samples: int
    seeded: bool
    tolerance: float
    flash_bytes: int | None
    ram_bytes: int | None
    """All static data, with the arena, and the stack."""
    arena_bytes: int
    stack_bytes: int | None
    instructions: int | None
    nodes: tuple[NodeCost, ...]
    mismatch: Mismatch | None

    def __bool__(self) -> bool:
        return self.match


def _samples(connection: Connection, inputs: Any, most: int | None) -> Iterator[Any]:
    if isinstance(inputs, str | os.PathLike):
        inputs = DataRequest(inputs, DataOptions())
    if isinstance(inputs, DataRequest):
        model = connection.model
        data = inputs.open(model.inputs, model.outputs, model._stage_chooser)
        yield from data.runs(most, inputs.progress)
        return
    if inputs is not None:
        given = inputs(connection.model.inputs) if callable(inputs) else inputs
        yield from samples_in(connection.model.inputs, given)[:most]
        return
    random = np.random.default_rng(0)
    for stage in connection.stages.values():
        for _ in range(most or (_SEQUENCE_SAMPLES if stage.packed.plan.variables else 1)):
            yield [seeded_input(spec, random) for spec in stage.packed.input_specs]


def _host_model(stage: ExportedStage, board: str, reference: "Source | None") -> Model:
    if reference is not None:
        return load(reference)
    if not stage.runs_on_host(board):
        raise UnsupportedError(
            f"kernels compiled for {board} do not run on this machine: give a build that does as "
            "the reference"
        )
    return stage.host_model()


def _types(tensors: Sequence[TensorSpec]) -> list[object]:
    return [(tensor.dtype, tensor.shape) for tensor in tensors]


def _memory(connection: Connection, supply: int | None) -> tuple[int | None, int | None]:
    """All RAM, and the stack's share."""
    stack = connection.model._ask("agent.stack")
    if connection.firmware is None or stack is None:
        return None, stack
    ram = connection.firmware.ram_bytes + stack
    if supply is not None and ram + _STACK_GUARD_BYTES > supply:
        raise Error(
            f"the board overflowed its stack: it needs at least {ram + _STACK_GUARD_BYTES:,} bytes "
            f"of RAM, and has {supply:,}"
        )
    return ram, stack


def validate(
    model: Models,
    board: str,
    inputs: Any = None,
    *,
    samples: int | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    reference: "Source | None" = None,
    port: PathLike | None = None,
    baud: int = BoardOptions.baud,
    firmware: PathLike | None = None,
    network: str | None = None,
    timeout: float = BoardOptions.timeout,
    trace: bool = False,
    flash: int | None = None,
    ram: int | None = None,
    fast_ram: int | None = None,
    toolchain: PathLike | None = None,
    reuse_inputs: bool = False,
    optimize: Optimize | None = None,
    from_json: bool = False,
    scratch: Mapping[str, int] | None = None,
    params: ParamsSource | None = None,
    lib: PathLike | None = None,
    shapes: Shapes | None = None,
    state: Mapping[str, str] | None = None,
) -> Validation:
    """Runs a model on a board and on the host, and compares the outputs.

    Args:
        model, board, and the options from `port` on: as for `open_board`.
        inputs: what `Model.run` takes, or the same with a first axis of samples, or a function from
            the model's input specs to either, or the path of a data set. By default they are
            drawn from a fixed seed.
            For a model with variables, the samples are a sequence that starts from a reset.
        samples: the most samples to run, or without inputs how many to draw for each stage.
        tolerance: a float may differ by this much, times one plus the size of the host's value.
            Integers must be equal.
        reference: what the host runs, in place of `model`.
    """
    if not 0 <= tolerance < math.inf:
        raise InputError(f"a tolerance is zero or more, not {tolerance}")
    if samples is not None and samples < 1:
        raise InputError(f"samples must be a positive whole number, not {samples}")
    chosen = BoardOptions.among(locals())
    connection = connect(model, board, chosen)
    host_model = cache(lambda stage: _host_model(connection.stages[stage], board, reference))
    supply = None if chosen.firmware else chosen.ram or firmware_target(board).ram_bytes
    count, mismatch, costs = 0, None, list[NodeCost]()
    history: dict[int, list[Sequence[Array]]] = {}
    with connection.model as device:
        for count, sample in enumerate(_samples(connection, inputs, samples), 1):
            stage, arrays = device._choose(sample)
            host, packed = host_model(stage), connection.stages[stage].packed
            if _types(host.outputs) != _types(packed.output_specs):
                raise InputError(
                    "the reference's outputs have other types or shapes than the model's"
                )
            # Only the samples that an answer depends on are kept.
            history[stage] = history.get(stage, []) if packed.plan.variables else []
            history[stage].append(arrays)
            wanted, done = host.run(arrays), device._run(stage, arrays)
            ram, stack = _memory(connection, supply)
            costs = costs or [
                NodeCost(
                    node.name,
                    node.function,
                    done.instructions[node.index] if done.instructions else None,
                )
                for node in packed.plan.nodes
            ]
            if difference := first_difference(done.outputs, wanted, tolerance):
                mismatch = Mismatch(count - 1, difference, None, None, None)
                search = first_wrong_layer if packed.has_chains else first_wrong_node
                if blame := search(device, stage, host, history[stage], tolerance):
                    mismatch = replace(
                        mismatch,
                        node=blame.node.index,
                        node_name=blame.node.name,
                        in_node=blame.difference,
                        node_sample=count - len(history[stage]) + blame.sample,
                        node_step=blame.step,
                    )
                break
    result = Validation(
        board=board,
        match=mismatch is None,
        samples=count,
        seeded=inputs is None,
        tolerance=tolerance,
        flash_bytes=connection.firmware.flash_bytes if connection.firmware else None,
        ram_bytes=ram,
        arena_bytes=device.ram_bytes,
        stack_bytes=stack,
        instructions=sum(cost.instructions or 0 for cost in costs) or None,
        nodes=tuple(costs),
        mismatch=mismatch,
    )
    attach_overview(result, connection.overview(stack))
    return result
