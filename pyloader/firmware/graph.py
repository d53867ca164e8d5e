"""A stage as graph JSON and params, for a device that parses them itself."""

import io
from dataclasses import dataclass

import numpy as np

from pyloader.base.arrays import aligned_copy
from pyloader.bundle.stage import BundleStage
from pyloader.runtime.memory import pointer_to
from pyloader.runtime.native import Outcome, encode, ffi, lib
from pyloader.runtime.plan import Plan, memory_block
from pyloader.runtime.planning import ParsedGraph
from pyloader.targets.cpus import Target
from pyloader.weights.params.blob import write_params


@dataclass(frozen=True)
class DeviceGraph:
    json: bytes
    params: bytes
    scratch: dict[str, int]
    model_bytes: int
    """The start of the arena, which keeps the plan and the weights that had to be copied."""
    arena_bytes: int


def device_graph(stage: BundleStage, target: Target) -> DeviceGraph:
    """Takes the steps that the device will. The sizes are this machine's, and no structure is
    larger on a target."""
    package, stored, outcome = stage.package(), io.BytesIO(), Outcome()
    write_params(stored, package.params)
    blob = aligned_copy(np.frombuffer(stored.getvalue(), np.uint8), stage.parts.alignment)
    graph, params = ParsedGraph(package.graph_json), ffi.new("packrt_params *")
    outcome.check(lib.packrt_params_open(params, pointer_to(blob.data), blob.size, outcome.error))
    outcome.check(lib.packrt_graph_bind_params(graph.pointer, params, outcome.error))
    outcome.check(lib.packrt_graph_bind_state(graph.pointer, outcome.error))
    for name, size in package.scratch.items():
        outcome.check(
            lib.packrt_graph_set_scratch(graph.pointer, encode(name), size, outcome.error)
        )
    options = ffi.new(
        "packrt_build_options *",
        {
            "alignment": stage.parts.alignment,
            "reuse_inputs": stage.plan.reuses_inputs,
            "copy_weights": target.big_endian,
        },
    )
    model = ffi.new("packrt_model *")
    memory = memory_block(lib.packrt_model_bytes(graph.pointer, options))
    outcome.check(
        lib.packrt_model_build(model, graph.pointer, options, memory, len(memory), outcome.error)
    )
    running = Plan(model, memory).ram_bytes(target.pointer_bytes, target.big_endian)
    parsing = lib.packrt_graph_bytes(graph.pointer)
    return DeviceGraph(
        package.graph_json,
        stored.getvalue(),
        dict(package.scratch),
        len(memory),
        len(memory) + max(parsing, running),
    )
