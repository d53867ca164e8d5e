"""A bundle reader written from docs/bundle-format.md alone. It asserts all that the page says."""

import json
import math
import struct
import zlib
from types import SimpleNamespace

MAGIC = bytes.fromhex("89505254 0D0A1A0A")
ABSENT = 0xFFFFFFFF
PARTS = (
    "network",
    "plan",
    "weights",
    "axes",
    "metadata",
    "graph",
    "kernel_module",
    "custom_module",
    "reference_inputs",
    "reference_outputs",
    "spare",
)
SECTIONS = {
    "arenas": "<IIQQ",
    "tensors": "<BBHIIIBBB5sQ",
    "nodes": "<IIIHHQQ",
    "functions": "<II",
    "inputs": "<I",
    "outputs": "<I",
    "weights": "<I",
    "arguments": "<I",
    "dimensions": "<q",
    "strings": "<B",
}
SPECIAL_FUNCTIONS = {0xFFFFFFFF: "__nop", 0xFFFFFFFE: "__copy"}
UNKNOWN_SCRATCH = 2**64 - 1
IN_ARENA, BINDABLE, WEIGHT_IN_PLACE, WEIGHT_COPIED = range(4)


def round_up(number, multiple):
    return -(-number // multiple) * multiple


def records(layout, data, start, count):
    size = struct.calcsize(layout)
    rows = [struct.unpack_from(layout, data, start + size * index) for index in range(count)]
    return [row if len(row) > 1 else row[0] for row in rows], start + size * count


def text_at(strings, offset):
    return strings[offset : strings.index(0, offset)].decode()


def read_tensor(record, raw, alignment):
    code, bits, lanes, name, first, slot, rank, home, arena, reserved, offset = record
    shape = tuple(raw.dimensions[first : first + rank])
    size = math.prod(shape) * (round_up(bits * lanes, 8) // 8)
    assert len(shape) == rank and not any(reserved) and home <= WEIGHT_COPIED
    if home != WEIGHT_IN_PLACE:
        assert offset % alignment == 0 and offset + size <= raw.arenas[arena][2]
    if home >= WEIGHT_IN_PLACE:
        assert slot < len(raw.weights)
    return SimpleNamespace(
        name=text_at(raw.strings, name),
        type=(code, bits, lanes),
        shape=shape,
        nbytes=size,
        home=home,
        slot=slot,
        offset=offset,
    )


def read_nodes(raw, tensors):
    nodes, used = [], 0
    for name, function, first, inputs, outputs, scratch_at, scratch in raw.nodes:
        assert first == used
        used += inputs + outputs
        assert scratch == UNKNOWN_SCRATCH or scratch_at + scratch <= raw.arenas[0][2]
        arguments = [tensors[index] for index in raw.arguments[first:used]]
        node = SimpleNamespace(
            name=text_at(raw.strings, name),
            function=SPECIAL_FUNCTIONS.get(function)
            or text_at(raw.strings, raw.functions[function][0]),
            inputs=arguments[:inputs],
            outputs=arguments[inputs:],
        )
        nodes.append(node)
    assert used == len(raw.arguments)
    return nodes


def read_plan(data):
    alignment, flags, most_arguments, reserved, *counts = struct.unpack_from("<14I", data)
    assert alignment in [2**power for power in range(3, 13)] and flags <= 1 and reserved == 0
    raw, at = SimpleNamespace(), 56
    for (name, layout), count in zip(SECTIONS.items(), counts, strict=True):
        rows, end = records(layout, data, at, count)
        setattr(raw, name, rows)
        at = round_up(end, 8)
        assert not any(data[end:at])
    assert at == len(data)
    raw.strings = bytes(raw.strings)
    assert raw.strings[0] == raw.strings[-1] == 0
    assert raw.arenas[0][0] == 1
    assert all(unused == 0 and weights <= size for _, unused, size, weights in raw.arenas)
    tensors = [read_tensor(record, raw, alignment) for record in raw.tensors]
    nodes = read_nodes(raw, tensors)
    assert all(len(node.inputs + node.outputs) <= most_arguments for node in nodes)
    return SimpleNamespace(
        alignment=alignment,
        nodes=nodes,
        inputs=[tensors[index] for index in raw.inputs],
        outputs=[tensors[index] for index in raw.outputs],
        weights=[tensors[index] for index in raw.weights],
    )


def read_stage(record, blobs):
    flags, *indices = record
    parts = {n: None if i == ABSENT else blobs[i] for n, i in zip(PARTS, indices, strict=True)}
    assert flags <= 1 and parts["spare"] is None and b"" not in parts.values()
    assert parts["network"].index(0) == len(parts["network"]) - 1
    plan = read_plan(parts["plan"])
    weights = [blobs[index] for (index,) in struct.iter_unpack("<I", parts["weights"] or b"")]
    assert [len(data) for data in weights] == [tensor.nbytes for tensor in plan.weights]
    axes = list(struct.iter_unpack("<IBBBB", parts["axes"] or b""))
    ports = plan.inputs + plan.outputs
    assert all(axis < len(ports[port].shape) and not unused for port, axis, _, _, unused in axes)
    for part, tensors in (("reference_inputs", plan.inputs), ("reference_outputs", plan.outputs)):
        assert parts[part] is None or len(parts[part]) == sum(t.nbytes for t in tensors)
    return SimpleNamespace(
        network=parts["network"][:-1].decode(),
        dynamic=bool(flags),
        plan=plan,
        weights=dict(zip((tensor.name for tensor in plan.weights), weights, strict=True)),
        weight_data=weights,
        axes=[axis[:4] for axis in axes],
        metadata=json.loads(parts["metadata"] or "{}"),
        graph=json.loads(parts["graph"] or "null"),
        parts=parts,
    )


def read_bundle(data):
    header = struct.unpack_from("<8sIIQIIII24s", data)
    magic, version, checksum, size, alignment, blob_count, stage_count, reserved, target = header
    assert (magic, version, size, reserved) == (MAGIC, 1, len(data), 0)
    blob_records, end = records("<QQII", data, 64, blob_count)
    stage_records, end = records("<12I", data, end, stage_count)
    assert zlib.crc32(data[16:end]) == checksum
    blobs = []
    for offset, length, blob_checksum, unused in blob_records:
        assert offset >= end and offset % 8 == 0 and not any(data[end:offset]) and unused == 0
        end = offset + length
        blobs.append(data[offset:end])
        assert zlib.crc32(blobs[-1]) == blob_checksum
    assert end == len(data)
    stages = [read_stage(record, blobs) for record in stage_records]
    assert alignment == max(stage.plan.alignment for stage in stages)
    names = [stage.network for stage in stages]
    assert names == sorted(names, key=names.index)
    name, _, padding = target.partition(b"\0")
    assert len(name) < 24 and not any(padding)
    return SimpleNamespace(target=name.decode(), stages=stages)


def write_bundle(bundle):
    """The one file that the section "Reproducibility" allows for these stages."""
    alignments = {}

    def store(content, alignment=8):
        alignments[content] = max(alignment, alignments.get(content, 8))
        return list(alignments).index(content)

    stage_table = b""
    for stage in bundle.stages:
        indices = []
        for part, content in stage.parts.items():
            if part == "weights":
                held = [store(data, stage.plan.alignment) for data in stage.weight_data]
                content = struct.pack(f"<{len(held)}I", *held)
            indices.append(store(content) if content else ABSENT)
        stage_table += struct.pack("<12I", stage.dynamic, *indices)

    start = 64 + 24 * len(alignments) + len(stage_table)
    blob_table, body = b"", bytearray()
    for content, alignment in alignments.items():
        offset = round_up(start + len(body), alignment)
        body += bytes(offset - start - len(body)) + content
        blob_table += struct.pack("<QQII", offset, len(content), zlib.crc32(content), 0)
    alignment = max(stage.plan.alignment for stage in bundle.stages)
    counts = len(alignments), len(bundle.stages)
    header = struct.pack(
        "<QIIII24s", start + len(body), alignment, *counts, 0, bundle.target.encode()
    )
    directory = header + blob_table + stage_table
    return MAGIC + struct.pack("<II", 1, zlib.crc32(directory)) + directory + body
