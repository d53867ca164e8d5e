"""Ctrl-C. The kernels send the signal themselves, so it arrives at a known place."""

import json
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyloader
from pyloader.devices import Driver, Recorder, Simulator
from support.graphs import chain

X = np.zeros(4, np.float32)
SLOW_NODES = 400


@pytest.fixture(autouse=True)
def usual_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def save(tmp_path, adder):
    """Gives the folder of a chain of functions, from the `device_from`th of which on a device."""

    def save(*functions, device_from=None):
        document = json.loads(chain(*functions))
        if device_from is not None:
            places = [1 if index <= device_from else 12 for index in range(len(functions) + 1)]
            document["attrs"]["device_index"] = ["list_int", places]
        (adder / "graph.json").write_text(json.dumps(document))
        (adder / "model.params").write_bytes(pyloader.save_params({}))
        return adder

    return save


def slow_nodes_run(model):
    return model.get_function("dawdled")()


@pytest.mark.parametrize("how", ["run", "profile", "simulator", "padded"])
def test_a_long_run_stops_between_nodes(how, save, tmp_path):
    slow = ["interrupt", *["dawdle"] * SLOW_NODES]
    if how == "simulator":
        folder = save("__copy", *slow, device_from=0)
        model = pyloader.load(folder, devices=[Simulator()])
    elif how == "padded":
        axes = {"x": {0: "n"}, "output0": {0: "n"}}
        pyloader.pack(save(*slow), tmp_path / "a.prt", dynamic_axes=axes)
        model = pyloader.load(tmp_path / "a.prt")
    else:
        model = pyloader.load(save(*slow))
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            model.profile(X, runs=1) if how == "profile" else model.run(
                X[:2] if how == "padded" else X
            )
    assert slow_nodes_run(model) < SLOW_NODES


def test_a_handler_that_returns_lets_the_run_end(save):
    model, seen = pyloader.load(save("interrupt", *["dawdle"] * 100)), []
    signal.signal(signal.SIGINT, lambda *_: seen.append(slow_nodes_run(model)))
    assert np.array_equal(model.run(X)[0], X + 100)
    assert len(seen) == 1 and seen[0] < 100


class Idle(Driver):
    functions = property(lambda _: {"work": lambda *_: None})
    release = copy_in = copy_out = sync = lambda *_: None

    def alloc(self, size, alignment):
        return 4096


@pytest.mark.parametrize("kind", [KeyboardInterrupt, TimeoutError])
@pytest.mark.parametrize("where", ["hook", "kernel", "driver", "recorder"])
def test_a_signal_just_before_a_callback_is_raised_as_it_is(where, kind, save, monkeypatch):
    def handler(*_):
        raise kind

    complaints, options = [], {}
    if where == "hook":
        model, options = pyloader.load(save("interrupt")), {"hook": lambda *_: None}
    elif where == "kernel":
        model = pyloader.load(save("interrupt", "work"), functions={"work": lambda x, _: x})
    else:
        folder = save("interrupt", "__copy", "work", device_from=1)
        model = pyloader.load(folder, devices=[Idle() if where == "driver" else Recorder()])
    monkeypatch.setattr(sys, "unraisablehook", complaints.append)
    signal.signal(signal.SIGINT, handler)
    # Several times, so that the signal is not always met by the check between nodes.
    for _ in range(5):
        with pytest.raises(kind):
            model.run(X, **options)
    assert not complaints
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    model.run(X, **options)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(model.run, X).result(timeout=60)


def test_an_interruption_outranks_an_earlier_failure(save):
    class Failing(Idle):
        failed = False

        def work(self, *_):
            self.failed = True
            raise ValueError

        functions = property(lambda self: {"work": self.work})

        def sync(self):
            if self.failed:
                raise KeyboardInterrupt

    model = pyloader.load(save("__copy", "work", device_from=0), devices=[Failing()])
    with pytest.raises(KeyboardInterrupt):
        model.run(X)
