"""save_params and load_params on TVM's own format."""

import json
import mmap
import struct

import ml_dtypes
import numpy as np
import pytest

import pyloader
from pyloader import FormatError, InputError, load_params, save_params
from support import DATA, linux_only, need_module

OLD, NEW = DATA / "params" / "tvm-0.18", DATA / "params" / "tvm-0.27"
RECORDED = json.loads((NEW / "expected.json").read_text())


def tensor(code, bits, shape, data, lanes=1, reserved=0):
    fields = (0xDD5E40F096B4A13F, reserved, 1, 0, len(shape), code, bits, lanes, *shape, len(data))
    return struct.pack(f"<QQiiiBBH{len(shape)}qq", *fields) + data


def blob(*named, reserved=0):
    names = b"".join(struct.pack("<Q", len(name)) + name.encode() for name, _ in named)
    start = struct.pack("<QQQ", 0xF7E58D4F05049CB7, reserved, len(named))
    return start + names + struct.pack("<Q", len(named)) + b"".join(data for _, data in named)


def byte(value):
    return tensor(1, 8, [1], bytes([value]))


@pytest.mark.parametrize("name", RECORDED)
def test_files_of_new_tvm_have_their_recorded_values(name):
    found = [
        (k, a.dtype.name, list(a.shape), a.astype(float).ravel().tolist())
        for k, a in load_params(NEW / name).items()
    ]
    assert found == [
        (t["name"], t["dtype"], t["shape"], np.ravel(t["values"]).astype(float).tolist())
        for t in RECORDED[name]
    ]


@pytest.mark.parametrize(
    "path", [*sorted(OLD.glob("*.npz")), NEW / "detached_named.npz"], ids=lambda p: p.stem
)
def test_files_match_their_npz(path):
    loaded = load_params(path.with_suffix(".params"))
    with np.load(path) as expected:
        assert sorted(loaded) == sorted(expected)
        for name, array in loaded.items():
            # The values of float8 tensors are recorded as float32.
            found = array.astype(np.float32) if "float8" in array.dtype.name else array
            np.testing.assert_array_equal(found, expected[name], strict=True)


@pytest.mark.parametrize("path", sorted(DATA.glob("params/*/*.params")), ids=lambda p: p.stem)
def test_load_then_save_is_identical(path):
    assert save_params(load_params(path)) == path.read_bytes()


def test_reserved_fields_and_old_bools_are_kept():
    data = blob(("a", tensor(1, 1, [2], b"\1\0", reserved=9)), reserved=7)
    assert load_params(data)["a"].tolist() == [True, False]
    assert save_params(load_params(data)) == data


def test_lists_keep_their_structure_and_order():
    many = [np.array(i) for i in range(1200)]
    data = save_params({"z": many, "none": [], "z/0": np.array(-1), "a": many[5:7]})
    loaded = load_params(data)
    assert list(loaded.items()) == [("z", many), ("none", []), ("z/0", -1), ("a", [5, 6])]
    assert save_params(loaded) == data


def test_version_or_graph_settles_a_redefined_code():
    data = blob(("w", tensor(7, 8, [1], b"\x40")))
    with pytest.raises(FormatError, match=r"'w'.*tvm_version"):
        load_params(data)
    assert load_params(data, tvm_version="0.18")["w"].dtype == ml_dtypes.float8_e5m2
    assert load_params(data, tvm_version="0.27")["w"].dtype == ml_dtypes.float8_e3m4
    for name in ("float8_e5m2", "float8_e3m4"):
        graph = {
            "nodes": [{"op": "null", "name": "w", "inputs": []}],
            "arg_nodes": [0],
            "heads": [[0, 0, 0]],
            "attrs": {"shape": ["list_shape", [[1]]], "dltype": ["list_str", [name]]},
        }
        assert load_params(data, graph=json.dumps(graph))["w"].dtype.name == name


def test_zeros_of_code_6_warn():
    with pytest.warns(UserWarning, match="'w' as bool"):
        load_params(blob(("w", tensor(6, 8, [1], b"\0"))))


def test_saving_for_old_tvm():
    values = {"b": np.array([True]), "f": np.array([2], ml_dtypes.float8_e5m2)}
    expected = blob(("b", tensor(1, 1, [1], b"\1")), ("f", tensor(7, 8, [1], b"\x40")))
    assert save_params(values, tvm_version="0.18") == expected
    with pytest.raises(pyloader.UnsupportedError, match="float8_e3m4"):
        save_params({"f": np.ones(1, ml_dtypes.float8_e3m4)}, tvm_version="0.18")


def test_every_truncation_is_refused_with_an_offset():
    data = blob(("a", byte(1)), ("b", byte(2)))
    for size in range(1, len(data)):
        with pytest.raises(FormatError, match=r"truncated.* at byte \d+"):
            load_params(data[:size])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"x" * 40, "wrong magic at byte 0"),
        (blob()[7::-1] + bytes(24), "swapped|endian"),
        (blob()[:24] + struct.pack("<Q", 1), "count mismatch.*byte 24"),
        (blob(("a", byte(1)), ("a", byte(2))), "duplicate name 'a' at byte 41"),
        (blob(("a", tensor(1, 8, [-1], b""))), "negative dimension -1 at byte 73"),
        (blob(("a", tensor(1, 8, [1 << 62] * 2, b""))), "overflow"),
        (blob(("a", tensor(2, 32, [0, 1 << 62], b""))), "overflow"),
        (blob(("a", tensor(1, 8, [1 << 40], b""))), "byte count"),
        (blob(("a", tensor(2, 32, [1], bytes(4), lanes=4))), "'a'.*only 4 of the 16 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_has_its_message(data, message):
    with pytest.raises(pyloader.Error, match=message):
        load_params(data)


def test_a_failed_save_leaves_the_old_file(tmp_path):
    (path := tmp_path / "w").write_bytes(b"old")
    with pytest.raises(InputError, match="'b'"):
        save_params({"a": np.ones(3), "b": "text"}, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@linux_only
def test_a_large_file_is_mapped_and_can_be_saved_over(tmp_path):
    values = np.arange(5 << 20, dtype=np.int32)
    save_params({"w": values}, tmp_path / "w")
    assert (tmp_path / "w").read_bytes() == blob(
        ("w", tensor(0, 32, values.shape, values.tobytes()))
    )
    loaded = load_params(tmp_path / "w")
    owner = loaded["w"]
    while isinstance(owner, np.ndarray):
        owner = owner.base
    assert isinstance(owner.obj, mmap.mmap)
    save_params(loaded, tmp_path / "w")
    assert np.array_equal(load_params(tmp_path / "w")["w"], values)


@pytest.mark.parametrize("wrap", [bytes, lambda data: blob(("p", data))], ids=["bare", "blob"])
def test_a_folder_loads_in_numeric_order(tmp_path, wrap):
    for index in range(1002):
        (tmp_path / f"param_{index:03}.bin").write_bytes(wrap(byte(index % 251)))
    assert np.concatenate(load_params(tmp_path)["main"]).tolist() == [i % 251 for i in range(1002)]
    (tmp_path / "param_001.bin").write_bytes(wrap(byte(0))[:-1])
    with pytest.raises(FormatError, match=r"param_001\.bin"):
        load_params(tmp_path)
    (tmp_path / "param_007.bin").unlink()
    with pytest.raises(FormatError, match=r"param_007\.bin is missing"):
        load_params(tmp_path)


@pytest.mark.parametrize(
    "dtype", ["float32", "bool", "bfloat16", "float8_e4m3fn", "float8_e5m2", "float4_e2m1fn"]
)
@pytest.mark.parametrize("shape", [(2, 3), (0, 2), ()])
def test_live_tvm_tensors_save_as_tvm_saves_them(dtype, shape):
    tvm = need_module("tvm")
    values = np.resize([1, 0, 2, 3, 0, 4], shape).astype(getattr(ml_dtypes, dtype, dtype))
    tensors = {"t": tvm.runtime.tensor(values)}
    ours, theirs = save_params(tensors), bytes(tvm.runtime.save_param_dict(tensors))
    loaded = load_params(ours, tvm_version="0.27")["t"]
    assert (loaded.dtype, loaded.tolist()) == (values.dtype, values.tolist())
    # TVM writes stray memory after the packed values.
    end = len(theirs) - (values.size - values.size // 2 if "float4" in dtype else 0)
    assert (len(ours), ours[:end]) == (len(theirs), theirs[:end])


def test_detached_params_of_an_onnx_model_run_the_same(tmp_path):
    tvm, onnx = need_module("tvm"), need_module("onnx")
    from tvm import relax
    from tvm.relax.frontend.onnx import from_onnx

    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["": 17]>
        net (float[1, 2] x) => (float[1, 2] y)
        <float[2, 2] weight = {1, 2, 3, 4}, float[2] bias = {10, 20}> {
            product = MatMul(x, weight)
            y = Add(product, bias)
        }"""
    )
    module, params = relax.frontend.detach_params(from_onnx(model, keep_params_in_input=True))
    save_params(params, tmp_path / "w", module=module)
    loaded = load_params(tmp_path / "w")

    main = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())["main"]
    x = tvm.runtime.tensor(np.array([[1, 2]], np.float32))
    assert main(x, *params["main"]).numpy().tolist() == [[17, 30]]
    assert main(x, *map(tvm.runtime.tensor, loaded["main"])).numpy().tolist() == [[17, 30]]
    by_tvm = tvm.runtime.load_param_dict_from_file(str(tmp_path / "w"))
    assert by_tvm["bias"].numpy().tolist() == [10, 20]
    assert list(loaded.flat()) == ["weight", "bias"]
    with pytest.raises(InputError, match="takes 2 weights, but its list has 1"):
        save_params({"main": params["main"][:1]}, module=module)
