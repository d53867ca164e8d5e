"""Writes .tflite files with several subgraphs, and runs them again and again in LiteRT."""

from dataclasses import dataclass

import numpy as np

from support import need_module
from support.tflite_builder import Operator, Tensor, _Writer


@dataclass
class Subgraph:
    inputs: list
    operators: list
    outputs: list


def write_subgraphs(*subgraphs, signatures=None):
    """`signatures` is {key: (subgraph's index, {name: input}, {name: output})}."""
    writer = _Writer()
    tensors, operators, tables, places = [], [], [], []
    for graph in subgraphs:
        used = [t for op in graph.operators for t in op.inputs + op.outputs if t]
        own = list(dict.fromkeys([*graph.inputs, *used, *graph.outputs]))
        places.append({None: -1} | {tensor: index for index, tensor in enumerate(own)})

        def numbers(some):
            return np.array([places[-1][tensor] for tensor in some], np.int32)

        nodes = [
            writer.table(
                "Operator",
                OpcodeIndex=len(operators) + index,
                Inputs=numbers(op.inputs),
                Outputs=numbers(op.outputs),
                **writer.options(op),
            )
            for index, op in enumerate(graph.operators)
        ]
        stored = [writer.tensor(tensor, len(tensors) + index) for index, tensor in enumerate(own)]
        ports = {"Inputs": numbers(graph.inputs), "Outputs": numbers(graph.outputs)}
        tables.append(writer.table("SubGraph", Tensors=stored, Operators=nodes, **ports))
        tensors += own
        operators += graph.operators

    def named(index, ports):
        return [
            writer.table("TensorMap", Name=name, TensorIndex=places[index][tensor])
            for name, tensor in ports.items()
        ]

    model = writer.table(
        "Model",
        Version=3,
        OperatorCodes=[writer.code(op) for op in operators],
        Subgraphs=tables,
        Buffers=[writer.buffer(data) for data in [None, *(tensor.data for tensor in tensors)]],
        SignatureDefs=[
            writer.table(
                "SignatureDef",
                Inputs=named(index, inputs),
                Outputs=named(index, outputs),
                SignatureKey=key,
                SubgraphIndex=index,
            )
            for key, (index, inputs, outputs) in (signatures or {}).items()
        ],
    )
    writer.builder.Finish(model, b"TFL3")
    return bytes(writer.builder.Output())


def litert_sequence(model, samples):
    """The outputs of consecutive runs of one interpreter, with its reference kernels."""
    litert = need_module("ai_edge_litert.interpreter")
    interpreter = litert.Interpreter(
        model_content=model, experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF
    )
    interpreter.allocate_tensors()
    results = []
    for inputs in samples:
        for details, array in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(details["index"], array)
        interpreter.invoke()
        results.append(
            [interpreter.get_tensor(o["index"]) for o in interpreter.get_output_details()]
        )
    return results


def handle(name):
    """A VAR_HANDLE, and its resource."""
    resource = Tensor((), "resource")
    options = {"Container": "", "SharedName": name}
    return Operator("VAR_HANDLE", [], [resource], "VarHandle", options), resource
