"""Variables and loops in hand-built graphs, against NumPy."""

import json

import numpy as np
import pytest

import pyloader
from pyloader import graph as g
from pyloader.devices import Simulator
from pyloader.ir import ops
from support import stateful
from support.stateful import CASES, check, floats, loop, sequence


def functions(graph):
    return [node.function.removeprefix("packrt.") for node in pyloader.load(g.build(graph)).nodes]


FORMS = {
    "built": g.build,
    "unmerged": lambda graph: g.build(graph, merge=False),
    "saved": g.to_package,
    "saved and read": lambda graph: g.build(g.from_package(g.to_package(graph))),
    "built and read": lambda graph: g.build(g.from_package(g.build(graph))),
    "folded": lambda graph: g.build(g.fold_constants(graph)),
    "built and folded": lambda graph: g.fold_constants(g.build(graph)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", CASES)
def test_it_agrees_with_numpy(case, form):
    graph, expected = case()
    check(pyloader.load(FORMS[form](graph)), graph, expected)


@pytest.mark.parametrize("operator", ["add", "subtract", "multiply"])
@pytest.mark.parametrize("case", CASES)
def test_it_runs_with_a_device(case, operator):
    graph, expected = case()
    on_floats = g.is_op(operator).where(lambda value: value.dtype == np.float32)
    done = g.offload(graph, [g.DeviceRule(on_floats, "npu.binary")])
    npu = Simulator({"npu.binary": "packrt.binary_f32"})
    model = pyloader.load(done.package, devices=[npu])
    model.profile(runs=1)
    check(model, graph, expected)
    check(model.stream(), graph, expected)


def random_program(rng):
    """A graph of variables, nested loops and updated slices, and the same for NumPy.

    A term is a value, and a function that computes it from the arrays of the cells.
    """

    def cell(value):
        return value, lambda arrays: arrays[value]

    def pick(terms):
        return terms[rng.integers(max(0, len(terms) - 6), len(terms))]

    def difference(terms):
        (a, get_a), (b, get_b) = pick(terms), terms[rng.integers(len(terms))]
        return ops.subtract(a, b), lambda arrays: get_a(arrays) - get_b(arrays)

    def overwritten(terms):
        (a, get_a), (b, get_b), at = pick(terms), pick(terms), int(rng.integers(3))
        value = ops.update_slice(a, ops.strided_slice(b, [1], [2]), ops.constant(np.int32([at])))

        def get(arrays):
            return np.r_[get_a(arrays)[:at], get_b(arrays)[1:3], get_a(arrays)[at + 2 :]]

        return value, get

    def view(terms):
        value, get = pick(terms)
        return ops.reshape(ops.reshape(value, [2, 2]), [4]), get

    def looped(terms, depth):
        initial = [pick(terms) for _ in range(rng.integers(1, 4))]
        carried = [ops.carried(value) for value, _ in initial]
        inside = grown([*terms, *map(cell, carried)], depth + 1)
        following, count = [pick(inside) for _ in carried], int(rng.integers(1, 4))
        repeat = ops.repeat(*carried, *(value for value, _ in following), count=count)

        def left(arrays, index):
            current = [get(arrays) for _, get in initial]
            for _ in range(count):
                step = arrays | dict(zip(carried, current, strict=True))
                current = [get(step) for _, get in following]
            return current[index]

        return [(v, lambda a, i=i: left(a, i)) for i, v in enumerate(ops.results(repeat))]

    def once(term):
        """Computes the term once for each set of arrays."""
        (value, get), seen = term, []

        def remembered(arrays):
            if not seen or seen[0] is not arrays:
                seen[:] = arrays, get(arrays)
            return seen[1]

        return value, remembered

    def grown(terms, depth):
        for _ in range(rng.integers(1, 5)):
            if depth < 2 and rng.random() < 0.3:
                made = looped(terms, depth)
            else:
                made = [(difference, overwritten, overwritten, view)[rng.integers(4)](terms)]
            terms = [*terms, *map(once, made)]
        return terms

    x = ops.input("x", [4], "int32")
    initial = [rng.integers(-9, 9, 4).astype(np.int32) for _ in range(rng.integers(1, 4))]
    variables = [ops.variable(ops.constant(array)) for array in initial]
    terms = grown([cell(x), *map(cell, variables)], 0)
    outputs, updates = [pick(terms), pick(terms)], {v: pick(terms) for v in variables}

    def expected(inputs):
        state = dict(zip(variables, initial, strict=True))
        for array in inputs:
            arrays = state | {x: array}
            yield [get(arrays) for _, get in outputs]
            state = {variable: get(arrays) for variable, (_, get) in updates.items()}

    following = {variable: value for variable, (value, _) in updates.items()}
    return g.Graph([value for value, _ in outputs], [x], updates=following), expected


@pytest.mark.parametrize("seed", range(40))
def test_random_programs(seed, tmp_path):
    graph, expected = random_program(np.random.default_rng(seed))
    check(pyloader.load(g.build(graph)), graph, expected)
    pyloader.pack(g.build(graph), tmp_path / "a.prt", strip_graph=True, reuse_inputs=True)
    check(pyloader.load(tmp_path / "a.prt"), graph, expected)
    check(pyloader.load(g.build(g.from_package(tmp_path / "a.prt"))), graph, expected)


@pytest.mark.parametrize(("shape", "added"), [((1, 4, 3), 1), ((3, 2, 5), 3), ((2, 1, 1), 1)])
def test_a_window_moves_once_and_has_no_second_copy(shape, added):
    graph, expected = stateful.wake_word(shape, added)
    model = pyloader.load(g.build(graph))
    check(model, graph, expected)
    assert functions(graph) == ["variable", "shift_window", "binary_f32"]
    assert [spec.shape for spec in model.variables] == [(shape[0], shape[1] + added, shape[2])]


def test_a_window_is_left_alone_if_the_old_state_has_another_reader():
    graph, expected = stateful.wake_word()
    graph = g.Graph([*graph.outputs, *graph.updates], updates=graph.updates)
    model, inputs = pyloader.load(g.build(graph)), sequence(graph)
    squares, states = zip(*map(model.run, inputs), strict=True)
    np.testing.assert_array_equal(squares, [square for (square,) in expected(inputs)])
    np.testing.assert_array_equal(states[-1], np.concatenate(inputs[1:5], 1))


def test_an_update_is_written_in_place_once_the_old_value_is_done_with():
    x, last = ops.input("x", [3]), ops.variable(floats(0, 0, 0))
    graph = g.Graph(ops.subtract(x, last), updates={last: ops.add(x, x)})
    assert functions(graph) == ["variable", "binary_f32", "binary_f32"]


def test_neither_flash_nor_copying_grows_with_the_count():
    short, long = (g.build(stateful.scan(count)[0]) for count in (5, 500))
    weights = [sum(array.nbytes for array in package.params.values()) for package in (short, long)]
    nodes = pyloader.load(long).nodes
    assert weights[0] == weights[1] and len(nodes) == len(pyloader.load(short).nodes)
    assert max(node.outputs[0].nbytes for node in nodes if node.function == "__copy") == 12


def test_hooks_see_each_step_and_what_no_step_changes_once():
    graph, expected = stateful.scan()
    model, inputs, seen = pyloader.load(g.build(graph)), sequence(graph, 1), []
    model.run(inputs[0], hook=lambda node, outputs: seen.append((node.function, outputs[0])))
    doubled, *hidden = [array for function, array in seen if function == "packrt.binary_f32"]
    np.testing.assert_array_equal(doubled, 2 * inputs[0])
    np.testing.assert_array_equal(hidden, next(expected(inputs))[0])
    assert len(model.profile(runs=2)) == len(model.nodes)


def test_printing():
    assert str(stateful.running_sum()[0]).splitlines()[-2] == "  update %1 to %2"


def deep_loops(depth, count):
    """The innermost step uses the carried value of every loop."""

    def inside(outer):
        if len(outer) == depth:
            return ops.strided_slice(ops.concatenate(*outer, axis=0), [0], [1])
        return loop(count, [floats(5)], lambda current: [inside([*outer, current])])[0]

    return g.Graph(inside([]))


def test_what_cannot_be_built_is_refused():
    x = ops.input("x", [1])
    current = ops.carried(x)
    repeat = ops.repeat(current, ops.add(current, x), count=2)
    for graph, message in [
        (g.Graph(current), "outside the loop"),
        (g.Graph(ops.add(repeat, current)), "outside its loop"),
        (g.Graph([repeat, ops.repeat(current, x, count=2)]), "carried twice"),
        (g.Graph(ops.variable(x)), "not a constant"),
        (deep_loops(9, 1), "nest 8 deep"),
        (deep_loops(2, 1025), "takes 1,050,625"),
    ]:
        with pytest.raises(pyloader.Error, match=message):
            g.build(graph)
    assert pyloader.load(g.build(deep_loops(8, 2))).run()[0].tolist() == [5]
    with pytest.raises(pyloader.InputError, match="only a variable"):
        g.Graph(x, updates={x: x})
    with pytest.raises(pyloader.InputError, match="cannot be updated with float32"):
        g.Graph(x, updates={ops.variable(floats(1, 2)): x})


def test_json_that_overwrites_an_input_of_its_node_is_refused():
    package = g.build(stateful.running_sum()[0])
    document = json.loads(package.graph_json)
    names, storage = [node["name"] for node in document["nodes"]], document["attrs"]["storage_id"]
    storage[1][names.index("packrt.binary_f32")] = names.index("total")
    with pytest.raises(pyloader.FormatError, match=r"'total\.next' overlaps .* does not allow"):
        pyloader.load(pyloader.Package(json.dumps(document).encode(), package.params))
