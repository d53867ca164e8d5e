"""Seeds for the ONNX importer, and damage that leaves a model readable as protobuf."""

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper

from support.onnx_backend import as_array, backend_cases
from support.onnx_text import parsed

LARGEST_SEED = 8000
INTEGERS = [0, 0, 1, 1, 2, 2, 3, 4, 5, 7, -1, -1, -2, -5, 1000, 2**20, 2**31, 2**63 - 1, -(2**63)]
FLOATS = [0.0, 0.5, 1.0, 2.0, -1.0, 1e-40, 1e9, 3e38, np.inf, -np.inf, np.nan]
BRANCHES_AND_CALLS = """
    g (float[2, 3] x, bool c) => (float[2, 3] y) {
        y = If (c) <then_branch = a () => (float[2, 3] t) { t = local.Twice <slope = 0.5> (x) },
                    else_branch = b () => (float[2, 3] e) <float w = {2}> { e = Mul(x, w) }>
    }
    <domain: "local", opset_import: ["" : 18, "local" : 1]>
    Twice <slope> (x) => (y) { h = local.Once <slope: float = @slope> (x)  y = local.Once(h) }
    <domain: "local", opset_import: ["" : 18]>
    Once <slope: float = 0.1> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) }
"""
SEQUENCES = """
    g (float[2, 3] x) => (float[] y) <int64 one = {1}> {
        s = SplitToSequence(x, one)  row = SequenceAt(s, one)  t = SequenceInsert(s, row, one)
        y = ConcatFromSequence <axis = 0> (t)
    }
"""


def _with_constants(case):
    """Every input after the first becomes an initializer."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    for port, given in list(zip(model.graph.input, case.data_sets[0][0], strict=False))[1:]:
        if isinstance(array := as_array(given), np.ndarray | np.generic):
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), port.name))
    return model.SerializeToString()


def seeds(_folder):
    """One for each combination of an operator, its attributes and its number of inputs."""
    found = {}
    for case in backend_cases():
        node, *others = case.model.graph.node
        if not others and len(data := _with_constants(case)) <= LARGEST_SEED:
            kind = node.op_type, len(node.input), *(each.name for each in node.attribute)
            found.setdefault(kind, data)
    others = [parsed(text).SerializeToString() for text in (BRANCHES_AND_CALLS, SEQUENCES)]
    return [*found.values(), *others * 10]


def _change_list(items, choices, draw):
    action = draw.randrange(4)
    if action == 0 or not items:
        items.append(draw.choice(choices))
    elif action == 1:
        del items[draw.randrange(len(items)) :]
    else:
        items[draw.randrange(len(items))] = draw.choice(choices)


def _change_attribute(_model, node, draw):
    known = onnx.defs.get_schema(node.op_type).attributes if onnx.defs.has(node.op_type) else {}
    if not known:
        return
    name = draw.choice(sorted(known))
    attribute = next((each for each in node.attribute if each.name == name), None)
    if attribute and draw.random() < 0.2:
        node.attribute.remove(attribute)
        return
    attribute = attribute or node.attribute.add(name=name, type=int(known[name].type))
    if attribute.type == AttributeProto.INTS:
        _change_list(attribute.ints, INTEGERS, draw)
    elif attribute.type == AttributeProto.FLOATS:
        _change_list(attribute.floats, FLOATS, draw)
    elif attribute.type == AttributeProto.STRING:
        _change_list(letters := list(attribute.s), b"ij,.->\xff", draw)
        attribute.s = bytes(letters)
    else:
        attribute.i, attribute.f = draw.choice(INTEGERS), draw.choice(FLOATS)


def _change_input(model, _node, draw):
    if not model.graph.input:
        return
    tensor = model.graph.input[0].type.tensor_type
    shape = [axis.dim_value for axis in tensor.shape.dim]
    if draw.random() < 0.3:
        tensor.elem_type = draw.randrange(14)
    else:
        _change_list(shape, INTEGERS, draw)
    model.graph.input[0].type.CopyFrom(helper.make_tensor_type_proto(tensor.elem_type, shape))


def _change_initializer(model, _node, draw):
    if not model.graph.initializer:
        return
    stored = draw.choice(model.graph.initializer)
    array, action = numpy_helper.to_array(stored).copy(), draw.randrange(4)
    if array.dtype.kind not in "biuf":
        return
    with np.errstate(all="ignore"):
        if action == 0:
            _change_list(shape := list(array.shape), range(5), draw)
            array = np.resize(array, shape)
        elif action == 1:
            array = array.astype(draw.choice(["?", "i1", "u1", "i4", "i8", "u8", "f2", "f4", "f8"]))
        elif array.size:
            number = np.array(draw.choice(FLOATS if array.dtype.kind == "f" else INTEGERS))
            array.flat[draw.randrange(array.size)] = number.astype(array.dtype)
    stored.CopyFrom(numpy_helper.from_array(array, stored.name))


def _change_wiring(model, node, draw):
    names = ["", "other", *node.input, *node.output]
    _change_list(draw.choice([node.input, node.input, node.output]), names, draw)


def _change_opset(model, _node, draw):
    draw.choice(model.opset_import).version = draw.randrange(onnx.defs.onnx_opset_version() + 2)


def _make_constant(model, _node, draw):
    """So that the model is folded."""
    if not model.graph.input:
        return
    port = model.graph.input[0]
    shape = [axis.dim_value for axis in port.type.tensor_type.shape.dim]
    one = helper.make_tensor("", onnx.TensorProto.FLOAT, [1], [draw.choice(FLOATS)])
    nodes = [
        helper.make_node("Constant", [], ["size"], value=numpy_helper.from_array(np.int64(shape))),
        helper.make_node("ConstantOfShape", ["size"], [port.name], value=one),
    ]
    for node in reversed(nodes):
        model.graph.node.insert(0, node)
    del model.graph.input[0]


CHANGES = [
    *[_change_attribute, _change_input, _change_initializer] * 3,
    *[_change_wiring, _change_opset, _make_constant],
]


def damaged(data, draw):
    model = onnx.ModelProto.FromString(data)
    nodes = [*model.graph.node, *(node for each in model.functions for node in each.node)]
    for _ in range(draw.choice([1, 1, 2, 3])):
        draw.choice(CHANGES)(model, draw.choice(nodes), draw)
    return model.SerializeToString()
