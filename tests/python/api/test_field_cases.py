"""Faults that users of other runtimes have reported."""

import gc
import json
import mmap
import os
import platform
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyloader
from pyloader import Error, FormatError, InputError, UnsupportedError
from support import imitation, run
from support.graphs import Graph, chain, load_json, weighted

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"
HTML_PAGE = b"<!DOCTYPE html>\n<html><body>Not found</body></html>"


@pytest.mark.parametrize("length", [120, 1000])
def test_graph_long_function_name_rank_8_and_40_arguments(length):
    graph, shape, name = Graph(), (1, 2) * 4, "f" * length
    total = graph.call(name, *(graph.argument(f"x{i}", shape) for i in range(39)), shape=shape)
    model = pyloader.load(graph.package(total), functions={name: lambda *args: sum(args[:-1])})
    (result,) = model.run([np.full(shape, i, np.float32) for i in range(39)])
    assert_array_equal(result, np.full(shape, sum(range(39))))


def _reversed_keys(text):
    return json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1]))).encode()


@pytest.mark.parametrize(
    "rewrite",
    [
        pytest.param(_reversed_keys, id="key order"),
        pytest.param(
            lambda t: t.replace(b"{", b'{"new": [{"a": null}, -1.5e3, "}"], '), id="unknown keys"
        ),
        pytest.param(
            lambda t: t.replace(b'"list_int", [0, 1,', b'"list_int", [0, -1,'), id="storage_id -1"
        ),
        pytest.param(lambda t: b"\xef\xbb\xbf" + t, id="BOM"),
        pytest.param(lambda t: t.replace(b", ", b",\r\n"), id="CRLF"),
        pytest.param(
            lambda t: t.replace(b'"w"', rb'"\u0077"').replace(b"heads", rb"he\u0061ds"),
            id="escapes",
        ),
        pytest.param(lambda t: t.decode().encode("utf-16"), id="UTF-16"),
    ],
)
def test_graph_dialects(rewrite, adder, x, w):
    assert rewrite(weighted()) != weighted()
    (adder / "graph.json").write_bytes(rewrite(weighted()))
    assert_array_equal(pyloader.load(adder).run(x), [x + w])


def test_graph_syntax_error():
    text = b'{\n  "nodes": [\n    ?]}'
    with pytest.raises(FormatError, match=r"line 3, column 5") as caught:
        load_json(text)
    assert caught.value.offset == text.index(b"?")


def test_graph_three_outputs_share_a_name(x):
    graph = Graph()
    parts = graph.call_many("split", [graph.argument("x")], [(1,), (2,), (3,)])
    model = pyloader.load(
        graph.package(*parts), functions={"split": lambda a, *_: (a[:1], a[:2], a[1:])}
    )
    assert [spec.shape for spec in model.outputs] == [(1,), (2,), (3,)]
    assert [part.tolist() for part in model.run(x)] == [[1], [1, 2], [2, 3, 4]]


@pytest.mark.parametrize("operator", ["Convolution", "conv2d"])
def test_wrong_file_mxnet_symbol_or_uncompiled_graph(operator):
    graph = json.loads(weighted())
    graph["nodes"][2].update(op=operator, attrs={"kernel": "(3, 3)"})
    graph["attrs"] = {"mxnet_version": ["int", 10500]}
    with pytest.raises(FormatError, match=r"MXNet|compiled"):
        load_json(json.dumps(graph).encode())


@pytest.mark.parametrize("name", ["graph.json", "model.params", "lib.so"])
@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (LFS_POINTER, "Git LFS"),
        (HTML_PAGE, "HTML"),
        (b"\x12\x01" + bytes(30), "MXNet"),
        (b"PK\x03\x04" + bytes(30), "npz"),
    ],
    ids=["lfs", "html", "mxnet", "npz"],
)
def test_wrong_file_in_place_of_a_part(adder, name, contents, words):
    (adder / name).write_bytes(contents)
    with pytest.raises(FormatError, match=f"expected .*{name}.*{words}"):
        pyloader.load(adder)


def test_wrong_file_graph_and_params_swapped(adder):
    with pytest.raises(FormatError, match=r"expected a model.*TVM params"):
        pyloader.load(adder / "model.params", adder / "graph.json")
    with pytest.raises(FormatError, match=r"expected TVM params.*JSON"):
        pyloader.load(adder, adder / "graph.json")


def test_wrong_file_path_and_text_confused():
    with pytest.raises(FormatError, match=r"expected graph JSON.*a path"):
        load_json(b"model/graph.json")
    with pytest.raises(FormatError, match="expected a path"):
        pyloader.load(weighted().decode())


def test_wrong_file_folder_with_other_files(adder, tmp_path, x, w):
    (adder / "a_labels.json").write_text('{"0": "cat"}')
    (adder / "compiled.meta").write_text('{"Model": {"Inputs": []}}')
    (adder / "._graph.json").write_bytes(weighted())
    (tmp_path / "dlr.c").write_text("void TVMAPISetLastError(void) {}\nvoid add(void) {}")
    run("cc", "-shared", "-fPIC", tmp_path / "dlr.c", "-o", adder / "libdlr.so")
    assert_array_equal(pyloader.load(adder).run(x), [x + w])
    (adder / "second.json").write_bytes(weighted())
    with pytest.raises(FormatError, match=r"several.*graph\.json.*second\.json"):
        pyloader.load(adder)


@pytest.mark.parametrize("link", [True, False])
def test_wrong_file_library_for_another_cpu(adder, link):
    imitation.for_risc_v(imitation.library(adder / "lib.so", link=link))
    with pytest.raises(UnsupportedError, match=f"(?i)risc.*{platform.machine()}"):
        pyloader.load(adder)


def test_params_cut_short(adder, w):
    blob = imitation.params_blob({"w": w})
    with pytest.raises(FormatError, match=f"truncated.*{len(blob)}.*{len(blob) - 5}.*'w'"):
        pyloader.load(adder, blob[:-5])
    with pytest.raises(FormatError, match="truncated"):
        pyloader.load(adder, blob[: blob.index(0)])


def test_params_zero_tensors_or_unused_ones(adder, x, w):
    assert_array_equal(pyloader.load(adder, imitation.params_blob({})).run([x, x]), [2 * x])
    model = pyloader.load(adder, imitation.params_blob({"spare": x, "w": w}))
    assert model.unused_params == ["spare"]
    assert_array_equal(model.run(x), [x + w])


def test_params_weight_never_set_or_of_the_wrong_type(adder, x, w):
    with pytest.raises(InputError, match="no value for 'w'"):
        pyloader.load(adder, {}).run(x)
    for wrong in (w[:3], w.reshape(2, 2), w.astype(np.int32)):
        with pytest.raises(InputError, match=rf"'w' as float32\[4\].*{wrong.dtype}"):
            pyloader.load(adder, {"w": wrong})


def test_params_read_only(adder, x, w):
    path = adder / "model.params"
    before = path.read_bytes()
    path.chmod(0o444)
    with open(path, "rb") as file:
        mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    for source in (path, mapped):
        assert_array_equal(pyloader.load(adder, source).run(x), [x + w])
    pyloader.load_params(path)["w"][:] = 0
    assert path.read_bytes() == before


PEAK = """
import re, sys, numpy as np, pyloader
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
start = peak()
if sys.argv[1] == "save":
    pyloader.save_params({"x": np.ones(32 << 20, np.float32)}, sys.argv[2])
elif sys.argv[1] == "load":
    assert pyloader.load_params(sys.argv[2])["x"].min() == 1
else:
    assert pyloader.load(sys.argv[3], sys.argv[2]).weights
print((peak() - start) / (128 << 20))
"""


def test_params_peak_memory_stays_near_one_copy(tmp_path):
    graph = Graph()
    graph.argument("x", (32 << 20,))
    (tmp_path / "graph.json").write_bytes(graph.json(graph.argument("y")))
    for step in ("save", "load", "model"):
        assert float(run(sys.executable, "-c", PEAK, step, tmp_path / "big", tmp_path)) < 1.3
    (tmp_path / "big").unlink()


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"y": np.zeros(4, "f")}, "no input 'y'; its inputs are 'x'"),
        (np.zeros(5, "f"), r"must be float32\[4\], but is float32\[5\]"),
        ({"x": np.zeros(1, "f")}, r"must be float32\[4\]"),
        ({"x": np.zeros(4)}, "float64.*astype"),
        ({"x": np.zeros(4, "f"), 0: np.zeros(4, "f")}, "both by name and by index"),
        ({"x": "text"}, "tensor of numbers"),
        (None, "no value for 'x'"),
    ],
)
def test_input_unknown_name_wrong_shape_or_dtype(inputs, words):
    calls = []
    with pytest.raises(InputError, match=words):
        load_json(chain("f"), functions={"f": lambda *args: calls.append(args)}).run(inputs)
    assert not calls


def test_zero_copy_input_feeds_a_nop_and_is_an_output(x):
    graph = Graph()
    given = graph.argument("x")
    module = pyloader.GraphModule(
        pyloader.load(graph.package(graph.call("__nop", given, shape=(2, 2)), given))
    )
    module.set_input_zero_copy("x", x)
    for _ in range(2):
        x += 1
        module.run()
        assert_array_equal(module.get_output(0), x.reshape(2, 2))
        assert_array_equal(module.get_output(1), x)
        assert_array_equal(module.get_input("x"), x)


def test_memory_kernel_wants_more_scratch_than_is_left(kernels, x):
    model = load_json(chain("scale", "reverse"), lib=kernels)
    with pytest.raises(Error, match=f"{2**60} bytes.*left.*reverse") as caught:
        model.run(-x)
    assert model.nodes[caught.value.node].function == "reverse"
    assert_array_equal(model.run(x), [2 * x[::-1]])


def test_calls_function_is_missing(kernels):
    graph = Graph()
    value = graph.call("scale", graph.call("vendor_conv", graph.argument("x"), Compiler="npu"))
    names = [f"absent_{i:03}_{'n' * 60}" for i in range(100)]
    for name in names:
        value = graph.call(name, value)
    with pytest.raises(Error, match=r"'vendor_conv' \(from the backend 'npu'\)") as caught:
        pyloader.load(graph.package(value), lib=kernels)
    assert all(name in str(caught.value) for name in names) and "'scale'" not in str(caught.value)


def test_calls_argument_or_owner_is_dropped(adder, x):
    with pyloader.load(adder) as model:
        add = model.get_function("add")
    del model
    gc.collect()
    out = np.zeros_like(x)
    add(x + 1, x * 2, out)
    assert_array_equal(out, 3 * x + 1)


def test_several_models_with_the_same_kernel_names(tmp_path, x):
    models = {
        factor: load_json(chain("scale"), lib=imitation.library(tmp_path / "lib.so", FACTOR=factor))
        for factor in (2, 3)
    }
    factors = [2, 3] * 50
    with ThreadPoolExecutor(2) as pool:
        for each in (map, pool.map):
            assert_array_equal(
                list(each(lambda f: models[f].run(x)[0], factors)), np.outer(factors, x)
            )


def test_threads_none_unless_asked_for_and_affinity_untouched(kernels, x):
    def threads():
        return set(map(int, os.listdir("/proc/self/task")))

    before, affinity = threads(), os.sched_getaffinity(0)
    alone = load_json(chain("count_tasks"), lib=kernels)
    assert alone.run(x)[0].tolist() == [1, 0, 0, 0] and threads() <= before
    pair = load_json(chain("count_tasks"), lib=kernels, threads=2)
    assert pair.run(x)[0].tolist() == [2, 2, 0, 0]
    (worker,) = threads() - before
    assert os.sched_getaffinity(worker) == os.sched_getaffinity(0) == affinity


def test_debugging_hook_sees_each_intermediate_tensor(kernels, x):
    seen = []
    load_json(chain(*["scale"] * 5), lib=kernels).run(
        x, hook=lambda node, outputs: seen.append((node.name, outputs))
    )
    assert [name for name, _ in seen] == [f"node{i}" for i in range(1, 6)]
    assert_array_equal([outputs[0] for _, outputs in seen], [x * 2**i for i in range(1, 6)])
