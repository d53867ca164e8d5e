"""Models that keep state between runs."""

import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from support import linux_only, stateful

ONES = np.ones(3, np.float32)


@pytest.fixture(params=["graph", "bundle", "stages"])
def model(request, tmp_path):
    """It adds its input to a total that starts as [1, 2, 3], and returns the old and the new."""
    package = g.build(stateful.running_sum()[0])
    if request.param == "graph":
        return pyloader.load(package)
    options = {"dynamic_axes": {"x": {0: "n"}}} if request.param == "stages" else {}
    pyloader.pack(package, tmp_path / "sum.prt", **options)
    return pyloader.load(tmp_path / "sum.prt")


def total(model):
    return model.run(0 * ONES)[0].tolist()


def test_streams_are_apart(model):
    model.run(ONES)
    stream = model.stream()
    stream.run(10 * ONES)
    assert (total(model), total(stream)) == ([2, 3, 4], [11, 12, 13])
    model.reset()
    assert (total(model), total(stream)) == ([1, 2, 3], [11, 12, 13])
    model.close()
    stream.reset()
    assert total(stream) == [1, 2, 3]
    assert [str(spec) for spec in stream.variables] == ["'total' float32[3]"]


def test_runs_take_turns(model):
    with ThreadPoolExecutor(4) as pool:
        seen = pool.map(lambda _: model.run(ONES, hook=lambda *_: None)[0][0], range(200))
        assert sorted(seen) == list(range(1, 201))


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_during_a_run_does_not_wait_for_it(model):
    running, forked = threading.Event(), threading.Event()

    def pause(*_):
        running.set()
        forked.wait()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(model.run, ONES, hook=pause)
        running.wait()
        if not (child := os.fork()):
            signal.alarm(60)
            try:
                with pytest.raises(pyloader.Error, match="middle of a run"):
                    model.run(ONES)
                os._exit(total(model.stream()) != [1, 2, 3])
            finally:
                os._exit(1)
        forked.set()
    assert os.waitpid(child, 0)[1] == 0


def test_measuring_and_bad_input_leave_the_state_alone(model):
    model.run(ONES)
    model.profile(ONES, runs=3)
    model.measure_scratch(ONES)
    with pytest.raises(pyloader.InputError):
        model.run(np.ones(4, np.float32))
    assert total(model) == [2, 3, 4]


def test_a_hook_cannot_start_a_second_run_on_the_same_state(model):
    for action in (lambda *_: model.run(ONES), lambda *_: model.reset()):
        with pytest.raises(pyloader.Error, match="in the middle of a run"):
            model.run(ONES, hook=action)
    assert total(model) == [1, 2, 3]


def test_a_copy_starts_from_the_initial_state(model):
    model.run(ONES)
    assert total(pickle.loads(pickle.dumps(model))) == [1, 2, 3]


def test_a_model_without_variables_has_streams_too():
    model = pyloader.load(g.build(g.Graph(g.relu(g.input("x", [3])))))
    model.reset()
    assert model.variables == [] and model.stream().run(-ONES)[0].tolist() == [0, 0, 0]
