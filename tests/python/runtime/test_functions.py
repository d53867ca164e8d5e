"""Packed functions: Python callables as kernels, and calls in both directions."""

import gc
import pickle
import threading

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyloader
from pyloader import Error, InputError, KernelError
from support.graphs import Graph, chain, load_json


def packed(function):
    return load_json(chain(), functions={"f": function}).get_function("f")


def through_c(function, kernels):
    return load_json(chain("scale"), lib=kernels, functions={"callback": function}).get_function(
        "call_back"
    )


def raising(exception):
    def function(*_):
        raise exception

    return function


@pytest.mark.parametrize(
    "value", [None, True, False, 0, -(2**63), 2**63 - 1, 0.1, float("inf"), "", "é😀", b"", b"a\0b"]
)
def test_value_keeps_its_type(value, kernels):
    assert repr(packed(lambda v: v)(value)) == repr(value)
    # TVM's kernels get a bool as an integer, as most releases have no code for it.
    in_tvm = int(value) if isinstance(value, bool) else value
    assert repr(through_c(lambda v: v, kernels)(value)) == repr(in_tvm)


@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int64", "float16", "float64", ml_dtypes.bfloat16]
)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_tensor_keeps_its_type(dtype, shape, kernels):
    tensor = np.arange(int(np.prod(shape))).reshape(shape).astype(dtype)
    for function in (packed(lambda v: v), through_c(lambda v: v, kernels)):
        assert_array_equal(function(tensor), tensor, strict=True)


def test_numpy_scalars_and_many_arguments():
    describe = packed(lambda *args: repr(args))
    assert (
        describe(np.int8(3), np.float32(0.5), np.True_, bytearray(b"a")) == "(3, 0.5, True, b'a')"
    )
    assert describe(*range(100)) == repr(tuple(range(100)))


@pytest.mark.parametrize("value", [2**63, "a\0b", [1], object(), np.array(["a"])], ids=type)
def test_value_that_c_cannot_hold_is_refused(value):
    with pytest.raises(InputError):
        packed(lambda _: None)(value)
    with pytest.raises(InputError):
        packed(lambda: value)()


def test_handle_keeps_its_library_loaded(kernels):
    with load_json(chain("scale"), lib=kernels) as model:
        counter = model.get_function("new_counter")()
    del model
    gc.collect()
    increment = load_json(chain("scale"), lib=kernels).get_function("increment")
    assert [increment(counter), increment(packed(lambda h: h)(counter))] == [1, 2]
    with pytest.raises(TypeError):
        pickle.dumps(counter)
    with pytest.raises(TypeError):
        pyloader.Handle()


def test_writes_reach_the_callers_array(x):
    clear = packed(lambda out, *_: out.fill(0))
    clear(x[::2])
    assert x.tolist() == [0, 2, 0, 4]
    clear(x, x)
    assert not x.any()
    with pytest.raises(InputError, match="read-only"):
        clear(np.frombuffer(b"abc", np.uint8))


def test_graph_kernel_is_called_only_as_the_graph_calls_it(adder, x):
    with pytest.raises(InputError, match=r"'add' takes \(float32\[4\]"):
        pyloader.load(adder).get_function("add")(x, x, x[:2])


def test_built_in_sort():
    values, order = np.float32([[2, 1, 2, 0]]), np.zeros((1, 4), np.int32)
    pyloader.get_function("tvm.contrib.sort.argsort")(values, order, -1, True)
    assert_array_equal(order, np.argsort(values, kind="stable"))


def test_registered_function_nests_and_serves_models(x):
    @pyloader.register_function("test.factorial")
    def factorial(n):
        return n * pyloader.get_function("test.factorial")(n - 1) if n else 1

    pyloader.register_function("test.negate", lambda a, out: -a)
    try:
        assert factorial(5) == 120
        model = load_json(chain("test.negate"))
    finally:
        pyloader.unregister_function("test.factorial")
        pyloader.unregister_function("test.negate")
    assert_array_equal(model.run(x), [-x])
    for call in (pyloader.get_function, pyloader.unregister_function):
        with pytest.raises(Error, match=r"test\.factorial"):
            call("test.factorial")
    with pytest.raises(InputError, match="not callable"):
        pyloader.register_function("test.number", 3)


def test_python_kernel_fills_or_returns_and_comes_before_the_library(kernels, x):
    functions = {"fill": lambda a, out: np.copyto(out, a + 1), "scale": lambda a, out: a * 10}
    model = load_json(chain("fill", "scale", "reverse"), lib=kernels, functions=functions)
    assert model.run(x)[0].tolist() == [50, 40, 30, 20]


def test_flatten_data_passes_vectors(x):
    graph, shapes = Graph(), []
    head = graph.call("f", graph.argument("x", (2, 2)), shape=(2, 2), flatten_data="1")
    pyloader.load(
        graph.package(head), functions={"f": lambda *args: shapes.extend(a.shape for a in args)}
    ).run(x.reshape(2, 2))
    assert shapes == [(4,), (4,)]


@pytest.mark.parametrize(
    ("kernel", "kind", "words"),
    [
        (lambda a, out: a[:1], InputError, r"returned float32\[1\]"),
        (lambda a, out: a.astype(float), InputError, "returned float64"),
        (lambda a, out: (a, a), InputError, "2 values for 1"),
        (lambda a, out: a.fill(0), ValueError, "read-only"),
    ],
)
def test_faulty_python_kernel(kernel, kind, words, x):
    with pytest.raises(kind, match=words):
        load_json(chain("f"), functions={"f": kernel}).run(x)


@pytest.mark.parametrize("kind", [LookupError, KeyboardInterrupt, SystemExit])
@pytest.mark.parametrize("function", ["callback", "call_back", "call_back_in_tasks"])
def test_exception_comes_back_intact(function, kind, kernels, x):
    exception = kind("mine")
    model = load_json(
        chain(function), lib=kernels, threads=2, functions={"callback": raising(exception)}
    )
    with pytest.raises(kind) as caught:
        model.run(x)
    assert caught.value is exception and caught.traceback[-1].name == "function"


def test_run_releases_the_gil_to_the_pools_threads(kernels, x):
    callers = {}
    functions = {"callback": lambda task: callers.update({task: threading.get_ident()})}
    load_json(chain("call_back_in_tasks"), lib=kernels, threads=2, functions=functions).run(x)
    assert sorted(callers) == [0, 1] and callers[0] != callers[1]


def test_exception_in_the_hook_stops_one_run(kernels, x):
    model = load_json(chain("scale"), lib=kernels)
    with pytest.raises(ZeroDivisionError):
        model.run(x, hook=raising(ZeroDivisionError()))
    assert_array_equal(model.run(x), [2 * x])


def test_native_failure_names_the_node(kernels, x):
    with pytest.raises(KernelError, match=r"the kernel's own words.*refuse") as caught:
        load_json(chain("scale", "refuse"), lib=kernels).run(x)
    assert caught.value.node == 1


def test_callback_that_is_missing_is_named(kernels, x):
    with pytest.raises(Error, match="no function is named 'callback'"):
        load_json(chain("call_back"), lib=kernels).run(x)


def test_arrays_that_a_kernel_keeps_stay_valid(x):
    kept = []

    def keep(a, out):
        out[...] = -a
        kept.append((a, out))

    with load_json(chain("keep"), functions={"keep": keep}) as model:
        results = [model.run(x), model.run(x + 1)]
    gc.collect()
    assert_array_equal(kept, [(x, -x), (x + 1, -x - 1)])
    assert_array_equal(results, [[-x], [-x - 1]])
