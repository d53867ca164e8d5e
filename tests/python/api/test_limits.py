"""Each limit of docs/limits.md: what reaches it loads, and what passes it is refused cheaply."""

import bz2
import gzip
import io
import json
import os
import struct
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest
from compat.params_format import FILE_MAGIC, Record, string, u64, write

import pyloader
from pyloader.runtime.planning import ParsedGraph, build_plan
from support import large_graphs
from support.graphs import Graph, load_json

# Once it has started, the command gets this much more memory and CPU time, or it dies.
CAPPED = """
import resource, sys, time
from pyloader.cli import main
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (mapped + (256 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 30,) * 2)
sys.exit(main(sys.argv[1:]))
"""
FLOAT32 = (2, 32, 1)


def lone_input(name="x", shape=(4,), **extra):
    graph = Graph()
    return json.dumps({**graph.document(graph.argument(name, shape)), **extra}).encode()


def nested(depth):
    return lone_input()[:-1] + b', "extra": ' + b"[" * depth + b"]" * depth + b"}"


def one_call(inputs, **attrs):
    graph = Graph()
    return graph.json(graph.call("f", *[graph.argument("x")] * inputs, **attrs))


def on_devices(count):
    graph = Graph()
    values = [graph.argument(f"x{i}") for i in range(count)]
    return graph.json(*values, device_index=["list_int", list(range(1, count + 1))])


def tar_header(size, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo("model.params")
    member.size, member.type = size, kind
    return member.tobuf(tarfile.GNU_FORMAT)


def npy_header(shape):
    file = io.BytesIO()
    facts = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, facts)
    return file.getvalue()


def npz_declaring(size):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("w.npy", npy_header((size // 4,)))
        archive.filelist[0].file_size = size
    return file.getvalue()


def safetensors(shape, size):
    return string(
        json.dumps({"w": {"dtype": "F32", "shape": shape, "data_offsets": [0, size]}}).encode()
    )


def declared_tensor(elements):
    return write([Record(b"w", FLOAT32, (elements,), b"")])[:-8] + u64(4 * elements)


MODELS = {
    "nesting": (lambda: nested(65), "nested more than 64 deep"),
    "deep nesting": (lambda: nested(1_000_000), "nested more than 64 deep"),
    "name": (lambda: lone_input("n" * 65_536), "longer than 65,535 bytes"),
    "rank": (lambda: lone_input(shape=[1] * 33), "over 32 dimensions"),
    "tensor": (lambda: lone_input(shape=[2**38 + 1]), "over 1 TiB"),
    "product": (lambda: lone_input(shape=[2**16] * 4), "over 1 TiB"),
    "arguments": (lambda: one_call(65_536), "over 65,535 inputs or outputs"),
    "declared outputs": (lambda: one_call(1, num_outputs="2000000000"), "65,535|65535"),
    "items": (lambda: lone_input(arg_nodes=[0] * (2**22 + 1)), "over 4,194,304"),
    "devices": (lambda: on_devices(9), "over 8 device types"),
    "tar": (lambda: gzip.compress(tar_header(2**40)), "expands from"),
    "tar of zeros": (
        lambda: bz2.compress(tar_header(2**32)) + bz2.compress(bytes(2**24)) * 256,
        "expands from",
    ),
    "tar name": (lambda: tar_header(2**32, tarfile.GNUTYPE_LONGNAME), "impossible size"),
    "tar members": (lambda: gzip.compress(tar_header(0) * 10_001), "over 10,000 members"),
}
WEIGHTS = {
    "names": (lambda: u64(FILE_MAGIC, 0, 2**60), "truncated"),
    "name": (lambda: u64(FILE_MAGIC, 0, 1, 2**39), "truncated"),
    "tensor": (lambda: declared_tensor(2**37), "truncated"),
    "product": (lambda: declared_tensor(2**60), "overflow"),
    "rank": (lambda: write([Record(b"w", FLOAT32, (1,) * 33, bytes(4))]), "rank 33"),
    "npz": (lambda: npz_declaring(2**40), "expands from"),
    "npz header": (lambda: npz_declaring(2**27), "truncated or damaged"),
    "safetensors": (lambda: safetensors([2**37], 2**39), "past the end"),
    "safetensors header": (lambda: struct.pack("<Q", 2**31) + b'{"w":', "header"),
}


def refusal(*words):
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *map(str, words)],
        capture_output=True,
        text=True,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
    )
    assert done.returncode == 1 and done.stderr.startswith("packrt: error:"), done.stderr
    assert len(done.stderr) < 1000
    return done.stderr


@pytest.mark.parametrize(
    ("command", "make", "words"),
    [pytest.param(["run"], *case, id=f"model {name}") for name, case in MODELS.items()]
    + [pytest.param(["params", "list"], *c, id=f"weights {name}") for name, c in WEIGHTS.items()],
)
def test_past_a_limit(tmp_path, command, make, words):
    (path := tmp_path / "file").write_bytes(make())
    message = refusal(*command, path)
    assert any(word in message for word in words.split("|")), message


def test_graph_json_of_over_a_gibibyte(tmp_path):
    (path := tmp_path / "graph.json").write_bytes(lone_input())
    os.truncate(path, 2**30 + 1)
    assert "over 1 GiB" in refusal("run", path)
    assert "over 1 GiB" in refusal("info", path)


def test_an_arena_that_the_machine_cannot_give(tmp_path):
    (path := tmp_path / "graph.json").write_bytes(lone_input(shape=[2**37]))
    assert "cannot allocate 549," in refusal("run", path)


def test_at_the_limits():
    load_json(nested(64))
    assert load_json(lone_input("n" * 65_535)).inputs[0].name == "n" * 65_535
    assert load_json(lone_input(shape=[1] * 32)).inputs[0].shape == (1,) * 32
    assert len(load_json(one_call(65_535), functions={"f": print}).nodes[0].inputs) == 65_535
    assert len(build_plan(ParsedGraph(on_devices(8)), {}, None, {}, 8).arenas) == 8
    largest = build_plan(ParsedGraph(lone_input(shape=[2**38])), {}, None, {}, 8)
    assert largest.arenas == {1: 2**40}


@pytest.mark.parametrize("shape", ["chain", "wide", "window"])
def test_a_large_graph_keeps_live_tensors_apart(shape):
    package = large_graphs.package(shape, 6000)
    plan = build_plan(ParsedGraph(package.graph_json), {}, None, {"f": 0}, 64)
    first, last, size = np.array(large_graphs.lifetimes(package)).T
    start = np.array([tensor.offset for tensor in plan.tensors])
    together = (first[:, None] <= last) & (first <= last[:, None])
    overlapping = (start[:, None] < start + size) & (start < (start + size)[:, None])
    assert np.count_nonzero(together & overlapping) == len(start)
    assert plan.arenas[1] <= 2 * large_graphs.least_arena(package)


def test_large_or_damaged_neighbours_are_left_unread(adder, x, w):
    (adder / "logs.tar.gz").write_bytes(gzip.compress(tar_header(2**40)))
    (adder / "other.so").write_bytes(b"\x7fELF damaged")
    for name, start in (("labels.json", b'{"cat": 1'), ("data.bin", b"")):
        (adder / name).write_bytes(start)
        os.truncate(adder / name, 2**36)
    np.testing.assert_array_equal(pyloader.load(adder).run(x), [x + w])
