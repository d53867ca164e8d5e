"""Loops, branches and resource variables, beside LiteRT."""

import numpy as np
import pytest

import pyloader
from support.tflite_builder import Operator, Tensor
from support.tflite_cases.draw import integers
from support.tflite_editing import edited
from support.tflite_subgraphs import Subgraph, handle, litert_sequence, write_subgraphs

SAMPLES = np.random.default_rng(0).normal(size=(6, 1, 4)).astype(np.float32)


def vector():
    return Tensor((4,), "float32")


def number():
    return Tensor((), "int32")


def flag():
    return Tensor((), "bool")


def stored(*values):
    return Tensor((len(values),), "float32", data=np.float32(values))


def arithmetic(name, a, b, result):
    return Operator(name, [a, b], [result], name.title())


def loop(inputs, outputs, test=1, body=2):
    options = {"CondSubgraphIndex": test, "BodySubgraphIndex": body}
    return Operator("WHILE", inputs, outputs, "While", options)


def branch(inputs, outputs, then=1, otherwise=2):
    options = {"ThenSubgraphIndex": then, "ElseSubgraphIndex": otherwise}
    return Operator("IF", inputs, outputs, "If", options)


def below(limit, *others):
    """A loop's condition."""
    counter, result = number(), flag()
    less = Operator("LESS", [counter, integers(limit)], [result])
    return Subgraph([counter, *others], [less], [result])


def counting(inputs, operators, outputs, step=1):
    """A loop's body, with a counter before its other ports."""
    counter, following = number(), number()
    add = arithmetic("ADD", counter, integers(step), following)
    return Subgraph([counter, *inputs], [add, *operators], [following, *outputs])


def halving_and_adding():
    x, w, halved, y = (vector() for _ in range(4))
    steps = [arithmetic("MUL", x, stored(0.5), halved), arithmetic("ADD", halved, w, y)]
    return counting([x, w], steps, [y, w])


def counted_loop(limit, body=None):
    x, y = vector(), vector()
    main = Subgraph([x], [loop([integers(0), x, x], [number(), y, vector()])], [y])
    return write_subgraphs(main, below(limit, vector(), vector()), body or halving_and_adding())


def assert_as_litert(data):
    model = pyloader.load(pyloader.from_tflite(data))
    for _ in range(2):
        for inputs, expected in zip(SAMPLES, litert_sequence(data, SAMPLES), strict=True):
            for ours, theirs in zip(model.run(list(inputs)), expected, strict=True):
                np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-6)
        model.reset()


@pytest.mark.parametrize("steps", [0, 1, 2, 37])
def test_a_loop_with_a_known_count(steps):
    assert_as_litert(counted_loop(steps))


def test_a_bundle_does_not_grow_with_the_steps(tmp_path):
    def size(steps):
        pyloader.pack(pyloader.from_tflite(counted_loop(steps)), tmp_path / "m.prt")
        return (tmp_path / "m.prt").stat().st_size

    assert size(5000) - size(3) <= 64


def test_values_that_swap_places():
    a, b, total = (vector() for _ in range(3))
    body = counting([a, b], [arithmetic("SUB", a, b, total)], [total, a])
    x, first, second = (vector() for _ in range(3))
    start = [integers(0), x, stored(1, 2, 3, 4)]
    main = Subgraph([x], [loop(start, [number(), first, second])], [first, second])
    model = pyloader.from_tflite(write_subgraphs(main, below(5, vector(), vector()), body))
    # LiteRT loses an input that a body returns in another place, so NumPy is the reference.
    wanted = SAMPLES[0, 0], np.float32([1, 2, 3, 4])
    for _ in range(5):
        wanted = wanted[0] - wanted[1], wanted[0]
    np.testing.assert_array_equal(pyloader.load(model).run(SAMPLES[0, 0]), wanted)


def test_nested_loops():
    x, y, carried, left = (vector() for _ in range(4))
    inner = loop([integers(0), stored(1, 0, 2, 0), carried], [number(), left, vector()], 3, 4)
    main = Subgraph([x], [loop([integers(0), x], [number(), y])], [y])
    outer = below(3, vector()), counting([carried], [inner], [left])
    assert_as_litert(
        write_subgraphs(main, *outer, below(4, vector(), vector()), halving_and_adding())
    )


def list_filling(tail_offset):
    """A loop that sets item i of a list, as TFLite's converter writes it."""
    items, x, doubled = Tensor((3, 4), "float32"), vector(), vector()
    body = counting([items, x], [arithmetic("ADD", x, x, doubled)], [], step=1)
    after, size, begin = number(), *(Tensor((2,), "int32") for _ in range(2))
    index = body.inputs[0]
    at, past = (Tensor((1,), "int32") for _ in range(2))
    head, item, tail = (Tensor((1, 4), "float32") for _ in range(3))
    joined = Tensor((3, 4), "float32")
    body.operators += [
        arithmetic("ADD", index, integers(tail_offset), after),
        Operator("RESHAPE", [index, integers([1])], [at]),
        Operator("RESHAPE", [after, integers([1])], [past]),
        Operator("CONCATENATION", [at, integers([-1])], [size], "Concatenation"),
        Operator("CONCATENATION", [past, integers([0])], [begin], "Concatenation"),
        Operator("SLICE", [items, integers([0, 0]), size], [head]),
        Operator("SLICE", [items, begin, integers([-1, -1])], [tail]),
        Operator("RESHAPE", [doubled, integers([1, 4])], [item]),
        Operator("CONCATENATION", [head, item, tail], [joined], "Concatenation"),
    ]
    body.outputs += [joined, doubled]
    given, result = vector(), Tensor((3, 4), "float32")
    zeros = Tensor((3, 4), "float32", data=np.zeros((3, 4), np.float32))
    main = Subgraph(
        [given], [loop([integers(0), zeros, given], [number(), result, vector()])], [result]
    )
    return write_subgraphs(main, below(3, Tensor((3, 4), "float32"), vector()), body)


def test_a_loop_that_fills_a_list():
    # LiteRT would need the slices marked as dynamic.
    x = SAMPLES[0, 0]
    (items,) = pyloader.load(pyloader.from_tflite(list_filling(1))).run(x)
    np.testing.assert_array_equal(items, [2 * x, 4 * x, 8 * x])


def test_slices_that_are_no_update_are_refused():
    with pytest.raises(pyloader.UnsupportedError, match="change from step to step"):
        pyloader.from_tflite(list_filling(0))


def accumulating(name="total"):
    """Operators that add their input to a variable, with that input and the new total."""
    (opening, resource), x, before, after = handle(name), vector(), vector(), vector()
    return (
        x,
        after,
        [
            opening,
            Operator("READ_VARIABLE", [resource], [before]),
            arithmetic("ADD", before, x, after),
            Operator("ASSIGN_VARIABLE", [resource, after], []),
        ],
    )


def initialiser(name="total"):
    opening, resource = handle(name)
    return Subgraph(
        [], [opening, Operator("ASSIGN_VARIABLE", [resource, stored(1, 2, 3, 4)], [])], []
    )


def call_once(index):
    return Operator("CALL_ONCE", [], [], "CallOnce", {"InitSubgraphIndex": index})


def test_a_variable_starts_as_call_once_leaves_it():
    x, total, operators = accumulating()
    assert_as_litert(
        write_subgraphs(Subgraph([x], [call_once(1), *operators], [total]), initialiser())
    )


def test_a_loop_that_changes_a_variable():
    given, total, operators = accumulating()
    x, y = vector(), vector()
    main = Subgraph([x], [call_once(3), loop([integers(0), x], [number(), y])], [y])
    body = counting([given], operators, [total])
    assert_as_litert(write_subgraphs(main, below(3, vector()), body, initialiser()))


def negating():
    x, y = vector(), vector()
    return Subgraph([x], [arithmetic("MUL", x, stored(-1), y)], [y])


@pytest.mark.parametrize("condition", [True, False, "data"])
def test_a_branch_that_changes_a_variable(condition):
    x, y, first, positive = vector(), vector(), Tensor((1,), "float32"), Tensor((1,), "bool")
    operators = [call_once(3)]
    if condition == "data":
        operators += [
            Operator("SLICE", [x, integers([0]), integers([1])], [first]),
            Operator("GREATER", [first, stored(0)], [positive]),
        ]
    else:
        positive.data = np.array([condition])
    main = Subgraph([x], [*operators, branch([positive, x], [y])], [y])
    given, total, adding = accumulating()
    assert_as_litert(
        write_subgraphs(main, Subgraph([given], adding, [total]), negating(), initialiser())
    )


def test_a_loop_that_depends_on_data_is_refused_by_name():
    start, x, y = number(), vector(), vector()
    main = Subgraph([start, x], [loop([start, x, x], [number(), y, vector()])], [y])
    data = write_subgraphs(main, below(3, vector(), vector()), halving_and_adding())
    with pytest.raises(pyloader.UnsupportedError, match=r"node 0 \(WHILE\).*depends on data"):
        pyloader.from_tflite(data)


def test_an_endless_loop_is_refused():
    x, w = vector(), vector()
    with pytest.raises(pyloader.UnsupportedError, match="more than 65,536 steps"):
        pyloader.from_tflite(counted_loop(3, counting([x, w], [], [w, x], step=0)))


def calling(callee):
    """A subgraph that calls another on both sides of a branch."""
    condition, x, y = flag(), vector(), vector()
    return Subgraph([condition, x], [branch([condition, condition, x], [y], callee, callee)], [y])


def test_subgraphs_that_call_each_other_are_refused():
    with pytest.raises(pyloader.FormatError, match=r"\[0, 1, 2, 1\] call each other in a circle"):
        pyloader.from_tflite(write_subgraphs(calling(1), calling(2), calling(1)))


@pytest.mark.parametrize(("depth", "message"), [(16, "too many times"), (17, "more than 16 deep")])
def test_deep_calls_are_refused(depth, message):
    last = negating()
    last.inputs.insert(0, flag())
    with pytest.raises(pyloader.UnsupportedError, match=message):
        pyloader.from_tflite(write_subgraphs(*map(calling, range(1, depth + 1)), last))


def test_a_refusal_lists_custom_operators_and_other_subgraphs():
    def name_them(model):
        custom = [code for code in model.operatorCodes if code.builtinCode == 32]
        custom[0].customCode, custom[1].customCode = "FlexTensorListStack", "Mine"

    x, w, a, b, c = (vector() for _ in range(5))
    steps = [
        Operator("CUSTOM", [x], [a]),
        Operator("CUSTOM", [a], [b]),
        Operator("UNIQUE", [b], [c]),
    ]
    with pytest.raises(pyloader.UnsupportedError) as caught:
        pyloader.from_tflite(edited(counted_loop(3, counting([x, w], steps, [c, w])), name_them))
    listed, *advice = str(caught.value).split("\n")
    assert listed == (
        "unsupported operators: the custom FlexTensorListStack (node 1 of subgraph 2); "
        "the custom Mine (node 2 of subgraph 2); UNIQUE (node 3 of subgraph 2)"
    )
    assert "fixed batch" in advice[0] and "functions=" in advice[1]
