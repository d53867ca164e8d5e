"""Valid inputs for each C fuzz target to start from."""

import json
import tempfile
from pathlib import Path

import pyloader
from pyloader import graph
from support import DATA, DIGITS, stateful
from support.recorded_operators import recorded_cases


def _stateful_packages():
    return [graph.build(case()[0]) for case in stateful.CASES]


def _operator_packages():
    yield from _stateful_packages()
    for cases in recorded_cases().values():
        for case in cases[:2]:
            yield graph.build(pyloader.from_tflite(case.model))


def graph_seeds():
    yield from (package.graph_json for package in _stateful_packages())
    for path in [*DATA.glob("*/graph.json"), DIGITS / "graph.json"]:
        yield path.read_bytes()
        document = json.loads(path.read_bytes())
        yield json.dumps(document, separators=(",", ":")).encode()
        for node in document["nodes"]:
            node["attr"] = {
                **node.pop("attrs", {}),
                "flatten_data": "1",
                "Compiler": "\U0001f600\n",
            }
        yield b"\xef\xbb\xbf" + json.dumps({"x": [1.5e3, None, {"y": True}], **document}).encode()


def params_seeds():
    yield from (
        path.read_bytes() for path in DATA.glob("params/*/*.params") if path.stat().st_size < 4000
    )


def kernels_seeds():
    for package in _operator_packages():
        yield pyloader.save_params(package.params) + package.graph_json


def bundle_seeds():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "seed.prt")
        for package in _operator_packages():
            pyloader.pack(package, path, strip_graph=True, target="cortex-m4")
            yield path.read_bytes()
            # Its outputs overwrite its inputs, where they can.
            pyloader.pack(package, path, strip_graph=True, target="cortex-m4", reuse_inputs=True)
            if path.read_bytes()[8] > 1:
                yield path.read_bytes()
    yield from (path.read_bytes() for path in DATA.rglob("*.prt"))


def agent_seeds():
    import numpy as np

    from pyloader.board.protocol import Kind, delimited, packed

    start = [("agent.select", 0), ("agent.write", 0, 8, bytes(range(190, 222)))]
    sessions = [
        [*start, ("agent.run", True, 0, 1), ("agent.read", 0, 4, 1100)],
        [("agent.hello",), ("agent.verify",), ("agent.stack",), ("agent.has", "echo")],
        [("echo", None, 1.5, "text", b"\xc0\xdb"), ("agent.stop",)],
        [("echo", np.float32([[1, 2], [3, 4]]), np.int8([5]))],
    ]
    for calls in sessions:
        yield b"".join(delimited(packed(1, Kind.CALL, call)) for call in calls)
