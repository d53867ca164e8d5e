"""What ONNX's own node tests leave out: older opsets, edge values, and ONNX Runtime's operators."""

import numpy as np
import pytest

import pyloader
from support import need_module
from support.onnx_text import imported, outputs_of, parsed

LAST = 2**63 - 1


def number(name, value):
    return f"{name} = Constant <value_int = {value}> ()"


# The opset, any constants, and the nodes that compute y from x, which is [2, 4, 6].
CASES = [
    (9, "", "y = Slice <starts = [1, -3], ends = [99, -1], axes = [1, 2]> (x)"),
    (9, "", "y = Slice <starts = [1], ends = [2]> (x)"),
    (13, "s = {-1}, e = {-99}, a = {-1}, d = {-2}", "y = Slice(x, s, e, a, d)"),
    (13, "s = {-99}, e = {-999}, a = {1}, d = {-1}", "y = Slice(x, s, e, a, d)"),
    (13, f"s = {{1}}, e = {{{LAST}}}, a = {{2}}, d = {{1000}}", "y = Slice(x, s, e, a, d)"),
    (9, "", "y = Pad <pads = [0, 1, -2, 1, -1, 3], value = 1.5> (x)"),
    (9, "", 'y = Pad <pads = [0, 3, 0, 0, 0, 2], mode = "reflect"> (x)'),
    (13, "p = {0, -1, 2, 0, 2, -2}", 'y = Pad <mode = "reflect"> (x, p)'),
    (13, "p = {0, -1, 2, 0, 2, -2}", 'y = Pad <mode = "edge"> (x, p)'),
    (19, "p = {2, 1}, a = {-1}", 'y = Pad <mode = "wrap"> (x, p, "", a)'),
    (9, "", "u = Unsqueeze <axes = [4, 0]> (x)  y = Squeeze <axes = [0]> (u)"),
    (13, "a = {-1, 1}", "u = Unsqueeze(x, a)  y = Squeeze(u)"),
    (9, "", "a, y, b = Split <axis = 2, split = [1, 2, 3]> (x)"),
    (18, "", "a, b, y = Split <axis = -1, num_outputs = 3> (x)"),
    (9, "", "y = Clip <min = -0.5> (x)"),
    (9, "", "y, i = TopK <k = 2, axis = 1> (x)"),
    (9, "", "y = Dropout <ratio = 0.3> (x)"),
    (9, "", "y = ReduceSum <axes = [0, 2], keepdims = 0> (x)"),
    (13, "", "y = ReduceLogSumExp <axes = [1], keepdims = 0> (x)"),
    (13, "", "y = ReduceL2(x)"),
    (13, "i = {-1}", "y = Gather <axis = 1> (x, i)"),
    (13, "i = {-1, 0, 2}", "y = Gather <axis = -1> (x, i)"),
    (13, "", "i = ArgMin <axis = 2> (x)  y = GatherElements <axis = 2> (x, i)"),
    (13, "s = {0, -1}", "y = Reshape(x, s)"),
    (13, "s = {3, 1, 1, 1}", "y = Expand(x, s)"),
    (13, "c = {1, 0, 1}", "b = Cast <to = 9> (c)  y = Compress <axis = 1> (x, b)"),
    (13, "n = {4, 4}", "y = ReverseSequence <batch_axis = 0, time_axis = 1> (x, n)"),
    (13, "n = {1, 3}", "y = ReverseSequence <batch_axis = 0, time_axis = 1> (x, n)"),
    (
        13,
        "",
        f"s = SplitToSequence <axis = 1, keepdims = 0> (x)  {number('i', -2)} y = SequenceAt(s, i)",
    ),
    (
        13,
        "",
        f"{number('n', 4)} s = SplitToSequence <axis = -1> (x, n) "
        f"{number('i', 1)} y = SequenceAt(s, i)",
    ),
    (
        13,
        "n = {1, 3}",
        f"s = SplitToSequence <axis = 1> (x, n)  {number('i', 1)} y = SequenceAt(s, i)",
    ),
    (
        13,
        "",
        f"n = Neg(x)  s = SequenceConstruct(x, x)  {number('i', -1)} t = SequenceInsert(s, n, i) "
        "y = ConcatFromSequence <axis = -1, new_axis = 1> (t)",
    ),
    (
        13,
        "",
        "e = SequenceEmpty()  s = SequenceInsert(e, x)  n = SequenceLength(s) "
        "t = SequenceInsert(s, x, n)  y = ConcatFromSequence <axis = 1> (t)",
    ),
    (13, "", "y = Celu <alpha = 0.5> (x)"),
    (13, "", "y = Elu <alpha = 0.5> (x)"),
    (13, "", "y = Selu(x)"),
    (13, "", "y = com.microsoft.Gelu(x)"),
    (13, "", "y = com.microsoft.FastGelu(x)"),
    (13, "", "y = com.microsoft.QuickGelu <alpha = 1.5> (x)"),
    (13, "", "b = ReduceMax <axes = [0, 1], keepdims = 0> (x)  y = com.microsoft.BiasGelu(x, b)"),
    (13, "", "b = ReduceMax <axes = [0, 1], keepdims = 0> (x)  y = com.microsoft.FastGelu(x, b)"),
    *(
        (15, "", f"a = Abs(x)  e = Constant <value_float = {exponent}> ()  y = Pow(a, e)")
        for exponent in (1.0, 2.0, 3.0, 4.0, 0.5, -0.5, -1.0, -2.0, 0.0, 1.7)
    ),
    (15, "", "e = Constant <value = float[1, 1, 1, 1] {2}> ()  y = Pow(x, e)"),
]


def model_text(constants, nodes):
    declared = [each.strip(", ") + "}" for each in constants.split("}")[:-1]]
    typed = ", ".join(f"int64[{each.count(',') + 1}] {each}" for each in declared)
    return f"g (float[2, 4, 6] x) => (float[] y) {f'<{typed}>' if typed else ''} {{ {nodes} }}"


@pytest.mark.parametrize(("opset", "constants", "nodes"), CASES)
def test_as_onnx_runtime_computes_it(opset, constants, nodes):
    text = model_text(constants, nodes)
    x = np.random.default_rng(1).normal(size=(2, 4, 6)).astype(np.float32)
    session = need_module("onnxruntime").InferenceSession(parsed(text, opset).SerializeToString())
    (expected,), (result,) = session.run(None, {"x": x}), outputs_of(imported(text, opset), x)
    assert result.shape == expected.shape
    np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-6)


FUNCTIONS = {
    "Tan": np.tan,
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
    "Expm1": np.expm1,
    "Log1p": np.log1p,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_that_are_made_of_others_are_accurate_everywhere(name):
    sizes = [*np.geomspace(1e-30, 3e38, 500), *np.linspace(0, 3, 301), 1 - 1e-7, 1 + 2e-7, 89.2]
    x = np.float32([*sizes, *np.negative(sizes), np.inf, -np.inf, np.nan])
    (result,) = outputs_of(imported(f"g (float[{x.size}] x) => (float[] y) {{ y = {name}(x) }}"), x)
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name](x.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(result, expected, rtol=2e-6)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64"])
def test_integers_wrap_and_round_alike_in_kernels_and_on_the_host(dtype):
    limits = np.iinfo(dtype)
    a = np.array([limits.max, limits.min, limits.min + 7, 7, 100], dtype)
    b = np.array([2, 3, 2, limits.max, limits.min + 3], dtype)
    text = f"""g ({dtype}[5] a, {dtype}[5] b)
        => ({dtype}[] p, {dtype}[] d, {dtype}[] q, {dtype}[] r)
        {{ p = Mul(a, b)  d = Sub(a, b)  q = Div(a, b)  r = Mod(a, b) }}"""
    pairs = zip(a.tolist(), b.tolist(), strict=True)
    towards_zero = [abs(x) // abs(y) * (-1 if x * y < 0 else 1) for x, y in pairs]
    expected = [a * b, a - b, towards_zero, a % b]
    np.testing.assert_array_equal(outputs_of(imported(text), a, b), expected)
    np.testing.assert_array_equal(outputs_of(imported(text, params={"a": a, "b": b})), expected)


def test_arithmetic_on_shapes_leaves_no_operator_behind():
    result = imported("""g (float[2, 4, 6] x) => (float[] y)
        <int64[1] first = {0}, int64[1] rest = {-1}, double half = {0.5}> {
        shape = Shape(x)  size = ReduceProd(shape)  real = Cast <to = 11> (size)
        halved = Mul(real, half)  whole = Cast <to = 7> (halved)  batch = Gather(shape, first)
        rows = Div(whole, batch)  new = Concat <axis = 0> (rows, rest)  y = Reshape(x, new) }""")
    assert [value.op for value in result.values] == ["input", "reshape"]
    assert result.outputs[0].shape == (12, 4)


@pytest.mark.parametrize(("name", "end"), [("ReduceMax", -np.inf), ("ReduceMin", np.inf)])
@pytest.mark.parametrize("shape", [(3, 1), (100, 1), (3, 5)])
def test_the_extreme_of_infinities_is_infinite(name, end, shape):
    text = f"g (float{list(shape)} x) => (float[] y) {{ y = {name} <axes = [0]> (x) }}"
    (result,) = outputs_of(imported(text, opset=13), np.full(shape, end, np.float32))
    assert result.tolist() == [[end] * shape[1]]


@pytest.mark.parametrize(("name", "reference"), [("Max", np.maximum), ("Min", np.minimum)])
@pytest.mark.parametrize("constant", ["", "a", "b", "c"])
def test_max_and_min_keep_a_nan_of_any_input(name, reference, constant):
    arrays = {
        "a": np.float32([[np.nan, 1, 5, -np.inf, 2]]),
        "b": np.float32([[0, np.nan, 2, np.inf, 3], [7, 7, 7, 7, -7]]),
        "c": np.float32([1, 2, 3, 4, 5]),
    }
    text = f"""g (float[1, 5] a, float[2, 5] b, float[5] c) => (float[] y, float[] z)
        {{ y = {name}(a, b, c)  z = {name}(a, c) }}"""
    a, b, c = arrays.values()
    params = {constant: arrays.pop(constant)} if constant else None
    y, z = outputs_of(imported(text, params=params), *arrays.values())
    np.testing.assert_array_equal(y, reference(reference(a, b), c))
    np.testing.assert_array_equal(z, reference(a, c))


def test_an_index_outside_its_axis_fails_the_run():
    result = imported("g (float[3] x, int64[1] i) => (float[] y) { y = Gather(x, i) }")
    assert outputs_of(result, np.float32([1, 2, 3]), np.int64([-3])) == [1]
    with pytest.raises(pyloader.Error):
        outputs_of(result, np.float32([1, 2, 3]), np.int64([-4]))
