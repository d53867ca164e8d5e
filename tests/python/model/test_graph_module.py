"""GraphModule, called as scripts written for TVM call it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyloader
from pyloader import Error, GraphModule, InputError
from support.imitation import params_blob


@pytest.fixture
def module(adder):
    return GraphModule(pyloader.load(adder))


@pytest.fixture
def bare(adder):
    return GraphModule(pyloader.load(adder, {}))


def result(module, **inputs):
    module.run(**inputs)
    return module.get_output(0).numpy()


def test_input_is_copied_and_cast(module, x, w):
    given = x.astype(np.float64)
    module["set_input"](0, given)
    given[:] = 0
    module["run"]()
    out = np.empty_like(x)
    assert module.get_output(0, out) is out
    assert_array_equal([out, module.get_output(0).asnumpy()], [x + w] * 2)


def test_describes_its_ports(module):
    assert (module.get_num_inputs(), module.get_num_outputs()) == (1, 1)
    assert (module.get_input_index("x"), module.get_input_index("y")) == (0, -1)
    assert module.get_input_info() == ({"x": (4,)}, {"x": "float32"})


def test_weights_are_loaded_then_replaced(bare, x, w):
    bare.set_input("x", x)
    bare.load_params(bytearray(params_blob({"w": w, "spare": x})))
    assert_array_equal(result(bare), x + w)
    bare.set_input(w=-w, spare=x)
    assert_array_equal(result(bare), x - w)


def test_latest_value_of_a_weight_wins(bare, x, w):
    bare.load_params(params_blob({"w": w}))
    bare.set_input("w", x)
    assert_array_equal(result(bare, x=x), 2 * x)


def test_get_input_can_be_written(module, x, w):
    assert_array_equal(module.get_input("w"), w)
    module.get_input("x").copyfrom(x)
    module.get_input("w").copyfrom(-w)
    assert_array_equal(result(module), x - w)


def test_share_params_replaces_earlier_weights(module, bare, x, w):
    bare.load_params(params_blob({"w": -w}))
    bare.share_params(module, params_blob({"w": w}))
    assert_array_equal(result(bare, x=x), x + w)


def test_benchmark(module, x):
    report = module.benchmark(None, repeat=3, number=2, x=x)
    assert len(report.results) == 3 and report.min <= report.median <= report.max


def test_misuse(module, x):
    with pytest.raises(Error, match="before a successful run"):
        module.get_output(0)
    with pytest.raises(InputError, match="no value for 'x'"):
        module.run()
    with pytest.raises(InputError, match="'y'; its inputs are 'x'"):
        module.set_input("y", x)
    with pytest.raises(InputError, match=r"must be float32\[4\]"):
        module.set_input("x", x[:2])
    module.run(x=x)
    with pytest.raises(InputError, match="no output 1"):
        module.get_output(1)
