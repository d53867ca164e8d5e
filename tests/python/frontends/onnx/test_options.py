"""`shapes=`, `params=`, branches and functions."""

import numpy as np
import pytest

from pyloader import InputError, UnsupportedError
from support.onnx_text import imported, outputs_of

X = np.float32([-2, 4])

# ---- Shapes

SEQUENCES = "g (float[N, T, 3] a, float[N, T, 3] b) => (float[] y) { y = Add(a, b) }"


def test_a_dynamic_batch_is_one_unless_it_is_given():
    text = "g (float[N, 3] x) => (float[] y) { y = Relu(x) }"
    assert imported(text).outputs[0].shape == (1, 3)
    assert imported(text, shapes={"x": [5, 3]}).outputs[0].shape == (5, 3)


def test_another_dynamic_axis_is_an_error_that_gives_the_option():
    with pytest.raises(UnsupportedError, match=r"shapes=\{'a': \[1, T, 3\], 'b': \[1, T, 3\]\}"):
        imported(SEQUENCES)


def test_axes_with_one_name_have_one_size():
    result = imported(SEQUENCES, shapes={"a": [2, 7, 3]})
    assert [each.shape for each in result.inputs] == [(2, 7, 3)] * 2


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"c": [1]}, "no input 'c'; the inputs are 'a', 'b'"),
        ({"a": [1, 7, 4]}, r"'a' has the shape .* not \[1, 7, 4\]"),
        ({"a": [1, 7]}, "has the shape"),
        ({"a": [1, -7, 3]}, "not a valid shape"),
        ({"a": [1, 7.5, 3]}, "list of integers"),
        ([1, 7, 3], "must be a dict"),
    ],
)
def test_wrong_shapes_are_refused(shapes, message):
    with pytest.raises(InputError, match=message):
        imported(SEQUENCES, shapes=shapes)


# ---- Params

WEIGHTED = "g (float[2] x, float[2] w) => (float[] y) <float[2] w = {1, 2}> { y = Mul(x, w) }"


def test_an_initializer_that_is_also_an_input_is_a_weight_that_params_can_replace():
    assert outputs_of(imported(WEIGHTED), X)[0].tolist() == [-2, 8]
    assert outputs_of(imported(WEIGHTED, params={"w": [3, 5]}), X)[0].tolist() == [-6, 20]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"v": 1}, "no input or weight 'v'"),
        ({"w": [1, 2, 3]}, r"'w' is float32\[2\]"),
        ({"w": np.int32([1, 2])}, "'w' is float32, but the params give int32"),
        ({"x": [1, 2, 3]}, "'x' has the shape"),
        ({"x": [[1], [2, 3]]}, "'x'"),
    ],
)
def test_wrong_params_are_refused(params, message):
    with pytest.raises(InputError, match=message):
        imported(WEIGHTED, params=params)


# ---- Branches


def branching(otherwise):
    return f"""g (float[2] x, int64 rate) => (float[] y) <int64 usual = {{16000}}> {{
        is_usual = Equal(rate, usual)
        y = If (is_usual) <
            then_branch = a () => (float[] t) <float k = {{10}}> {{ t = Mul(x, k) }},
            else_branch = b () => (float[] e) <float k = {{100}}> {{ e = {otherwise} }}>
    }}"""


def test_fixing_an_input_folds_a_branch_and_the_other_may_be_unsupported():
    result = imported(branching("RandomNormalLike(x)"), params={"rate": 16000})
    assert [each.name for each in result.inputs] == ["x"]
    assert outputs_of(result, X)[0].tolist() == [-20, 40]


@pytest.mark.parametrize(("rate", "expected"), [(16000, [-20, 40]), (8000, [98, 104])])
def test_a_branch_on_data_is_taken_as_the_model_runs(rate, expected):
    (result,) = outputs_of(imported(branching("Add(x, k)")), X, np.array(rate))
    assert result.tolist() == expected


@pytest.mark.parametrize("otherwise", ["Concat <axis = 0> (x, x)", "Transpose <perm = [1, 0]> (x)"])
def test_branches_that_differ_in_shape_name_the_input_to_fix(otherwise):
    with pytest.raises(UnsupportedError, match="fix 'rate' with params="):
        imported(branching(otherwise))


# ---- Functions

FUNCTIONS = """
    <domain: "local", opset_import: ["" : 18, "local" : 1]>
    Outer <slope> (x, low) => (y) { h = local.Inner <slope: float = @slope> (x)  y = Clip(h, low) }
    <domain: "local", opset_import: ["" : 18]>
    Inner <slope: float = 0.25> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) }
"""


def calling(call):
    return f"g (float[2] x) => (float[] y) <float low = {{-1}}> {{ [call] y = {call} }}{FUNCTIONS}"


@pytest.mark.parametrize(
    ("call", "first"),
    [
        ("local.Outer <slope = 2.0> (x)", -4),
        ("local.Outer <slope = 2.0> (x, low)", -1),
        ('local.Outer(x, "")', -0.5),
    ],
)
def test_functions_take_attributes_defaults_and_optional_inputs(call, first):
    result = imported(calling(call))
    assert outputs_of(result, X)[0].tolist() == [first, 4]
    assert result.outputs[0].name == "call"


def test_an_attribute_that_a_function_does_not_declare_is_refused():
    with pytest.raises(UnsupportedError, match=r"local\.Outer with the attribute 'other'"):
        imported(calling("local.Outer <other = 1> (x)"))
