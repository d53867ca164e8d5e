"""`finalizers.py SCENARIO FOLDER` leaves native memory in cycles, and collects them.

finalizer_files.py fills the folder. This needs a process of its own, since a fault ends it, and
imports no test tools, since each Python that the wheel is installed in runs it.
"""

import gc
import sys
import weakref
from itertools import permutations
from pathlib import Path

import numpy as np

import pyloader
from pyloader import containers, graph
from pyloader.devices import Driver, Recorder, Simulator

X = np.float32([1, 2, 3, 4])


class Cycle:
    def __init__(self, when_finalized=None):
        self.itself, self.when_finalized = self, when_finalized

    def __del__(self):
        if self.when_finalized:
            self.when_finalized(self)


def kept_errors(folder):
    def keep_error(read, source):
        try:
            read(source)
        except pyloader.Error as error:
            kept = error
            return type(kept)

    readers = pyloader.load, pyloader.load_params, pyloader.from_tflite, containers.info
    for path in sorted((folder / "damaged").iterdir()):
        for read in readers:
            assert keep_error(read, path), (read, path)
            gc.collect()
        for read in pyloader.load_params, pyloader.from_tflite:
            assert keep_error(read, memoryview(path.read_bytes())), (read, path)
            gc.collect()


def doubler_on_device():
    x = graph.input("x", [4])
    rule = graph.DeviceRule(graph.is_op("add"), "npu.add")
    return graph.offload(graph.Graph(graph.add(x, x)), [rule]).package


class Counting(Driver):
    """Computes nothing."""

    def __init__(self, live):
        self.live = live

    functions = property(lambda _: {"npu.add": lambda *_: None})
    copy_in = copy_out = sync = lambda *_: None

    def alloc(self, size, alignment):
        self.live.append(size)
        return 4096

    def release(self, address):
        self.live.pop()


def device_with_its_model(_folder):
    live = []
    for make in (
        lambda: Simulator({"npu.add": "packrt.binary_f32"}),
        Recorder,
        lambda: Counting(live),
    ):
        device = make()
        device.model = pyloader.load(doubler_on_device(), devices=[device])
        device.model.run(X)
        gone = weakref.ref(device)
        del device
        gc.collect()
        assert gone() is None
    assert not live


def run_from_a_finalizer(folder):
    pyloader.pack(folder / "adder", folder / "adder.prt")
    w = np.float32([5, 6, 7, 8])

    def on_simulator():
        return pyloader.load(
            doubler_on_device(), devices=[Simulator({"npu.add": "packrt.binary_f32"})]
        )

    cases = [
        (lambda: pyloader.load(folder / "adder", threads=2), X + w),
        (lambda: pyloader.load(folder / "adder.prt"), X + w),
        (on_simulator, 2 * X),
    ]
    for load, expected in cases:
        survivors = []

        def use(cycle, survivors=survivors):
            survivors.append((cycle.model, cycle.model.run(X)[0]))

        # The collector finalizes in the order of creation.
        for order in permutations([load, lambda: Cycle(use)]):
            made = sorted((make() for make in order), key=lambda each: isinstance(each, Cycle))
            made[1].model = made[0]
            del made
            gc.collect()
        assert len(survivors) == 2
        for model, output in survivors:
            assert np.array_equal(output, expected) and np.array_equal(model.run(X)[0], expected)


def call_from_a_finalizer(folder):
    function, output = pyloader.load(folder / "adder").get_function("scale"), np.zeros_like(X)
    Cycle(lambda cycle: cycle.function(X, output)).function = function
    del function
    gc.collect()
    assert np.array_equal(output, 2 * X)


def kernel_that_refers_to_its_model(folder):
    class Owner:
        def add(self, x, w, _):
            return x + w

    owner = Owner()
    owner.model = pyloader.load(folder / "adder", functions={"add": owner.add})
    gone = weakref.ref(owner)
    del owner
    gc.collect()
    assert gone() is None


SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        kept_errors,
        device_with_its_model,
        run_from_a_finalizer,
        call_from_a_finalizer,
        kernel_that_refers_to_its_model,
    )
}

if __name__ == "__main__":
    # Only the scenarios collect, and only their own objects.
    gc.disable()
    gc.freeze()
    for name in SCENARIOS if sys.argv[1] == "all" else sys.argv[1:2]:
        SCENARIOS[name](Path(sys.argv[2]))
