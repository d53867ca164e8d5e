"""Small ONNX models, written in ONNX's text syntax."""

import onnx.parser

import pyloader
from pyloader import graph


def parsed(text, opset=18):
    """`text` is a graph, and any functions after it, which are in the domain "local"."""
    imports = f'"" : {opset}, "local" : 1, "com.microsoft" : 1'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]>\n{text}")


def imported(text, opset=18, **options):
    return pyloader.from_onnx(parsed(text, opset).SerializeToString(), **options)


def outputs_of(imported_graph, *inputs):
    with pyloader.load(graph.build(imported_graph)) as model:
        return model.run(list(inputs))
