"""What a model spells out becomes few operators, and still gives ONNX Runtime's answer."""

import re

import numpy as np
import pytest
from onnx import numpy_helper, parser

import pyloader
from support.onnx_layers import Random
from support.onnx_runtime import assert_close, oracle_outputs

RANDOM = Random(0)
X = RANDOM.floats(1, 4, 5, 6) * 2
WEIGHTS = {
    "filters": RANDOM.floats(4, 4, 3, 3),
    "single_filters": RANDOM.floats(4, 1, 3, 3),
    "byte_filters": (RANDOM.floats(4, 4, 3, 3) * 30).astype(np.int8),
    "matrix": RANDOM.floats(6, 6),
    "vector": RANDOM.floats(4),
    "variance": RANDOM.floats(4) ** 2,
    "channels": RANDOM.floats(4, 1, 1),
    "column": RANDOM.floats(5, 1),
    "gamma": RANDOM.floats(6),
    "beta": RANDOM.floats(6),
    "last": np.array([-1]),
    "as_batch": np.array([1, 20, 6, 1]),
    "as_rows": np.array([20, 6]),
    "ones": np.ones(20, np.float32),
    "zeros": np.zeros(20, np.float32),
}
CALL = re.compile(r"(\w+(?:<[^>]*>)?)\(([^()]*)\)")
NUMBER = re.compile(r"-?\d[\d.e-]*")
MOVES = ("input", "constant", "reshape", "transpose")


def model_of(text):
    """`text` has statements such as `a = Add(Relu(x), 3)`. The last is the result."""
    nodes, constants, names = [], {}, {}

    def operand(word):
        if word in WEIGHTS or NUMBER.fullmatch(word):
            array = WEIGHTS[word] if word in WEIGHTS else np.float32(word)
            return constants.setdefault(word, (f"c{len(constants)}", array))[0]
        return names.get(word, word)

    def add_node(call):
        name, operands = f"n{len(nodes)}", map(operand, call[2].split(", "))
        nodes.append(f"{name} = {call[1]}({', '.join(operands)})")
        return name

    for statement in text.split("; "):
        name, _, expression = statement.rpartition(" = ")
        while "(" in expression:
            expression = CALL.sub(add_node, expression, count=1)
        names[name] = expression
    body = "\n".join(nodes)
    header = '<ir_version: 10, opset_import: ["" : 17]> g (float[1, 4, 5, 6] x)'
    model = parser.parse_model(f"{header} => (float[] {expression}) {{ {body} }}")
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(array), name) for name, array in constants.values()
    )
    return model.SerializeToString()


def checked_operators(text):
    data = model_of(text)
    graph = pyloader.from_onnx(data)
    with pyloader.load(graph) as model:
        assert_close(model.run([X]), oracle_outputs(data, {"x": X}), share=1e-5)
    return [value for value in graph.values if value.op not in MOVES]


def normalized(x):
    return f"BatchNormalization({x}, vector, variance, vector, variance)"


ERF = "Add(Erf(Div(x, 1.4142135)), 1)"
TANH = "Add(1, Tanh(Mul(0.7978846, Add(x, Mul(0.044715, Pow(x, 3))))))"
CENTRED = "m = ReduceMean<axes=[-1]>(x); d = Sub(x, m)"
DEVIATION = "s = Sqrt(Add(ReduceMean<axes=[-1]>(Mul(d, d)), 0.001))"
SCORES = "MatMul(Mul(x, 0.6), Mul(Transpose<perm=[0,1,3,2]>(x), 0.6))"
FUSED = [
    (normalized("Conv(x, filters, vector)"), "conv2d bias_add"),
    (normalized("Conv<group=4>(x, single_filters)"), "depthwise_conv2d bias_add"),
    (normalized("ConvTranspose<strides=[2,2]>(x, filters)"), "conv2d_transpose bias_add"),
    ("Relu(Sub(2, Div(Add(Conv(x, filters), channels), channels)))", "conv2d bias_add relu"),
    ("Add(Mul(gamma, Add(MatMul(x, matrix), beta)), 2)", "dense bias_add"),
    ("Mul(Sub(Div(Add(x, 3), 255), channels), 2)", "multiply add"),
    ("Min(Relu(x), 3)", "clip"),
    ("Max(Min(x, 2), -1)", "clip"),
    ("Max(Min(x, -1), 2)", "clip"),
    ("Max(Mul(x, 0.1), x)", "leaky_relu"),
    ("Mul(Sigmoid(x), x)", "silu"),
    ("Mul(x, HardSigmoid<alpha=0.16666667>(x))", "hard_swish"),
    ("Div(Mul(x, Clip(Add(x, 3), 0, 6)), 6)", "hard_swish"),
    ("Mul(x, Mul(Min(Relu(Add(x, 3)), 6), 0.16666667))", "hard_swish"),
    ("Mul(x, Clip(Add(x, 3), 0, 6))", "hard_swish multiply"),
    (f"Mul(Mul(x, {ERF}), 0.5)", "gelu"),
    (f"Mul(Mul(0.5, x), {ERF})", "gelu"),
    (f"Mul(x, Mul(0.5, {TANH}))", "gelu"),
    (f"Mul(Mul(x, 0.5), {TANH.replace('Pow(x, 3)', 'Mul(x, Mul(x, x))')})", "gelu"),
    (f"{CENTRED}; {DEVIATION}; Add(Mul(Div(d, s), gamma), beta)", "layer_norm"),
    (f"{CENTRED}; Div(d, Sqrt(Add(ReduceMean<axes=[3]>(Pow(d, 2)), 1e-5)))", "layer_norm"),
    (
        f"{CENTRED}; {DEVIATION}; g = Mul(Reciprocal(s), gamma); "
        "Add(Mul(x, g), Sub(beta, Mul(m, g)))",
        "layer_norm",
    ),
    (
        "c = Conv(x, filters); d = Sub(c, ReduceMean<axes=[1]>(c)); "
        "Mul(Div(d, Sqrt(Add(ReduceMean<axes=[1]>(Mul(d, d)), 1e-6))), channels)",
        "conv2d layer_norm",
    ),
    (
        "r = Reshape(x, as_batch); m = ReduceMean<axes=[0,2,3]>(r); "
        "v = Div(ReduceSumSquare<axes=[0,2,3],keepdims=0>(Sub(r, m)), 6); "
        "b = BatchNormalization<epsilon=0.001>(r, ones, zeros, Squeeze(m), v); "
        "Add(Mul(Reshape(b, as_rows), gamma), beta)",
        "layer_norm",
    ),
    ("e = Exp(Sub(x, ReduceMax<axes=[-1]>(x))); Div(e, ReduceSum(e, last))", "softmax"),
    ("Softmax(Div(x, 8))", "softmax"),
    (f"Softmax({SCORES})", "batch_matmul softmax"),
]
NEAR_MISSES = [
    ("c = Conv(x, filters); Add(Mul(c, channels), c)", "conv2d multiply add"),
    ("Mul(Conv<pads=[1,1,1,1]>(x, filters), column)", "conv2d multiply"),
    ("Conv(Mul(Conv(x, filters), channels), filters)", "conv2d multiply conv2d"),
    ("Div(channels, Exp(Mul(x, 0.1)))", "multiply exp divide"),
    ("Mul(Mul(x, column), gamma)", "multiply multiply"),
    ("Max(Mul(x, 2), x)", "multiply maximum"),
    ("Mul(x, HardSigmoid(x))", "multiply add clip multiply"),
    ("Mul(x, Sigmoid(Mul(x, 1.7)))", "multiply logistic multiply"),
    ("Softmax(Mul(x, -2))", "multiply softmax"),
]


@pytest.mark.parametrize(("text", "expected"), FUSED + NEAR_MISSES)
def test_the_operators_that_are_left(text, expected):
    assert [value.op for value in checked_operators(text)] == expected.split()


def test_statistics_of_different_axes_are_no_layer_normalization():
    text = f"m = ReduceMean<axes=[2,3]>(x); d = Sub(x, m); {DEVIATION}; Div(d, s)"
    assert "layer_norm" not in [value.op for value in checked_operators(text)]


def test_quantized_weights_are_not_scaled():
    operators = checked_operators("Mul(Conv(x, DequantizeLinear(byte_filters, 0.1)), channels)")
    assert operators[-1].op == "multiply"


def test_a_fused_operator_keeps_the_name_of_a_node():
    operators = checked_operators(f"c = {normalized('Conv(x, filters)')}; Mul(c, Sigmoid(c))")
    assert [value.name for value in operators] == ["n0", "n0", "n3"]
