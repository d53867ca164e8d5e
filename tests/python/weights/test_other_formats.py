"""Weights in other containers, and `packrt params`."""

import json
import shutil
import struct

import ml_dtypes
import numpy as np
import pytest

import pyloader
from pyloader import FormatError, load_params, save_params
from pyloader.cli import main
from support import DATA, DIGITS, need_module

NEW = DATA / "params" / "tvm-0.27"


def contents(arrays):
    return {name: (a.dtype.name, a.shape, a.tobytes()) for name, a in arrays.items()}


def params(*args):
    return main(["params", *map(str, args)])


@pytest.fixture
def index(tmp_path):
    return shutil.copytree(NEW / "tensor_cache_raw", tmp_path / "cache") / "tensor-cache.json"


@pytest.mark.parametrize("kind", ["raw", "bf16", "multishard"])
def test_tensor_caches_have_their_recorded_values(kind):
    folder = NEW / f"tensor_cache_{kind}"
    with np.load(folder / "expected.npz") as expected:
        assert contents(load_params(folder)) == contents(expected)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", ["ndarray-cache.json", "renamed"])
def test_an_edited_index(index, encoding, name):
    text = index.read_text().replace("\n", "\r\n")
    index.unlink()
    (path := index.with_name(name)).write_bytes(text.encode(encoding))
    with np.load(index.with_name("expected.npz")) as expected:
        assert contents(load_params(path.parent if path.suffix else path)) == contents(expected)


@pytest.mark.parametrize(
    ("shard", "record", "message"),
    [
        ({"md5sum": "0" * 32}, {}, "params_shard_0.bin.*bad checksum"),
        ({"dataPath": "../other.bin"}, {}, "other.bin.*outside"),
        ({"dataPath": "link.bin"}, {}, "link.bin.*outside"),
        ({"nbytes": 1}, {}, "the index says 1"),
        ({}, {"byteOffset": 1 << 50}, "'w'.*past the end"),
        ({}, {"byteOffset": -1}, "'w'.*negative"),
        ({}, {"shape": [1 << 40]}, "'w'.*byte count"),
        ({}, {"shape": [1 << 40] * 2}, "'w'.*overflow"),
        ({}, {"shape": None}, "'w'.*'shape' must be list"),
        ({}, {"name": "i8"}, "duplicate name 'i8'"),
        ({}, {"dtype": "quux"}, "'quux' is unknown"),
    ],
)
def test_a_bad_cache(index, shard, record, message):
    other = shutil.copy(index.with_name("params_shard_0.bin"), index.parents[1] / "other.bin")
    index.with_name("link.bin").symlink_to(other)
    described = json.loads(index.read_text())
    described["records"][0].update(shard)
    described["records"][0]["records"][0].update(record)
    index.write_text(json.dumps(described))
    with pytest.raises(pyloader.Error, match=message):
        load_params(index)


@pytest.mark.parametrize(
    ("shape", "span", "message"),
    [
        ([1 << 40], [0, 1 << 40], "past the end"),
        ([3], [0, 2], "byte count"),
        ([1], [1, 2], "gap"),
        ([1], [0, 1], "no tensor owns"),
    ],
)
def test_bad_safetensors(shape, span, message):
    header = json.dumps({"w": {"dtype": "U8", "shape": shape, "data_offsets": span}}).encode()
    with pytest.raises(FormatError, match=message):
        load_params(struct.pack("<Q", len(header)) + header + b"ab")


def test_a_large_npz_member_is_checked(tmp_path):
    np.savez(path := tmp_path / "w.npz", w=np.arange(1 << 18))
    assert np.array_equal(load_params(path)["w"], np.arange(1 << 18))
    damaged = bytearray(path.read_bytes())
    damaged[5000] ^= 1
    with pytest.raises(FormatError, match="'w': bad checksum"):
        load_params(damaged)


@pytest.mark.parametrize("target", ["w.npz", "w.safetensors", "cache", "c/ndarray-cache.json"])
def test_converting_there_and_back(tmp_path, target):
    kinds = (np.int64, np.bool_, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.float4_e2m1fn)
    arrays = {f"é/{kind.__name__}": np.arange(4).astype(kind) for kind in kinds}
    arrays.update(scalar=np.array(2.5), empty=np.zeros((0, 3), np.float32))
    save_params(arrays, source := tmp_path / "source.params")
    assert params("convert", source, tmp_path / target) == 0
    assert params("convert", tmp_path / target, tmp_path / "back.params") == 0
    assert (tmp_path / "back.params").read_bytes() == source.read_bytes()
    assert params("diff", source, tmp_path / target) == 0


@pytest.mark.parametrize("target", ["w.npz", "w.safetensors", "cache"])
def test_a_model_takes_any_container(tmp_path, target, capsys):
    assert params("convert", next(DIGITS.glob("*.params")), tmp_path / target) == 0
    model = pyloader.load(DIGITS)
    image = np.random.default_rng(0).random(model.inputs[0].shape, np.float32)
    assert np.array_equal(pyloader.load(DIGITS, tmp_path / target).run(image), model.run(image))
    assert main(["info", str(tmp_path / target), "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["weights"]) == len(model.weights)


def test_safetensors_agrees_with_its_library(tmp_path):
    library = need_module("safetensors.numpy")
    with np.load(NEW / "basic.npz") as stored:
        arrays = dict(stored)
    assert params("convert", NEW / "basic.params", tmp_path / "w.safetensors") == 0
    assert contents(library.load_file(tmp_path / "w.safetensors")) == contents(arrays)
    assert contents(load_params(library.save(arrays, {"a": "b"}))) == contents(arrays)


def test_a_narrowed_cache_agrees_with_tvm(tmp_path):
    tvm, tvmjs = need_module("tvm"), need_module("tvm.contrib.tvmjs")
    arrays = {name: np.random.default_rng(0).standard_normal(400_000, np.float32) for name in "ab"}
    arrays["a"][:3] = np.finfo(np.float32).max, -np.inf, 1 + 2**-8
    np.savez(tmp_path / "w.npz", **arrays)
    assert params("convert", tmp_path / "w.npz", tmp_path / "ours", "--bf16", "--shard-mb", 1) == 0
    assert (tmp_path / "ours" / "params_shard_1.bin").exists()
    tvmjs.dump_tensor_cache(arrays, str(tmp_path / "theirs"), show_progress=False)
    by_tvm = tvmjs.load_tensor_cache(str(tmp_path / "ours"), tvm.cpu())[0]
    assert contents({k: t.numpy() for k, t in by_tvm.items()}) == contents(
        load_params(tmp_path / "theirs")
    )


@pytest.mark.parametrize("name", ["basic.params", "float8.params", "bool.params"])
def test_list_gives_the_recorded_layout(name, capsys):
    assert params("list", NEW / name, "--json") == 0
    rows = json.loads(capsys.readouterr().out)["weights"]
    recorded = json.loads((NEW / "expected.json").read_text())[name]
    assert [list(row.values())[:5] for row in rows] == [
        [t[key] for key in ("name", "dtype", "shape", "data_offset", "nbytes")] for t in recorded
    ]


def test_list_shows_both_meanings_of_an_unsettled_code(tmp_path, capsys):
    save_params({"w": np.ones(1, ml_dtypes.float8_e3m4)}, tmp_path / "w")
    assert params("list", tmp_path / "w") == 0
    assert "float8_e3m4 or float8_e5m2 (code 7)" in capsys.readouterr().out
    assert params("list", tmp_path / "w", "--tvm-version", "0.18") == 0
    assert "e3m4" not in capsys.readouterr().out


def test_explain_finds_the_first_bad_byte(tmp_path, capsys):
    data = (NEW / "bool.params").read_bytes()
    cases = [(data[:size], size) for size in range(len(data))]
    cases += [(data[:at] + b"\xff" + data[at + 1 :], at) for at in (3, 34, 44, 65, 81)]
    for damaged, offset in cases:
        (tmp_path / "w").write_bytes(damaged)
        assert params("explain", tmp_path / "w", "--json") == 1
        assert json.loads(capsys.readouterr().out)["fault"]["offset"] == offset
    assert params("explain", tmp_path / "w") == 1
    assert "belongs:  'b': byte count" in capsys.readouterr().out
    assert params("explain", NEW / "bool.params") == 0


def test_diff_names_each_difference(tmp_path, capsys):
    paths = tmp_path / "a.npz", tmp_path / "b.npz"
    np.savez(paths[0], same=[np.nan], gone=1, shape=[1], kind=1, far=[1.0, 2], big=2**62, nan=1.0)
    np.savez(
        paths[1], same=[np.nan], shape=[[1]], kind=1.0, far=[1.5, 0], big=2**62 + 1, nan=np.nan
    )
    assert params("diff", *paths, "--json") == 1
    assert json.loads(capsys.readouterr().out)["differences"] == [
        {"name": "gone", "missing_from": "second"},
        {"name": "shape", "shape": [[1], [1, 1]]},
        {"name": "kind", "dtype": ["int64", "float64"]},
        {"name": "far", "values": 2, "largest_difference": 2},
        {"name": "big", "values": 1, "largest_difference": 1},
        {"name": "nan", "values": 1, "largest_difference": "inf"},
    ]
    assert params("diff", *paths) == 1
    assert "6 of 7 tensors differ" in capsys.readouterr().out
