"""Model: its inputs, its measurements, and its life across threads and processes."""

import multiprocessing
import operator
import os
import pickle
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyloader
from pyloader import Error, InputError
from support import DATA, imitation, run
from support.graphs import Graph, chain, load_json, weighted
from support.references import arrays, assert_outputs, recorded_outputs


class Foreign:
    """A tensor that offers nothing but DLPack."""

    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


@pytest.mark.parametrize(
    "form",
    [
        pytest.param(lambda x: {"x": x}, id="name"),
        pytest.param(lambda x: {0: x}, id="index"),
        pytest.param(lambda x: (x,), id="tuple"),
        pytest.param(lambda x: {"x": [1, 2, 3, 4]}, id="numbers"),
        pytest.param(lambda x: {"x": x.repeat(2)[::2]}, id="strided"),
        pytest.param(lambda x: x.astype(x.dtype.newbyteorder()), id="byte-swapped"),
        pytest.param(
            lambda x: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1), id="misaligned"
        ),
        pytest.param(Foreign, id="DLPack"),
        pytest.param(lambda x: {"x": Foreign(x.repeat(2)[::2])}, id="strided DLPack"),
    ],
)
def test_forms_of_input(form, adder, x, w):
    assert_array_equal(pyloader.load(adder).run(form(x)), [x + w])


def test_dlpack_weights_and_arguments(adder, x):
    model, out = pyloader.load(adder, {"w": Foreign(x)}), np.zeros_like(x)
    assert_array_equal(model.run(x), [2 * x])
    model.get_function("add")(Foreign(x), x, out)
    assert_array_equal(out, 2 * x)


def test_dlpack_tensor_that_cannot_be_exported(adder):
    with pytest.raises(InputError, match="'x' cannot be read as a CPU tensor"):
        pyloader.load(adder).run(Foreign(np.array(["text"])))


@pytest.mark.parametrize("number", [1.5, 300])
def test_number_that_an_integer_input_cannot_hold(number):
    graph = Graph()
    with pytest.raises(InputError, match="must be int8"):
        pyloader.load(graph.package(graph.argument("x", (), "int8"))).run(number)


def test_model_is_independent_of_what_it_was_loaded_from(adder, x, w):
    expected, blob = x + w, bytearray(imitation.params_blob({"w": w}))
    models = [pyloader.load(adder, params) for params in (None, {"w": w}, blob)]
    w[:], blob[:] = 0, bytes(len(blob))
    for path in adder.iterdir():
        path.write_bytes(b"")
    assert_array_equal([model.run(x)[0] for model in models], [expected] * 3)


@pytest.mark.parametrize("threads", [0, -1, 1.5, 10_000])
def test_impossible_thread_count(adder, threads):
    with pytest.raises(InputError, match="threads"):
        pyloader.load(adder, threads=threads)


def test_measured_scratch_joins_the_plan(kernels, x):
    graph = chain("scale", "reverse")
    unknown = load_json(graph, lib=kernels)
    assert unknown.measure_scratch() == {"scale": 0, "reverse": 4096}
    known = load_json(graph, lib=kernels, scratch=unknown.measure_scratch())
    assert [[n.scratch_bytes for n in m.nodes] for m in (unknown, known)] == [
        [None, None],
        [0, 4096],
    ]
    assert unknown.ram_bytes < 4096 < known.ram_bytes
    assert_array_equal(known.run(x), [2 * x[::-1]])
    with pytest.raises(InputError, match="scratch size"):
        load_json(graph, lib=kernels, scratch={"reverse": -1})


def test_profile_runs_each_node():
    calls = []
    model = load_json(chain("f", "f"), functions={"f": lambda *_: calls.append(1)})
    assert len(model.profile(runs=3)) == 2 and len(calls) >= 6
    for runs in (0, -1):
        with pytest.raises(InputError, match="runs"):
            model.profile(runs=runs)


@pytest.mark.parametrize("threads", [1, 2])
def test_many_threads_share_a_model(kernels, x, threads):
    model = load_json(chain("scale", "reverse", "scale"), lib=kernels, threads=threads)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: model.run(x + i)[0], range(200)))
    assert_array_equal(results, [4 * (x[::-1] + i) for i in range(200)])


def test_runs_overlap_and_survive_close(kernels, x):
    meeting = threading.Barrier(3, timeout=60)

    def pause(a, out):
        meeting.wait()
        meeting.wait()
        return a

    model = load_json(chain("pause", "scale"), lib=kernels, threads=2, functions={"pause": pause})
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(model.run, x + i) for i in range(2)]
        meeting.wait()
        model.close()
        meeting.wait()
        assert_array_equal([each.result()[0] for each in runs], [2 * x, 2 * x + 2])
    for use in (lambda: model.run(x), model.measure_scratch, lambda: pickle.dumps(model)):
        with pytest.raises(Error, match="closed"):
            use()


def test_close_frees_the_library_at_once(adder, x):
    def copies():
        return [
            fd
            for fd in os.listdir("/proc/self/fd")
            if "packrt" in os.path.basename(os.path.realpath(f"/proc/self/fd/{fd}"))
        ]

    before = set(copies())
    with pyloader.load(adder, threads=2) as model:
        model.run(x)
        (opened,) = set(copies()) - before
    assert opened not in copies()


FORK = """
import os, signal, sys, numpy as np, pyloader
model, x = pyloader.load(sys.argv[1], lib=sys.argv[2], threads=2), np.float32([1, 2, 3, 4])
def check():
    assert model.run(x)[0].tolist() == [2, 4, 6, 8]
check()
for runs in (True, False):
    if not (child := os.fork()):
        signal.alarm(60)
        if runs:
            check()
        model.close()
        os._exit(0)
    print(os.waitpid(child, 0)[1])
    check()
"""


def test_fork_with_a_thread_pool(tmp_path, kernels):
    (tmp_path / "graph.json").write_bytes(chain("scale"))
    assert run(sys.executable, "-c", FORK, tmp_path, kernels).split() == ["0", "0"]


def test_pickle_to_a_spawned_worker(adder, x, w):
    models = [
        pyloader.load(adder, threads=2),
        load_json(weighted(), {"w": w}, functions={"add": np.subtract}),
    ]
    (adder / "lib.so").unlink()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_array_equal(
            list(pool.map(operator.methodcaller("run", x), models)), [[x + w], [x - w]]
        )
        with pytest.raises(InputError, match="must be float32"):
            pool.submit(models[0].run, x[:2]).result()


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
@pytest.mark.parametrize("case", ["wiring", "dtypes"])
def test_pickled_c_model_matches(case, protocol):
    model = pickle.loads(pickle.dumps(pyloader.load(DATA / case), protocol))
    outputs = model.run(arrays(DATA / case / "inputs.npz"))
    assert_outputs(outputs, recorded_outputs(DATA / case / "expected.npz"), 1e-5)
