"""Bmodels that the vendor's samples do not cover: rare fields, damage and size."""

import hashlib
import io
import random
import struct
import tracemalloc
import warnings

import pytest

from pyloader import Error, FormatError, InputError, UnsupportedError, containers
from pyloader.bmodel.bmodel import read_bmodel
from pyloader.cli import main
from pyloader.cli.tpu_model_text import info_lines, print_lines, weight_lines
from support import DATA
from support.bmodels import build, load, stages

SAMPLES = DATA / "bmodel" / "samples"
PAYLOAD = bytes(range(64))


def u32(value):
    return struct.pack("<I", value)


def u64(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def stage(extra=(), name="x"):
    return {0: [{0: name}], 1: [{0: "y"}], **dict(extra)}


def model(*nets, extra=()):
    nets = list(nets) or [{0: "net", 3: [stage()]}]
    return {0: "B", 1: "2.2", 2: "now\n", 3: "BM1684X", 4: nets, **dict(extra)}


def named(name, fields=(), extra=()):
    return model({0: name, 3: [stage(fields)]}, extra=extra)


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(name, root, payload=PAYLOAD):
        (tmp_path / name).write_bytes(build(root, payload))
        return tmp_path / name

    return save


def test_rare_fields_survive(saved):
    core = {2: [], 0: [{2: u64(1, 2), 3: u64(3, 4)}]}
    cpu = {1: u64(7, 3), 2: [{0: "table", 1: u64(10, 5)}], 3: u32(1)}
    subnet = {2: [cpu], 10: u32(0), 12: {0: [{}]}, 13: {}, 14: [core], 15: u32(2)}
    fields = {0: [{0: "caf\udce9", 7: u32(0), 13: struct.pack("<3I", 1, 2, 3)}], 12: [subnet]}
    fields |= {9: u64(15, 1), 15: u64(16, 2), 19: u64(18, 3), 20: u64(5), 21: u64(6), 22: u64(7)}
    net = {0: "piece", 3: [stage(fields)], 4: {0: u32(1), 1: u32(2), 2: "whole"}, 5: u32(3)}
    extra = {6: {0: "k.so", 1: u64(30, 4), 2: u32(1)}, 7: u32(2), 8: {0: "c.so", 1: u64(40, 4)}}
    path = saved("a", model(net, extra=extra | {9: u32(1), 10: u64(50, 9)}))
    assert load(containers.combine([path], "out")) == load(path)
    assert [load(part) for part in containers.extract(path)] == [load(path)]


def test_obsolete_stage_tables_are_converted(saved):
    static = stage({2: [{0: u32(9), 2: u64(4, 4)}], 3: u64(16), 4: u64(32), 7: u64(8, 2)})
    dynamic = stage({2: u32(1), 5: u64(20, 3), 6: u64(48), 7: u64(64)})
    path = saved("old", model({0: "a", 1: [static]}, {0: "b", 2: [dynamic]}))
    written = load(containers.combine([path], "out"))
    first, second = stages(written)
    assert (first["dynamic"], first["ctx_addr"], first["ctx_size"]) == (0, 16, 32)
    assert (first["groups"][0]["bdc"], first["profile"]) == (PAYLOAD[4:8], PAYLOAD[8:10])
    assert (second["dynamic"], second["n"], second["ir"]) == (1, 1, PAYLOAD[20:23])
    assert written["neuron_size"] == 64
    assert not any(net["static"] or net["dynamic"] for net in written["net"])
    assert main(["tpu_model", "--info", "old"]) == 0


@pytest.mark.parametrize(
    "root",
    [model(extra={11: u32(1)}), named("net", {23: u32(1)}), named("net", {1: [{0: "y", 14: ""}]})],
)
def test_unknown_fields_can_be_listed_but_not_dropped(saved, tmp_path, root):
    path, other = saved("new", root), saved("other", named("other"))
    assert containers.info(path)["networks"][0]["name"] == "net"
    for rewrite in (
        lambda: containers.combine([other, path], "out"),
        lambda: containers.extract(path),
        lambda: containers.update_module(path, other),
    ):
        with pytest.raises(UnsupportedError, match="would drop"):
            rewrite()
    assert sorted(tmp_path.iterdir()) == [path, other] and path.read_bytes() == build(root, PAYLOAD)


@pytest.mark.parametrize(
    ("root", "cause"),
    [
        (model(extra={1: "2.3"}), "newer"),
        (model(extra={1: "10.0+v2"}), "newer"),
        (named("a", {4: {4: u32(1)}}), "encrypted"),
        (named("a", {9: u64(60, 5)}), "outside"),
        (named("a", {9: u64(2**64 - 1, 2)}), "outside"),
        (named("a", {4: {2: u64(0, 8), 3: [{0: "w", 1: u64(4), 2: u64(5)}]}}), "'w' at 0x4"),
        (named("a", {8: [{2: u64(start, 32)} for start in range(32)]}), "overlap"),
        (named("a", {0: [{}]}), "Tensor has no 'name'"),
        (model({0: "a"}), "no stage"),
        (model(extra={4: []}), "no network"),
        (model(*[{0: "a", 3: [stage()]}] * 2), "one name"),
    ],
)
def test_refused_files(saved, root, cause):
    with pytest.raises(Error, match=cause):
        containers.info(saved("bad", root))


def test_an_enciphered_header_is_refused():
    data = bytearray(build(model()))
    data[12:64] = random.Random(0).randbytes(52)
    with pytest.raises(UnsupportedError, match="encrypted"):
        read_bmodel(memoryview(data))


def test_shared_offsets_cannot_describe_a_vast_tree():
    tensors = [{0: "x", 5: [{}] * 1000}] * 1000
    data = build(model({0: "a", 3: [stage({0: tensors})] * 1000}))
    tracemalloc.start()
    try:
        with pytest.raises(FormatError, match="far too often"):
            read_bmodel(memoryview(data))
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


def test_every_truncation_is_refused():
    data = memoryview((SAMPLES / "plain_cpuop.bmodel").read_bytes())
    for size in range(len(data)):
        with pytest.raises(FormatError):
            read_bmodel(data[:size])


@pytest.mark.filterwarnings("ignore:some weights")
@pytest.mark.parametrize("name", ["gamma_cpu", "beta_bm1690", "beta_reloc"])
def test_damaged_metadata_is_refused_or_stays_usable(name):
    good, chance, refused = (SAMPLES / f"{name}.bmodel").read_bytes(), random.Random(name), 0
    end = len(good[: 64 + struct.unpack_from("<I", good, 8)[0]].rstrip(b"\0"))
    for _ in range(250):
        data, file = bytearray(good), io.BytesIO()
        data[chance.randrange(end)] = chance.choice([0, 4, 255, chance.randrange(256)])
        try:
            bmodel = read_bmodel(memoryview(data))
            assert [*info_lines(bmodel), *print_lines(bmodel), *weight_lines(bmodel)]
            bmodel.holding(bmodel.stages, [bmodel]).write(file)
        except Error:
            refused += 1
        else:
            assert len(read_bmodel(file.getbuffer()).stages) == len(bmodel.stages)
    assert 25 < refused < 225


def module(start, mode=0):
    return {0: f"m{start}.so", 1: u64(start, 4)} | ({2: u32(mode)} if mode else {})


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ({8: module(0)}, {8: module(4)}, "one custom-operator module"),
        ({6: module(0)}, {6: module(0, mode=1)}, "different modes"),
        ({10: u64(0, 4)}, {10: u64(4, 4)}, "one back-end library"),
        ({}, {9: u32(1)}, "merged"),
    ],
)
def test_files_that_one_bmodel_cannot_hold(saved, first, second, cause):
    paths = [saved("a", named("a", extra=first)), saved("b", named("b", extra=second))]
    with pytest.raises(Error, match=cause):
        containers.combine(paths, "out")


def test_a_dropped_kernel_module_is_reported(saved):
    paths = [saved(f"{n}", named(f"{n}", extra={6: module(n)})) for n in (0, 4)]
    with pytest.warns(UserWarning, match="only the first of 'm0.so', 'm4.so'"):
        assert load(containers.combine(paths, "out"))["kernel"]["data"] == PAYLOAD[:4]


@pytest.mark.parametrize(
    ("net", "fields", "cause"),
    [
        ({4: {}}, {}, "several devices"),
        ({5: u32(1)}, {}, "addr_mode"),
        ({}, {6: u32(1)}, "n_dynamic"),
        ({}, {7: u32(1)}, "h_w_dynamic"),
        ({}, {12: [{}, {}]}, "several subnets"),
    ],
)
def test_stages_that_one_network_cannot_hold(saved, net, fields, cause):
    first, second = (
        read_bmodel(memoryview(build(root))).stages[0]
        for root in (named("a"), model({0: "a", 3: [stage(fields)], **net}))
    )
    assert cause in first.conflict(second) and cause in second.conflict(first)


def test_a_weight_update_spares_a_network_that_shares_the_block(saved, tmp_path):
    original = (SAMPLES / "alpha_b1.bmodel").read_bytes()
    (tmp_path / "twin").write_bytes(original.replace(b"alpha", b"omega"))
    path = containers.combine([SAMPLES / "alpha_b1.bmodel", "twin"], "both")
    donor = SAMPLES / "alpha_b1_retrained.bmodel"
    old, new = (stages(load(source))[0]["coeff"]["data"] for source in (path, donor))
    patched = old[:4096] + new[4096:8192] + old[8192:]
    assert path.read_bytes().count(old) == 1 and patched != old

    containers.update_weight(path, 4096, donor, network="alpha", all_networks=True, output="all")
    words = "--update_weight", "both", "alpha", "4096", str(donor), "alpha", "4096"
    assert main(["tpu_model", *words]) == 0
    for name, blocks in (("both", [patched, old]), ("all", [patched, patched])):
        found = [(each["coeff"]["data"], each["coeff"]["code"]) for each in stages(load(name))]
        assert found == [(block, hashlib.sha256(block).digest()) for block in blocks]


def test_a_stale_check_code_is_refreshed_with_a_warning(tmp_path):
    patched = DATA / "bmodel/expected/tpu_model/update_weight_basic--m.bmodel"
    with pytest.warns(UserWarning, match="did not match their check code"):
        path = containers.combine([patched], tmp_path / "out")
    weights = stages(load(path))[0]["coeff"]
    assert weights["code"] == hashlib.sha256(weights["data"]).digest()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        containers.combine([path], path)


def test_one_module_serves_every_network(saved):
    path = containers.combine([saved(name, named(name)) for name in "ab"], "out")
    with pytest.raises(InputError, match="all its networks share"):
        containers.update_module(path, "a", network="a")


def test_large_files_are_streamed(saved):
    size, reports = 48 << 20, []
    paths = [saved(n, named(n, {4: {2: u64(0, size)}}), n.encode() * size) for n in "ab"]
    tracemalloc.start()
    try:
        output = containers.combine(paths, "out", progress=lambda *pair: reports.append(pair))
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()
    assert len(reports) > 10 and reports == sorted(reports) and reports[-1][0] == reports[-1][1]
    assert [
        s["coeff"]["data"] == n * size
        for s, n in zip(stages(load(output)), (b"a", b"b"), strict=True)
    ] == [True, True]
