"""What a run guarantees: checked inputs, aliases, scratch, lifetimes, threads and hooks."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyloader
from pyloader import Error, InputError
from support import imitation
from support.graphs import Graph, chain, load_json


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
