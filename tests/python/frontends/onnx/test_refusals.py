"""Models that are unsupported, malformed, or ask for too much."""

import onnx
import pytest

import pyloader
from pyloader import FormatError, UnsupportedError
from support.onnx_text import imported, parsed

LOCAL = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'


def of_x(nodes, constants=""):
    return f"g (float[2, 3] x) => (float[] y) {constants and f'<{constants}>'} {{ {nodes} }}"


def test_one_error_lists_every_operator_attribute_and_type_with_its_node():
    text = f"""g (float[2, 2] x, double[2] d, string[1] words, int64[2] size, bool c) => (float[] y)
        <bfloat16[1] odd = {{0}}> {{
        [first] a = Det(x)
        [second] b = Det(a)
        [third] e = Relu <slope = 2.0> (b)
        [fourth] f = Exp(d)
        [fifth] g = Pad <mode = "mirror"> (x, size)
        [sixth] h = Reshape(x, size)
        [seventh] i = vendor.Special(x)
        [eighth] j = local.Inner(a)
        [ninth] k = Cast <to = 8> (x)
        y = If (c) <then_branch = t () => (float[] p) {{ [left] p = RandomNormalLike(x) }},
                    else_branch = u () => (float[] q) {{ [right] q = Unique(x) }}>
    }}
    {LOCAL} Inner (x) => (y) {{ y = Multinomial(x) }}"""
    with pytest.raises(UnsupportedError) as raised:
        imported(text)
    for part in [
        "Det (nodes 'first', 'second')",
        "Relu with the attribute 'slope' (node 'third')",
        "Exp with float64 (node 'fourth')",
        "Pad with mode=mirror (node 'fifth')",
        "Reshape: input 1 is not constant; fix 'size' with params= or --fix (node 'sixth')",
        "vendor.Special (node 'seventh')",
        "Multinomial (node 'eighth')",
        "Cast: the type string is not supported (node 'ninth')",
        "RandomNormalLike (node 'left')",
        "Unique (node 'right')",
        "an input: the type string is not supported (node 'words')",
        "an initializer: the type bfloat16 is not supported (node 'odd')",
    ]:
        assert part in str(raised.value)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = Add(x, missing)", "node 'y' .Add.: 'missing' has no data"),
        ("y = Add(x, x, x)", "at most 2 inputs"),
        ("y = Add(x)", "input 1 is missing"),
        ("y = Add(x, two)", "types float32 and int64 differ"),
        ("y = Concat(x, x)", "lacks axis"),
        ("y = Flatten <axis = 1.0> (x)", "'axis' must be of the type int"),
        ("y = Flatten <axis = 1, axis = 0> (x)", "share a name"),
        ("y = ReduceSum <axes = [0]> (x, two)", "both as an attribute and as an input"),
        ("y = Reshape(x, two)", r"cannot make \[2\]"),
        ("y = Gather(x, two)", "index 2 is outside an axis of 2"),
        ("y = Transpose <perm = [0, 0]> (x)", "not an order"),
        ("y, z = Split(x, two)", "does not cut"),
        ("y = Constant()", "one value"),
        ("y = Relu(z)  z = Relu(y)", "depend on each other in a circle"),
        ('y = CenterCropPad("", two)', "input 0 is missing"),
    ],
)
def test_a_malformed_node_is_the_files_fault(nodes, message):
    with pytest.raises(FormatError, match=message):
        imported(of_x(nodes, "int64[1] two = {2}"))


def test_a_file_that_is_cut_short_is_refused():
    data = parsed(of_x("y = Relu(x)")).SerializeToString()
    graph_end = data.index(b"local") - 8
    for size in range(graph_end):
        with pytest.raises(FormatError):
            pyloader.from_onnx(data[:size])


def test_dropout_in_training_mode_is_refused():
    with pytest.raises(UnsupportedError, match="training mode"):
        imported(of_x('y = Dropout(x, "", training)', "bool training = {1}"))


@pytest.mark.parametrize("last", ["Identity(s)", "Relu(s)", "SequenceConstruct(s)"])
def test_a_sequence_cannot_stand_for_a_tensor(last):
    with pytest.raises(UnsupportedError, match="a sequence"):
        imported(of_x(f"s = SequenceConstruct(x, x)  y = {last}"))


# ---- Opsets


@pytest.mark.parametrize("opset", [-1, 0, 6, onnx.defs.onnx_opset_version() + 1])
def test_an_opset_out_of_range_is_refused(opset):
    with pytest.raises(UnsupportedError, match=f"opset {opset}, but only 7 to"):
        imported(of_x("y = Add(x, x)"), opset)


def test_an_old_opset_is_taken_if_its_operators_have_not_changed():
    assert imported(of_x("y = Relu(x)"), opset=6).outputs[0].op == "relu"


def test_an_old_opset_is_refused_inside_a_function_and_a_branch():
    function = '<domain: "local", opset_import: ["" : 6]> F (x) => (y) { y = Add(x, x) }'
    with pytest.raises(UnsupportedError, match="F: it has opset 6"):
        imported(of_x("y = local.F(x)") + function)
    branch = "b () => (float[] z) { z = Add(x, x) }"
    with pytest.raises(UnsupportedError, match="Add of opset 6"):
        imported(
            of_x(f"y = If (c) <then_branch = {branch}, else_branch = {branch}>", "bool c = {1}"), 6
        )


def test_a_model_must_give_its_opset():
    model = parsed(of_x("y = Relu(x)"))
    del model.opset_import[:]
    with pytest.raises(FormatError, match="which opset"):
        pyloader.from_onnx(model.SerializeToString())


# ---- Bounds on work and memory


def test_functions_may_not_call_themselves():
    functions = f"""{LOCAL} F (x) => (y) {{ y = local.G(x) }}
                    {LOCAL} G (x) => (y) {{ y = local.F(x) }}"""
    with pytest.raises(FormatError, match="calls itself"):
        imported(of_x("y = local.F(x)") + functions)


@pytest.mark.parametrize(
    ("levels", "body"), [(25, "h = NEXT(x)  y = NEXT(h)"), (40, "y = NEXT(x)")]
)
def test_calls_may_not_multiply_or_nest_without_end(levels, body):
    functions = [
        f"{LOCAL} F{level} (x) => (y) {{ {body.replace('NEXT', f'local.F{level + 1}')} }}"
        for level in range(levels)
    ]
    last = f"{LOCAL} F{levels} (x) => (y) {{ y = Identity(x) }}"
    with pytest.raises(FormatError, match="too often or too deeply"):
        imported("\n".join([of_x("y = local.F0(x)"), *functions, last]))


@pytest.mark.parametrize(
    "nodes",
    [
        "y = ConstantOfShape(vast)",
        "y = Expand(one, vast)",
        "row = Expand(one, ones)  y = Tile(row, vast)",
        "y = Range(zero, billion, step)",
        "big = Expand(x, wide)  y = EyeLike(big)",
        "r = Range(zero, many, step)  y = SplitToSequence(r)",
        "y = OneHot(zero, billion, ones)",
        "r = Range(zero, many, step)  c = Reshape(r, column)  y = Add(r, c)",
    ],
)
def test_a_small_file_cannot_claim_much_memory(nodes):
    constants = """int64[2] vast = {100000, 100000}, int64[2] wide = {100000, 100000},
        int64[2] ones = {1, 1}, int64[2] column = {-1, 1}, float one = {1}, int64 zero = {0},
        int64 step = {1}, int64 many = {100000}, int64 billion = {1000000000}"""
    with pytest.raises(UnsupportedError, match="too large to compute"):
        imported(f"g (float[1, 1] x) => (float[] y) <{constants}> {{ {nodes} }}")


def test_the_zero_state_of_a_vast_batch_is_too_large():
    with pytest.raises(UnsupportedError, match="too large to compute"):
        imported("""g (float[1, 1000000000, 1] x) => (float[] y)
            <float[1, 1, 1] w = {1}> { y = RNN(x, w, w) }""")


@pytest.mark.parametrize(
    "nodes",
    [
        "m = ConstantOfShape(square)  y = MatMul(m, m)",
        "i = ConstantOfShape(image)  w = ConstantOfShape(taps)  y = Conv(i, w)",
        "i = ConstantOfShape(image)  y = MaxPool <kernel_shape = [500, 500]> (i)",
    ],
)
def test_a_small_file_cannot_claim_much_time(nodes):
    constants = """int64[2] square = {1500, 1500}, int64[4] image = {1, 1, 1000, 1000},
        int64[4] taps = {1, 1, 500, 500}"""
    with pytest.raises(UnsupportedError, match="too long to compute"):
        imported(of_x(nodes, constants))
