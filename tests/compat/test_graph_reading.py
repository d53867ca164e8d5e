"""The C runtime's models against an independent reading of the same graph JSON."""

import json
import math
import random
from contextlib import contextmanager
from typing import NamedTuple

import pytest

from compat import params_format
from compat.graph_format import Call, Graph, Tensor
from compat.random_graphs import document, random_graph, spell
from pyloader import FormatError
from pyloader._native import ffi, lib
from pyloader.runtime.native import Outcome, decode
from pyloader.runtime.plan import memory_block
from pyloader.runtime.planning import ParsedGraph
from support import DATA, shared


def succeed(function, *args):
    outcome = Outcome()
    outcome.check(function(*args, outcome.error))


@contextmanager
def built_model(text, blob, scratch=None, **options):
    """Through the steps of packrt/graph.h, which count before they read."""
    graph, params, model = ParsedGraph(text), ffi.new("packrt_params *"), ffi.new("packrt_model *")
    succeed(lib.packrt_params_open, params, blob, len(blob))
    succeed(lib.packrt_graph_bind_params, graph.pointer, params)
    for function, size in (scratch or {}).items():
        succeed(lib.packrt_graph_set_scratch, graph.pointer, function.encode(), size)
    options = ffi.new("packrt_build_options *", options)
    memory = memory_block(lib.packrt_model_bytes(graph.pointer, options))
    succeed(lib.packrt_model_build, model, graph.pointer, options, memory, len(memory))
    yield model


@contextmanager
def session_model(folder, text, blob, functions):
    """Through a session, which guesses the counts and reads in one pass if they suffice."""
    (folder / "graph").write_bytes(text)
    (folder / "params").write_bytes(blob)
    paths = {name: ffi.new("char[]", bytes(folder / name)) for name in ("graph", "params")}
    never_run = ffi.callback("packrt_status(packrt_call *)", lambda _: lib.PACKRT_CALL_FAILED)
    names = [ffi.new("char[]", name.encode()) for name in functions]
    entries = ffi.new("packrt_function[]", [(name, never_run) for name in names])
    table, session = ffi.new("packrt_table *", (entries, len(names))), ffi.new("packrt_session **")
    succeed(
        lib.packrt_session_open,
        session,
        ffi.new("packrt_session_options *", paths | {"functions": table}),
    )
    try:
        yield lib.packrt_executor_model(lib.packrt_session_executor(session[0]))
    finally:
        lib.packrt_session_close(session[0])


def listed(model, which):
    getter, kind, *selector = {
        lib.PACKRT_NODES: (lib.packrt_model_node, "node"),
        lib.PACKRT_FUNCTIONS: (lib.packrt_model_function, "function"),
        lib.PACKRT_ARENAS: (lib.packrt_model_arena, "arena"),
    }.get(which, (lib.packrt_model_tensor, "tensor", which))
    infos = [ffi.new(f"packrt_{kind}_info *") for _ in range(lib.packrt_model_count(model, which))]
    assert all(getter(model, *selector, index, info) for index, info in enumerate(infos))
    return infos


def describe(info):
    name = ffi.new("char[]", lib.PACKRT_DTYPE_NAME_BYTES)
    dtype = decode(lib.packrt_dtype_name(info.dtype, name))
    shape = tuple(lib.packrt_tensor_dim(info, axis) for axis in range(info.rank))
    return Tensor(decode(info.name), dtype, shape, info.bytes, info.device, bool(info.weight))


def address(info):
    return (info.device, info.offset) if info.in_arena else info.weight


def check_fields(model, graph, blob):
    infos = listed(model, lib.PACKRT_TENSORS)
    tensors = list(map(describe, infos))
    assert tensors[: len(graph.tensors)] == graph.tensors
    ports = {
        lib.PACKRT_INPUTS: graph.inputs,
        lib.PACKRT_OUTPUTS: graph.outputs,
        lib.PACKRT_WEIGHTS: graph.weights,
    }
    for which, entries in ports.items():
        found = [(info.index, describe(info)) for info in listed(model, which)]
        assert found == [(entry, graph.tensors[entry]) for entry in entries]
    functions = listed(model, lib.PACKRT_FUNCTIONS)
    assert [(decode(f.name), decode(f.compiler)) for f in functions] == [*graph.functions.items()]
    for entry, owner in enumerate(graph.owners):
        assert address(infos[entry]) == address(infos[owner])
    values = {record.name: record.data for record in params_format.read(blob)}
    for info in listed(model, lib.PACKRT_WEIGHTS):
        assert ffi.buffer(info.weight, info.bytes)[:] == values[ffi.string(info.name)]

    nodes = zip(listed(model, lib.PACKRT_NODES), graph.calls, graph.arguments, strict=True)
    for step, (node, call, entries) in enumerate(nodes):
        split = node.input_count
        indices = [
            lib.packrt_model_argument(model, step, i) for i in range(split + node.output_count)
        ]
        passed = [tensors[index] for index in indices]
        assert (
            Call(decode(node.name), decode(node.function), passed[:split], passed[split:]) == call
        )
        for index, entry in zip(indices, entries, strict=True):
            # A flattened argument is a further tensor, over the same memory.
            assert index == entry or index >= len(graph.tensors)
            assert address(infos[index]) == address(infos[entry])


class Block(NamedTuple):
    device: int
    offset: int
    bytes: int
    first: int
    last: int


def check_plan(model, graph, scratch=None, alignment=64, reuse_inputs=False):
    """Everything is aligned, inside its arena, and clear of whatever lives with it."""
    infos, blocks = listed(model, lib.PACKRT_TENSORS), []
    for entry, span in graph.lifetimes(reuse_inputs).items():
        tensor, info = graph.tensors[entry], infos[entry]
        if tensor.constant and tensor.device == 1:
            assert not tensor.bytes or int(ffi.cast("uintptr_t", info.weight)) % alignment == 0
        elif tensor.bytes:
            assert info.in_arena
            blocks.append(Block(tensor.device, info.offset, tensor.bytes, *span))
    for step, node in enumerate(listed(model, lib.PACKRT_NODES)):
        if size := (scratch or {}).get(graph.calls[step].function):
            assert node.scratch_known and node.scratch_bytes == size
            blocks.append(Block(1, node.scratch_offset, size, step, step))
    arenas = {arena.device: arena.bytes for arena in listed(model, lib.PACKRT_ARENAS)}
    live = []
    for block in sorted(blocks, key=lambda block: block.first):
        end = block.offset + block.bytes
        assert block.offset % alignment == 0 and end <= arenas[block.device]
        live = [other for other in live if other.last >= block.first]
        for other in live:
            apart = end <= other.offset or other.offset + other.bytes <= block.offset
            assert apart or other.device != block.device, (block, other)
        live.append(block)
    return blocks, arenas


def read(text, blob):
    return Graph(text, {record.name.decode() for record in params_format.read(blob)})


def check_built(text, blob, rng):
    graph = read(text, blob)
    sizes = {name: rng.choice([0, 1, 100, 5000]) for name in graph.functions}
    # The planner packs more tightly when it knows every function's scratch.
    for scratch in {}, dict(list(sizes.items())[::2]), sizes:
        options = {"alignment": rng.choice([8, 64, 128]), "reuse_inputs": rng.random() < 0.5}
        with built_model(text, blob, scratch, **options) as model:
            check_fields(model, graph, blob)
            check_plan(model, graph, scratch, **options)


def check_session(folder, text, blob):
    graph, alignment = read(text, blob), lib.PACKRT_TVM_ALIGNMENT
    with (
        session_model(folder, text, blob, graph.functions) as model,
        built_model(text, blob, alignment=alignment) as counted,
    ):
        check_fields(model, graph, blob)
        assert check_plan(model, graph, None, alignment) == check_plan(
            counted, graph, None, alignment
        )


def generate(rng, **kinds):
    graph, weights = random_graph(rng, **kinds)
    records = [
        params_format.Record(name.encode(), (2, 32, 1), shape, rng.randbytes(4 * math.prod(shape)))
        for name, (shape, _) in weights.items()
    ]
    text = spell(graph, rng)
    assert json.loads(text) == graph
    return text, params_format.write(rng.sample(records, len(records)))


@pytest.mark.parametrize("folder", [None, "tvm", "wild"], ids=lambda name: name or "data")
def test_recorded_graphs(folder, tmp_path):
    paths = sorted((shared(folder) if folder else DATA).rglob("graph.json"))
    assert paths
    for text, path in {path.read_bytes(): path for path in paths}.items():
        print(path)
        params = path.with_name("model.params")
        blob = params.read_bytes() if params.exists() else params_format.write([])
        check_built(text, blob, random.Random(0))
        # A session has no drivers for other devices.
        if all(tensor.device == 1 for tensor in Graph(text).tensors):
            check_session(tmp_path, text, blob)


@pytest.mark.parametrize("seed", range(100))
def test_generated_graphs(seed):
    rng = random.Random(seed)
    check_built(*generate(rng, devices=rng.choice([(1,), (0, 1), (1, 2, 12)])), rng)


@pytest.mark.parametrize("seed", range(60))
def test_generated_graphs_in_a_session(seed, tmp_path):
    # Flattening always takes the two-pass route.
    check_session(tmp_path, *generate(random.Random(seed), flatten=seed % 4 == 0))


NULL = {"op": "null"}


def call(inputs=0, outputs=1):
    attrs = {"func_name": "f", "num_outputs": str(outputs)}
    return {"op": "tvm_op", "inputs": [[0, 0]] * inputs, "attrs": attrs}


def sized(nodes, shapes=None, heads=1):
    widths = [int(node.get("attrs", {}).get("num_outputs", 1)) for node in nodes]
    entries = [(shape, "int8") for shape in shapes or [[2]] * sum(widths)]
    rows = [sum(widths[:end]) for end in range(len(nodes) + 1)]
    return document(nodes, entries, [[len(nodes) - 1, 0]] * heads) | {"node_row_ptr": rows}


# For JSON of this size: what prt_graph_guess allows of each thing, and a graph with n of them.
JSON_BYTES = 128 * 112
GUESSES = {
    "arguments": (128, lambda n: sized([NULL] * n)),
    "calls": (128, lambda n: sized([call()] * n)),
    "nodes": (128, lambda n: sized([NULL] * 60 + [call(1)] * (n - 60))),
    "entries": (128, lambda n: sized([call(0, 50), call(0, 50), call(0, n - 100)])),
    "references": (512, lambda n: sized([NULL] + [call(49)] * 10 + [call(n - 501)])),
    "dimensions": (512, lambda n: sized([NULL] * 21, [[1] * 25] * 20 + [[2] * (n - 500)])),
    "strings": (8192, lambda n: sized([NULL | {"name": "x" * (n - 2)}])),
    "wide characters": (8192, lambda n: sized([NULL | {"name": "x" * (n - 6) + "🧮"}])),
    "width": (64, lambda n: sized([NULL, call(n - 1)])),
    "heads": (64, lambda n: sized([NULL, call(1)], heads=n)),
}


@pytest.mark.parametrize("excess", [-2, -1, 0, 1, 2, 9])
@pytest.mark.parametrize("counted", GUESSES)
def test_a_session_at_the_edge_of_each_guess(counted, excess, tmp_path):
    limit, make = GUESSES[counted]
    # Sorted, the lists of entries come before the nodes that say how long they are.
    for sort_keys in False, True:
        text = json.dumps(make(limit + excess), separators=(",", ":"), sort_keys=sort_keys)
        assert len(text) <= JSON_BYTES
        check_session(tmp_path, text.ljust(JSON_BYTES).encode(), params_format.write([]))


@pytest.mark.parametrize("count", [r"1\n", r"\u0041", r"\u031", r"1\u002e0", r"\u0039" * 30])
def test_an_escaped_count_must_still_be_a_number(count):
    text = json.dumps(sized([call()])).replace('"1"', f'"{count}"')
    with pytest.raises(FormatError, match=r"expected|too large"):
        ParsedGraph(text.encode())
