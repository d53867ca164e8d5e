"""Drivers, and models that run on them."""

import json
import os
import pickle
import platform
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from pyloader.devices import Driver, NativeDriver, Recorder, Simulator, check_driver
from support import DATA, ROOT, run, shared

MODEL = DATA / "two_devices"
X = np.load(MODEL / "inputs.npz")["x"]
EXPECTED = np.load(MODEL / "expected.npz")["output0"]
RELU, SCALE, SOFTMAX = (
    f"tvmgen_default_fused_{n}" for n in ("nn_relu", "multiply_add", "nn_softmax")
)


def relu(x, _):
    return np.maximum(x, 0)


def scale(x, a, b, _):
    return x * a + b


def softmax(x, _):
    return np.exp(x) / np.exp(x).sum()


KERNELS = {RELU: relu, SCALE: scale, SOFTMAX: softmax}


class Queued(Driver):
    def __init__(self):
        self.memory, self.ends, self.queue, self.sent = np.zeros(8192, np.uint8), {}, [], 0

    def alloc(self, size, alignment):
        start = -(-max(self.ends.values(), default=0) // alignment) * alignment
        if start + size > len(self.memory):
            raise MemoryError("full")
        self.ends[start] = start + size
        return start

    def release(self, address):
        del self.ends[address]

    def copy_in(self, address, data):
        self.sent += len(data)
        self.queue.append(lambda: np.copyto(self.memory[address:][: len(data)], bytearray(data)))

    def copy_out(self, address, buffer):
        self.queue.append(
            lambda: np.copyto(np.asarray(buffer), self.memory[address:][: len(buffer)])
        )

    def sync(self):
        queue, self.queue = self.queue, []
        for command in queue:
            command()

    @property
    def functions(self):
        def queue_scale(*tensors):
            views = [self.memory[t.address :][: t.nbytes].view(t.dtype) for t in tensors]
            self.queue.append(lambda: np.copyto(views[-1], scale(*views)))

        return {SCALE: queue_scale}


def load(*devices, source=MODEL):
    return pyloader.load(source, functions=KERNELS, devices=devices)


def assert_runs(model, **options):
    np.testing.assert_allclose(model.run(X, **options)[0], EXPECTED, rtol=1e-5)


def test_tvms_kernels_run_on_the_simulator(static_library, tmp_path):
    folder = shared("tvm", "two_devices", platform.machine())
    assert_runs(pyloader.load(folder, devices=[Simulator()]))
    pyloader.pack(folder, tmp_path / "two.prt")
    assert_runs(pyloader.load(tmp_path / "two.prt", devices=[Simulator()]))
    program = tmp_path / "run_model"
    run("cc", ROOT / "tests/c/run_model.c", *static_library, "-o", program)
    (tmp_path / "input0").write_bytes(X.tobytes())
    run(program, tmp_path, 1, *(folder / n for n in ("graph.json", "model.params", "lib.so")))
    np.testing.assert_allclose(np.fromfile(tmp_path / "output0", "f4"), EXPECTED[0], rtol=1e-5)


@pytest.mark.parametrize("kind", [Simulator, Queued])
def test_hooks_threads_forks_and_pickles(kind):
    check_driver(kind())
    model, seen = load(kind()), []
    assert_runs(model, hook=lambda node, outputs: seen.append(outputs[0]))
    weights = pyloader.load_params(MODEL / "model.params")
    np.testing.assert_allclose(seen[2], scale(relu(X, None), weights["p0"], weights["p1"], None))
    assert len(model.profile(runs=2)) == len(seen)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: assert_runs(model), range(40)))
    assert_runs(pickle.loads(pickle.dumps(model)))
    assert succeeds_after_fork(lambda: assert_runs(model))


def succeeds_after_fork(action):
    if not (child := os.fork()):
        try:
            action()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def test_weights_go_once_and_memory_comes_back():
    driver = Queued()
    model = load(driver)
    assert driver.sent == 2 * X.nbytes
    for _ in range(3):
        assert_runs(model)
    assert driver.sent == 5 * X.nbytes and driver.ends
    model.close()
    assert not driver.ends


@pytest.mark.parametrize(
    ("operation", "node"), [("copy_in", 1), ("call", 2), ("copy_out", 3), ("sync", 1)]
)
def test_a_failure_names_the_node_and_the_next_run_works(operation, node):
    model = load(simulator := Simulator())
    simulator.fail(operation)
    with pytest.raises(pyloader.KernelError, match=f"this {operation}.*at node {node}") as caught:
        model.run(X)
    assert caught.value.node == node
    assert_runs(model)


def test_a_python_drivers_exception_names_the_node():
    model = load(driver := Queued())
    driver.copy_out = lambda *_: 1 / 0
    with pytest.raises(pyloader.KernelError, match=r"division by zero.*at node 3") as caught:
        model.run(X)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    del driver.copy_out
    assert_runs(model)


def test_refusals_leave_no_memory_taken():
    simulator, bare = Simulator(), type("Bare", (Queued,), {"functions": {}})()
    simulator.fail("copy_in")
    for devices, text in [
        ([Simulator(device_type=4)], "device type 12, and no such"),
        ([Simulator(), Simulator()], "two drivers"),
        ([Simulator(memory_bytes=100)], "256 bytes are needed.*100 free"),
        ([Driver()], "alloc is unsupported"),
        ([bare], f"no function '{SCALE}'"),
        ([simulator], "copying 'p0'"),
        ([print], "expected a device"),
    ]:
        with pytest.raises(pyloader.Error, match=text):
            load(*devices)
    assert simulator.used_bytes == 0 and not bare.ends


@pytest.mark.parametrize(
    ("method", "fault", "text"),
    [
        ("copy_in", lambda *_: None, "what copy_in sent"),
        ("copy_out", lambda *_: None, "what copy_in sent"),
        ("sync", lambda *_: None, "after sync"),
        ("sync", lambda self: (self.queue.reverse(), Queued.sync(self)), "in order"),
        ("alloc", lambda self, size, _: Queued.alloc(self, size, 8), "alignment"),
        ("release", lambda self, at: self.ends[at] - at > 300 or Queued.release(self, at), "back"),
        ("sync", Driver.sync, "sync is unsupported"),
    ],
)
def test_conformance_catches(method, fault, text):
    with pytest.raises(pyloader.Error, match=text):
        check_driver(type("Faulty", (Queued,), {method: fault})())


def test_the_recorder_traces_a_graph_that_has_no_kernels():
    model = pyloader.load(MODEL, devices=[recorder := Recorder()])
    recorder.log.clear()
    assert not model.run(X)[0].any()
    calls = [line for line in recorder.log if line != "sync()"]
    assert [line.split("(")[0] for line in calls] == [RELU, "copy_in", SCALE, "copy_out", SOFTMAX]
    assert calls[2].count("float32[1, 16] at 0x") == 4


def placed(package, devices):
    document = json.loads(package.graph_json)
    document["attrs"]["device_index"] = ["list_int", devices]
    return pyloader.Package(json.dumps(document).encode(), package.params)


def test_ports_on_devices_and_a_copy_between_two():
    x = g.input("x", [3000])
    moved = g.call(g.relu(x), function="__copy", types=[x.type])
    package = g.build(g.Graph([g.add(moved, moved), x]))
    nodes = [node["name"] for node in json.loads(package.graph_json)["nodes"]]
    first = nodes.index("__copy")
    package = placed(package, [12] * first + [4] * (len(nodes) - first))
    data = np.linspace(-5, 5, 3000, dtype="f4")
    doubled, same = load(Simulator(), Simulator(device_type=4), source=package).run(data)
    np.testing.assert_array_equal([doubled, same], [2 * np.maximum(data, 0), data])
    package = g.build(g.Graph(g.call(x, function=RELU, types=[x.type])))
    with pytest.raises(pyloader.FormatError, match="'__copy' is missing"):
        load(Simulator(), source=placed(package, [12, 1]))


def test_the_example_port(static_library, tmp_path):
    folder, program, library = ROOT / "examples/driver_port", tmp_path / "port", tmp_path / "a.so"
    cc = ("cc", "-Wall", "-Wextra", "-Werror", folder / "driver.c")
    run(*cc, folder / "main.c", *static_library, "-o", program)
    assert run(program) == "stub: the driver's alloc is unsupported\nport: conforms\n"
    run(*cc, "-shared", "-fPIC", *static_library, "-o", library)
    check_driver(driver := NativeDriver(library, "sram_driver"))
    graph = g.Graph(g.clip(g.input("x", [3], "int8"), 0, 127))
    rule = g.DeviceRule(g.is_op("clip", low=0, high=127), "sram.relu", lambda match: match.inputs)
    model = pyloader.load(g.offload(graph, [rule]).package, devices=[driver])
    assert model.run(np.int8([-3, 0, 9]))[0].tolist() == [0, 0, 9]
    with pytest.raises(pyloader.UnsupportedError, match="pickled"):
        pickle.dumps(model)

    def is_refused():
        with pytest.raises(pyloader.UnsupportedError, match="fork"):
            model.run(np.int8([1, 2, 3]))

    assert succeeds_after_fork(is_refused)


def test_tvm_kernels_for_the_cpu_run_on_the_simulator():
    folder = shared("tvm", "digits", platform.machine())
    graph_json = (folder / "graph.json").read_bytes()
    count = len(json.loads(graph_json)["attrs"]["dltype"][1])
    package = placed(pyloader.Package(graph_json), [12] * count)
    files = {"params": folder / "model.params", "lib": folder / "lib.so"}
    on_cpu = pyloader.load(folder)
    image = np.random.default_rng(0).random(on_cpu.inputs[0].shape, "f4")
    model = pyloader.load(package, **files, devices=[Simulator(cpu_kernels=True)])
    np.testing.assert_array_equal(model.run(image)[0], on_cpu.run(image)[0])
    with pytest.raises(pyloader.KernelError, match="device_type"):
        pyloader.load(package, **files, devices=[Simulator()]).run(image)
