"""What graph JSON means, worked out with the json module. It shares no code with the runtime."""

import json
import math
import re
from typing import NamedTuple

_MODERN_NAMES = {"uint1": "bool", "e4m3_float8": "float8_e4m3fn", "e5m2_float8": "float8_e5m2"}


class Tensor(NamedTuple):
    name: str
    dtype: str
    shape: tuple
    bytes: int
    device: int
    constant: bool


class Call(NamedTuple):
    name: str
    function: str
    inputs: list
    outputs: list


def element_bytes(dtype):
    bits, lanes = re.match(r"[a-z]+(\d*)\w*?(?:x(\d+))?$", dtype).groups()
    return math.ceil(int(bits or 8) * int(lanes or 1) / 8)


class Graph:
    """`tensors` is indexed by entry. `inputs`, `weights`, `outputs` and `arguments` hold
    entries."""

    def __init__(self, text, weight_names=()):
        document = json.loads(text.decode("utf-8-sig"))
        self.tensors, self.calls, self.arguments, self.functions = [], [], [], {}
        self.owners = []  # for each entry, the one whose memory it uses
        self._lists, self._first_entries = document["attrs"], []
        for node in document["nodes"]:
            self._first_entries.append(len(self.tensors))
            name = node.get("name", "")
            if node["op"] == "null":
                self._add_tensor(name, name in weight_names)
            else:
                self._add_call(name, node)
        given = [self._first_entries[node] for node in document["arg_nodes"]]
        self.inputs = [entry for entry in given if not self.tensors[entry].constant]
        self.weights = [entry for entry in given if self.tensors[entry].constant]
        self.outputs = self._entries(document["heads"])

    def _entries(self, references):
        return [self._first_entries[node] + output for node, output, *_ in references]

    def _add_tensor(self, name, constant, owner=None):
        entry, lists = len(self.tensors), self._lists
        dtype, shape = lists["dltype"][1][entry], tuple(lists["shape"][1][entry])
        device = lists["device_index"][1][entry] if "device_index" in lists else 0
        size = math.prod(shape) * element_bytes(dtype)
        self.tensors.append(
            Tensor(name, _MODERN_NAMES.get(dtype, dtype), shape, size, device or 1, constant)
        )
        self.owners.append(entry if owner is None else owner)
        return entry

    def _add_call(self, name, node):
        attrs = node.get("attrs") or node["attr"]
        function, inputs = attrs["func_name"], self._entries(node.get("inputs", []))
        if function == "__nop":
            owner = self.owners[inputs[0]]
            outputs = [self._add_tensor(name, self.tensors[owner].constant, owner)]
        else:
            outputs = [
                self._add_tensor(name, False) for _ in range(int(attrs.get("num_outputs", 1)))
            ]
        passed = [self.tensors[entry] for entry in inputs + outputs]
        if function not in ("__nop", "__copy"):
            self.functions.setdefault(function, attrs.get("Compiler", ""))
            if int(attrs.get("flatten_data", 0)):
                passed = [tensor._replace(shape=(math.prod(tensor.shape),)) for tensor in passed]
        self.calls.append(Call(name, function, passed[: len(inputs)], passed[len(inputs) :]))
        self.arguments.append(inputs + outputs)

    def lifetimes(self, reuse_inputs):
        """The first and last step at which each entry that owns memory must hold its value."""
        end = len(self.calls)
        kept = self.outputs + self.weights + ([] if reuse_inputs else self.inputs)
        uses = [(0, self.inputs + self.weights), *enumerate(self.arguments), (end, kept)]
        spans = {}
        for step, entries in uses:
            for entry in entries:
                spans.setdefault(self.owners[entry], [step, step])[1] = step
        return spans
