"""Writes ONNX models a node at a time, and runs them in ONNX Runtime as they are written."""

import numpy as np

from support import need_module


class OnnxGraph:
    """`graph.Conv(x, weights, group=2)` adds a node and gives its output's name. An array among
    the inputs becomes an initializer."""

    def __init__(self, opset=19):
        self.onnx = need_module("onnx")
        self.opset, self.nodes, self.inputs, self.initializers = opset, [], [], []

    def input(self, shape, dtype="float32"):
        code = self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(
            self.onnx.helper.make_tensor_value_info(f"x{len(self.inputs)}", code, shape)
        )
        return self.inputs[-1].name

    def _name(self, operand):
        if isinstance(operand, str):
            return operand
        name = f"w{len(self.initializers)}"
        self.initializers.append(self.onnx.numpy_helper.from_array(np.asarray(operand), name))
        return name

    def __getattr__(self, op_type):
        def add(*inputs, **attributes):
            name = f"{op_type}_{len(self.nodes)}"
            inputs, outputs = list(map(self._name, inputs)), [f"{name}_out"]
            self.nodes.append(
                self.onnx.helper.make_node(op_type, inputs, outputs, name, **attributes)
            )
            return outputs[0]

        return add

    def model(self, *outputs):
        helper = self.onnx.helper
        ports = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, ports, self.initializers)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def run_as_written(model, inputs):
    """With no graph optimisation, so quantized layers are floats between their quantizers."""
    runtime = need_module("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = runtime.InferenceSession(model, options)
    names = [port.name for port in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))
