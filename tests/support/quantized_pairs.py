"""Float ONNX models, and their quantized forms with one layer spoilt on purpose."""

import numpy as np

from support.onnx_graphs import OnnxGraph, run_as_written

SHAPE = (1, 8, 6, 6)


def residual_network(blocks, quantize=lambda graph, tensor: tensor, weights=None, prefix=""):
    """Returns the graph, its output, and the names of its convolutions."""
    graph, random, convolutions = OnnxGraph(), np.random.default_rng(0), []
    weights = weights or (lambda graph, array, layer: array)

    def convolve(x, gain):
        array = (random.normal(size=(8, 8, 3, 3)) * gain).astype(np.float32)
        result = graph.Conv(x, weights(graph, array, len(convolutions)), pads=[1] * 4)
        graph.nodes[-1].name = f"{prefix}conv{len(convolutions)}"
        convolutions.append(graph.nodes[-1].name)
        return result

    x = quantize(graph, graph.input(SHAPE))
    for _ in range(blocks):
        inner = quantize(graph, graph.Relu(convolve(x, 0.17)))
        x = quantize(graph, graph.Add(x, quantize(graph, convolve(inner, 0.12 / blocks**0.5))))
    return graph, graph.Flatten(quantize(graph, graph.GlobalAveragePool(x))), convolutions


def write_pair(folder, blocks, spoilt, fault):
    """Writes float.onnx, int8.onnx and x.npy. Returns the name of the convolution `spoilt`.

    Its `fault` is "coarse weights", "narrow range" or "coarse steps". No names are shared.
    """
    samples = np.random.default_rng(1).normal(size=(12, *SHAPE)).astype(np.float32)
    tensors = []
    graph, output, _ = residual_network(blocks, lambda _, t: tensors.append(t) or t)
    (folder / "float.onnx").write_bytes(graph.model(output))
    seen = [run_as_written(graph.model(*tensors), [x]) for x in samples[:3]]
    ranges = iter(1.3 * max(abs(a).max() for a in arrays) for arrays in zip(*seen, strict=True))
    layers = []

    def weights(graph, array, layer):
        layers.append(layer)
        levels = 2 if (layer, fault) == (spoilt, "coarse weights") else 127
        scale = np.float32(abs(array).max() / levels)
        return graph.DequantizeLinear(np.rint(array / scale).astype(np.int8), scale, np.int8(0))

    def quantize(graph, tensor):
        is_spoilt = layers[-1:] == [spoilt] and tensor.startswith(("Conv", "Relu"))
        factor = {"narrow range": 0.1, "coarse steps": 40}.get(fault, 1) if is_spoilt else 1
        scale = np.float32(next(ranges) / 127 * factor)
        stored = graph.QuantizeLinear(tensor, scale, np.int8(0))
        return graph.DequantizeLinear(stored, scale, np.int8(0))

    graph, output, names = residual_network(blocks, quantize, weights, prefix="q_")
    (folder / "int8.onnx").write_bytes(graph.model(output))
    np.save(folder / "x.npy", samples)
    return names[spoilt]
