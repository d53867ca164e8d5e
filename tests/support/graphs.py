"""Writes small graphs in the JSON of TVM's graph executor."""

import json
from itertools import accumulate

import pyloader


class Graph:
    """Methods return references, `[node, output, version]`, to pass to later ones."""

    def __init__(self):
        self.nodes, self.shapes, self.types, self.counts = [], [], [], []

    def _add(self, node, shapes, dtype):
        self.nodes.append(node)
        self.shapes += map(list, shapes)
        self.types += [dtype] * len(shapes)
        self.counts.append(len(shapes))
        return [[len(self.nodes) - 1, output, 0] for output in range(len(shapes))]

    def argument(self, name, shape=(4,), dtype="float32"):
        return self._add({"op": "null", "name": name, "inputs": []}, [shape], dtype)[0]

    def call_many(self, function, inputs, shapes, dtype="float32", **attrs):
        attrs = {
            "func_name": function,
            "num_inputs": str(len(inputs)),
            "num_outputs": str(len(shapes)),
            "flatten_data": "0",
            **attrs,
        }
        node = {"op": "tvm_op", "name": f"node{len(self.nodes)}", "inputs": inputs, "attrs": attrs}
        return self._add(node, shapes, dtype)

    def call(self, function, *inputs, shape=(4,), dtype="float32", **attrs):
        return self.call_many(function, list(inputs), [shape], dtype, **attrs)[0]

    def document(self, *heads, **attrs):
        """Each tensor's storage id is its position."""
        return {
            "nodes": self.nodes,
            "arg_nodes": [i for i, node in enumerate(self.nodes) if node["op"] == "null"],
            "heads": heads,
            "node_row_ptr": [0, *accumulate(self.counts)],
            "attrs": {
                "shape": ["list_shape", self.shapes],
                "dltype": ["list_str", self.types],
                "storage_id": ["list_int", list(range(len(self.shapes)))],
                **attrs,
            },
        }

    def json(self, *heads, **attrs):
        return json.dumps(self.document(*heads, **attrs)).encode()

    def package(self, *heads, **attrs):
        return pyloader.Package(self.json(*heads, **attrs))


def chain(*functions, shape=(4,)):
    """The JSON of `x` passed through each function in turn."""
    graph = Graph()
    value = graph.argument("x", shape)
    for function in functions:
        value = graph.call(function, value, shape=shape)
    return graph.json(value)


def weighted(function="add"):
    """The JSON of `function(x, w)`."""
    graph = Graph()
    return graph.json(graph.call(function, graph.argument("x"), graph.argument("w")))


def load_json(text, *args, **options):
    return pyloader.load(pyloader.Package(text), *args, **options)
